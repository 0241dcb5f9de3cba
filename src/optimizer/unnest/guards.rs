//! Finds the rows that ask for each subquery that may fail, and notes them as its guard.
//!
//! In `CASE WHEN single THEN (SELECT ...) END` only the rows in which `single` is true read the
//! subquery's result. That condition is the subquery's *guard*. The plan is walked from the root
//! down, so every reader of a result is met before its subquery.

use hashbrown::HashMap;

use crate::expr::{ColumnId, ColumnSet, Expr, Field, Op};
use crate::optimizer::estimate::Estimator;
use crate::optimizer::terms::ids;
use crate::plan::{Operator, Plan, Subquery};
use crate::sql::Comparison;

/// Sets the guard of each subquery in the plan that may fail. `output` is the statement's result
/// columns.
pub(super) fn guard_subqueries(plan: &mut Plan, output: &[Field], estimator: &Estimator) {
    let fallible = plan.nodes().filter(|node| estimator.subquery_may_fail(node));
    let results = ids(fallible.flat_map(|node| node.operator.fields_introduced()));
    if results.is_empty() {
        return;
    }
    let mut finder =
        GuardFinder { results, read: ids(output), conditions: HashMap::new(), estimator };
    for field in output {
        finder.note_column(field, &[]);
    }
    finder.visit(plan, &ColumnSet::new());
}

struct GuardFinder<'e> {
    /// The results of the subqueries that may fail.
    results: ColumnSet,
    /// The columns read by the operators met so far, other than to pass them on.
    read: ColumnSet,
    /// For each of those results that has a reader so far, when it is read.
    conditions: HashMap<ColumnId, ReadCondition>,
    estimator: &'e Estimator<'e>,
}

/// What is true of every row in which a result is read.
struct ReadCondition {
    /// In the order in which the lowest reader tests them.
    terms: Vec<Expr>,
    /// Whether that reader tests the terms on every row of the operator being visited. If so, even
    /// a term that may fail is safe to test here.
    has_same_rows: bool,
}

/// What a reader needs to know of a boolean.
#[derive(Clone, Copy, PartialEq, Eq)]
enum BooleanUse {
    Value,
    /// Only whether it is true, so that NULL ends an AND.
    Truth,
}

impl GuardFinder<'_> {
    /// `outside` is the columns of the queries around the plan.
    fn visit(&mut self, plan: &mut Plan, outside: &ColumnSet) {
        self.set_guard(plan, outside);
        let keeps_rows = match &plan.operator {
            Operator::Subquery(subquery) => !matches!(subquery, Subquery::Lateral(_)),
            operator => {
                matches!(operator, Operator::Project(_) | Operator::Window(_) | Operator::Sort(_))
            }
        };
        if !keeps_rows {
            self.note_rows_may_differ();
        }
        self.note_operator(&plan.operator);
        // A join tests its condition on pairs, and a row may be in none.
        if matches!(plan.operator, Operator::Join(_) | Operator::Subquery(Subquery::Lateral(_))) {
            self.note_rows_may_differ();
        }
        if let (Operator::Subquery(_), [left, right]) = (&plan.operator, &mut plan.inputs[..]) {
            // The rows that the subquery loses are its own, and not the left's.
            let with_same_rows =
                self.conditions.iter().filter(|(_, read_when)| read_when.has_same_rows);
            let mut with_same_rows: ColumnSet = with_same_rows.map(|(id, _)| *id).collect();
            self.visit(right, &(outside | &left.columns()));
            // That does not hold for a result that the subquery itself reads.
            for field in right.outer_fields() {
                with_same_rows.remove(&field.id);
            }
            for (id, read_when) in &mut self.conditions {
                read_when.has_same_rows = with_same_rows.contains(id);
            }
            return self.visit(left, outside);
        }
        // The readers of a shared subplan come before its definition.
        for input in plan.inputs.iter_mut().rev() {
            self.visit(input, outside);
        }
    }

    /// Records that the operators below may have rows that never reach the readers met so far.
    fn note_rows_may_differ(&mut self) {
        for read_when in self.conditions.values_mut() {
            read_when.has_same_rows = false;
        }
    }

    /// If the plan's top operator is a subquery that may fail, sets its guard from what its readers
    /// have noted.
    fn set_guard(&mut self, plan: &mut Plan, outside: &ColumnSet) {
        let Operator::Subquery(
            Subquery::Scalar { result, guard, .. }
            | Subquery::Exists { result, guard }
            | Subquery::Any { result, guard, .. },
        ) = &mut plan.operator
        else {
            return;
        };
        if !self.results.contains(&result.id) {
            return;
        }
        let Some(ReadCondition { mut terms, mut has_same_rows }) =
            self.conditions.remove(&result.id)
        else {
            // Nothing reads the result.
            *guard = Expr::boolean(false);
            return;
        };
        // A term that cannot be tested here is left out, and then so is each later one that it may
        // have been guarding.
        let known = outside | &plan.inputs[0].columns();
        terms.retain(|term| {
            let is_usable = term.reads_only(&known)
                && !term.is_random()
                && (has_same_rows || !self.estimator.may_fail(term));
            has_same_rows &= is_usable;
            is_usable
        });
        *guard = Expr::all(terms);
    }

    /// Notes each result that the operator reads, and under what condition.
    fn note_operator(&mut self, operator: &Operator) {
        if !matches!(operator, Operator::Project(_)) {
            self.read.extend(operator.columns_read());
        }
        match operator {
            Operator::Filter(_) | Operator::Join(_) | Operator::Subquery(Subquery::Lateral(_)) => {
                self.note(
                    &Expr::all(operator.expressions().cloned()),
                    BooleanUse::Truth,
                    &mut Vec::new(),
                );
            }
            Operator::Project(project) => {
                for (field, expr) in &project.columns {
                    if expr.as_column() != Some(field) && self.read.contains(&field.id) {
                        self.read.extend(expr.columns());
                        self.note(expr, BooleanUse::Value, &mut Vec::new());
                    }
                }
            }
            Operator::Aggregate(aggregate) => {
                for (_, key) in &aggregate.keys {
                    self.note(key, BooleanUse::Value, &mut Vec::new());
                }
                for (_, call) in &aggregate.aggregates {
                    self.note_call(&call.args, call.filter.as_ref());
                }
            }
            Operator::Window(window) => {
                let keys =
                    window.partition_by.iter().chain(window.order_by.iter().map(|key| &key.expr));
                for key in keys {
                    self.note(key, BooleanUse::Value, &mut Vec::new());
                }
                for (_, call, _) in &window.functions {
                    self.note_call(&call.args, call.filter.as_ref());
                }
            }
            Operator::Subquery(Subquery::Any { guard, test, .. }) => {
                self.note_call(std::slice::from_ref(test), Some(guard));
            }
            Operator::Subquery(Subquery::Scalar { guard, value, .. }) => {
                self.note(guard, BooleanUse::Truth, &mut Vec::new());
                self.note_column(value, &[]);
            }
            Operator::Subquery(Subquery::Exists { guard, .. }) => {
                self.note(guard, BooleanUse::Truth, &mut Vec::new())
            }
            Operator::SharedScan(scan) => {
                for (own, source) in &scan.columns {
                    if self.read.contains(&own.id) {
                        self.read.insert(source.id);
                        self.note_column(source, &[]);
                    }
                }
            }
            Operator::Sort(_) | Operator::Generate(_) | Operator::Expand(_) => {
                for expr in operator.expressions() {
                    self.note(expr, BooleanUse::Value, &mut Vec::new());
                }
            }
            other => {
                for field in other.fields_read() {
                    self.note_column(field, &[]);
                }
            }
        }
    }

    /// Arguments that are computed only for the rows that pass `filter`.
    fn note_call(&mut self, args: &[Expr], filter: Option<&Expr>) {
        let mut path = Vec::new();
        if let Some(filter) = filter {
            self.note(filter, BooleanUse::Truth, &mut path);
            path = filter.clone().conjuncts();
        }
        for arg in args {
            self.note(arg, BooleanUse::Value, &mut path);
        }
    }

    /// Notes the results that `expr` reads. `path` is what is true of the rows for which it is
    /// computed.
    fn note(&mut self, expr: &Expr, wanted: BooleanUse, path: &mut Vec<Expr>) {
        if !expr.fields().any(|field| self.results.contains(&field.id)) {
            return;
        }
        let is_not = |arg: &Expr, value| {
            arg.clone().compare(Comparison::NullSafeEqual, Expr::boolean(value)).negated()
        };
        let depth = path.len();
        match &expr.op {
            Op::Column(field) => self.note_column(field, path),
            // Each argument is computed only if those before it left the answer open.
            Op::And | Op::Or | Op::Coalesce => {
                let wanted = if expr.op == Op::Coalesce { BooleanUse::Value } else { wanted };
                for arg in &expr.args {
                    self.note(arg, wanted, path);
                    path.push(match (&expr.op, wanted) {
                        (Op::And, BooleanUse::Truth) => arg.clone(),
                        (Op::And, BooleanUse::Value) => is_not(arg, false),
                        (Op::Or, _) => is_not(arg, true),
                        _ => arg.clone().null_test(),
                    });
                }
            }
            // A value is computed if its condition is true, and no earlier one was.
            Op::Case => {
                for branch in expr.args.chunks(2) {
                    if let [condition, value] = branch {
                        self.note(condition, BooleanUse::Truth, path);
                        path.push(condition.clone());
                        self.note(value, BooleanUse::Value, path);
                        path.pop();
                        path.push(is_not(condition, true));
                    } else {
                        self.note(&branch[0], BooleanUse::Value, path);
                    }
                }
            }
            _ => {
                for arg in &expr.args {
                    self.note(arg, BooleanUse::Value, path);
                }
            }
        }
        path.truncate(depth);
    }

    /// Notes that `field`, if it is one of the results, is read in the rows that meet `path`.
    fn note_column(&mut self, field: &Field, path: &[Expr]) {
        if !self.results.contains(&field.id) {
            return;
        }
        let mut read_when = ReadCondition { terms: path.to_vec(), has_same_rows: true };
        if let Some(other) = self.conditions.get(&field.id) {
            // Only what the readers have in common holds. A term that is dropped may have been
            // guarding the later ones.
            let mut is_unguarded = false;
            read_when.terms.retain(|term| {
                let is_kept =
                    other.terms.contains(term) && !(is_unguarded && self.estimator.may_fail(term));
                is_unguarded |= !is_kept;
                is_kept
            });
        }
        self.conditions.insert(field.id, read_when);
    }
}
