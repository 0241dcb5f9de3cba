//! What is certain about which columns tell a plan's rows apart.
//!
//! They come from groupings, from the keys that a table enforces, and from stored columns whose
//! statistics prove that no value repeats.

use super::estimate::Estimator;
use super::terms::{ids, join_key_sides};
use crate::expr::{ColumnSet, Expr, Field, Op};
use crate::plan::{
    Join, JoinKind, Limit, Operator, Plan, Scan, has_at_most_one_row, only_drops_rows,
};
use crate::sql::Comparison;

/// Whether no two rows agree on all of `columns`, with NULL equal to NULL.
pub fn is_unique(plan: &Plan, columns: &ColumnSet, estimator: &mut Estimator) -> bool {
    match &plan.operator {
        Operator::Scan(scan) => !keys_among(scan, columns, estimator).is_empty(),
        Operator::Aggregate(aggregate) => {
            aggregate.keys.iter().all(|(field, _)| columns.contains(&field.id))
        }
        Operator::Values(_) | Operator::Limit(Limit { count: Some(0 | 1), .. }) => {
            has_at_most_one_row(plan)
        }
        Operator::With(_) => is_unique(&plan.inputs[1], columns, estimator),
        Operator::Join(Join { kind: kind @ (JoinKind::Inner | JoinKind::Left), condition }) => {
            // A row of one side appears at most once if it has at most one match.
            let sides = if *kind == JoinKind::Inner { 2 } else { 1 };
            (0..sides).any(|side| {
                matches_at_most_once(condition, &plan.inputs[1 - side], estimator)
                    && is_unique(&plan.inputs[side], columns, estimator)
            })
        }
        operator => only_drops_rows(operator) && is_unique(&plan.inputs[0], columns, estimator),
    }
}

/// The sets of `columns` that each tell all the scan's rows apart.
fn keys_among(scan: &Scan, columns: &ColumnSet, estimator: &mut Estimator) -> Vec<ColumnSet> {
    let stored = estimator.table(scan);
    let proven = columns.iter().filter(|&&column| stored.is_stored_key(column));
    let mut keys: Vec<ColumnSet> = proven.map(|&column| [column].into()).collect();
    if scan.partitions.meets_constraints() {
        let declared = scan.table.enforced_constraints().filter(|constraint| constraint.is_key());
        let declared = declared.filter_map(|key| scan.fields_of(&key.columns).map(ids));
        // Rows with NULL in a unique key may repeat.
        let has_no_null = |key: &ColumnSet| key.iter().all(|&column| !stored.is_nullable(column));
        keys.extend(declared.filter(|key| key.is_subset(columns) && has_no_null(key)));
    }
    keys
}

/// Whether a row of a join's other input matches at most one row of `side`.
/// It does not look into the side's own joins, which keeps the search linear.
pub fn matches_at_most_once(condition: &[Expr], side: &Plan, estimator: &mut Estimator) -> bool {
    let mut source = side;
    while only_drops_rows(&source.operator) {
        source = &source.inputs[0];
    }
    if matches!(source.operator, Operator::Join(_) | Operator::Subquery(_) | Operator::With(_)) {
        return has_at_most_one_row(side);
    }
    let columns = side.columns();
    let key_columns =
        condition.iter().filter_map(|term| join_key_sides(term, &columns)?.1.as_column());
    is_unique(side, &ids(key_columns), estimator)
}

/// Functional dependencies: pairs of sets of columns, such that two rows that agree on the first
/// agree on the second.
#[derive(Default)]
pub struct Dependencies(Vec<(ColumnSet, ColumnSet)>);

impl Dependencies {
    /// Those that can be reached from the columns `wanted`, and perhaps more.
    pub fn of(plan: &Plan, mut wanted: ColumnSet, estimator: &mut Estimator) -> Self {
        let mut found = Self::default();
        found.gather(plan, &mut wanted, estimator);
        found
    }

    /// Dropping or repeating rows breaks no dependency. Padding with NULLs may, so a padded input
    /// is not entered.
    fn gather(&mut self, plan: &Plan, wanted: &mut ColumnSet, estimator: &mut Estimator) {
        // The inputs whose dependencies still hold above this operator.
        let mut entered = 0..1;
        match &plan.operator {
            Operator::Scan(scan) => {
                let all = plan.columns();
                let keys = keys_among(scan, &(&all & wanted), estimator);
                self.0.extend(keys.into_iter().map(|key| (key, all.clone())));
                return;
            }
            Operator::Aggregate(aggregate) => {
                self.0.push((ids(aggregate.keys.iter().map(|(field, _)| field)), plan.columns()))
            }
            Operator::Project(project) => {
                let computed = project
                    .columns
                    .iter()
                    .filter(|(_, expr)| expr.as_column().is_none() && respects_equality(expr));
                self.0.extend(computed.map(|(field, expr)| (expr.columns(), [field.id].into())));
            }
            Operator::Join(Join { kind: JoinKind::Inner, condition }) => {
                for (a, b) in condition.iter().filter_map(equal_columns) {
                    wanted.extend([a.id, b.id]);
                    self.0.extend([([a.id].into(), [b.id].into()), ([b.id].into(), [a.id].into())]);
                }
                entered = 0..2;
            }
            Operator::With(_) => entered = 1..2,
            Operator::Join(Join { kind: JoinKind::Right | JoinKind::Full, .. })
            | Operator::Union(_)
            | Operator::Recursive(_) => return,
            _ if plan.inputs.is_empty() => return,
            _ => {}
        }
        for input in &plan.inputs[entered] {
            self.gather(input, wanted, estimator);
        }
    }

    /// The columns on which two rows agree if they agree on `columns`.
    pub fn closure(&self, mut columns: ColumnSet) -> ColumnSet {
        loop {
            let before = columns.len();
            for (from, to) in &self.0 {
                if from.is_subset(&columns) {
                    columns.extend(to);
                }
            }
            if columns.len() == before {
                return columns;
            }
        }
    }
}

/// Whether equal values of its columns give equal results. The two floating-point zeros are equal,
/// and print differently.
pub fn respects_equality(expr: &Expr) -> bool {
    !expr.is_volatile()
        && !shows_sign_of_zero(expr, &|field| {
            field.data_type.is_floating() || field.data_type.is_nested()
        })
}

/// Whether the expression does more than compare a column for which `of` is true, and so could tell
/// 0.0 from -0.0 in it.
pub fn shows_sign_of_zero(expr: &Expr, of: &dyn Fn(&Field) -> bool) -> bool {
    let only_compares = matches!(expr.op, Op::Compare(_) | Op::In(_) | Op::IsNull);
    let mut computed = expr.args.iter().filter(|arg| !only_compares || arg.as_column().is_none());
    expr.as_column().is_some_and(of) || computed.any(|arg| shows_sign_of_zero(arg, of))
}

/// Whether an operator treats rows with equal values alike.
pub fn treats_equals_alike(operator: &Operator) -> bool {
    operator.expressions().all(keeps_equals_equal)
}

/// Whether it [respects equality](respects_equality), or is just a column.
pub fn keeps_equals_equal(expr: &Expr) -> bool {
    expr.as_column().is_some() || respects_equality(expr)
}

/// The two columns, if the term equates plain columns.
fn equal_columns(term: &Expr) -> Option<(&Field, &Field)> {
    if !matches!(term.op, Op::Compare(Comparison::Equal | Comparison::NullSafeEqual)) {
        return None;
    }
    term.args[0].as_column().zip(term.args[1].as_column())
}
