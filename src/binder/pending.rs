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

/// The operators that expressions are waiting for, each after those whose fields it reads.
#[derive(Default)]
pub(super) struct Pending(pub Vec<Step>);

/// A `Subquery` with its plan, or a `Window` or `Project` that adds a column.
pub(super) struct Step {
    pub result: Field,
    pub operator: Operator,
    pub subquery: Option<Plan>,
}

impl Step {
    pub fn subquery(result: Field, subquery: Subquery, plan: Plan) -> Self {
        Self { result, operator: Operator::Subquery(subquery), subquery: Some(plan) }
    }

    /// Whether it is a subquery that some rows could make fail.
    pub fn subquery_can_fail(&self) -> bool {
        let Some(plan) = &self.subquery else { return false };
        let can_fail = |operator: &Operator, subquery: Option<&Plan>| {
            let can_itself_fail = match operator {
                Operator::Subquery(Subquery::Scalar { .. }) => {
                    !subquery.is_some_and(has_at_most_one_row)
                }
                Operator::Aggregate(aggregate) => aggregate.aggregates.iter().any(|(_, call)| {
                    call.function == AggregateFunction::Sum && !call.data_type.is_floating()
                }),
                _ => false,
            };
            can_itself_fail || operator.expressions().any(Expr::can_fail)
        };
        can_fail(&self.operator, Some(plan))
            || plan.nodes().any(|node| can_fail(&node.operator, node.inputs.get(1)))
    }

    /// The fields that it needs from its input, or from further out.
    pub fn reads(&self) -> Vec<Field> {
        let mut fields: Vec<Field> =
            self.operator.expressions().flat_map(Expr::fields).cloned().collect();
        fields.extend(self.subquery.iter().flat_map(Plan::outer_fields));
        fields
    }
}

impl Pending {
    /// Takes out the steps that `values` cannot be computed without.
    pub fn take_for<'a>(&mut self, values: impl IntoIterator<Item = &'a Expr>) -> Self {
        if self.0.is_empty() {
            return Self::default();
        }
        let mut wanted: ColumnSet =
            values.into_iter().flat_map(Expr::fields).map(|field| field.id).collect();
        for step in self.0.iter().rev() {
            if wanted.contains(&step.result.id) {
                wanted.extend(step.reads().iter().map(|field| field.id));
            }
        }
        Self(self.0.extract_if(.., |step| wanted.contains(&step.result.id)).collect())
    }

    pub fn results(&self) -> ColumnSet {
        self.0.iter().map(|step| step.result.id).collect()
    }

    pub fn has_window(&self) -> bool {
        self.0.iter().any(|step| matches!(step.operator, Operator::Window(_)))
    }

    /// Takes out the window functions, and the steps that they need.
    pub fn take_windows(&mut self) -> Self {
        let windows = self.0.iter().filter(|step| matches!(step.operator, Operator::Window(_)));
        self.take_for(&windows.map(|step| step.result.expr()).collect::<Vec<_>>())
    }

    /// Puts the steps on top of `plan`.
    pub fn attach(self, mut plan: Plan) -> Result<Plan> {
        let steps = self.merged();
        check_steps(steps.len())?;
        for (operator, subquery) in steps {
            plan = match operator {
                Operator::Project(project) => plan.extend(project.columns),
                operator => Plan::new(operator, [plan].into_iter().chain(subquery).collect()),
            };
        }
        Ok(plan)
    }

    /// Moves each step into an earlier one like it, where it needs nothing that comes between, so
    /// that functions over one window share a sort.
    fn merged(self) -> Vec<(Operator, Option<Plan>)> {
        let mut merged: Vec<(Operator, Option<Plan>)> = Vec::new();
        let mut places = HashMap::new();
        for step in self.0 {
            let earliest = step
                .reads()
                .iter()
                .filter_map(|field| places.get(&field.id))
                .max()
                .map_or(0, |place| place + 1);
            let Step { result, mut operator, subquery } = step;
            let place = (earliest..merged.len()).find(|&place| {
                match (&mut merged[place].0, &mut operator) {
                    (Operator::Window(a), Operator::Window(b))
                        if a.partition_by == b.partition_by && a.order_by == b.order_by =>
                    {
                        a.functions.append(&mut b.functions);
                        true
                    }
                    (Operator::Project(a), Operator::Project(b)) => {
                        a.columns.append(&mut b.columns);
                        true
                    }
                    _ => false,
                }
            });
            places.insert(result.id, place.unwrap_or(merged.len()));
            if place.is_none() {
                merged.push((operator, subquery));
            }
        }
        merged
    }

    /// Keeps the rows that meet `condition`. Its subqueries see only the rows that its other terms
    /// have let through. A term that can fail waits for them instead, unless it was written ahead
    /// of one that can fail too.
    pub fn filter(&mut self, plan: Plan, condition: Expr) -> Result<Plan> {
        let steps = self.take_for([&condition]);
        let results = steps.results();
        let has_safe_subqueries = steps.0.iter().any(|step| step.subquery.is_some())
            && !steps.0.iter().any(Step::subquery_can_fail);
        let is_plain = |term: &Expr| {
            !steps.has_window() && !term.fields().any(|field| results.contains(&field.id))
        };
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for term in condition.conjuncts() {
            let may_go_first =
                is_plain(&term) && (!term.can_fail() || (after.is_empty() && !has_safe_subqueries));
            if may_go_first { &mut before } else { &mut after }.push(term);
        }
        Ok(steps.attach(plan.filter(before))?.filter(after))
    }
}
