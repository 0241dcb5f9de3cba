//! Computes a correlated plan for all the outer rows at once (Neumann and Kemper, "Unnesting
//! Arbitrary Queries").
//!
//! The *domain* is the distinct values that the outer rows have in the correlated columns. Where an
//! operator reads such a column, its input is joined with the domain, and the column is *bound* to
//! the domain's copy of it. From there up, each operator keeps the domain's values apart: a
//! grouping also groups by them, and a window also partitions by them.
//!
//! ```text
//! SELECT max(o.total) FROM o WHERE o.day < c.since GROUP BY o.shop     (c is the outer table)
//!
//! Aggregate max(o.total) by o.shop          Aggregate max(o.total) by o.shop, d
//!   Filter o.day < c.since            ==>     Filter o.day < d
//!     Scan o                                    Cross join
//!                                                 Scan o
//!                                                 SELECT DISTINCT since AS d FROM c
//! ```
//!
//! Here `c.since` is bound to `d`, and the caller joins the result to `c` on `c.since <=> d`. Had
//! the filter been `o.day = c.since`, then `o.day` itself could stand in for `c.since`, and no join
//! with the domain would be needed. This is called *substitution*.
//!
//! Invariant: for each value in the domain, the rewritten plan's rows whose bound columns hold that
//! value are the rows of the original plan for that value. Rows with other values may exist, and
//! match no outer row.

use std::collections::BTreeMap;

use super::outer::{ExtraValues, OuterRows};
use crate::base::error::{Result, bail};
use crate::expr::aggregate::WindowCall;
use crate::expr::{ColumnId, ColumnSet, Expr, Field, Op};
use crate::optimizer::aggregates::or_result_of_no_rows;
use crate::optimizer::shared::{inline, reads};
use crate::optimizer::simplify::simplify;
use crate::optimizer::terms::{named, passed_through, reads_any};
use crate::plan::{
    Aggregate, FrameSpec, Join, JoinKind, Limit, Operator, Plan, Renaming, SharedId, Union, Window,
};
use crate::sql::Comparison;
use crate::types::DataType;

/// Rewrites one subquery, from its leaves up.
pub(super) struct Decorrelator<'o> {
    pub outer: &'o mut OuterRows,
    /// The outer columns that the subquery reads.
    pub correlated: ColumnSet,
    /// Whether the plan may be computed for values outside the domain, as substitution does. It may
    /// not if it could fail on a value that no outer row has, as `1 / x` can, or if it must be
    /// computed for each outer row.
    pub may_compute_extra_values: bool,
}

/// A rewritten plan, and the column that stands for each outer column that it depends on.
pub(super) struct Decorrelated {
    pub plan: Plan,
    bindings: BTreeMap<ColumnId, Binding>,
}

/// The `column` of a rewritten plan that holds the value of an `outer` column.
#[derive(Clone)]
struct Binding {
    outer: Field,
    column: Field,
    /// False if a filter has rejected NULLs, so that `=` is enough.
    is_nullable: bool,
}

impl Binding {
    /// The test that `other` has the same value. NULL is a value of the domain like any other, so
    /// it takes `<=>` if both can be NULL.
    fn equals(&self, other: &Binding) -> Expr {
        let comparison = if self.is_nullable && other.is_nullable {
            Comparison::NullSafeEqual
        } else {
            Comparison::Equal
        };
        other.column.expr().compare(comparison, self.column.expr())
    }

    /// The test that the outer column, which may be NULL, has the bound value.
    fn equals_outer(&self) -> Expr {
        let comparison =
            if self.is_nullable { Comparison::NullSafeEqual } else { Comparison::Equal };
        self.outer.expr().compare(comparison, self.column.expr())
    }
}

impl Decorrelated {
    fn uncorrelated(plan: Plan) -> Self {
        Self { plan, bindings: BTreeMap::new() }
    }

    /// The join condition under which a row of this plan belongs to an outer row.
    pub fn condition(&self) -> Vec<Expr> {
        self.bindings.values().map(Binding::equals_outer).collect()
    }

    /// The join condition under which a row of this plan and one of `other` belong to the same
    /// outer rows.
    fn same_outer_values(&self, other: &Decorrelated) -> Vec<Expr> {
        let agrees = |(id, ours): (_, &Binding)| Some(other.bindings.get(id)?.equals(ours));
        self.bindings.iter().filter_map(agrees).collect()
    }

    /// From each outer column to the column that it is bound to.
    fn renaming(&self) -> Renaming {
        self.bindings.iter().map(|(id, binding)| (*id, binding.column.clone())).collect()
    }

    fn outer_fields(&self) -> Vec<Field> {
        self.bindings.values().map(|binding| binding.outer.clone()).collect()
    }

    /// Adds the bound columns to a projection's or a grouping's list.
    fn pass_through(&self, columns: &mut Vec<(Field, Expr)>) {
        for Binding { column, .. } in self.bindings.values() {
            if columns.iter().all(|(field, _)| field != column) {
                columns.push(passed_through(column));
            }
        }
    }

    fn map_plan(self, add: impl FnOnce(Plan) -> Plan) -> Self {
        Self { plan: add(self.plan), ..self }
    }
}

impl Decorrelator<'_> {
    /// Rewrites the plan to read bound columns in place of the correlated ones.
    pub fn bind(&mut self, mut plan: Plan) -> Result<Decorrelated> {
        match &plan.operator {
            // No leaf reads a column: even VALUES holds only constants.
            _ if plan.inputs.is_empty() => Ok(Decorrelated::uncorrelated(plan)),
            // The binder has refused any that is correlated.
            Operator::Recursive(_) => Ok(Decorrelated::uncorrelated(plan)),
            Operator::Filter(condition) => {
                let input = self.bind(plan.inputs.remove(0))?;
                Ok(self.filter(input, condition.clone().conjuncts()))
            }
            Operator::Aggregate(aggregate) if aggregate.keys.is_empty() => {
                self.aggregate_without_keys(plan)
            }
            Operator::Aggregate(_) => self.group(plan),
            Operator::Join(join) => self.join(join, plan.inputs),
            Operator::Subquery(_) => self.nested(plan),
            Operator::Limit(limit) => self.limit(*limit, plan.inputs.remove(0)),
            Operator::Union(union) => self.union(union.clone(), plan.inputs),
            Operator::With(id) if self.is_correlated(&plan.inputs[0]) => {
                // Each reader gets its own copy, which is bound like any other subplan.
                check_can_inline(*id, &plan)?;
                self.bind(inline(plan))
            }
            Operator::With(_) => {
                let body = self.bind(plan.inputs.remove(1))?;
                Ok(body
                    .map_plan(|body| Plan::new(plan.operator, vec![plan.inputs.remove(0), body])))
            }
            Operator::Write(_) | Operator::Delete(_) | Operator::Export(_) => {
                bail!(Internal, "a subquery cannot write")
            }
            Operator::Script(_) => {
                bail!(Unsupported, "a script cannot read an outer query's columns")
            }
            _ => self.unary(plan),
        }
    }

    fn is_correlated(&self, plan: &Plan) -> bool {
        plan.nodes()
            .flat_map(|node| node.operator.fields_read())
            .any(|field| self.correlated.contains(&field.id))
    }

    /// The distinct values of these outer columns.
    fn domain(&mut self, fields: &[Field]) -> Decorrelated {
        let extra = if self.may_compute_extra_values {
            ExtraValues::Allowed
        } else {
            ExtraValues::Forbidden
        };
        let (reader, columns) = self.outer.reader(fields, extra);
        let distinct = Aggregate {
            keys: columns.iter().map(passed_through).collect(),
            aggregates: Vec::new(),
        };
        let binding = |(outer, column): (&Field, Field)| {
            (outer.id, Binding { outer: outer.clone(), column, is_nullable: true })
        };
        Decorrelated {
            plan: reader.then(Operator::Aggregate(distinct)),
            bindings: fields.iter().zip(columns).map(binding).collect(),
        }
    }

    /// Binds the outer columns among `fields`, by a join with the domain if any is not bound yet.
    fn ensure_bound<'f>(
        &mut self,
        input: Decorrelated,
        fields: impl IntoIterator<Item = &'f Field>,
    ) -> Decorrelated {
        let is_missing = |field: &&Field| {
            self.correlated.contains(&field.id) && !input.bindings.contains_key(&field.id)
        };
        let missing: BTreeMap<_, _> =
            fields.into_iter().filter(is_missing).map(|field| (field.id, field.clone())).collect();
        if missing.is_empty() {
            return input;
        }
        // The domain has the columns that are bound already too, so that each row meets only the
        // values that occur together with its own.
        let domain = self.domain(&[input.outer_fields(), missing.into_values().collect()].concat());
        let condition = input.same_outer_values(&domain);
        let plan = input.plan.join(JoinKind::Inner, domain.plan, condition);
        let mut bindings = domain.bindings;
        bindings.extend(input.bindings);
        Decorrelated { plan, bindings }
    }

    /// Binds the input of an operator that has one, and makes the operator read the bound columns.
    fn bind_input(&mut self, plan: &mut Plan) -> Result<Decorrelated> {
        let input = self.bind(plan.inputs.remove(0))?;
        let input = self.ensure_bound(input, plan.operator.fields_read());
        plan.operator.rename(&input.renaming());
        Ok(input)
    }

    /// An operator with one input. A projection passes the bound columns on, and a window
    /// partitions by them.
    fn unary(&mut self, mut plan: Plan) -> Result<Decorrelated> {
        let input = self.bind_input(&mut plan)?;
        match &mut plan.operator {
            Operator::Project(project) => input.pass_through(&mut project.columns),
            Operator::Window(window) => window
                .partition_by
                .extend(input.bindings.values().map(|binding| binding.column.expr())),
            _ => {}
        }
        Ok(input.map_plan(|input| input.then(plan.operator)))
    }

    /// An aggregate, grouped by the bound columns too. A value for which the input is empty gets no
    /// row.
    pub fn group(&mut self, mut plan: Plan) -> Result<Decorrelated> {
        let input = self.bind_input(&mut plan)?;
        if let Operator::Aggregate(aggregate) = &mut plan.operator {
            input.pass_through(&mut aggregate.keys);
        }
        Ok(input.map_plan(|input| input.then(plan.operator)))
    }

    /// Every value in the domain gets a row, even if the input has none for it.
    fn aggregate_without_keys(&mut self, plan: Plan) -> Result<Decorrelated> {
        let mut groups = self.group(plan)?;
        let outer_fields = groups.outer_fields();
        let Operator::Aggregate(aggregate) = &mut groups.plan.operator else { return Ok(groups) };
        if outer_fields.is_empty() {
            return Ok(groups);
        }
        let mut results = defaults_for_missing_groups(aggregate)?;
        let domain = self.domain(&outer_fields);
        let condition = domain.same_outer_values(&groups);
        domain.pass_through(&mut results);
        Ok(domain.map_plan(|domain| {
            domain.join(JoinKind::Left, groups.plan, condition).project(results)
        }))
    }

    /// Applies `terms` to the input, once the outer columns that they read are bound.
    fn filter(&mut self, mut input: Decorrelated, mut terms: Vec<Expr>) -> Decorrelated {
        if self.may_compute_extra_values {
            for term in &mut terms {
                input = self.substitute(input, term);
            }
        }
        let input = self.ensure_bound(input, terms.iter().flat_map(Expr::fields));
        let renaming = input.renaming();
        input.map_plan(|plan| plan.filter(terms.iter().map(|term| term.renamed(&renaming))))
    }

    /// If `term` equates an unbound outer column with an inner expression, binds the column to that
    /// expression. The join with the outer rows then tests the equality, so `term` is reduced to
    /// rejecting the NULLs that it rejected before.
    fn substitute(&self, mut input: Decorrelated, term: &mut Expr) -> Decorrelated {
        let (Op::Compare(comparison @ (Comparison::Equal | Comparison::NullSafeEqual)), [a, b]) =
            (&term.op, &term.args[..])
        else {
            return input;
        };
        let stands_in = |outer: &Expr, inner: &Expr| {
            let outer = outer.as_column().filter(|field| self.correlated.contains(&field.id))?;
            let can_stand_in = !input.bindings.contains_key(&outer.id)
                && outer.data_type == inner.data_type
                && !reads_any(inner, &self.correlated)
                && !inner.is_volatile();
            can_stand_in.then(|| (outer.clone(), inner.clone()))
        };
        let Some((outer, inner)) = stands_in(a, b).or_else(|| stands_in(b, a)) else {
            return input;
        };
        let is_nullable = *comparison == Comparison::NullSafeEqual;
        let (column, inner) = named(&outer.name, inner);
        if inner.as_column().is_none() {
            input = input.map_plan(|plan| plan.extend([(column.clone(), inner)]));
        }
        *term = if is_nullable { Expr::boolean(true) } else { column.expr().null_test().negated() };
        input.bindings.insert(outer.id, Binding { outer, column, is_nullable });
        input
    }

    /// Joins only those rows of the two inputs that belong to the same outer values.
    fn join(&mut self, join: &Join, mut inputs: Vec<Plan>) -> Result<Decorrelated> {
        let mut left = self.bind(inputs[0].take())?;
        let mut right = self.bind(inputs[1].take())?;
        let mut kind = join.kind.clone();
        if kind == JoinKind::Inner {
            let condition = left.same_outer_values(&right);
            right.bindings.extend(left.bindings);
            let joined = Decorrelated {
                plan: left.plan.join(kind, right.plan, condition),
                bindings: right.bindings,
            };
            return Ok(self.filter(joined, join.condition.clone()));
        }
        if kind == JoinKind::Right {
            std::mem::swap(&mut left, &mut right);
            kind = JoinKind::Left;
        }
        // A row that is output without a match must still say which outer rows it belongs to.
        left = self.ensure_bound(
            left,
            join.condition.iter().flat_map(Expr::fields).chain(&right.outer_fields()),
        );
        if kind == JoinKind::Full {
            right = self.ensure_bound(right, &left.outer_fields());
        }
        let mut condition = left.same_outer_values(&right);
        let renaming = left.renaming();
        condition.extend(join.condition.iter().map(|term| term.renamed(&renaming)));
        let mut coalesced = Vec::new();
        if kind == JoinKind::Full {
            // Either side may be padded, so the outer value is taken from the one that is not.
            for (id, binding) in &mut left.bindings {
                let sides = vec![binding.column.expr(), right.bindings[id].column.expr()];
                let column = binding.column.fresh_copy();
                coalesced.push((
                    column.clone(),
                    Expr::new(Op::Coalesce, sides, column.data_type.clone()),
                ));
                *binding = Binding { column, is_nullable: true, outer: binding.outer.clone() };
            }
        }
        let joined = left.map_plan(|left| left.join(kind, right.plan, condition));
        Ok(if coalesced.is_empty() {
            joined
        } else {
            joined.map_plan(|plan| plan.extend(coalesced))
        })
    }

    /// A subquery inside this one. Its inputs are its own outer rows and its body. Our outer
    /// columns are added to the first, so the body is then correlated only with those, and is
    /// unnested later.
    fn nested(&mut self, mut plan: Plan) -> Result<Decorrelated> {
        let left = self.bind(plan.inputs.remove(0))?;
        let left =
            self.ensure_bound(left, plan.nodes().flat_map(|node| node.operator.fields_read()));
        plan.rename(&left.renaming());
        Ok(left.map_plan(|left| Plan::new(plan.operator, vec![left, plan.inputs.remove(0)])))
    }

    /// A limit for each outer value is a filter on the row's number among that value's rows.
    fn limit(&mut self, limit: Limit, input: Plan) -> Result<Decorrelated> {
        // Move the limit below a projection, to find the sort that it may belong to.
        if matches!(input.operator, Operator::Project(_)) {
            return self.bind(input.map_inputs(&mut |below| below.then(Operator::Limit(limit))));
        }
        let is_sorted = matches!(input.operator, Operator::Sort(_));
        let mut bound = self.bind(input)?;
        if bound.bindings.is_empty() {
            return Ok(bound.map_plan(|plan| plan.then(Operator::Limit(limit))));
        }
        let mut order_by = Vec::new();
        // The window numbers the rows in the sort's order, and takes its place.
        if is_sorted && let Operator::Sort(keys) = &mut bound.plan.operator {
            order_by = std::mem::take(keys);
            bound.plan = bound.plan.inputs.remove(0);
        }
        let call = WindowCall::row_number()?;
        let number = Field::new("row_number", call.data_type.clone());
        let compared = |comparison, rows: u64| {
            let rows = Expr::literal(i64::try_from(rows).unwrap_or(i64::MAX), DataType::BigInt);
            simplify(number.expr().cast(&DataType::BigInt).compare(comparison, rows))
        };
        let after = (limit.offset > 0).then(|| compared(Comparison::Greater, limit.offset));
        let until = limit
            .count
            .map(|count| compared(Comparison::LessOrEqual, limit.offset.saturating_add(count)));
        let frame = FrameSpec::RUNNING;
        let partition_by = bound.bindings.values().map(|binding| binding.column.expr()).collect();
        let window =
            Window { partition_by, order_by, functions: vec![(number, call, frame)], top: None };
        Ok(bound.map_plan(|plan| {
            plan.then(Operator::Window(window)).filter(after.into_iter().chain(until))
        }))
    }

    /// Every branch binds all the outer columns that any branch reads, and the union outputs them
    /// as extra columns.
    fn union(&mut self, mut union: Union, inputs: Vec<Plan>) -> Result<Decorrelated> {
        let branches =
            inputs.into_iter().map(|input| self.bind(input)).collect::<Result<Vec<_>>>()?;
        let outer: BTreeMap<_, _> = branches
            .iter()
            .flat_map(Decorrelated::outer_fields)
            .map(|field| (field.id, field))
            .collect();
        let branches: Vec<_> =
            branches.into_iter().map(|branch| self.ensure_bound(branch, outer.values())).collect();
        let mut bindings = BTreeMap::new();
        for (id, outer) in outer {
            let column = outer.fresh_copy();
            union.fields.push(column.clone());
            for (columns, branch) in union.branches.iter_mut().zip(&branches) {
                columns.push(branch.bindings[&id].column.clone());
            }
            let is_nullable = branches.iter().any(|branch| branch.bindings[&id].is_nullable);
            bindings.insert(id, Binding { outer, column, is_nullable });
        }
        Ok(Decorrelated {
            plan: Plan::new(
                Operator::Union(union),
                branches.into_iter().map(|branch| branch.plan).collect(),
            ),
            bindings,
        })
    }
}

/// Refuses a correlated `With` whose copies could give its readers different rows.
fn check_can_inline(id: SharedId, with: &Plan) -> Result<()> {
    let readers = with.inputs[1].nodes().filter(|node| reads(node, id)).count();
    if readers > 1 && with.inputs[0].is_volatile() {
        bail!(
            Unsupported,
            "a CTE that reads an outer query and has a function such as rand() \
             can be read only once"
        );
    }
    Ok(())
}

/// Prepares an aggregate to be the right input of a left join. Its results get new columns. Returns
/// the projection that computes the old ones above the join, where a missing group gives the result
/// for no rows.
pub(super) fn defaults_for_missing_groups(aggregate: &mut Aggregate) -> Result<Vec<(Field, Expr)>> {
    let mut results = Vec::new();
    for (field, call) in &mut aggregate.aggregates {
        let result = std::mem::replace(field, field.fresh_copy());
        results.push((result, or_result_of_no_rows(field.expr(), call)?));
    }
    Ok(results)
}
