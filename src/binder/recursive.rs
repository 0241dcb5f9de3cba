//! Binds a recursive CTE: queries that give the first rows, then UNION, then queries that read the
//! CTE itself.
//!
//! The columns begin with the types of the first rows. If a later round could give wider ones, the
//! recursive queries are bound again with those.

use super::errors::At;
use super::rows::{BoundQuery, named_fields};
use super::scope::rename_columns;
use super::set_operation::{SetOperand, cast_columns, union};
use super::state::{Binder, CteState};
use crate::base::dialect::Dialect;
use crate::base::error::{Result, bail, error};
use crate::expr::{Field, coercion};
use crate::plan::{Operator, Plan, Recursive, SharedId, Union};
use crate::sql::{Body, Cte, Query, SetKind, SetOperator, limits};
use crate::types::DataType;

/// Types that have not settled after being widened this often never will.
const MAX_WIDENINGS: usize = 4;

type Widening = fn(&DataType, &DataType, Dialect) -> Option<DataType>;

/// The queries of a recursive CTE, bound for one guess at its types.
struct Branches {
    anchors: Vec<BoundQuery>,
    steps: Vec<BoundQuery>,
    distinct: bool,
}

impl Binder<'_> {
    /// Binds the CTE at `index` in the WITH clause at `clause`.
    pub(super) fn recursive_cte(
        &mut self,
        cte: &Cte,
        clause: usize,
        index: usize,
    ) -> Result<BoundQuery> {
        let mut query: &Query = &cte.query;
        while let Body::Nested(inner) = &query.body
            && query.ctes.is_empty()
            && query.limit.is_none()
            && query.offset.is_none()
            && query.order_by.is_empty()
        {
            query = inner;
        }
        self.with_clauses[clause].ctes[index].state = CteState::Anchoring;
        let Body::SetOperations(first, rest) = &query.body else { return self.query(query) };
        if let Some(key) = query.order_by.first() {
            let error = error!(Unsupported, "a recursive CTE cannot have an ORDER BY");
            return Err(error.with_hint("sort the query that reads it").at(key.value.position));
        }
        self.descend(2 * limits::QUERY_LEVELS, query.position)?;
        let id = Field::new("working", DataType::Null).id;
        self.working_tables.push(id);
        let mut fields: Vec<Field> = Vec::new();
        for _ in 0..=MAX_WIDENINGS {
            // The CTEs within it may read the working table, so they are bound anew each time too.
            self.open_with(&query.ctes)?;
            self.with_clauses[clause].ctes[index].state = CteState::Anchoring;
            let mut first = self.query(first)?;
            rename_columns(&mut first.columns, &cte.columns)?;
            if fields.is_empty() {
                fields =
                    first.schema().into_iter().map(|(name, of)| Field::new(name, of)).collect();
            }
            self.with_clauses[clause].ctes[index].state =
                CteState::Bound(id, named_fields(&fields));
            let operands = self.set_operands(rest)?;
            let branches = self.sort_branches(first, operands, id)?;
            let types = self.carried_types(&fields, &branches).at(cte.name.position)?;
            if fields.iter().map(|field| &field.data_type).eq(&types) {
                let rows = self.recursion(cte, id, fields, branches).at(cte.name.position)?;
                self.working_tables.pop();
                self.depth -= 2 * limits::QUERY_LEVELS;
                return self.finish_query(rows, query);
            }
            fields = fields
                .iter()
                .zip(types)
                .map(|(field, of)| Field::new(field.name.clone(), of))
                .collect();
            self.with_clauses.pop();
            // Recursions within recursions are bound exponentially often.
            self.count_expansion(limits::EXPANDED_NODES / 1000).at(cte.name.position)?;
        }
        let error = error!(Invalid, "the types of {} grow in every round", cte.name.text);
        Err(error.with_hint("CAST the columns of the recursive query").at(cte.name.position))
    }

    /// Tells the queries that read the working table `id` from those that do not.
    fn sort_branches(
        &mut self,
        first: BoundQuery,
        mut operands: Vec<SetOperand>,
        id: SharedId,
    ) -> Result<Branches> {
        if self
            .with_clauses
            .last()
            .is_some_and(|own| own.plans.iter().any(|(_, plan)| plan.reads_shared(id)))
        {
            let error =
                error!(Unsupported, "a WITH at the start of a recursive CTE cannot read that CTE");
            return Err(error.with_hint("put it within the parentheses of the recursive query"));
        }
        let first_step = operands.iter().position(|operand| operand.rows.plan.reads_shared(id));
        let later = operands.split_off(first_step.unwrap_or(operands.len()));
        let operator = later.first().map(|operand| operand.operator);
        let anchor = self.combine_all(first, operands)?;
        let mut branches = Branches {
            anchors: vec![anchor],
            steps: Vec::new(),
            distinct: operator.is_some_and(|it| !it.all),
        };
        for SetOperand { operator: own, rows, position } in later {
            if Some(own) != operator
                || !matches!(own, SetOperator { kind: SetKind::Union, by_name: false, .. })
            {
                let error = error!(
                    Invalid,
                    "the recursive queries must all follow UNION, or all UNION ALL"
                );
                return Err(error.at(position));
            }
            self.check_operands(&branches.anchors[0], &rows).at(position)?;
            if rows.plan.reads_shared(id) { &mut branches.steps } else { &mut branches.anchors }
                .push(rows);
        }
        Ok(branches)
    }

    /// The types that hold both the values of `fields` and those of every branch.
    fn carried_types(&self, fields: &[Field], branches: &Branches) -> Result<Vec<DataType>> {
        if branches.anchors[0].columns.len() != fields.len() {
            bail!(Unsupported, "BY NAME cannot add columns to a recursive CTE");
        }
        let mut types = Vec::new();
        for (column, field) in fields.iter().enumerate() {
            let mut carried = field.data_type.clone();
            let anchors =
                branches.anchors.iter().map(|rows| (rows, coercion::common_type as Widening));
            let steps =
                branches.steps.iter().map(|rows| (rows, coercion::carried_type as Widening));
            for (rows, widen) in anchors.chain(steps) {
                let next = &rows.columns[column].1.data_type;
                let clash = || {
                    error!(
                        Invalid,
                        "the column {} begins as {carried}, and goes on as {next}", field.name
                    )
                };
                carried = widen(&carried, next, self.dialect).ok_or_else(clash)?;
            }
            types.push(carried);
        }
        Ok(types)
    }

    fn recursion(
        &self,
        cte: &Cte,
        id: SharedId,
        fields: Vec<Field>,
        branches: Branches,
    ) -> Result<BoundQuery> {
        let types: Vec<_> = fields.iter().map(|field| field.data_type.clone()).collect();
        let united = |queries: Vec<BoundQuery>| -> Result<BoundQuery> {
            let cast = queries.into_iter().map(|rows| cast_columns(rows, &types, self.dialect));
            Ok(union(cast.collect::<Result<_>>()?))
        };
        let anchor = united(branches.anchors)?;
        // The name may have meant another CTE, within this one.
        if branches.steps.is_empty() {
            return Ok(anchor);
        }
        let step = united(branches.steps)?;
        let union = Union { fields, branches: vec![anchor.fields(), step.fields()] };
        let recursive = Recursive {
            id,
            name: cte.name.text.as_str().into(),
            union,
            distinct: branches.distinct,
        };
        let plan = Plan::new(Operator::Recursive(recursive), vec![anchor.plan, step.plan]);
        if !self.self_contained(plan.clone()).outer_fields().is_empty() {
            bail!(Unsupported, "a recursive CTE cannot read the columns of an outer query");
        }
        Ok(BoundQuery::of(plan))
    }
}
