//! Builds IN, NOT IN, ANY and ALL, whose result has three values, from mark joins, whose result has
//! two.
//!
//! ```text
//! x IN (SELECT y FROM t)  is  TRUE   if some row has x = y                    (mark join 1)
//!                             NULL   else if some row has y IS NULL           (mark join 2)
//!                             NULL   else if x IS NULL and t has any row      (mark join 3)
//!                             FALSE  otherwise
//! ```
//!
//! Each test is a join of its own, so that the first keeps its equalities as hash keys. The other
//! two are left out where the statistics rule out NULL, or where the query treats NULL as FALSE.

use hashbrown::HashMap;

use crate::expr::{ColumnId, ColumnSet, Expr, Field, Op};
use crate::optimizer::estimate::Estimator;
use crate::optimizer::shared::SharedSubplan;
use crate::optimizer::terms::{compared_sides, reads_any};
use crate::plan::{JoinKind, Operator, Plan, Subquery};
use crate::sql::Comparison;
use crate::types::DataType;

/// What may stand in for a NULL result without changing the query's answer.
#[derive(Clone, Copy, PartialEq, Eq)]
enum NullAs {
    False,
    True,
    Nothing,
}

/// For each boolean column in a plan, what all of its readers would accept in place of NULL.
pub(super) struct NullUses(HashMap<ColumnId, NullAs>);

impl NullUses {
    pub fn of(plan: &Plan, output: &[Field]) -> Self {
        let mut uses = Self(HashMap::new());
        for field in output {
            uses.note(&field.expr(), NullAs::Nothing);
        }
        for node in plan.nodes() {
            match &node.operator {
                // A condition rejects a row for NULL just as for FALSE.
                Operator::Filter(_)
                | Operator::Join(_)
                | Operator::Subquery(Subquery::Lateral(_)) => {
                    for condition in node.operator.expressions() {
                        uses.note(condition, NullAs::False);
                    }
                }
                Operator::Project(project) => {
                    let computed = project.computed();
                    for (_, expr) in computed {
                        uses.note(expr, NullAs::Nothing);
                    }
                }
                Operator::SharedScan(scan) => {
                    for (_, source) in &scan.columns {
                        uses.note(&source.expr(), NullAs::Nothing);
                    }
                }
                operator => {
                    for field in operator.fields_read() {
                        uses.note(&field.expr(), NullAs::Nothing);
                    }
                }
            }
        }
        uses
    }

    fn note(&mut self, expr: &Expr, null_as: NullAs) {
        if let Some(field) = expr.as_column().filter(|field| field.data_type == DataType::Boolean) {
            let noted = self.0.entry(field.id).or_insert(null_as);
            *noted = if *noted == null_as { null_as } else { NullAs::Nothing };
        }
        for (place, arg) in expr.args.iter().enumerate() {
            let null_as = match (&expr.op, null_as) {
                (Op::And | Op::Or, _) => null_as,
                (Op::Not, NullAs::False) => NullAs::True,
                (Op::Not, NullAs::True) => NullAs::False,
                // The condition of a WHEN.
                (Op::Case, _) if place % 2 == 0 && place + 1 < expr.args.len() => NullAs::False,
                _ => NullAs::Nothing,
            };
            self.note(arg, null_as);
        }
    }
}

/// Adds to `left` the column `result`: the three-valued OR of `test` over the rows of `right`. That
/// plan is no longer correlated. Its rows belong to the left rows for which `correlation` holds.
pub(super) fn join_any(
    left: Plan,
    right: Plan,
    correlation: Vec<Expr>,
    mut test: Expr,
    result: Field,
    null_uses: &NullUses,
    estimator: &mut Estimator,
) -> Plan {
    let right_columns = right.columns();
    let mut volatile = Vec::new();
    take_volatile_operands(&mut test, &right_columns, &mut volatile);
    let mut left = if volatile.is_empty() { left } else { left.extend(volatile) };

    let null_as = null_uses.0.get(&result.id).copied().unwrap_or(NullAs::Nothing);
    let null_cases = if null_as == NullAs::False {
        Vec::new()
    } else {
        null_cases(&left, &right, &test, estimator)
    };
    let condition = |terms: Expr| correlation.iter().cloned().chain(terms.conjuncts());
    if null_cases.is_empty() {
        return left.join(JoinKind::Mark(result), right, condition(test).collect());
    }

    // Several joins read the subquery, which is computed once.
    let shared = SharedSubplan::new(right);
    let mut mark = |name: &str, terms: Expr| {
        let mark = Field::new(name, DataType::Boolean);
        let (reader, renaming) = shared.another_reader();
        let condition = condition(terms).map(|term| term.renamed(&renaming)).collect();
        left = left.take().join(JoinKind::Mark(mark.clone()), reader, condition);
        mark.expr()
    };
    let matched = mark("matched", test);
    let unknown = Expr::any(
        null_cases.into_iter().map(|case| Expr::all([case.of_left, mark("unknown", case.of_pair)])),
    );
    let value = if null_as == NullAs::True {
        Expr::any([matched, unknown])
    } else {
        let branches = vec![
            matched,
            Expr::boolean(true),
            unknown,
            Expr::null(DataType::Boolean),
            Expr::boolean(false),
        ];
        Expr::new(Op::Case, branches, DataType::Boolean)
    };
    shared.around(left.extend([(result, value)]))
}

/// The ways in which the test can be NULL.
fn null_cases(left: &Plan, right: &Plan, test: &Expr, estimator: &mut Estimator) -> Vec<NullCase> {
    let always = Expr::boolean(true);
    let is_null = test.clone().null_test();
    let right_columns = right.columns();
    let mut operands = Vec::new();
    let is_null_only_by_operands = list_operands(test, &mut operands);
    let reads_both_sides =
        |operand: &&Expr| reads_any(operand, &right_columns) && !operand.reads_only(&right_columns);
    if !is_null_only_by_operands || operands.iter().any(reads_both_sides) {
        // There is no shortcut: every pair has to be tested.
        return vec![NullCase { of_left: always, of_pair: is_null }];
    }
    if let Some(cases) = cases_by_operand(left, right, test, estimator) {
        return cases;
    }

    // One comparison is NULL whenever an operand is. One of several may be outvoted by another that
    // is false.
    let is_single = matches!(test.op, Op::Compare(_));
    let (of_right, of_left): (Vec<_>, Vec<_>) =
        operands.into_iter().partition(|operand| reads_any(operand, &right_columns));
    // The test that one of the operands is NULL, unless the statistics say that none can be.
    let mut holds_null = |plan: &Plan, operands: Vec<&Expr>| {
        let estimate = estimator.estimate_plan(plan);
        let nullable = operands.into_iter().filter(|operand| estimate.may_be_null(operand));
        Some(Expr::any(nullable.map(|operand| operand.clone().null_test())))
            .filter(|any| any.as_literal().is_none())
    };
    let confirmed = |null: Expr| if is_single { null } else { Expr::all([null, is_null.clone()]) };
    let in_right = holds_null(right, of_right)
        .map(|null| NullCase { of_left: always.clone(), of_pair: confirmed(null) });
    let in_left = holds_null(left, of_left).map(|null| NullCase {
        of_left: null.clone(),
        of_pair: if is_single { always.clone() } else { confirmed(null) },
    });
    in_right.into_iter().chain(in_left).collect()
}

/// For an AND of several equalities, as in `(a, b) IN (...)`: a case for each choice of the operands
/// that are NULL. The other equalities must hold, and so are keys of that case's join.
fn cases_by_operand(
    left: &Plan,
    right: &Plan,
    test: &Expr,
    estimator: &mut Estimator,
) -> Option<Vec<NullCase>> {
    /// Three equalities, all of whose operands may be NULL, have this many.
    const MAX_CASES: usize = 27;
    if test.op != Op::And {
        return None;
    }
    let right_columns = right.columns();
    let [left_rows, right_rows] = [left, right].map(|plan| estimator.estimate_plan(plan));
    // The first case is always the one in which every equality holds.
    let mut cases = vec![NullCase { of_left: Expr::boolean(true), of_pair: Expr::boolean(true) }];
    for term in &test.args {
        let (of_left, comparison, of_right) = compared_sides(term, &right_columns)?;
        let mut outcomes = vec![(None, Some(term.clone()))];
        if comparison != Comparison::NullSafeEqual && left_rows.may_be_null(of_left) {
            outcomes.push((Some(of_left.clone().null_test()), None));
        }
        if comparison != Comparison::NullSafeEqual && right_rows.may_be_null(of_right) {
            outcomes.push((None, Some(of_right.clone().null_test())));
        }
        if cases.len() * outcomes.len() > MAX_CASES {
            return None;
        }
        let both =
            |all: &Expr, more: &Option<Expr>| Expr::all([all].into_iter().chain(more).cloned());
        let extended = cases.iter().flat_map(|case| {
            outcomes.iter().map(|(of_left, of_pair)| NullCase {
                of_left: both(&case.of_left, of_left),
                of_pair: both(&case.of_pair, of_pair),
            })
        });
        cases = extended.collect();
    }
    Some(cases.split_off(1))
}

/// The test is NULL for a left row that meets `of_left` and has a right row with which it meets
/// `of_pair`.
struct NullCase {
    of_left: Expr,
    of_pair: Expr,
}

/// Lists the operands of a test's comparisons. Says whether the test can be NULL only if one of
/// them is.
fn list_operands<'e>(test: &'e Expr, operands: &mut Vec<&'e Expr>) -> bool {
    match test.op {
        Op::And | Op::Or | Op::Not => test.args.iter().all(|arg| list_operands(arg, operands)),
        Op::Compare(Comparison::NullSafeEqual) => true,
        Op::Compare(_) => {
            operands.extend(&test.args);
            !test.args[0].data_type.is_nested()
        }
        _ => false,
    }
}

/// `rand() IN (...)` draws once for each outer row, and not once for each pair.
fn take_volatile_operands(
    expr: &mut Expr,
    right_columns: &ColumnSet,
    taken: &mut Vec<(Field, Expr)>,
) {
    if reads_any(expr, right_columns) {
        for arg in &mut expr.args {
            take_volatile_operands(arg, right_columns, taken);
        }
    } else if expr.is_volatile() {
        let field = Field::new("operand", expr.data_type.clone());
        taken.push((field.clone(), std::mem::replace(expr, field.expr())));
    }
}
