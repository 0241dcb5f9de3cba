//! The share of rows that meet a condition.
//!
//! A term that compares a column with constants narrows that column's profile, so the second half
//! of a BETWEEN is judged among the rows that the first half left.

use super::column::{ColumnEstimate, ColumnProfile, position};
use super::relation::Estimate;
use crate::expr::{Expr, Literal, Op};
use crate::optimizer::terms::strict_columns;
use crate::sql::Comparison;
use crate::types::Scalar;

/// For a condition about which nothing is known.
const UNKNOWN: f64 = 0.25;
/// For `<` and its like, where the bounds do not help.
const INEQUALITY: f64 = 1.0 / 3.0;
/// For LIKE and regular expressions.
const PATTERN: f64 = 0.08;

impl Estimate {
    /// Keeps the rows that meet every term.
    pub(super) fn restrict<'e>(&mut self, terms: impl IntoIterator<Item = &'e Expr>) {
        for term in terms {
            if term.op == Op::And {
                self.restrict(&term.args);
                continue;
            }
            let narrowed = term.args.first().and_then(Expr::as_column).and_then(|field| {
                let column = self.columns.get(&field.id)?;
                let (share, profile) = narrow(column.current_profile(self.rows), term)?;
                Some((share, field.id, ColumnEstimate::ready(profile, column.source)))
            });
            match narrowed {
                Some((share, id, column)) => {
                    self.keep_share(share);
                    self.columns.insert(id, column);
                }
                None => self.keep_share(self.selectivity(term)),
            }
            self.exclude_nulls(term);
        }
    }

    /// Records which columns cannot be NULL in a row that meets the term.
    pub(super) fn exclude_nulls(&mut self, term: &Expr) {
        for id in strict_columns(term) {
            if let Some(column) = self.columns.get_mut(&id) {
                column.without_nulls = true;
            }
        }
    }

    /// The share of these rows that meet the condition.
    pub fn selectivity(&self, condition: &Expr) -> f64 {
        let args = &condition.args;
        let share = match &condition.op {
            Op::Literal(Literal(value)) => f64::from(u8::from(value.as_bool() == Some(true))),
            Op::And => {
                // Many rows, so that rounding up to one row does not distort the share.
                let mut sample = Estimate::of_rows(self.rows.max(1e12));
                let known = condition
                    .fields()
                    .filter_map(|field| Some((field.id, self.columns.get(&field.id)?.clone())));
                sample.columns.extend(known);
                let before = sample.rows;
                sample.restrict(args);
                sample.rows / before
            }
            Op::Or => 1.0 - args.iter().map(|arg| 1.0 - self.selectivity(arg)).product::<f64>(),
            Op::Not => 1.0 - self.selectivity(&args[0]),
            Op::IsNull if !self.may_be_null(&args[0]) => 0.0,
            Op::IsNull if args[0].as_column().is_some() => self.profile(&args[0]).null_share,
            Op::IsNull => 0.05,
            Op::Compare(comparison) if args[1].as_literal().is_none() => {
                let equal = || {
                    1.0 / self
                        .profile(&args[0])
                        .distinct
                        .max(self.profile(&args[1]).distinct)
                        .max(1.0)
                };
                match comparison {
                    Comparison::Equal | Comparison::NullSafeEqual => equal(),
                    Comparison::NotEqual => 1.0 - equal().min(0.5),
                    _ => INEQUALITY,
                }
            }
            Op::Compare(_) | Op::In(_) => {
                narrow(self.profile(&args[0]), condition).map_or(UNKNOWN, |(share, _)| share)
            }
            Op::Call(function)
                if matches!(function.builtin_name(), Some("like" | "ilike" | "rlike")) =>
            {
                PATTERN
            }
            Op::Column(_) => 0.5,
            _ => UNKNOWN,
        };
        share.clamp(0.0, 1.0)
    }
}

/// For a term that compares its first argument with constants: the share of rows that pass, and
/// their profile.
fn narrow(mut profile: ColumnProfile, term: &Expr) -> Option<(f64, ColumnProfile)> {
    let constant = || term.args[1].as_literal().filter(|value| !value.is_null());
    let share = match &term.op {
        Op::Compare(Comparison::Equal | Comparison::NullSafeEqual) => {
            keep_values(&mut profile, std::slice::from_ref(constant()?))
        }
        Op::In(list) => keep_values(&mut profile, &list[usize::from(list.first()?.is_null())..]),
        Op::Compare(Comparison::NotEqual) => {
            let value = constant()?;
            let share = 1.0 - profile.null_share - share_of(&profile, value);
            profile.heavy_hitters.retain(|(hitter, _)| hitter != value);
            share.max(0.01)
        }
        Op::Compare(comparison) => keep_range(&mut profile, *comparison, constant()?),
        _ => return None,
    };
    let share = share.clamp(0.0, 1.0);
    for (_, part) in &mut profile.heavy_hitters {
        *part = (*part / share.max(f64::MIN_POSITIVE)).min(1.0);
    }
    Some((
        share,
        ColumnProfile { rows: profile.rows * share, nullable: false, null_share: 0.0, ..profile },
    ))
}

/// The share of rows that hold `value`.
fn share_of(profile: &ColumnProfile, value: &Scalar) -> f64 {
    if profile.bounds.as_ref().is_some_and(|(low, high)| value < low || value > high) {
        return 0.0;
    }
    let hitters = &profile.heavy_hitters;
    if let Some((_, share)) = hitters.iter().find(|(hitter, _)| hitter == value) {
        return *share;
    }
    // The other rows are spread evenly over the other values.
    let other_values = profile.domain.min(profile.distinct * 4.0) - hitters.len() as f64;
    uncommon_share(profile) / other_values.max(1.0)
}

/// The share of rows that hold neither NULL nor a heavy hitter.
fn uncommon_share(profile: &ColumnProfile) -> f64 {
    (1.0 - profile.null_share - profile.heavy_hitters.iter().map(|(_, share)| share).sum::<f64>())
        .max(0.0)
}

/// Narrows the profile to `values`, which are ascending, and returns the share of rows that hold
/// them.
fn keep_values(profile: &mut ColumnProfile, values: &[Scalar]) -> f64 {
    let share = values
        .iter()
        .map(|value| share_of(profile, value))
        .sum::<f64>()
        .min(1.0 - profile.null_share);
    profile.domain = profile.domain.min(values.len() as f64);
    profile.distinct = profile.distinct.min(profile.domain);
    profile.heavy_hitters.retain(|(hitter, _)| values.binary_search(hitter).is_ok());
    profile.bounds = values.first().cloned().zip(values.last().cloned());
    share
}

/// Narrows the profile to the values that pass `comparison` with `limit`, and returns the share of
/// rows that hold them.
fn keep_range(profile: &mut ColumnProfile, comparison: Comparison, limit: &Scalar) -> f64 {
    let is_upper = matches!(comparison, Comparison::Less | Comparison::LessOrEqual);
    let is_inclusive = matches!(comparison, Comparison::LessOrEqual | Comparison::GreaterOrEqual);
    // `<=` keeps, and `>` drops, the values up to and including the limit.
    let endpoint = if is_upper == is_inclusive { Endpoint::Included } else { Endpoint::Excluded };
    let below = profile.bounds.as_ref().and_then(|bounds| share_below(bounds, limit, endpoint));
    let mut spread = below.map_or(INEQUALITY, |below| if is_upper { below } else { 1.0 - below });
    if spread > 0.0 {
        // A range that is narrow for its type, as DECIMAL's often are, still holds a whole value.
        spread = spread.max(1.0 / profile.domain.max(1.0));
    }
    let uncommon = uncommon_share(profile);
    profile.heavy_hitters.retain(|(value, _)| {
        if value == limit { is_inclusive } else { (value < limit) == is_upper }
    });
    profile.domain = (profile.domain * spread).max(1.0);
    profile.distinct = (profile.distinct * spread).max(1.0);
    if let Some((low, high)) = &mut profile.bounds {
        let limit = limit.clone().clamp(low.clone().min(high.clone()), high.clone());
        if is_upper {
            *high = limit;
        } else {
            *low = limit;
        }
    }
    uncommon * spread + profile.heavy_hitters.iter().map(|(_, share)| share).sum::<f64>()
}

/// Whether the limit of a range counts as within it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Endpoint {
    Included,
    Excluded,
}

/// The share of an even spread of values that lies below `limit`.
fn share_below((low, high): &(Scalar, Scalar), limit: &Scalar, endpoint: Endpoint) -> Option<f64> {
    let inclusive = endpoint == Endpoint::Included;
    if limit < low || (limit == low && !inclusive) {
        return Some(0.0);
    }
    if limit > high || (limit == high && inclusive) {
        return Some(1.0);
    }
    // Text is measured after the prefix that both bounds share.
    let common = low
        .as_bytes()
        .zip(high.as_bytes())
        .map_or(0, |(a, b)| a.iter().zip(b).take_while(|(a, b)| a == b).count());
    let step = if matches!(limit, Scalar::Int(_)) { 1.0 } else { 0.0 };
    let low = position(low, common)?;
    let high = position(high, common)?;
    let limit = position(limit, common)?;
    let share = (limit - low + if inclusive { step } else { 0.0 }) / (high - low + step);
    share.is_finite().then(|| share.clamp(1e-6, 1.0 - 1e-6))
}
