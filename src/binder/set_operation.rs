//! Binds UNION, INTERSECT and EXCEPT.
//!
//! INTERSECT is a semi join on all columns, and EXCEPT an anti join, in which NULL equals NULL.
//! With ALL, the copies of each row are numbered first, and the number is one more column to join
//! on:
//!
//! ```text
//! left: x x x => (x,1) (x,2) (x,3)      INTERSECT ALL: (x,1) (x,2) => x x
//! right: x x  => (x,1) (x,2)            EXCEPT ALL:    (x,3)       => x
//! ```

use std::collections::HashSet;

use super::errors::{At, check_steps, counted};
use super::rows::{BoundQuery, column_for, distinct_rows, pass_through, window_operator};
use super::scope::Scope;
use super::state::Binder;
use crate::base::dialect::{Dialect, Feature};
use crate::base::error::{Position, Result, bail, error};
use crate::expr::aggregate::WindowCall;
use crate::expr::{Expr, Field, coercion};
use crate::plan::{FrameSpec, JoinKind, Operator, Plan, Union};
use crate::sql::{Comparison, Query, SetKind, SetOperator, limits};
use crate::types::DataType;

impl Binder<'_> {
    pub(super) fn set_operations(
        &mut self,
        first: &Query,
        rest: &[(SetOperator, Query)],
    ) -> Result<BoundQuery> {
        let first = self.query(first)?;
        let operands = self.set_operands(rest)?;
        self.combine_all(first, operands)
    }

    pub(super) fn set_operands(
        &mut self,
        rest: &[(SetOperator, Query)],
    ) -> Result<Vec<SetOperand>> {
        let mut operands = Vec::new();
        for (operator, query) in rest {
            operands.push(SetOperand {
                operator: *operator,
                rows: self.query(query)?,
                position: query.position,
            });
        }
        Ok(operands)
    }

    /// Gathers each run of UNIONs into one operator, so that a long chain is not a deep plan.
    pub(super) fn combine_all(
        &mut self,
        first: BoundQuery,
        rest: Vec<SetOperand>,
    ) -> Result<BoundQuery> {
        let mut branches = vec![first];
        let mut steps = 0;
        let mut rest = rest.into_iter().peekable();
        while let Some(SetOperand { operator, rows: right, position }) = rest.next() {
            if !operator.by_name {
                self.check_operands(&branches[0], &right).at(position)?;
            }
            branches.push(right);
            // Two UNIONs can be one operator, unless the first removes duplicates and the second
            // keeps them. A later UNION DISTINCT does the work of an earlier one.
            let absorbs_this = |next: &SetOperand| {
                let next = next.operator;
                next.kind == SetKind::Union
                    && (operator.all || !next.all)
                    && next.by_name == operator.by_name
            };
            if operator.kind == SetKind::Union && rest.peek().is_some_and(absorbs_this) {
                continue;
            }
            steps += 1;
            check_steps(steps)?;
            if operator.by_name {
                branches = self.aligned_by_name(branches).at(position)?;
            }
            branches = vec![combine(branches, operator, self.dialect).at(position)?];
            // The union is the plan itself, or under UNION DISTINCT its input.
            for node in branches[0].plan.nodes().take(2) {
                self.partition_keys.follow(&node.operator);
            }
        }
        Ok(branches.remove(0))
    }

    pub(super) fn check_operands(&mut self, left: &BoundQuery, right: &BoundQuery) -> Result<()> {
        if right.columns.len() != left.columns.len() {
            let right = counted(right.columns.len(), "column");
            bail!(
                Invalid,
                "this query has {right}, but the one before it has {}",
                left.columns.len()
            );
        }
        if left.columns.iter().zip(&right.columns).any(|(a, b)| mixes_text(&a.1, &b.1)) {
            self.allow(Feature::SinceHive4("a set operation on text and another type"))?;
        }
        Ok(())
    }

    /// Gives each branch the columns of them all, in the order of their first appearance. One that it
    /// lacks is NULL.
    fn aligned_by_name(&mut self, branches: Vec<BoundQuery>) -> Result<Vec<BoundQuery>> {
        let mut seen = HashSet::new();
        let names = branches.iter().flat_map(|rows| &rows.columns).map(|(name, _)| name);
        let names: Vec<String> =
            names.filter(|name| seen.insert(name.to_lowercase())).cloned().collect();
        limits::check(names.len(), limits::COLUMNS, "columns")?;
        self.count_expansion(names.len() * branches.len())?;
        let mut aligned = Vec::new();
        for rows in branches {
            let scope = Scope::new(Vec::new(), rows.columns);
            let mut computed = Vec::new();
            for name in &names {
                let value = match scope.find(&[], &name.to_lowercase())? {
                    Some(index) => scope.columns[index].field.expr(),
                    None => Expr::null(DataType::Null),
                };
                computed.push(column_for(name, value));
            }
            let columns = names
                .iter()
                .cloned()
                .zip(computed.iter().map(|(field, _)| field.clone()))
                .collect();
            aligned.push(BoundQuery { plan: rows.plan.project(computed), columns });
        }
        Ok(aligned)
    }
}

/// The right side of a set operator.
pub(super) struct SetOperand {
    pub operator: SetOperator,
    pub rows: BoundQuery,
    pub position: Position,
}

/// Whether one of two columns is text, and the other has another type.
fn mixes_text(left: &Field, right: &Field) -> bool {
    let types = [&left.data_type, &right.data_type];
    !types.contains(&&DataType::Null) && types[0].is_string() != types[1].is_string()
}

/// Applies one set operator. Only UNION may have more than two branches.
fn combine(
    branches: Vec<BoundQuery>,
    operator: SetOperator,
    dialect: Dialect,
) -> Result<BoundQuery> {
    let mut branches = of_common_types(branches, dialect)?;
    let distinct = |rows: BoundQuery| {
        let fields = rows.fields();
        BoundQuery { plan: distinct_rows(rows.plan, &fields), ..rows }
    };
    let kind = match operator.kind {
        SetKind::Union => {
            return Ok(if operator.all { union(branches) } else { distinct(union(branches)) });
        }
        SetKind::Intersect => JoinKind::Semi,
        SetKind::Except => JoinKind::Anti,
    };
    debug_assert_eq!(branches.len(), 2);
    let mut right = branches.remove(1);
    let mut left = branches.remove(0);
    let columns = left.columns.clone();
    let outputs = left.fields();
    if operator.all {
        left = number_copies(left)?;
        right = number_copies(right)?;
    }
    let equal = |(a, b): (Field, Field)| a.expr().compare(Comparison::NullSafeEqual, b.expr());
    let condition = left.fields().into_iter().zip(right.fields()).map(equal).collect();
    let plan = left.plan.join(kind, right.plan, condition);
    if operator.all {
        return Ok(BoundQuery {
            plan: plan.project(outputs.iter().map(pass_through).collect()),
            columns,
        });
    }
    Ok(distinct(BoundQuery { plan, columns }))
}

/// Numbers the copies of each row, so that under INTERSECT ALL and EXCEPT ALL each meets at most
/// one of the other side.
fn number_copies(mut rows: BoundQuery) -> Result<BoundQuery> {
    let partition_by = rows.fields().iter().map(Field::expr).collect();
    let (number, window) =
        window_operator(WindowCall::row_number()?, partition_by, Vec::new(), FrameSpec::WHOLE);
    rows.columns.push((String::new(), number));
    Ok(BoundQuery { plan: rows.plan.then(window), ..rows })
}

/// UNION ALL of branches whose types match, under the first one's names.
pub(super) fn union(mut branches: Vec<BoundQuery>) -> BoundQuery {
    if branches.len() == 1 {
        return branches.remove(0);
    }
    let fields = branches[0]
        .schema()
        .into_iter()
        .map(|(name, data_type)| Field::new(name, data_type))
        .collect();
    let union = Union { fields, branches: branches.iter().map(BoundQuery::fields).collect() };
    BoundQuery::of(Plan::new(
        Operator::Union(union),
        branches.into_iter().map(|rows| rows.plan).collect(),
    ))
}

/// The type that holds the values of a column so far, and also those of type `next`.
pub(super) fn widened(
    column: usize,
    so_far: &DataType,
    next: &DataType,
    dialect: Dialect,
) -> Result<DataType> {
    coercion::common_type(so_far, next, dialect).ok_or_else(|| {
        error!(Invalid, "column {} has values of type {so_far} and of type {next}", column + 1)
    })
}

/// Casts each column of each branch to the type that holds that column's values in all of them.
fn of_common_types(branches: Vec<BoundQuery>, dialect: Dialect) -> Result<Vec<BoundQuery>> {
    let mut types = vec![DataType::Null; branches[0].columns.len()];
    for (column, (_, field)) in branches.iter().flat_map(|rows| rows.columns.iter().enumerate()) {
        types[column] = widened(column, &types[column], &field.data_type, dialect)?;
    }
    branches.into_iter().map(|rows| cast_columns(rows, &types, dialect)).collect()
}

pub(super) fn cast_columns(
    rows: BoundQuery,
    types: &[DataType],
    dialect: Dialect,
) -> Result<BoundQuery> {
    if rows.columns.iter().map(|(_, field)| &field.data_type).eq(types) {
        return Ok(rows);
    }
    let mut columns = Vec::new();
    let mut computed = Vec::new();
    for ((name, field), data_type) in rows.columns.into_iter().zip(types) {
        let value = coercion::implicit_cast(field.expr(), data_type, dialect)
            .map_err(|error| error.context(format!("column {name}")))?;
        let (field, value) = column_for(&name, value);
        columns.push((name, field.clone()));
        computed.push((field, value));
    }
    Ok(BoundQuery { plan: rows.plan.project(computed), columns })
}
