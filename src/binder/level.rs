//! What is known of one SELECT while its expressions are bound, and the operators that they turn out to need.

use std::collections::HashMap;

use super::presence::Marker;
use super::scope::Scope;
use super::{Binder, check_steps};
use crate::base::error::{Position, Result};
use crate::expr::aggregate::{AggregateCall, AggregateFunction};
use crate::expr::{ColumnId, ColumnSet, Expr, Field, Op};
use crate::plan::{Generate, Operator, Plan, Project, Subquery, has_at_most_one_row};
use crate::sql::{Name, WindowSpec};

/// Where the expression being bound stands, which decides what it may hold and what its names mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Clause {
    /// One that sees a row at a time, by name: WHERE, ON, an aggregate's argument and so on.
    Row(&'static str),
    Select,
    Having,
    Qualify,
    OrderBy,
}

pub(super) struct Level {
    pub scope: Scope,
    pub clause: Clause,
    /// The select list, as far as it is bound.
    pub items: Vec<Item>,
    /// The keys of GROUP BY.
    pub keys: Vec<Expr>,
    pub aggregates: Vec<(Field, AggregateCall)>,
    /// Whether there is a HAVING, and nothing else that would make the rows one group.
    pub is_grouped_by_having_alone: bool,
    /// Each `grouping(...)` with its arguments, or for `grouping__id`, none.
    pub groupings: Vec<(Field, Vec<Expr>, Position)>,
    pub pending: Pending,
    /// A table function in the select list.
    pub generate: Option<Generate>,
    pub windows: Vec<(Name, WindowSpec)>,
    /// The window whose function's arguments are being bound.
    pub enclosing_window: Option<WindowSpec>,
    /// The column that holds each random key of a window, by where the key is written.
    pub drawn_keys: HashMap<Position, Expr>,
    /// One for each table whose rows `count(table.*)` counts.
    pub markers: Vec<Marker>,
    /// Where each column is first used outside an aggregate, should it prove not to be grouped.
    pub mentions: HashMap<ColumnId, Position>,
}

#[derive(Clone)]
pub(super) struct Item {
    pub name: String,
    pub value: Expr,
    pub position: Position,
}

impl Level {
    pub fn new(scope: Scope, clause: Clause) -> Self {
        let (
            items,
            keys,
            aggregates,
            groupings,
            pending,
            generate,
            windows,
            enclosing_window,
            mentions,
        ) = Default::default();
        Self {
            scope,
            clause,
            items,
            keys,
            aggregates,
            is_grouped_by_having_alone: false,
            groupings,
            pending,
            generate,
            windows,
            enclosing_window,
            drawn_keys: HashMap::new(),
            markers: Vec::new(),
            mentions,
        }
    }
}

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

    /// Moves each step into an earlier one like it, where it needs nothing that comes between, so that functions
    /// over one window share a sort.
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

    /// Keeps the rows that meet `condition`. Its subqueries see only the rows that its other terms have let through.
    /// A term that can fail waits for them instead, unless it was written ahead of one that can fail too.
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

impl Binder<'_> {
    /// The innermost level. Expressions are only bound within one.
    pub(super) fn level(&mut self) -> &mut Level {
        self.levels.last_mut().expect("a level is open")
    }

    /// Binds with the columns of `scope` in view, and returns the level as that leaves it.
    pub(super) fn within<T>(
        &mut self,
        scope: Scope,
        clause: Clause,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Box<Level>)> {
        self.levels.push(Level::new(scope, clause));
        let bound = bind(self)?;
        Ok((bound, Box::new(self.levels.pop().expect("the level is still open"))))
    }

    /// Makes a value safe to mention twice: one such as `rand()` gets a column, so that it is computed once.
    pub(super) fn stable(&mut self, name: &str, value: Expr) -> Expr {
        if value.is_volatile() { self.computed_column(name, value) } else { value }
    }

    /// Likewise, but as little as can be leaves its place, where some condition may be guarding it.
    pub(super) fn stable_in_place(&mut self, value: Expr) -> Expr {
        let needs_guard = |node: &Expr| matches!(&node.op, Op::Call(function) if function.is_random() && function.can_fail());
        match &value.op {
            Op::Case | Op::And | Op::Or | Op::Coalesce if value.nodes().any(needs_guard) => {
                self.stable("operand", value)
            }
            Op::Call(function) if function.is_random() => self.stable("operand", value),
            _ => Expr {
                args: value.args.into_iter().map(|arg| self.stable_in_place(arg)).collect(),
                ..value
            },
        }
    }

    pub(super) fn computed_column(&mut self, name: &str, value: Expr) -> Expr {
        let result = Field::new(name, value.data_type.clone());
        // One that reads nothing goes first, where any subquery's guard can read it.
        let steps = &mut self.level().pending.0;
        let place = if value.fields().next().is_none() { 0 } else { steps.len() };
        let operator = Operator::Project(Project { columns: vec![(result.clone(), value)] });
        steps.insert(place, Step { result: result.clone(), operator, subquery: None });
        result.expr()
    }
}
