//! What is known, and what is guessed, about one column of a plan.
//!
//! Invariant: `bounds`, `nullable == false` and `unique == true` are facts about the snapshot, on
//! which a rewrite may rest its correctness. Every other figure is a guess, and may only choose
//! between plans that are all correct.

use std::sync::{Arc, LazyLock};

use crate::expr::ColumnId;
use crate::storage::columnar::ColumnStatistics;
use crate::types::{DataType, Scalar};

/// The values of a column at one point in a plan.
#[derive(Clone, Debug)]
pub(super) struct ColumnProfile {
    pub rows: f64,
    pub distinct: f64,
    /// How many values the present ones were drawn from. Of 1,000 customers, a filter on their city
    /// may leave 10 distinct ids, but the domain is still 1,000.
    pub domain: f64,
    pub bounds: Option<(Scalar, Scalar)>,
    pub nullable: bool,
    /// Whether no value but NULL occurs twice in the stored table.
    pub unique: bool,
    /// If the stored table happens to be in its order, in how many separate stretches.
    pub ascents: Option<usize>,
    pub null_share: f64,
    /// The commonest values, each with its share of the rows, commonest first.
    pub heavy_hitters: Vec<(Scalar, f64)>,
    pub mean_bytes: f64,
}

/// Statistics cost a visit to every run of a table, so they are read only when a figure is asked
/// for.
pub(super) type LazyProfile =
    Arc<LazyLock<ColumnProfile, Box<dyn FnOnce() -> ColumnProfile + Send>>>;

pub(super) fn lazy(make: impl FnOnce() -> ColumnProfile + Send + 'static) -> LazyProfile {
    Arc::new(LazyLock::new(Box::new(make)))
}

impl ColumnProfile {
    /// Assumes a key, the commonest thing to join or group by.
    pub fn unknown(rows: f64, data_type: &DataType) -> Self {
        let distinct = if *data_type == DataType::Boolean { rows.min(2.0) } else { rows };
        Self {
            rows,
            distinct,
            domain: distinct,
            bounds: None,
            nullable: true,
            unique: false,
            ascents: None,
            null_share: 0.0,
            heavy_hitters: Vec::new(),
            mean_bytes: fixed_bytes(data_type).unwrap_or(32.0),
        }
    }

    /// From the statistics of a table or a file.
    pub fn stored(statistics: ColumnStatistics, rows: f64, data_type: &DataType) -> Self {
        let share = |count: u64| (count as f64 / rows.max(1.0)).min(1.0);
        let unknown = Self::unknown(rows, data_type);
        let null_share = share(statistics.nulls);
        let is_counted = statistics.distinct > 0 || null_share == 1.0;
        let distinct =
            if is_counted { (statistics.distinct as f64).min(rows) } else { unknown.distinct };
        Self {
            rows,
            distinct,
            domain: distinct,
            bounds: statistics.min.zip(statistics.max),
            nullable: statistics.nulls > 0,
            unique: statistics.unique,
            ascents: statistics.ascents,
            null_share,
            heavy_hitters: statistics
                .heavy_hitters
                .into_iter()
                .map(|(value, count)| (value, share(count)))
                .collect(),
            mean_bytes: if statistics.mean_bytes > 0.0 {
                statistics.mean_bytes
            } else {
                unknown.mean_bytes
            },
        }
    }

    /// From values that are all at hand, each with the number of rows that hold it.
    pub fn counted(mut values: Vec<(Scalar, f64)>, data_type: &DataType) -> Self {
        const HEAVY_HITTERS: usize = 16;
        let rows: f64 = values.iter().map(|(_, count)| count).sum();
        values.sort_by(|a, b| a.0.cmp(&b.0));
        let share = |same: &[(Scalar, f64)]| {
            same.iter().map(|(_, count)| count).sum::<f64>() / rows.max(1.0)
        };
        let mut shares: Vec<_> = values
            .chunk_by(|a, b| a.0 == b.0)
            .map(|same| (same[0].0.clone(), share(same)))
            .collect();
        // NULL sorts first.
        let has_null = shares.first().is_some_and(|(value, _)| value.is_null());
        let nulls = if has_null { Some(shares.remove(0).1) } else { None };
        let bounds =
            shares.first().zip(shares.last()).map(|(low, high)| (low.0.clone(), high.0.clone()));
        let distinct = shares.len() as f64;
        shares.sort_by(|a, b| b.1.total_cmp(&a.1));
        shares.truncate(HEAVY_HITTERS);
        Self {
            distinct,
            domain: distinct,
            bounds: bounds.filter(|_| !data_type.is_nested()),
            nullable: nulls.is_some(),
            null_share: nulls.unwrap_or(0.0),
            heavy_hitters: shares,
            ..Self::unknown(rows, data_type)
        }
    }

    /// The profile of the rows of all the parts together, which are assumed to draw on one domain.
    pub fn combined(parts: Vec<ColumnProfile>, data_type: &DataType) -> Self {
        let rows: f64 = parts.iter().map(|part| part.rows).sum();
        let mean = |of: fn(&ColumnProfile) -> f64| {
            parts.iter().map(|part| of(part) * part.rows).sum::<f64>() / rows.max(1.0)
        };
        let valued = || parts.iter().filter(|part| part.distinct > 0.0);
        let widest = valued().map(|part| part.domain).fold(0.0, f64::max);
        // Constants, such as a label on each branch, are more likely to differ than not.
        let domain = widest.max(valued().count() as f64);
        let lows: Option<Vec<_>> =
            parts.iter().map(|part| part.bounds.as_ref().map(|bounds| &bounds.0)).collect();
        let highs: Option<Vec<_>> =
            parts.iter().map(|part| part.bounds.as_ref().map(|bounds| &bounds.1)).collect();
        let low = lows.and_then(|lows| lows.into_iter().min().cloned());
        Self {
            distinct: valued().map(|part| part.distinct).sum::<f64>().min(domain),
            domain,
            bounds: low.zip(highs.and_then(|highs| highs.into_iter().max().cloned())),
            nullable: parts.iter().any(|part| part.nullable),
            null_share: mean(|part| part.null_share),
            mean_bytes: mean(|part| part.mean_bytes),
            ..Self::unknown(rows, data_type)
        }
    }
}

/// The size of a value in memory, if all values of the type have the same.
pub(super) fn fixed_bytes(data_type: &DataType) -> Option<f64> {
    match data_type {
        DataType::Null | DataType::Boolean => Some(1.0),
        _ if data_type.is_text() || data_type.is_nested() => None,
        _ => Some(8.0),
    }
}

/// A profile, and what has happened to its rows since. The changes are kept apart so that passing
/// through an operator does not have to read the statistics.
#[derive(Clone, Debug)]
pub(super) struct ColumnEstimate {
    pub profile: LazyProfile,
    /// The share of the profile's rows that survive, however often each is repeated.
    pub surviving_share: f64,
    /// A ceiling on the distinct values, as from a join with fewer.
    pub max_distinct: f64,
    /// Whether an outer join may have added NULLs.
    pub padded: bool,
    /// Whether a condition has removed every NULL.
    pub without_nulls: bool,
    /// Identifies the table that the column comes from. The columns of one table have no more
    /// combinations than it has rows.
    pub source: ColumnId,
}

impl ColumnEstimate {
    pub fn new(profile: LazyProfile, source: ColumnId) -> Self {
        Self {
            profile,
            surviving_share: 1.0,
            max_distinct: f64::INFINITY,
            padded: false,
            without_nulls: false,
            source,
        }
    }

    pub fn ready(profile: ColumnProfile, source: ColumnId) -> Self {
        Self::new(lazy(|| profile), source)
    }

    pub fn is_nullable(&self) -> bool {
        !self.without_nulls && (self.padded || self.profile.nullable)
    }

    /// The distinct values left among `rows` rows. A value survives unless all of its rows are
    /// dropped.
    pub fn distinct(&self, rows: f64) -> f64 {
        let ColumnProfile { distinct, rows: all_rows, .. } = **self.profile;
        let copies = (all_rows / distinct.max(1.0)).max(1.0);
        (distinct * (1.0 - (1.0 - self.surviving_share).powf(copies)))
            .min(self.max_distinct)
            .min(rows)
    }

    /// The profile as it stands, in a relation of `rows` rows.
    pub fn current_profile(&self, rows: f64) -> ColumnProfile {
        const PADDED_SHARE: f64 = 0.1;
        let profile: &ColumnProfile = &self.profile;
        let distinct = self.distinct(rows);
        let null_share =
            if self.padded { profile.null_share.max(PADDED_SHARE) } else { profile.null_share };
        ColumnProfile {
            rows: (profile.rows * self.surviving_share).min(rows).max(distinct),
            distinct,
            nullable: self.is_nullable(),
            null_share: if self.without_nulls { 0.0 } else { null_share },
            ..profile.clone()
        }
    }
}

/// Where a value lies on a line, for measuring the share of a range. Text counts by its first bytes
/// after `skip`.
pub(super) fn position(value: &Scalar, skip: usize) -> Option<f64> {
    match value {
        Scalar::Int(value) => Some(*value as f64),
        Scalar::Float(value) => value.is_finite().then_some(*value),
        Scalar::Text(bytes) => Some((skip..skip + 6).fold(0.0, |sum, index| {
            sum * 256.0 + f64::from(bytes.get(index).copied().unwrap_or(0))
        })),
        _ => None,
    }
}
