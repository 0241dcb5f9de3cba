//! Whether two inputs' layouts line up on a join's keys, and if not, why not.
//!
//! Buckets are trusted only if the same keys, of the same types, are hashed in the same order.
//! Equal INT and BIGINT values hash apart, and so do (a, b) and (b, a).

use super::candidate::{JoinCandidate, Side};
use super::scans::common_layout;
use crate::plan::{EqualColumns, Partitioning, Scheme};
use crate::types::SortOrder;

/// A merge on some of the keys pairs up all rows that agree on those, so it is chosen only if they
/// are this few.
const MAX_ROWS_PER_MERGE_KEY: f64 = 4.0;

/// The join keys to merge on, by their place among the keys, and their order.
pub type MergeKeys = Vec<(usize, SortOrder)>;

/// Who decides whether a merge join is worth it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MergeChoice {
    /// The user has, by a setting or a hint.
    ByUser,
    ByCost,
}

impl JoinCandidate {
    /// The side's partitioning, and which join keys it is on.
    pub fn partitioning(&self, side: Side) -> Option<(&Partitioning, Vec<usize>)> {
        let partitioning = self.input(side).plan.properties.partitioning.as_ref()?;
        let places = partitioning
            .keys
            .iter()
            .map(|key| key.position_in(self.keys(side)))
            .collect::<Option<_>>()?;
        Some((partitioning, places))
    }

    /// Whether the two sides are partitioned by one scheme on the same join keys.
    pub fn is_partitioned_alike(&self) -> bool {
        let (Some((left, _)), Some((right, _))) =
            (self.partitioning(Side::Left), self.partitioning(Side::Right))
        else {
            return false;
        };
        let divides = left.parts.max(right.parts).is_multiple_of(left.parts.min(right.parts));
        left.scheme == right.scheme
            && self.pairs_up(left, right)
            && (divides || left.scheme == Scheme::Shuffled)
    }

    /// Whether the join equates the keys of the two partitionings, one by one.
    fn pairs_up(&self, left: &Partitioning, right: &Partitioning) -> bool {
        left.keys.len() == right.keys.len()
            && left.keys.iter().zip(&right.keys).all(|(a, b)| self.key_joining(a, b).is_some())
    }

    /// The place of the join key that equates these two.
    fn key_joining(&self, left: &EqualColumns, right: &EqualColumns) -> Option<usize> {
        self.keys(Side::Left)
            .iter()
            .zip(self.keys(Side::Right))
            .position(|(a, b)| left.is(a) && right.is(b))
    }

    /// The number of parts in which each bucket meets its partners.
    pub fn common_buckets(&self) -> Result<u32, String> {
        let buckets = |side| match self.partitioning(side) {
            Some((partitioning @ Partitioning { scheme: Scheme::Buckets(types), .. }, _)) => {
                Ok((partitioning, types))
            }
            _ => Err(self.why_not_bucketed(side)),
        };
        let (left, left_types) = buckets(Side::Left)?;
        let (right, right_types) = buckets(Side::Right)?;
        let left_name = self.name(Side::Left);
        let right_name = self.name(Side::Right);
        if !self.pairs_up(left, right) {
            let keys = |by: &Partitioning| list(by.keys.iter().map(|key| &key.name));
            return Err(format!(
                "{left_name} is bucketed by {}, but {right_name} by {}",
                keys(left),
                keys(right)
            ));
        }
        if left_types != right_types {
            let left_types = list(left_types);
            let right_types = list(right_types);
            return Err(format!(
                "{left_name} is bucketed on {left_types} and {right_name} on {right_types}, \
                 which hash apart"
            ));
        }
        if !self.is_partitioned_alike() {
            return Err(format!(
                "{left_name} has {} buckets and {right_name} {}; neither divides the other",
                left.parts, right.parts
            ));
        }
        Ok(left.parts.min(right.parts))
    }

    fn why_not_bucketed(&self, side: Side) -> String {
        let name = self.name(side);
        let keys = list(self.keys(side).iter().map(|key| &key.name));
        let Some(scan) = self.input(side).plan.only_scan() else {
            return format!("{name} is not bucketed by {keys}");
        };
        match (common_layout(scan).bucketing, &scan.table.layout.bucketing) {
            (Some(bucketing), _) => {
                let columns =
                    bucketing.columns.iter().filter_map(|&id| scan.table.column_by_id(id));
                format!(
                    "{name} is bucketed by {}, the join is on {keys}",
                    list(columns.map(|column| &column.name))
                )
            }
            (None, Some(_)) => format!("the partitions of {name} are not all bucketed alike"),
            (None, None) => format!("{name} is not bucketed"),
        }
    }

    /// The keys that a merge join would merge on, or why there can be none. A merge on only some of
    /// the keys may pair up many rows just for the other keys to reject them; `choice` says whether
    /// that is accepted.
    pub fn merge_keys(&self, choice: MergeChoice) -> Result<MergeKeys, String> {
        self.common_buckets()?;
        let order = |side| &self.input(side).plan.properties.ordering;
        // The longest prefix of the two orders that the join equates.
        let mut keys = MergeKeys::new();
        for ((left, order), (right, other_order)) in
            order(Side::Left).iter().zip(order(Side::Right))
        {
            match self.key_joining(left, right) {
                Some(key) if order == other_order => keys.push((key, *order)),
                Some(_) if keys.is_empty() => {
                    return Err(format!(
                        "{} and {} are sorted in opposite directions",
                        self.name(Side::Left),
                        self.name(Side::Right)
                    ));
                }
                _ => break,
            }
        }
        let names = |side| list(self.keys(side).iter().map(|key| &key.name));
        if keys.is_empty() {
            let starts_with_a_key = |side| {
                order(side)
                    .first()
                    .is_some_and(|(key, _)| key.position_in(self.keys(side)).is_some())
            };
            return Err(
                match [Side::Left, Side::Right].into_iter().find(|&side| !starts_with_a_key(side)) {
                    Some(side) => format!("{} is not sorted by {}", self.name(side), names(side)),
                    None => "the tables are sorted by the join keys in different orders".into(),
                },
            );
        }
        let rows_per_key = |side| {
            let estimate = &self.input(side).estimate;
            estimate.rows
                / keys
                    .iter()
                    .map(|(key, _)| estimate.distinct(self.keys(side)[*key].id))
                    .product::<f64>()
                    .max(1.0)
        };
        let has_all_keys =
            (0..self.key_count()).all(|key| keys.iter().any(|(merged, _)| *merged == key));
        if choice == MergeChoice::ByCost
            && !has_all_keys
            && rows_per_key(Side::Left).min(rows_per_key(Side::Right)) > MAX_ROWS_PER_MERGE_KEY
        {
            return Err(format!("the tables are sorted by only some of {}", names(Side::Left)));
        }
        Ok(keys)
    }
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
