//! Turns every subquery into ordinary joins, so that none runs once per row.
//!
//! The outermost subquery goes first. Its right side is freed of the left's columns, in one of two ways. If it reads them
//! only in filters that could as well be applied last, those become the join's condition. Otherwise [`domain`] rewrites
//! it to compute its rows for all values of those columns at once. Either way, the subqueries nested in it are then
//! correlated only with their own left sides, and are unnested in turn.
//!
//! Invariant: a subquery fails only for an outer row that asks for it. One that may fail gets a [guard](guards), is computed
//! for just the values of the rows that meet that, and stands behind a [gate](super::gate) in case there are none.

mod domain;
mod guards;
mod outer;
mod per_row;
mod quantified;

use self::domain::Decorrelator;
use self::outer::Outer;
use self::per_row::{Unit, shows_sign, tie_to_rows};
use self::quantified::{NullUses, join_any};
use super::aggregates::{self, or_result_of_no_rows};
use super::context::PassContext;
use super::filters;
use super::keys::shows_sign_of_zero;
use super::terms::{ids, passed, reads_any, when};
use crate::base::error::{Result, bail};
use crate::expr::aggregate::AggregateFunction;
use crate::expr::{ColumnSet, Expr, Field, Op};
use crate::plan::{
    Aggregate, Join, JoinKind, Limit, Operator, Plan, Subquery, has_at_most_one_row, has_one_row,
};
use crate::sql::Comparison;
use crate::types::DataType;

/// How deep a plan may be once its subqueries are joins. `docs/limits.md` states it.
const MOST_DEPTH: usize = 768;

pub fn unnest_subqueries(mut plan: Plan, context: &mut PassContext) -> Result<Plan> {
    if !plan.nodes().any(|node| matches!(node.operator, Operator::Subquery(_))) {
        return Ok(plan);
    }
    context.estimator.survey(&plan);
    guards::guard_subqueries(&mut plan, &context.output, &context.estimator);
    within_depth(
        Unnester { null_uses: NullUses::of(&plan, &context.output), context }.unnest(plan)?,
    )
}

/// The binder limits a plan's depth, for the sake of the stack, but a subquery becomes several operators.
fn within_depth(plan: Plan) -> Result<Plan> {
    let mut pending = vec![(&plan, 1)];
    while let Some((node, depth)) = pending.pop() {
        if depth > MOST_DEPTH {
            bail!(
                Limit,
                "too many subqueries: they need more than {MOST_DEPTH} joins and other steps that follow from each other"
            );
        }
        pending.extend(node.inputs.iter().map(|input| (input, depth + 1)));
    }
    Ok(plan)
}

/// What a correlated plan may find in an outer column.
#[derive(Clone, Copy, PartialEq, Eq)]
enum OuterValues {
    /// Those within the column's bounds.
    Own,
    /// Any of its type, since an inner column stands in for it.
    Any,
}

struct Unnester<'c, 'a> {
    context: &'c mut PassContext<'a>,
    null_uses: NullUses,
}

impl Unnester<'_, '_> {
    fn unnest(&mut self, mut plan: Plan) -> Result<Plan> {
        if !matches!(plan.operator, Operator::Subquery(_)) {
            return plan.try_map_inputs(&mut |input| self.unnest(input));
        }
        plan.inputs[0] = self.unnest(plan.inputs[0].take())?;
        self.subquery(plan)
    }

    fn subquery(&mut self, plan: Plan) -> Result<Plan> {
        let Plan { operator: Operator::Subquery(subquery), mut inputs } = plan else {
            return Ok(plan);
        };
        let guard = match &subquery {
            Subquery::Scalar { guard, .. }
            | Subquery::Exists { guard, .. }
            | Subquery::Any { guard, .. } => guard.clone(),
            Subquery::Lateral(_) => Expr::boolean(true),
        };
        let mut right = inputs.remove(1);
        // Unnesting an enclosing subquery gives columns new names.
        self.context.estimator.survey(&right);
        let mut outer = Outer::new(inputs.remove(0), guard);
        keep_signs_of_zero(&mut outer, &mut right);
        match subquery {
            Subquery::Exists { result, .. } => {
                let (right, condition) = self.decorrelate(&mut outer, only_existence(right))?;
                outer.then(|left| left.join(JoinKind::Mark(result), right, condition));
            }
            Subquery::Lateral(Join { kind, condition }) => {
                let (right, correlation) = self.decorrelate(&mut outer, right)?;
                outer.then(|left| left.join(kind, right, [correlation, condition].concat()));
            }
            Subquery::Any { result, mut test, .. } => {
                let (mut right, correlation) = self.decorrelate(&mut outer, right)?;
                // The operands of the test are computed for whole inputs, as the keys of a join.
                if outer.guard().is_some() && self.context.estimator.may_fail(&test) {
                    guard_outer_operands(&mut test, &right.columns(), &outer.guard());
                    right = outer.gate(right);
                }
                let estimator = &mut self.context.estimator;
                outer.then(|left| {
                    join_any(left, right, correlation, test, result, &self.null_uses, estimator)
                });
            }
            Subquery::Scalar { result, value, .. } => {
                let value = self.scalar(&mut outer, right, value)?;
                outer.then(|left| left.extend([(result, value)]));
            }
        }
        within_depth(outer.finish())
    }

    /// A plan without correlation or subqueries, and the condition under which its rows belong to an outer row.
    fn decorrelate(&mut self, outer: &mut Outer, mut right: Plan) -> Result<(Plan, Vec<Expr>)> {
        let is_correlated = !right.outer_fields().is_empty();
        let unit = if is_correlated { tie_to_rows(outer, &mut right) } else { Unit::Values };
        let correlated = ids(&right.outer_fields());
        // Where every outer row asks for the same rows, the join with them does as well as a gate.
        let needs_gate = (is_correlated || outer.guard().is_some())
            && self.context.estimator.plan_may_fail(&right);
        let may_fail =
            self.fails_where_correlated(&right, &correlated, OuterValues::Own) == Some(true);
        let mut condition = Vec::new();
        let mut plan = right.clone();
        if !may_fail && unit == Unit::Values {
            hoist(&mut plan, &correlated, &mut condition);
        }
        if !plan.outer_fields().is_empty() {
            let bound = self.decorrelator(outer, &right, unit).bind(right)?;
            condition = bound.condition();
            plan = bound.plan;
        }
        plan = self.finish(plan)?;
        Ok((if needs_gate { outer.gate(plan) } else { plan }, condition))
    }

    fn decorrelator<'o>(&self, outer: &'o mut Outer, right: &Plan, unit: Unit) -> Decorrelator<'o> {
        let correlated = ids(&right.outer_fields());
        let may_fail =
            self.fails_where_correlated(right, &correlated, OuterValues::Any) == Some(true);
        Decorrelator { outer, correlated, may_substitute: !may_fail && unit == Unit::Values }
    }

    /// Filters go down first, so that a nested subquery is computed only for the rows that reach it.
    fn finish(&mut self, plan: Plan) -> Result<Plan> {
        let has_subquery = plan.nodes().any(|node| matches!(node.operator, Operator::Subquery(_)));
        if has_subquery && self.context.is_enabled("filters") {
            let plan = filters::push_filters_down(plan, self.context)?;
            return self.unnest(plan);
        }
        self.unnest(plan)
    }

    /// For a correlated plan, whether computing it for values that no outer row has might fail.
    fn fails_where_correlated(
        &self,
        plan: &Plan,
        correlated: &ColumnSet,
        values: OuterValues,
    ) -> Option<bool> {
        let below = plan
            .inputs
            .iter()
            .filter_map(|input| self.fails_where_correlated(input, correlated, values))
            .reduce(|a, b| a || b);
        let below = below.or(plan
            .operator
            .expressions()
            .any(|expr| reads_any(expr, correlated))
            .then_some(false))?;
        let estimator = &self.context.estimator;
        let may_fail = |expr: &Expr| {
            let mut expr = expr.clone();
            let is_unbounded =
                |field: &Field| values == OuterValues::Any && correlated.contains(&field.id);
            expr.substitute(&|field| is_unbounded(field).then(|| field.fresh_copy().expr()));
            estimator.may_fail(&expr)
        };
        Some(
            below
                || estimator.subquery_may_fail(plan)
                || estimator.operator_may_fail(plan)
                || plan.operator.expressions().any(may_fail),
        )
    }

    /// Joins the subquery to the outer rows, and gives the expression for its value.
    fn scalar(&mut self, outer: &mut Outer, mut right: Plan, mut value: Field) -> Result<Expr> {
        if !has_at_most_one_row(&right) {
            (right, value) = only_row(right, value)?;
        }
        if right.outer_fields().is_empty() || !is_one_aggregate(&right) {
            let (right, condition) = self.decorrelate(outer, right)?;
            let kind = if condition.is_empty() && has_one_row(&right) {
                JoinKind::Inner
            } else {
                JoinKind::Left
            };
            outer.then(|left| left.join(kind, right, condition));
            return Ok(value.expr());
        }
        let has_row = self.one_aggregate(outer, right)?;
        Ok(when(has_row, value.expr()))
    }

    /// An aggregate without keys has a row even for an outer row that matches nothing, where a count is 0 and not NULL.
    /// So its groups are joined to the outer rows first, and whatever is above it is computed after that.
    /// Gives the condition, if there is one, that the outer row asks for the subquery and its row passed the HAVING clauses.
    fn one_aggregate(&mut self, outer: &mut Outer, mut right: Plan) -> Result<Option<Expr>> {
        if let Operator::Aggregate(aggregate) = &mut right.operator {
            let mut results = Vec::new();
            for (field, call) in &mut aggregate.aggregates {
                let result = std::mem::replace(field, field.fresh_copy());
                results.push((result, or_result_of_no_rows(field.expr(), call)?));
            }
            self.context.estimator.survey(&right);
            let needs_gate = self.context.estimator.plan_may_fail(&right);
            let unit = tie_to_rows(outer, &mut right);
            let bound = self.decorrelator(outer, &right, unit).group(right)?;
            let condition = bound.condition();
            let mut groups = self.finish(bound.plan)?;
            if needs_gate {
                groups = outer.gate(groups);
            }
            outer.then(|left| left.join(JoinKind::Left, groups, condition).extend(results));
            return Ok(outer.guard());
        }
        let has_row = self.one_aggregate(outer, right.inputs.remove(0))?;
        match right.operator {
            Operator::Filter(condition) => {
                let passes = Field::new("having", DataType::Boolean);
                outer.then(|left| left.extend([(passes.clone(), when(has_row, condition))]));
                return Ok(Some(passes.expr()));
            }
            Operator::Project(project) => {
                let computed = project
                    .columns
                    .into_iter()
                    .filter(|(field, expr)| expr.as_column() != Some(field));
                outer.then(|left| {
                    left.extend(computed.map(|(field, expr)| (field, when(has_row.clone(), expr))))
                });
            }
            _ => {}
        }
        Ok(has_row)
    }
}

/// A subquery is computed once for equal outer values, and 0.0 equals -0.0. Where it could tell them apart, it is given
/// the sign as a value of its own.
fn keep_signs_of_zero(outer: &mut Outer, right: &mut Plan) {
    for field in right.outer_fields().into_iter().filter(|field| field.data_type.is_floating()) {
        if !shows_sign(right, &field) {
            continue;
        }
        let is_shown = |expr: &Expr| shows_sign_of_zero(expr, &|read| *read == field);
        let (sign, number) =
            (Field::new("is_negative_zero", DataType::Boolean), field.data_type.clone());
        let zero = |zero: f64| Expr::literal(zero, number.clone());
        let is_zero = field.expr().compare(Comparison::Equal, zero(0.0));
        let has_sign = field
            .expr()
            .cast(&DataType::String)
            .compare(Comparison::Equal, Expr::literal("-0.0", DataType::String));
        outer.then(|left| left.extend([(sign.clone(), when(Some(is_zero.clone()), has_sign))]));
        let exact = Expr::new(
            Op::Case,
            vec![sign.expr(), zero(-0.0), is_zero, zero(0.0), field.expr()],
            number.clone(),
        );
        right.for_each_operator(&mut |operator| {
            let showing = operator.expressions_mut().filter(|expr| is_shown(expr));
            showing
                .for_each(|expr| expr.substitute(&|read| (*read == field).then(|| exact.clone())));
        });
    }
}

/// Makes the outer operands of an IN, ANY or ALL be NULL in the rows that do not meet `guard`.
fn guard_outer_operands(test: &mut Expr, inner: &ColumnSet, guard: &Option<Expr>) {
    if reads_any(test, inner) {
        test.args.iter_mut().for_each(|arg| guard_outer_operands(arg, inner, guard));
    } else if test.can_fail() {
        *test = when(guard.clone(), test.clone());
    }
}

fn keeps_first_row(operator: &Operator) -> bool {
    matches!(
        operator,
        Operator::Project(_)
            | Operator::Sort(_)
            | Operator::Limit(Limit { offset: 0, count: None | Some(1..) })
    )
}

fn is_one_aggregate(plan: &Plan) -> bool {
    match &plan.operator {
        Operator::Aggregate(aggregate) => aggregate.keys.is_empty(),
        operator => {
            (matches!(operator, Operator::Filter(_)) || keeps_first_row(operator))
                && is_one_aggregate(&plan.inputs[0])
        }
    }
}

/// Strips what cannot change whether there is a row.
fn only_existence(mut plan: Plan) -> Plan {
    while keeps_first_row(&plan.operator)
        || matches!(&plan.operator, Operator::Aggregate(by) if !by.keys.is_empty())
    {
        plan = plan.inputs.remove(0);
    }
    plan
}

/// One row that holds `value`, or NULL for none, or fails for several.
fn only_row(plan: Plan, value: Field) -> Result<(Plan, Field)> {
    let (count, any) = (
        aggregates::call(AggregateFunction::Count, Vec::new())?,
        aggregates::call(AggregateFunction::AnyValue, vec![value.expr()])?,
    );
    let several = count.0.expr().compare(Comparison::Greater, Expr::literal(1, DataType::BigInt));
    let failure =
        Expr::raise_error("a scalar subquery returned more than one row", value.data_type.clone());
    let checked =
        Expr::new(Op::Case, vec![several, failure, any.0.expr()], value.data_type.clone());
    let aggregate = Aggregate { keys: Vec::new(), aggregates: vec![count, any] };
    let result = value.fresh_copy();
    Ok((plan.then(Operator::Aggregate(aggregate)).project(vec![(result.clone(), checked)]), result))
}

/// Takes out the correlated terms that would remove the same rows if they were applied to the plan's output.
fn hoist(plan: &mut Plan, correlated: &ColumnSet, hoisted: &mut Vec<Expr>) {
    let first = hoisted.len();
    let followed = match &plan.operator {
        Operator::Join(Join { kind: JoinKind::Inner, .. }) => 2,
        Operator::Join(Join { kind: JoinKind::Right | JoinKind::Full, .. }) => 0,
        Operator::Filter(_) | Operator::Project(_) | Operator::Sort(_) | Operator::Hint(_) => 1,
        Operator::Join(_) | Operator::Subquery(_) | Operator::Generate(_) => 1,
        _ => 0,
    };
    plan.inputs[..followed].iter_mut().for_each(|input| hoist(input, correlated, hoisted));
    let is_correlated = |term: &mut Expr| reads_any(term, correlated);
    match &mut plan.operator {
        Operator::Filter(condition) => {
            let mut terms = std::mem::replace(condition, Expr::boolean(true)).conjuncts();
            hoisted.extend(terms.extract_if(.., is_correlated));
            *plan = plan.inputs.remove(0).filter(terms);
        }
        Operator::Join(Join { kind: JoinKind::Inner, condition }) => {
            hoisted.extend(condition.extract_if(.., is_correlated))
        }
        Operator::Project(project) => {
            for field in hoisted[first..]
                .iter()
                .flat_map(Expr::fields)
                .filter(|field| !correlated.contains(&field.id))
            {
                if project.columns.iter().all(|(column, _)| column != field) {
                    project.columns.push(passed(field));
                }
            }
        }
        _ => {}
    }
}
