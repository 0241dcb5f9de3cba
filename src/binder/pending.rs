//! The operators that a SELECT's expressions need, until they can be put into its plan.
//!
//! An expression cannot hold a subquery or a window function. It reads a new field instead, and the
//! operator that computes the field waits here until the plan has reached the right place for it.
//!
//! ```text
//! SELECT rank() OVER (ORDER BY a) FROM t WHERE b > (SELECT max(c) FROM u)
//!
//! select list: r        pending: Window computes r, Subquery computes m
//! WHERE:       b > m    plan:    Scan t -> Subquery -> Filter b > m -> Window
//! ```
//!
//! Invariant: each operator comes after those whose fields it reads.

use std::collections::HashMap;

use super::errors::check_steps;
use crate::base::error::Result;
use crate::expr::aggregate::AggregateFunction;
use crate::expr::{ColumnSet, Expr, Field};
use crate::plan::{Operator, Plan, Subquery, has_at_most_one_row};

#[derive(Default)]
pub(super) struct PendingOperators {
    pub operators: Vec<PendingOperator>,
}

/// A `Subquery`, `Window` or `Project` operator that adds one column to its input.
pub(super) struct PendingOperator {
    /// The column that it adds.
    pub result: Field,
    pub operator: Operator,
    /// The second input of a `Subquery` operator.
    pub subquery: Option<Plan>,
}

impl PendingOperator {
    pub fn subquery(result: Field, subquery: Subquery, plan: Plan) -> Self {
        Self { result, operator: Operator::Subquery(subquery), subquery: Some(plan) }
    }

    /// Whether it is a subquery that some rows could make fail.
    pub fn is_window(&self) -> bool {
        matches!(self.operator, Operator::Window(_))
    }

    /// Whether it is a subquery that some rows could make fail.
    pub fn subquery_can_fail(&self) -> bool {
        let Some(plan) = &self.subquery else { return false };
        operator_can_fail(&self.operator, Some(plan))
            || plan.nodes().any(|node| operator_can_fail(&node.operator, node.inputs.get(1)))
    }

    /// The fields that it needs from its input, or from further out.
    pub fn reads(&self) -> Vec<Field> {
        let mut fields: Vec<Field> =
            self.operator.expressions().flat_map(Expr::fields).cloned().collect();
        fields.extend(self.subquery.iter().flat_map(Plan::outer_fields));
        fields
    }
}

/// `subquery` is the operator's second input, if it has one.
fn operator_can_fail(operator: &Operator, subquery: Option<&Plan>) -> bool {
    let can_itself_fail = match operator {
        // A second row is an error.
        Operator::Subquery(Subquery::Scalar { .. }) => !subquery.is_some_and(has_at_most_one_row),
        // An exact sum can overflow.
        Operator::Aggregate(aggregate) => aggregate.aggregates.iter().any(|(_, call)| {
            call.function == AggregateFunction::Sum && !call.data_type.is_floating()
        }),
        _ => false,
    };
    can_itself_fail || operator.expressions().any(Expr::can_fail)
}

impl PendingOperators {
    pub fn is_empty(&self) -> bool {
        self.operators.is_empty()
    }

    /// Removes and returns the operators that `values` need, directly or through each other.
    pub fn take_for<'a>(&mut self, values: impl IntoIterator<Item = &'a Expr>) -> Self {
        if self.is_empty() {
            return Self::default();
        }
        let mut needed: ColumnSet =
            values.into_iter().flat_map(Expr::fields).map(|field| field.id).collect();
        // An operator reads only earlier ones, so one pass from the end finds them all.
        for pending in self.operators.iter().rev() {
            if needed.contains(&pending.result.id) {
                needed.extend(pending.reads().iter().map(|field| field.id));
            }
        }
        let taken = self.operators.extract_if(.., |pending| needed.contains(&pending.result.id));
        Self { operators: taken.collect() }
    }

    /// The columns that the operators add.
    pub fn results(&self) -> ColumnSet {
        self.operators.iter().map(|pending| pending.result.id).collect()
    }

    /// Removes and returns the window functions, and the operators that they need.
    pub fn take_windows(&mut self) -> Self {
        let windows = self.operators.iter().filter(|pending| pending.is_window());
        let results: Vec<Expr> = windows.map(|window| window.result.expr()).collect();
        self.take_for(&results)
    }

    /// Puts the operators on top of `plan`.
    pub fn attach(self, mut plan: Plan) -> Result<Plan> {
        let operators = self.merged();
        check_steps(operators.len())?;
        for (operator, subquery) in operators {
            plan = match operator {
                Operator::Project(project) => plan.extend(project.columns),
                operator => Plan::new(operator, [plan].into_iter().chain(subquery).collect()),
            };
        }
        Ok(plan)
    }

    /// Merges each operator into an earlier one of its kind where it can, so that the functions
    /// over one window share a sort. Returns each remaining operator with its subquery, if any.
    fn merged(self) -> Vec<(Operator, Option<Plan>)> {
        let mut merged: Vec<(Operator, Option<Plan>)> = Vec::new();
        // For each result so far, the index in `merged` of the operator that computes it.
        let mut producers = HashMap::new();
        for pending in self.operators {
            // It must stay behind every operator whose result it reads.
            let reads = pending.reads();
            let last_producer = reads.iter().filter_map(|field| producers.get(&field.id)).max();
            let mut index = last_producer.map_or(0, |index| index + 1);

            let PendingOperator { result, mut operator, subquery } = pending;
            while index < merged.len() && !try_merge(&mut merged[index].0, &mut operator) {
                index += 1;
            }
            producers.insert(result.id, index);
            if index == merged.len() {
                merged.push((operator, subquery));
            }
        }
        merged
    }

    /// Filters `plan` by `condition`, attaching the operators that the condition needs.
    ///
    /// The terms that need none of them are tested first, so that a subquery sees only the rows
    /// that those let through. A term that can fail is the exception, since a subquery's term may
    /// be guarding it. It goes first only if no earlier term had to wait, and if the subqueries,
    /// should there be any, include one that can fail too.
    pub fn filter(&mut self, plan: Plan, condition: Expr) -> Result<Plan> {
        let needed = self.take_for([&condition]);
        let results = needed.results();
        let has_subquery = needed.operators.iter().any(|pending| pending.subquery.is_some());
        let has_only_safe_subqueries =
            has_subquery && !needed.operators.iter().any(PendingOperator::subquery_can_fail);
        // A window function must see all the rows, so no term may be tested before it.
        let has_window = needed.operators.iter().any(PendingOperator::is_window);

        let mut before = Vec::new();
        let mut after = Vec::new();
        for term in condition.conjuncts() {
            let is_independent =
                !has_window && !term.fields().any(|field| results.contains(&field.id));
            let is_unguarded = after.is_empty() && !has_only_safe_subqueries;
            if is_independent && (!term.can_fail() || is_unguarded) {
                before.push(term);
            } else {
                after.push(term);
            }
        }
        Ok(needed.attach(plan.filter(before))?.filter(after))
    }
}

/// Moves the work of `later` into `earlier`, if one operator can do both. Returns whether it did.
fn try_merge(earlier: &mut Operator, later: &mut Operator) -> bool {
    match (earlier, later) {
        (Operator::Window(earlier), Operator::Window(later))
            if earlier.partition_by == later.partition_by && earlier.order_by == later.order_by =>
        {
            earlier.functions.append(&mut later.functions);
            true
        }
        (Operator::Project(earlier), Operator::Project(later)) => {
            earlier.columns.append(&mut later.columns);
            true
        }
        _ => false,
    }
}
