//! Turns every subquery into ordinary joins, so that none runs once per row.
//!
//! A `Subquery` operator has the *outer rows* as its left input and the subquery as its right. The
//! subquery is *correlated* if it reads columns of the outer rows. Unnesting frees it of those
//! columns in one of two ways.
//!
//! **Pulling up.** If it reads them only in filters that could as well be applied last, those
//! become the join's condition:
//!
//! ```text
//! SELECT * FROM c WHERE EXISTS (SELECT 1 FROM o WHERE o.cust = c.id AND o.total > 9)
//!
//! Filter found                                    Filter found
//!   Subquery Exists -> found                        Mark join on o.cust = c.id -> found
//!     Scan c                                ==>       Scan c
//!     Filter o.cust = c.id AND o.total > 9            Filter o.total > 9
//!       Scan o                                          Scan o
//! ```
//!
//! **Decorrelating.** A filter cannot be pulled up through a grouping or a limit. Then [`domain`]
//! rewrites the subquery to compute its rows for all the outer values at once:
//!
//! ```text
//! SELECT (SELECT count(*) FROM o WHERE o.cust = c.id) FROM c
//!
//! Subquery Scalar                   Project coalesce(n, 0)
//!   Scan c                            Left join on c.id = o.cust
//!   Aggregate count(*)        ==>       Scan c
//!     Filter o.cust = c.id              Aggregate count(*) AS n by o.cust
//!       Scan o                            Filter o.cust IS NOT NULL
//!                                           Scan o
//! ```
//!
//! The outermost subquery goes first. Those nested in it are then correlated only with their own
//! left inputs, and are unnested in turn.
//!
//! Invariant: a subquery fails only for an outer row that asks for its result. One that may fail
//! gets a [guard](guards), is computed for just the values of the rows that meet the guard, and
//! stands behind a [gate](super::gate) in case there are none.

mod domain;
mod guards;
mod outer;
mod per_row;
mod quantified;

use self::domain::{Decorrelator, defaults_for_missing_groups};
use self::outer::OuterRows;
use self::per_row::{EvaluatedPer, shows_sign, tie_to_rows};
use self::quantified::{NullUses, join_any};
use super::aggregates;
use super::context::PassContext;
use super::filters;
use super::keys::shows_sign_of_zero;
use super::terms::{ids, null_unless, passed_through, reads_any};
use crate::base::error::{Result, bail};
use crate::expr::aggregate::AggregateFunction;
use crate::expr::{ColumnSet, Expr, Field, Op};
use crate::plan::{
    Aggregate, Join, JoinKind, Limit, Operator, Plan, Subquery, has_at_most_one_row, has_one_row,
};
use crate::sql::Comparison;
use crate::types::DataType;

/// How deep a plan may be once its subqueries are joins. `docs/limits.md` states it.
const MAX_DEPTH: usize = 768;

/// Replaces each `Subquery` operator by joins. This is safe because each join's condition pairs an
/// outer row with exactly the rows that the subquery would have given for it.
pub fn unnest_subqueries(mut plan: Plan, context: &mut PassContext) -> Result<Plan> {
    if !plan.nodes().any(|node| matches!(node.operator, Operator::Subquery(_))) {
        return Ok(plan);
    }
    context.estimator.survey(&plan);
    guards::guard_subqueries(&mut plan, &context.output, &context.estimator);
    let null_uses = NullUses::of(&plan, &context.output);
    let plan = Unnester { context, null_uses }.unnest(plan)?;
    within_depth(plan)
}

/// The binder limits a plan's depth, for the sake of the stack, but a subquery becomes several
/// operators.
fn within_depth(plan: Plan) -> Result<Plan> {
    let mut pending = vec![(&plan, 1)];
    while let Some((node, depth)) = pending.pop() {
        if depth > MAX_DEPTH {
            bail!(
                Limit,
                "too many subqueries: they need more than {MAX_DEPTH} joins \
                 and other steps that follow from each other"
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
    /// Unnests every subquery in the plan.
    fn unnest(&mut self, mut plan: Plan) -> Result<Plan> {
        if !matches!(plan.operator, Operator::Subquery(_)) {
            return plan.try_map_inputs(&mut |input| self.unnest(input));
        }
        plan.inputs[0] = self.unnest(plan.inputs[0].take())?;
        self.subquery(plan)
    }

    /// Replaces the `Subquery` at the top of the plan, whose left input is unnested already.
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
        let mut outer = OuterRows::new(inputs.remove(0), guard);
        keep_signs_of_zero(&mut outer, &mut right);
        match subquery {
            // A mark join adds a column that says whether the row has a match, which is EXISTS.
            Subquery::Exists { result, .. } => {
                let (right, condition) = self.decorrelate(&mut outer, strip_for_exists(right))?;
                outer.rewrite(|left| left.join(JoinKind::Mark(result), right, condition));
            }
            Subquery::Lateral(Join { kind, condition }) => {
                let (right, correlation) = self.decorrelate(&mut outer, right)?;
                outer.rewrite(|left| left.join(kind, right, [correlation, condition].concat()));
            }
            Subquery::Any { result, mut test, .. } => {
                let (mut right, correlation) = self.decorrelate(&mut outer, right)?;
                // The operands of the test are computed for whole inputs, as the keys of a join.
                if outer.guard().is_some() && self.context.estimator.may_fail(&test) {
                    guard_outer_operands(&mut test, &right.columns(), &outer.guard());
                    right = outer.gate(right);
                }
                let estimator = &mut self.context.estimator;
                outer.rewrite(|left| {
                    join_any(left, right, correlation, test, result, &self.null_uses, estimator)
                });
            }
            Subquery::Scalar { result, value, .. } => {
                let value = self.scalar(&mut outer, right, value)?;
                outer.rewrite(|left| left.extend([(result, value)]));
            }
        }
        within_depth(outer.finish())
    }

    /// Rewrites the subquery `right` to have no correlation and no subqueries of its own. Also
    /// returns the join condition under which a row of the result belongs to an outer row.
    fn decorrelate(&mut self, outer: &mut OuterRows, mut right: Plan) -> Result<(Plan, Vec<Expr>)> {
        let is_correlated = !right.outer_fields().is_empty();
        let evaluated_per = if is_correlated {
            tie_to_rows(outer, &mut right)
        } else {
            EvaluatedPer::DistinctValues
        };
        let correlated = ids(&right.outer_fields());
        // Where every outer row asks for the same rows, the join with them does as well as a gate.
        let needs_gate = (is_correlated || outer.guard().is_some())
            && self.context.estimator.plan_may_fail(&right);

        // Try the simple way on a copy. Pulling a filter up shows the operators above it more rows,
        // so it is done only if they cannot fail.
        let may_fail =
            self.correlated_part_may_fail(&right, &correlated, OuterValues::Own) == Some(true);
        let mut condition = Vec::new();
        let mut plan = right.clone();
        if !may_fail && evaluated_per == EvaluatedPer::DistinctValues {
            pull_up_correlated_terms(&mut plan, &correlated, &mut condition);
        }

        // If any correlation is left, start again from the original, the general way.
        if !plan.outer_fields().is_empty() {
            let decorrelated = self.decorrelator(outer, &right, evaluated_per).bind(right)?;
            condition = decorrelated.condition();
            plan = decorrelated.plan;
        }

        plan = self.unnest_nested(plan)?;
        if needs_gate {
            plan = outer.gate(plan);
        }
        Ok((plan, condition))
    }

    fn decorrelator<'o>(
        &self,
        outer: &'o mut OuterRows,
        right: &Plan,
        evaluated_per: EvaluatedPer,
    ) -> Decorrelator<'o> {
        let correlated = ids(&right.outer_fields());
        let may_fail =
            self.correlated_part_may_fail(right, &correlated, OuterValues::Any) == Some(true);
        Decorrelator {
            outer,
            correlated,
            may_compute_extra_values: !may_fail && evaluated_per == EvaluatedPer::DistinctValues,
        }
    }

    /// Unnests the subqueries within a decorrelated plan. Filters go down first, so that each is
    /// computed only for the rows that reach it.
    fn unnest_nested(&mut self, plan: Plan) -> Result<Plan> {
        let has_subquery = plan.nodes().any(|node| matches!(node.operator, Operator::Subquery(_)));
        if has_subquery && self.context.is_enabled("filters") {
            let plan = filters::push_filters_down(plan, self.context)?;
            return self.unnest(plan);
        }
        self.unnest(plan)
    }

    /// Whether computing the plan for values that no outer row has might fail. Only the operators
    /// at or above a use of a correlated column count. `None` if the plan has no such use.
    fn correlated_part_may_fail(
        &self,
        plan: &Plan,
        correlated: &ColumnSet,
        values: OuterValues,
    ) -> Option<bool> {
        let input_may_fail = plan
            .inputs
            .iter()
            .filter_map(|input| self.correlated_part_may_fail(input, correlated, values))
            .reduce(|a, b| a || b);
        let reads_outer = plan.operator.expressions().any(|expr| reads_any(expr, correlated));
        if input_may_fail.is_none() && !reads_outer {
            return None;
        }
        let estimator = &self.context.estimator;
        let may_fail = |expr: &Expr| {
            // The estimator knows no bounds for a fresh column, so it assumes any value of the
            // type.
            let mut expr = expr.clone();
            let is_unbounded =
                |field: &Field| values == OuterValues::Any && correlated.contains(&field.id);
            expr.substitute(&|field| is_unbounded(field).then(|| field.fresh_copy().expr()));
            estimator.may_fail(&expr)
        };
        Some(
            input_may_fail == Some(true)
                || estimator.subquery_may_fail(plan)
                || estimator.operator_may_fail(plan)
                || plan.operator.expressions().any(may_fail),
        )
    }

    /// Joins the subquery to the outer rows, and gives the expression for its value.
    fn scalar(&mut self, outer: &mut OuterRows, mut right: Plan, mut value: Field) -> Result<Expr> {
        if !has_at_most_one_row(&right) {
            (right, value) = enforce_single_row(right, value)?;
        }
        if right.outer_fields().is_empty() || !is_over_scalar_aggregate(&right) {
            let (right, condition) = self.decorrelate(outer, right)?;
            // An outer row with no match must be kept, and get NULL.
            let kind = if condition.is_empty() && has_one_row(&right) {
                JoinKind::Inner
            } else {
                JoinKind::Left
            };
            outer.rewrite(|left| left.join(kind, right, condition));
            return Ok(value.expr());
        }
        let has_row = self.join_scalar_aggregate(outer, right)?;
        Ok(null_unless(has_row, value.expr()))
    }

    /// Joins a correlated subquery that is [over a scalar aggregate](is_over_scalar_aggregate).
    ///
    /// Such an aggregate has a row even for an outer row that matches nothing, where a count is 0
    /// and not NULL (the "count bug"). So its groups are joined to the outer rows first, and the
    /// operators above it are replayed, lowest first, on the joined rows.
    ///
    /// Returns the condition under which the subquery has a row: the outer row asks for it, and it
    /// passed the HAVING clauses. `None` means always.
    fn join_scalar_aggregate(
        &mut self,
        outer: &mut OuterRows,
        mut right: Plan,
    ) -> Result<Option<Expr>> {
        if let Operator::Aggregate(aggregate) = &mut right.operator {
            let results = defaults_for_missing_groups(aggregate)?;
            self.context.estimator.survey(&right);
            let needs_gate = self.context.estimator.plan_may_fail(&right);
            let evaluated_per = tie_to_rows(outer, &mut right);
            let bound = self.decorrelator(outer, &right, evaluated_per).group(right)?;
            let condition = bound.condition();
            let mut groups = self.unnest_nested(bound.plan)?;
            if needs_gate {
                groups = outer.gate(groups);
            }
            outer.rewrite(|left| left.join(JoinKind::Left, groups, condition).extend(results));
            return Ok(outer.guard());
        }
        let has_row = self.join_scalar_aggregate(outer, right.inputs.remove(0))?;
        match right.operator {
            Operator::Filter(condition) => {
                // HAVING must not drop the outer row, so its verdict becomes a column.
                let passes = Field::new("having", DataType::Boolean);
                outer.rewrite(|left| {
                    left.extend([(passes.clone(), null_unless(has_row, condition))])
                });
                return Ok(Some(passes.expr()));
            }
            Operator::Project(project) => {
                let computed = project.into_computed();
                outer.rewrite(|left| {
                    left.extend(
                        computed.map(|(field, expr)| (field, null_unless(has_row.clone(), expr))),
                    )
                });
            }
            // A sort, or a limit that keeps the first row, does nothing to one row.
            _ => {}
        }
        Ok(has_row)
    }
}

/// A subquery is computed once for equal outer values, and 0.0 equals -0.0. Where it could tell
/// them apart, it is given the sign as a value of its own.
fn keep_signs_of_zero(outer: &mut OuterRows, right: &mut Plan) {
    for field in right.outer_fields().into_iter().filter(|field| field.data_type.is_floating()) {
        if !shows_sign(right, &field) {
            continue;
        }
        let is_shown = |expr: &Expr| shows_sign_of_zero(expr, &|read| *read == field);
        let sign = Field::new("is_negative_zero", DataType::Boolean);
        let float_type = field.data_type.clone();
        let zero = |zero: f64| Expr::literal(zero, float_type.clone());
        let is_zero = field.expr().compare(Comparison::Equal, zero(0.0));
        let has_sign = field
            .expr()
            .cast(&DataType::String)
            .compare(Comparison::Equal, Expr::literal("-0.0", DataType::String));
        outer.rewrite(|left| {
            left.extend([(sign.clone(), null_unless(Some(is_zero.clone()), has_sign))])
        });
        // CASE WHEN sign THEN -0.0 WHEN field = 0 THEN 0.0 ELSE field END
        let exact = Expr::new(
            Op::Case,
            vec![sign.expr(), zero(-0.0), is_zero, zero(0.0), field.expr()],
            float_type.clone(),
        );
        right.for_each_operator(&mut |operator| {
            for expr in operator.expressions_mut().filter(|expr| is_shown(expr)) {
                expr.substitute(&|read| (*read == field).then(|| exact.clone()));
            }
        });
    }
}

/// Makes the outer operands of an IN, ANY or ALL be NULL in the rows that do not meet `guard`.
fn guard_outer_operands(test: &mut Expr, inner: &ColumnSet, guard: &Option<Expr>) {
    if reads_any(test, inner) {
        for arg in &mut test.args {
            guard_outer_operands(arg, inner, guard);
        }
    } else if test.can_fail() {
        *test = null_unless(guard.clone(), test.clone());
    }
}

/// Whether the operator outputs a row whenever its input has one.
fn keeps_first_row(operator: &Operator) -> bool {
    matches!(
        operator,
        Operator::Project(_)
            | Operator::Sort(_)
            | Operator::Limit(Limit { offset: 0, count: None | Some(1..) })
    )
}

/// Whether the plan is an aggregate without keys, under nothing but filters and operators that
/// [keep its row](keeps_first_row).
fn is_over_scalar_aggregate(plan: &Plan) -> bool {
    match &plan.operator {
        Operator::Aggregate(aggregate) => aggregate.keys.is_empty(),
        operator => {
            (matches!(operator, Operator::Filter(_)) || keeps_first_row(operator))
                && is_over_scalar_aggregate(&plan.inputs[0])
        }
    }
}

/// Strips what cannot change whether there is a row.
fn strip_for_exists(mut plan: Plan) -> Plan {
    while keeps_first_row(&plan.operator)
        || matches!(&plan.operator, Operator::Aggregate(by) if !by.keys.is_empty())
    {
        plan = plan.inputs.remove(0);
    }
    plan
}

/// Makes a plan of exactly one row, and returns it with its column. That holds `value` if `plan`
/// has one row and NULL if it has none, and is an error if it has several.
fn enforce_single_row(plan: Plan, value: Field) -> Result<(Plan, Field)> {
    let (count, count_call) = aggregates::call(AggregateFunction::Count, Vec::new())?;
    let (any, any_call) = aggregates::call(AggregateFunction::AnyValue, vec![value.expr()])?;
    let several = count.expr().compare(Comparison::Greater, Expr::literal(1, DataType::BigInt));
    let failure =
        Expr::raise_error("a scalar subquery returned more than one row", value.data_type.clone());
    let checked = Expr::new(Op::Case, vec![several, failure, any.expr()], value.data_type.clone());
    let aggregate =
        Aggregate { keys: Vec::new(), aggregates: vec![(count, count_call), (any, any_call)] };
    let result = value.fresh_copy();
    let plan = plan.then(Operator::Aggregate(aggregate)).project(vec![(result.clone(), checked)]);
    Ok((plan, result))
}

/// Takes out the correlated terms that would remove the same rows if they were applied to the
/// plan's output.
fn pull_up_correlated_terms(plan: &mut Plan, correlated: &ColumnSet, pulled_up: &mut Vec<Expr>) {
    let first = pulled_up.len();
    // How many of the leading inputs a filter can be pulled up from. It cannot leave an input that
    // is padded with NULLs, grouped or limited.
    let followed = match &plan.operator {
        Operator::Join(Join { kind: JoinKind::Inner, .. }) => 2,
        Operator::Join(Join { kind: JoinKind::Right | JoinKind::Full, .. }) => 0,
        Operator::Filter(_) | Operator::Project(_) | Operator::Sort(_) | Operator::Hint(_) => 1,
        Operator::Join(_) | Operator::Subquery(_) | Operator::Generate(_) => 1,
        _ => 0,
    };
    for input in &mut plan.inputs[..followed] {
        pull_up_correlated_terms(input, correlated, pulled_up);
    }
    let is_correlated = |term: &mut Expr| reads_any(term, correlated);
    match &mut plan.operator {
        Operator::Filter(condition) => {
            let mut terms = std::mem::replace(condition, Expr::boolean(true)).conjuncts();
            pulled_up.extend(terms.extract_if(.., is_correlated));
            *plan = plan.inputs.remove(0).filter(terms);
        }
        Operator::Join(Join { kind: JoinKind::Inner, condition }) => {
            pulled_up.extend(condition.extract_if(.., is_correlated))
        }
        Operator::Project(project) => {
            // The terms from below will be tested above, so their columns must get there.
            let read = pulled_up[first..].iter().flat_map(Expr::fields);
            for field in read.filter(|field| !correlated.contains(&field.id)) {
                if project.columns.iter().all(|(column, _)| column != field) {
                    project.columns.push(passed_through(field));
                }
            }
        }
        _ => {}
    }
}
