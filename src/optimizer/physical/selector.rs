//! Picks a join's strategy, and which input to build.
//!
//! In order of rank: the `join_strategy` setting, hints, Hive's keys where the user has set them,
//! and cost. By cost, the first of these that applies is the cheapest:
//!
//! | strategy | when |
//! |---|---|
//! | sort-merge bucket | the layouts allow it, and neither table is small |
//! | shuffle | the build side is large, and has been shuffled on the keys already |
//! | bucket map | the layouts allow it, and one table for the build side would not stay in cache |
//! | map | the build side fits in memory, and probing it costs less than shuffling |
//! | skew | some probe keys are hot |
//! | shuffle | otherwise |

use super::candidate::{JoinCandidate, Side};
use super::layouts::{MergeChoice, MergeKeys};
use super::planned::Planned;
use super::planner::Planner;
use super::scans::{declared_hot_keys, stored_bytes};
use crate::base::memory::format_bytes;
use crate::base::settings::keys::{
    AUTO_CONVERT_JOIN, BUCKET_MAP_JOIN, BUCKET_MAP_JOIN_SORTED_MERGE, IGNORE_MAP_JOIN_HINT,
    MAP_JOIN_UNCONDITIONAL, MAP_JOIN_UNCONDITIONAL_SIZE, SKEW_JOIN, SKEW_JOIN_COMPILE_TIME,
    SKEW_JOIN_KEY_ROWS, SMALL_TABLE_SIZE, SORT_MERGE_BIG_TABLE_POLICY, SORT_MERGE_JOIN,
    SORT_MERGE_UNCONDITIONAL,
};
use crate::base::settings::{JoinStrategy, SettingKey};
use crate::plan::{HotKeys, JoinKind, Scheme};
use crate::sql::HintKind;
use crate::types::Scalar;

/// A table with fewer rows than this is cheaper to hash than to merge with.
const MIN_MERGE_ROWS: f64 = 10_000.0;

/// A hash table of up to this many rows is probed at about the speed of the cache.
const CACHED_ROWS: f64 = 100_000.0;

/// Beyond this many rows, every probe of a hash table waits for memory, and shuffling both inputs
/// costs less.
const MAX_MAP_ROWS: f64 = 8_000_000.0;

/// What a hash table adds to each build row.
const INDEX_BYTES_PER_ROW: f64 = 44.0;

/// A key with less than this share of the rows unbalances nothing.
const MIN_HOT_SHARE: f64 = 0.02;

pub enum Strategy {
    Shuffle,
    Map,
    BucketMap,
    SortMergeBucket(MergeKeys),
    Skew(HotKeys),
}

pub struct StrategyChoice {
    pub strategy: Strategy,
    pub build_side: Side,
    /// One line for each better strategy that could not be used.
    pub notes: Vec<String>,
}

impl Planner<'_> {
    pub(super) fn select(&mut self, join: &mut JoinCandidate) -> StrategyChoice {
        let (build_side, hinted_map) = self.obey_hints(join);
        let build_side = join.indexed_side.filter(|_| !join.is_hinted).unwrap_or(build_side);
        let mut wants_shuffle = false;
        for input in &mut join.inputs {
            wants_shuffle |=
                input.hints.extract_if(.., |hint| hint.kind == HintKind::Shuffle).count() > 0;
        }
        let mut notes = Vec::new();
        let strategy = match self.forced(join, build_side) {
            // A map join without keys is a nested loop, which is all that can be done.
            _ if join.key_count() == 0 => Strategy::Map,
            Some(Ok(strategy)) => strategy,
            refused => {
                notes.extend(refused.and_then(Result::err));
                if hinted_map {
                    self.hinted_map_join(join)
                } else if wants_shuffle {
                    join.merge_keys(MergeChoice::ByUser)
                        .map_or(Strategy::Shuffle, Strategy::SortMergeBucket)
                } else {
                    self.by_cost(join, build_side, &mut notes)
                }
            }
        };
        notes.dedup();
        let build_side = match strategy {
            Strategy::SortMergeBucket(_)
                if !hinted_map && !join.is_hinted && join.indexed_side.is_none() =>
            {
                self.merged_side(join).unwrap_or(build_side)
            }
            _ => build_side,
        };
        StrategyChoice { strategy, build_side, notes }
    }

    /// Within a recursion, the side that is the same in every round, if one table of it can serve
    /// them all.
    pub(super) fn side_to_keep(&self, join: &JoinCandidate) -> Option<Side> {
        let is_chosen = self.settings.join_strategy.is_some()
            || join.inputs.iter().any(|input| !input.hints.is_empty());
        let (side, is_preserved) = match join.inputs.each_ref().map(|input| input.varies) {
            [true, false] => (Side::Right, matches!(join.kind, JoinKind::Right | JoinKind::Full)),
            [false, true] => (Side::Left, !matches!(join.kind, JoinKind::Inner | JoinKind::Right)),
            _ => return None,
        };
        (!is_chosen && !is_preserved && self.has_room_for(join.input(side))).then_some(side)
    }

    fn has_room_for(&self, build: &Planned) -> bool {
        let rows = build.estimate.rows;
        let table_bytes = 1.5 * build.plan.estimated_bytes as f64 + INDEX_BYTES_PER_ROW * rows;
        table_bytes <= self.memory_limit as f64 / 3.0 || rows <= 1000.0
    }

    /// The side to build, and whether a hint asks for a map join.
    fn obey_hints(&mut self, join: &mut JoinCandidate) -> (Side, bool) {
        let smaller = if self.map_size_limit().is_some() {
            join.fewer_bytes()
        } else {
            join.cheaper_to_build()
        };
        // The first hint that can be obeyed decides: MAPJOIN before STREAMTABLE, and the smaller
        // input before the larger.
        let mut choice = None;
        for (kind, side) in [HintKind::MapJoin, HintKind::StreamTable]
            .into_iter()
            .flat_map(|k| [(k, smaller), (k, smaller.other())])
        {
            let mut hints: Vec<_> =
                join.input_mut(side).hints.extract_if(.., |hint| hint.kind == kind).collect();
            let is_map = kind == HintKind::MapJoin;
            let bytes = join.input(side).plan.estimated_bytes;
            // MAPJOIN names the input to build, and STREAMTABLE the other.
            let build_side = if is_map { side } else { side.other() };
            if hints.is_empty() || (is_map && self.settings.value(IGNORE_MAP_JOIN_HINT)) {
                continue;
            } else if is_map
                && bytes > self.memory_limit as u64 / 2
                && join.common_buckets().is_err()
            {
                self.reject_hints(
                    &mut hints,
                    &format!("at about {} it would not fit in memory_limit", format_bytes(bytes)),
                );
            } else if let Some((chosen_side, _)) = choice {
                if chosen_side != build_side {
                    self.reject_hints(
                        &mut hints,
                        "another hint on the same join asks for the opposite",
                    );
                }
            } else {
                choice = Some((build_side, is_map));
            }
        }
        join.is_hinted = choice.is_some();
        choice.unwrap_or((smaller, false))
    }

    /// The strategy that the `join_strategy` setting asks for, if it is set, or why this join
    /// cannot use it.
    fn forced(&self, join: &JoinCandidate, build_side: Side) -> Option<Result<Strategy, String>> {
        Some(match self.settings.join_strategy? {
            JoinStrategy::Shuffle => Ok(Strategy::Shuffle),
            JoinStrategy::Map => Ok(Strategy::Map),
            JoinStrategy::BucketMap => {
                join.common_buckets().map(|_| Strategy::BucketMap).map_err(no_bucket_map)
            }
            JoinStrategy::SortMergeBucket => join
                .merge_keys(MergeChoice::ByUser)
                .map(Strategy::SortMergeBucket)
                .map_err(no_merge),
            JoinStrategy::Skew => {
                let known = declared(join, build_side.other()).unwrap_or_default();
                Ok(Strategy::Skew(HotKeys { known, counted_above: Some(0) }))
            }
        })
    }

    /// The kind of map join that the layouts and Hive's keys allow.
    fn hinted_map_join(&self, join: &JoinCandidate) -> Strategy {
        match (join.merge_keys(MergeChoice::ByUser), join.common_buckets()) {
            (Ok(keys), _) if self.settings.value(BUCKET_MAP_JOIN_SORTED_MERGE) == Some(true) => {
                Strategy::SortMergeBucket(keys)
            }
            (_, Ok(_)) if self.settings.value(BUCKET_MAP_JOIN) != Some(false) => {
                Strategy::BucketMap
            }
            _ => Strategy::Map,
        }
    }

    /// Goes down the table at the head of this file.
    fn by_cost(&self, join: &JoinCandidate, build_side: Side, notes: &mut Vec<String>) -> Strategy {
        let build_rows = join.input(build_side).estimate.rows;
        // Reasons are given where a layout would have helped, or where the user has declared one.
        let is_bucketed = |side| {
            join.input(side)
                .plan
                .only_scan()
                .is_some_and(|scan| scan.table.layout.bucketing.is_some())
        };
        let explains =
            build_rows >= CACHED_ROWS || is_bucketed(Side::Left) || is_bucketed(Side::Right);
        let mut refuse = |reason: String| {
            if explains {
                notes.push(reason);
            }
        };

        match self.try_merge(join) {
            Ok(keys) => return Strategy::SortMergeBucket(keys),
            Err(reason) => refuse(no_merge(reason)),
        }
        let is_shuffled =
            |side| join.partitioning(side).is_some_and(|(by, _)| by.scheme == Scheme::Shuffled);
        let worth_shuffling =
            if is_shuffled(build_side.other()) { CACHED_ROWS } else { MAX_MAP_ROWS / 4.0 };
        if self.reuses_partitioning() && is_shuffled(build_side) && build_rows >= worth_shuffling {
            return Strategy::Shuffle;
        }
        let map = self.try_map(join, build_side);
        match self.try_bucket_map(join, build_side, &map) {
            Ok(()) => return Strategy::BucketMap,
            Err(reason) => refuse(no_bucket_map(reason)),
        }
        match map {
            Ok(()) => return Strategy::Map,
            Err(reason) => notes.push(format!("no map join: {reason}")),
        }
        self.hot_keys(join, build_side.other()).map_or(Strategy::Shuffle, Strategy::Skew)
    }

    /// The keys for a sort-merge bucket join, or why there should be none.
    fn try_merge(&self, join: &JoinCandidate) -> Result<MergeKeys, String> {
        // The first of these keys that is set decides. The last can ask for a merge, but cannot
        // forbid one.
        let setting =
            |key: SettingKey<Option<bool>>| self.settings.value(key).map(|is_on| (key, is_on));
        let decided = setting(SORT_MERGE_JOIN)
            .or(setting(BUCKET_MAP_JOIN_SORTED_MERGE))
            .or(setting(SORT_MERGE_UNCONDITIONAL).filter(|&(_, is_on)| is_on));
        let choice = if decided.is_some() { MergeChoice::ByUser } else { MergeChoice::ByCost };
        let keys = join.merge_keys(choice)?;
        let small = [Side::Left, Side::Right]
            .into_iter()
            .find(|&side| join.input(side).estimate.rows < MIN_MERGE_ROWS);
        match (decided, small) {
            (Some((key, false)), _) => Err(format!("{key} is false")),
            (None, Some(side)) => Err(format!("{} is small enough to hash", join.name(side))),
            _ => Ok(keys),
        }
    }

    /// The side that a merge holds in its window. The big table streams, and Hive's policy says
    /// which that is.
    fn merged_side(&self, join: &JoinCandidate) -> Option<Side> {
        let policy = self.settings.value(SORT_MERGE_BIG_TABLE_POLICY)?.to_lowercase();
        if policy.contains("leftmost") {
            return Some(Side::Right);
        }
        let size = |side| {
            let scan = join.input(side).plan.only_scan()?;
            let divisor = if policy.contains("avg") { scan.partitions.len().max(1) } else { 1 };
            Some(stored_bytes(scan) / divisor as u64)
        };
        Some(if size(Side::Left)? >= size(Side::Right)? { Side::Right } else { Side::Left })
    }

    /// Whether to use a bucket map join, and if not, why not. `map` is the verdict on a plain map
    /// join.
    fn try_bucket_map(
        &self,
        join: &JoinCandidate,
        build_side: Side,
        map: &Result<(), String>,
    ) -> Result<(), String> {
        let buckets = join.common_buckets()?;
        let map_is_possible = map.is_ok();
        let has_limit = self.map_size_limit().is_some();
        match (self.settings.value(BUCKET_MAP_JOIN), self.settings.value(AUTO_CONVERT_JOIN)) {
            (Some(false), _) => Err(format!("{BUCKET_MAP_JOIN} is false")),
            (_, false) => Err(format!("{AUTO_CONVERT_JOIN} is false")),
            (Some(true), _) => Ok(()),
            _ if map_is_possible
                && (has_limit || join.input(build_side).estimate.rows < CACHED_ROWS) =>
            {
                Err(format!("all of {} fits in one table", join.name(build_side)))
            }
            _ if map_is_possible && (buckets as usize) < self.settings.threads => {
                Err("there are fewer buckets than threads".into())
            }
            _ => Ok(()),
        }
    }

    /// The name of the key that limits a map join's build side, and that limit, if the user has set
    /// one.
    fn map_size_limit(&self) -> Option<(&'static str, i64)> {
        if self.settings.value(MAP_JOIN_UNCONDITIONAL) {
            let limit = self.settings.value(MAP_JOIN_UNCONDITIONAL_SIZE)?;
            Some((MAP_JOIN_UNCONDITIONAL_SIZE.name, limit))
        } else {
            Some((SMALL_TABLE_SIZE.name, self.settings.value(SMALL_TABLE_SIZE)))
        }
    }

    /// Whether to use a map join, and if not, why not.
    fn try_map(&self, join: &JoinCandidate, build_side: Side) -> Result<(), String> {
        let name = join.name(build_side);
        let input = join.input(build_side);
        let rows = input.estimate.rows;
        let bytes = input.plan.estimated_bytes;
        if !self.settings.value(AUTO_CONVERT_JOIN) {
            return Err(format!("{AUTO_CONVERT_JOIN} is false"));
        }
        if let Some((key, limit)) = self.map_size_limit() {
            return if (bytes as i64) < limit {
                Ok(())
            } else {
                Err(format!("{name} is {bytes} bytes, and {key} is {limit}"))
            };
        }
        if !self.has_room_for(input) {
            return Err(format!("a table of {name} would take too much of memory_limit"));
        }
        if rows > MAX_MAP_ROWS && !has_dense_key(join, build_side) {
            return Err(format!("{name} has too many rows to probe at random"));
        }
        Ok(())
    }

    /// What a skew join would treat as hot: keys declared by `SKEWED BY`, common values in the
    /// statistics, and keys counted at run time. `None` if there would be none.
    fn hot_keys(&self, join: &JoinCandidate, probe_side: Side) -> Option<HotKeys> {
        let threshold = self.settings.value(SKEW_JOIN_KEY_ROWS).max(0);
        let at_run_time = self.settings.value(SKEW_JOIN);
        let uses_declared =
            self.settings.value(SKEW_JOIN_COMPILE_TIME).unwrap_or(at_run_time != Some(false));
        let declared_by = |side| declared(join, side).filter(|_| uses_declared);
        let mut known = [probe_side, probe_side.other()]
            .into_iter()
            .filter_map(declared_by)
            .collect::<Vec<_>>()
            .concat();
        if let ([key], None | Some(true)) = (join.keys(probe_side), at_run_time) {
            let estimate = &join.input(probe_side).estimate;
            let is_hot =
                |share: f64| share >= MIN_HOT_SHARE && share * estimate.rows > threshold as f64;
            for (value, share) in estimate.heavy_hitters(key.id) {
                if is_hot(share) {
                    known.push(vec![value]);
                }
            }
        }
        let counted_above = (at_run_time == Some(true)).then_some(threshold as u64);
        (!known.is_empty() || counted_above.is_some()).then_some(HotKeys { known, counted_above })
    }
}

impl JoinCandidate {
    fn fewer_bytes(&self) -> Side {
        let bytes = |side| self.input(side).plan.estimated_bytes;
        if bytes(Side::Left) < bytes(Side::Right) { Side::Left } else { Side::Right }
    }

    fn cheaper_to_build(&self) -> Side {
        let cost = |side| {
            self.input(side).plan.estimated_bytes as f64
                + INDEX_BYTES_PER_ROW * self.input(side).estimate.rows
        };
        // Building the preserved side costs a flag per row and a last pass over them.
        let handicap =
            if matches!(self.kind, JoinKind::Inner | JoinKind::Full) { 1.0 } else { 1.5 };
        if handicap * cost(Side::Left) < cost(Side::Right) { Side::Left } else { Side::Right }
    }
}

fn declared(join: &JoinCandidate, side: Side) -> Option<Vec<Vec<Scalar>>> {
    declared_hot_keys(join.input(side).plan.only_scan()?, join.keys(side))
}

/// Whether the key is one integer with few gaps, which is indexed by an array rather than hashed.
fn has_dense_key(join: &JoinCandidate, side: Side) -> bool {
    let [key] = join.keys(side) else { return false };
    let estimate = &join.input(side).estimate;
    let span = estimate
        .bounds(key.id)
        .and_then(|(least, greatest)| greatest.as_int()?.checked_sub(least.as_int()?));
    span.is_some_and(|span| (span as f64) < 32.0 * estimate.rows)
}

fn no_merge(reason: String) -> String {
    format!("no merge: {reason}")
}

fn no_bucket_map(reason: String) -> String {
    format!("no bucket map: {reason}")
}
