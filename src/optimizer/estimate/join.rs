//! How many pairs of rows match.
//!
//! Two keys that are drawn from `d` values match one time in `d`. What matters is the choice of
//! `d`. A filter on another column leaves fewer values of a key but does not shrink the domain that
//! they are drawn from, so two filtered tables are taken to be independent. But only the part of
//! the domain that both keys span counts: a calendar of two centuries joined to five years of sales
//! is a calendar of five years, and a filter on it is presumed to lie within them.

use super::column::{ColumnEstimate, position};
use super::relation::{Estimate, MAX_ROWS};
use crate::base::cold_sort::ColdSort;
use crate::expr::{ColumnSet, Expr};
use crate::optimizer::terms::join_key_sides;
use crate::plan::{Join, JoinKind};
use crate::types::Scalar;

/// One side of an equality.
#[derive(Clone, Copy, Debug)]
pub struct KeyEstimate {
    pub distinct: f64,
    /// How many values it is drawn from, once [`align`] has compared it with the keys that it must
    /// equal.
    pub domain: f64,
    /// The rows of its table, and the values among them, before any filter on another column.
    table_rows: f64,
    table_values: f64,
    range: Option<(f64, f64)>,
}

impl Estimate {
    /// The expression as one side of a join key.
    pub fn key(&self, expr: &Expr) -> KeyEstimate {
        let profile = self.profile(expr);
        let column = expr.fields().next().and_then(|field| self.columns.get(&field.id));
        let numeric = profile.bounds.filter(|(low, _)| !matches!(low, Scalar::Text(_)));
        KeyEstimate {
            distinct: profile.distinct.max(1.0),
            domain: profile.domain.max(1.0),
            table_rows: column.map_or(profile.rows, |column| column.profile.rows).max(1.0),
            table_values: profile.domain,
            range: numeric.and_then(|(low, high)| position(&low, 0).zip(position(&high, 0))),
        }
    }
}

/// Cuts each domain down to the range that all the keys span.
pub fn align(keys: &mut [KeyEstimate]) {
    let ranges = keys.iter().filter_map(|key| key.range);
    let (low, high) =
        ranges.fold((f64::MIN, f64::MAX), |(low, high), (from, to)| (low.max(from), high.min(to)));
    for key in keys {
        if let Some((from, to)) = key.range.filter(|(from, to)| to > from) {
            key.domain *= ((high - low) / (to - from)).clamp(0.0, 1.0);
        }
        key.domain = key.domain.max(key.distinct);
    }
}

/// The share of pairs of rows that agree on every pair of keys.
///
/// The columns of a compound key are far from independent: together they have no more values than
/// the table that they refer to has rows. That is the smaller table, unless it lacks values that
/// the larger has.
pub fn match_share(pairs: &[(KeyEstimate, KeyEstimate)]) -> f64 {
    let domains = || pairs.iter().map(|(left, right)| left.domain.max(right.domain));
    let independent = domains().product::<f64>().min(MAX_ROWS);
    let left_rows = pairs.iter().map(|(left, _)| left.table_rows).fold(1.0, f64::max);
    let right_rows = pairs.iter().map(|(_, right)| right.table_rows).fold(1.0, f64::max);
    let smaller_covers = pairs.iter().all(|(left, right)| {
        let (small, large) = if left_rows < right_rows { (left, right) } else { (right, left) };
        small.table_values >= 0.85 * large.table_values
    });
    let referred_rows =
        if smaller_covers { left_rows.min(right_rows) } else { left_rows.max(right_rows) };
    1.0 / independent.min(referred_rows).max(domains().fold(1.0, f64::max))
}

/// What a join condition does to two inputs.
#[derive(Clone, Copy, Debug)]
pub struct JoinMatches {
    pub pairs: f64,
    /// The share of each side's rows that have a match.
    pub left_share: f64,
    pub right_share: f64,
}

impl JoinMatches {
    /// The rows that a join of this kind outputs.
    pub fn rows(&self, kind: &JoinKind, left_rows: f64, right_rows: f64) -> f64 {
        let unmatched_left = left_rows * (1.0 - self.left_share);
        let unmatched_right = right_rows * (1.0 - self.right_share);
        match kind {
            JoinKind::Inner => self.pairs.max((left_rows * right_rows).min(1.0)),
            JoinKind::Left => (self.pairs + unmatched_left).max(left_rows),
            JoinKind::Right => (self.pairs + unmatched_right).max(right_rows),
            JoinKind::Full => {
                (self.pairs + unmatched_left + unmatched_right).max(left_rows).max(right_rows)
            }
            JoinKind::Semi => (left_rows * self.left_share).max(left_rows.min(1.0)),
            // Whoever writes an anti join expects some rows, even if the keys seem all to match.
            JoinKind::Anti => unmatched_left.max(0.2 * left_rows),
            JoinKind::Mark(_) => left_rows,
        }
    }
}

/// Divides a condition into its keys, each as its left and its right side, and its residual terms.
fn keys_of<'e>(
    condition: &'e [Expr],
    right: &Estimate,
) -> (Vec<(&'e Expr, &'e Expr)>, Vec<&'e Expr>) {
    let right_columns: ColumnSet = condition
        .iter()
        .flat_map(Expr::fields)
        .map(|field| field.id)
        .filter(|id| right.columns.contains_key(id))
        .collect();
    let mut keys = Vec::new();
    let mut residual = Vec::new();
    for term in condition {
        match join_key_sides(term, &right_columns) {
            Some(pair) => keys.push(pair),
            None => residual.push(term),
        }
    }
    (keys, residual)
}

/// Whether the keys among `terms` leave more than `ratio` pairs for each row of the two inputs. A join
/// would test its other terms on every one of those.
pub fn keys_leave_many_pairs(
    terms: &[Expr],
    left: &Estimate,
    right: &Estimate,
    ratio: f64,
) -> bool {
    let right_columns: ColumnSet = right.columns.keys().copied().collect();
    let is_key = |term: &&Expr| join_key_sides(term, &right_columns).is_some();
    let keys: Vec<_> = terms.iter().filter(is_key).cloned().collect();
    matches(&keys, left, right).pairs > ratio * (left.rows + right.rows)
}

/// Estimates how the rows of two inputs match under a condition.
pub fn matches(condition: &[Expr], left: &Estimate, right: &Estimate) -> JoinMatches {
    let (mut keys, residual) = keys_of(condition, right);
    let aligned = |(left_key, right_key): &(&Expr, &Expr)| {
        let mut pair = [left.key(left_key), right.key(right_key)];
        align(&mut pair);
        (pair[0], pair[1])
    };
    // Only columns of one table make a compound key.
    let tables =
        |(left_key, right_key): &(&Expr, &Expr)| (left.source(left_key), right.source(right_key));
    keys.cold_sort_by_key(tables);
    let compounds = keys.chunk_by(|a, b| tables(a) == tables(b));
    let share: f64 = compounds
        .map(|compound| match_share(&compound.iter().map(aligned).collect::<Vec<_>>()))
        .product();
    let passing = residual_share(residual, &[left, right]);
    // A row has a match if the other side has its key, and one of the rows with that key passes the
    // rest.
    let matched = |other: &Estimate, groups: f64| {
        (groups * share).min(1.0)
            * (1.0 - (1.0 - passing).powf((other.rows / groups.max(1.0)).clamp(1.0, 4.0)))
    };
    JoinMatches {
        pairs: (left.rows * right.rows * share * passing).min(MAX_ROWS),
        left_share: matched(right, right.groups(keys.iter().map(|&(_, key)| key))),
        right_share: matched(left, left.groups(keys.iter().map(|&(key, _)| key))),
    }
}

/// The share of combinations of rows of `inputs` that meet all the terms.
pub fn residual_share(terms: Vec<&Expr>, inputs: &[&Estimate]) -> f64 {
    let both = pick_columns(terms.iter().copied(), inputs);
    terms.into_iter().map(|term| both.selectivity(term)).product()
}

/// The columns that the terms read, as if from one relation with as many rows as the largest input.
pub fn pick_columns<'e>(terms: impl Iterator<Item = &'e Expr>, inputs: &[&Estimate]) -> Estimate {
    let mut both = Estimate::of_rows(inputs.iter().map(|input| input.rows).fold(1.0, f64::max));
    for field in terms.flat_map(Expr::fields) {
        if let Some((input, column)) =
            inputs.iter().find_map(|input| Some((input, input.columns.get(&field.id)?)))
        {
            let max_distinct = column.max_distinct.min(input.rows);
            both.columns.insert(field.id, ColumnEstimate { max_distinct, ..column.clone() });
        }
    }
    both
}

/// A join's output, from its inputs'.
pub(super) fn output(join: &Join, left: &Estimate, right: &Estimate) -> Estimate {
    let matches = matches(&join.condition, left, right);
    let rows = matches.rows(&join.kind, left.rows, right.rows);
    let keeps_left = matches!(join.kind, JoinKind::Left | JoinKind::Full | JoinKind::Mark(_));
    let keeps_right = matches!(join.kind, JoinKind::Right | JoinKind::Full);
    // An input's columns, when this share of its rows reaches the output.
    let side = |input: &Estimate, share: f64, is_padded: bool| {
        let mut side = input.clone();
        side.keep_share(share);
        if is_padded {
            for column in side.columns.values_mut() {
                column.padded = true;
                column.without_nulls = false;
            }
        }
        side.columns
    };
    let left_share =
        if join.kind == JoinKind::Anti { rows / left.rows.max(1.0) } else { matches.left_share };
    let mut output = Estimate {
        rows,
        columns: side(left, if keeps_left { 1.0 } else { left_share }, keeps_right),
    };
    if join.kind.outputs_right() {
        output.columns.extend(side(
            right,
            if keeps_right { 1.0 } else { matches.right_share },
            keeps_left,
        ));
    }
    // Every output row met the condition, so a key has only values that both sides have.
    if matches!(join.kind, JoinKind::Inner | JoinKind::Semi) {
        for term in &join.condition {
            output.exclude_nulls(term);
        }
        for (left_key, right_key) in keys_of(&join.condition, right).0 {
            let on_left = left.profile(left_key).distinct * matches.left_share.sqrt();
            let common = on_left.min(right.profile(right_key).distinct).max(1.0);
            for field in [left_key, right_key].into_iter().filter_map(Expr::as_column) {
                output
                    .columns
                    .entry(field.id)
                    .and_modify(|column| column.max_distinct = column.max_distinct.min(common));
            }
        }
    }
    output
}
