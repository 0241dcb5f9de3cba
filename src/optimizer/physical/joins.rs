//! Plans a join: finds its keys, asks the selector, and arranges the inputs as the strategy needs
//! them.

use super::candidate::{JoinCandidate, Side};
use super::inequalities::inequalities;
use super::planned::Planned;
use super::planner::Planner;
use super::selector::{Strategy, StrategyChoice};
use crate::base::error::Result;
use crate::expr::{Expr, Field, Op};
use crate::optimizer::estimate::Estimate;
use crate::optimizer::fallible_keys::is_guarded_by_pairing;
use crate::optimizer::terms::{ids, null_unless};
use crate::plan::{
    Join, JoinKey, JoinKind, JoinMethod, PhysicalJoin, PhysicalOperator, PhysicalProperties,
    PreservedRows, RequiredProperties, Scheme,
};
use crate::sql::Comparison;

/// A term of a join's condition that equates its two inputs.
struct Equality {
    left: Expr,
    right: Expr,
    /// Whether NULL equals NULL.
    null_safe: bool,
    /// The term as it was written.
    term: Expr,
}

/// A partitioning that one input of a join has already, and that the other can be given.
struct ExistingPartitioning {
    side: Side,
    scheme: Scheme,
    parts: u32,
    /// The join keys that it is on, by their place among the keys.
    places: Vec<usize>,
}

impl Planner<'_> {
    pub(super) fn join(
        &mut self,
        join: Join,
        mut inputs: Vec<Planned>,
        output: Vec<Field>,
        estimate: Estimate,
    ) -> Result<Planned> {
        let right = inputs.remove(1);
        let left = inputs.remove(0);
        let (equalities, mut residual) = self.split_condition(&join.condition, &left, &right);
        // A join compares plain columns, so a key that is an expression is computed below it.
        let (left, left_keys) = left.with_columns(equalities.iter().map(|key| &key.left));
        let (right, right_keys) = right.with_columns(equalities.iter().map(|key| &key.right));
        let null_safe = equalities.iter().map(|key| key.null_safe).collect();
        let mut candidate = JoinCandidate {
            kind: join.kind,
            inputs: [left, right],
            keys: [left_keys, right_keys],
            null_safe,
            is_hinted: false,
            indexed_side: None,
        };
        candidate.indexed_side = self.side_to_index(&candidate, &residual);

        let kept_side = self.side_to_keep(&candidate);
        let StrategyChoice { strategy, build_side, notes } = match kept_side {
            Some(build_side) => {
                StrategyChoice { strategy: Strategy::Map, build_side, notes: Vec::new() }
            }
            None => self.select(&mut candidate),
        };
        // Arrange the inputs for the strategy. All but a merge use every key.
        let mut used_keys: Vec<_> = (0..equalities.len()).collect();
        let method = match strategy {
            Strategy::Map => JoinMethod::Map { preserves: RequiredProperties::default() },
            Strategy::Skew(hot_keys) => {
                JoinMethod::Skew { hot_keys, parts: self.parts_to_build(&candidate, build_side) }
            }
            Strategy::Shuffle => {
                candidate = self.partition_alike(candidate, build_side);
                JoinMethod::Shuffle
            }
            Strategy::BucketMap => {
                let finer = self.finer_buckets(&candidate, build_side);
                demand_buckets(&mut candidate, 0);
                JoinMethod::BucketMap { finer }
            }
            Strategy::SortMergeBucket(keys) => {
                demand_buckets(&mut candidate, keys.len());
                let orders;
                (used_keys, orders) = keys.into_iter().unzip();
                // The keys that are not merged on are tested on each pair.
                let others =
                    equalities.into_iter().enumerate().filter(|(key, _)| !used_keys.contains(key));
                residual.extend(others.map(|(_, key)| key.term));
                JoinMethod::SortMergeBucket(orders)
            }
        };
        let key = |&key: &usize| {
            let probe = candidate.keys(build_side.other())[key].clone();
            JoinKey {
                probe_distinct: candidate.input(build_side.other()).estimate.distinct(probe.id),
                probe,
                build: candidate.keys(build_side)[key].clone(),
                null_safe: candidate.null_safe[key],
            }
        };
        let keys = used_keys.iter().map(key).collect();
        // A physical join has its probe side first.
        let swapped = build_side == Side::Left;
        let probe_columns = ids(&candidate.input(build_side.other()).plan.fields);
        let inequalities = inequalities(&residual, &probe_columns, &self.estimator);
        let keeps_table = kept_side.is_some();
        // An index cannot serve an open interval from the probe side.
        let has_open_interval = inequalities.iter().any(|each| each.null_passes);
        let may_swap = !candidate.is_hinted && !keeps_table && !has_open_interval;
        let join = PhysicalJoin {
            method,
            kind: candidate.kind,
            swapped,
            keys,
            residual,
            inequalities,
            may_swap,
            keeps_table,
        };
        let mut inputs = Vec::from(candidate.inputs);
        if swapped {
            inputs.reverse();
        }
        let properties =
            join_properties(&join, &inputs[0].plan.properties, &inputs[1].plan.properties);
        let mut planned =
            Planned::new(PhysicalOperator::Join(join), inputs, output, estimate, properties);
        planned.plan.notes = notes;
        Ok(planned)
    }

    /// The input that has intervals with open ends, unless each would meet few rows of the other.
    fn side_to_index(&self, join: &JoinCandidate, residual: &[Expr]) -> Option<Side> {
        const FEW_ROWS: f64 = 16.0;
        [Side::Right, Side::Left].into_iter().find(|&side| {
            let Planned { plan, estimate, .. } = join.input(side.other());
            let bounds = inequalities(residual, &ids(&plan.fields), &self.estimator);
            let keys = || {
                join.keys(side.other())
                    .iter()
                    .map(|key| estimate.distinct(key.id))
                    .fold(1.0, f64::max)
            };
            bounds.iter().any(|each| each.null_passes) && estimate.rows > FEW_ROWS * keys()
        })
    }

    /// Divides a join's condition into its keys and its residual terms.
    fn split_condition(
        &self,
        condition: &[Expr],
        left: &Planned,
        right: &Planned,
    ) -> (Vec<Equality>, Vec<Expr>) {
        let mut equalities = Vec::new();
        let mut residual = Vec::new();
        let right_columns = ids(&right.plan.fields);
        for (place, term) in condition.iter().enumerate() {
            // A key is computed for whole inputs, and a residual term only for the pairs that pass
            // the terms before it.
            let must_wait =
                is_guarded_by_pairing(condition, place, &right_columns, &self.estimator);
            let Some(mut key) = as_key(term, left, right).filter(|_| !must_wait) else {
                residual.push(term.clone());
                continue;
            };
            if self.estimator.may_fail(term) {
                key.left = self.guarded_key(key.left, condition, place, left);
                key.right = self.guarded_key(key.right, condition, place, right);
            }
            equalities.push(key);
        }
        (equalities, residual)
    }

    /// The key of the term at `place`, or NULL for a row that the condition rejects on its own. The
    /// terms that guard the key are residual too, so that NULL matches nothing.
    fn guarded_key(&self, key: Expr, condition: &[Expr], place: usize, input: &Planned) -> Expr {
        let is_usable = |term: &&Expr| {
            term.fields().all(|field| input.plan.fields.contains(field)) && !term.is_volatile()
        };
        let later = condition[place + 1..].iter().filter(|term| !self.estimator.may_fail(term));
        let guards: Vec<_> = later.chain(&condition[..place]).filter(is_usable).cloned().collect();
        if !self.estimator.may_fail(&key) || guards.is_empty() {
            return key;
        }
        null_unless(Some(Expr::all(guards)), key)
    }

    /// The probe table's buckets, if they divide build ones that are too large for a core's cache.
    fn finer_buckets(&self, join: &JoinCandidate, build_side: Side) -> Option<u32> {
        const CACHED_BUCKET_ROWS: f64 = 50_000.0;
        const MAX_PIECES: u32 = 64;
        let own = join.partitioning(build_side)?.0.parts;
        let finer = join.partitioning(build_side.other())?.0.parts;
        let is_large = join.input(build_side).estimate.rows / f64::from(own) > CACHED_BUCKET_ROWS;
        let pays = (is_large || self.settings.join_strategy.is_some())
            && (2..=MAX_PIECES).contains(&(finer / own));
        join.input(build_side.other()).plan.only_scan().filter(|_| pays).map(|_| finer)
    }

    /// The number of parts that keeps each part's hash table small.
    fn parts_to_build(&self, join: &JoinCandidate, build_side: Side) -> u32 {
        let input = join.input(build_side);
        self.parts_for(input.plan.estimated_bytes + 32 * input.estimate.rows as u64)
    }

    /// The partitioning of one input, if a shuffle join can use it as it is.
    fn existing_partitioning(
        &self,
        join: &JoinCandidate,
        side: Side,
        wanted_parts: u32,
    ) -> Option<ExistingPartitioning> {
        let (by, places) = join.partitioning(side).filter(|_| self.reuses_partitioning())?;
        let parts = match &by.scheme {
            // The shuffle below can make more parts.
            Scheme::Shuffled => by.parts.max(wanted_parts),
            Scheme::Buckets(types) => {
                // The other input will be hashed like these buckets, and that hash depends on the
                // types.
                let other_types = places.iter().map(|&key| &join.keys(side.other())[key].data_type);
                if !other_types.eq(types) || (by.parts as usize) < self.settings.threads {
                    return None;
                }
                by.parts
            }
        };
        Some(ExistingPartitioning { side, scheme: by.scheme.clone(), parts, places })
    }

    /// Shuffles each input that is not partitioned on the keys already, in the same way as the one
    /// that is.
    fn partition_alike(&self, mut join: JoinCandidate, build_side: Side) -> JoinCandidate {
        let mut parts = self.parts_to_build(&join, build_side);
        let mut scheme = Scheme::Shuffled;
        let mut places: Vec<_> = (0..join.key_count()).collect();
        let mut unshuffled = Vec::new();

        // The probe side is usually the larger, so sparing it a shuffle comes first.
        let existing = self
            .existing_partitioning(&join, build_side.other(), parts)
            .or_else(|| self.existing_partitioning(&join, build_side, parts));
        if let Some(existing) = existing {
            unshuffled.push(existing.side);
            scheme = existing.scheme;
            parts = existing.parts;
            places = existing.places;
            if join.is_partitioned_alike()
                && let Some((other, _)) = join.partitioning(existing.side.other())
            {
                // Neither needs a shuffle. A shuffle below can make more parts, while buckets can
                // only be merged.
                unshuffled.push(existing.side.other());
                parts = if scheme == Scheme::Shuffled {
                    parts.max(other.parts)
                } else {
                    parts.min(other.parts)
                };
            }
        }

        let arrange = |mut input: Planned, side: Side| {
            if unshuffled.contains(&side) {
                input.plan.demand(parts, 0);
                return input;
            }
            let keys: Vec<_> =
                places.iter().map(|&key| join.keys[side as usize][key].clone()).collect();
            input.shuffle(&keys, scheme.clone(), parts)
        };
        let [left, right] = join.inputs;
        join.inputs = [arrange(left, Side::Left), arrange(right, Side::Right)];
        join
    }
}

/// The term as a join key, if it equates the two inputs.
fn as_key(term: &Expr, left: &Planned, right: &Planned) -> Option<Equality> {
    let (Op::Compare(comparison @ (Comparison::Equal | Comparison::NullSafeEqual)), [a, b]) =
        (&term.op, &term.args[..])
    else {
        return None;
    };
    let (of_left, of_right) =
        [(a, b), (b, a)].into_iter().find(|(a, b)| is_of(a, left) && is_of(b, right))?;
    Some(Equality {
        left: of_left.clone(),
        right: of_right.clone(),
        null_safe: *comparison == Comparison::NullSafeEqual,
        term: term.clone(),
    })
}

/// Whether the expression reads columns, and only those of `input`.
fn is_of(expr: &Expr, input: &Planned) -> bool {
    expr.fields().next().is_some() && expr.fields().all(|field| input.plan.fields.contains(field))
}

/// Makes both inputs deliver matching buckets, each sorted on the first `order` keys.
fn demand_buckets(join: &mut JoinCandidate, order: usize) {
    let buckets = join.common_buckets().expect("the selector has checked the buckets");
    for input in &mut join.inputs {
        input.plan.demand(buckets, order);
    }
}

/// What is left of the inputs' properties. A key that a join pads with NULLs is no longer
/// partitioned: those NULLs are in every part.
pub fn join_properties(
    join: &PhysicalJoin,
    probe: &PhysicalProperties,
    build: &PhysicalProperties,
) -> PhysicalProperties {
    let probe_preserved = join.preserved_probe_rows();
    let build_preserved = join.preserved_build_rows();
    let mut result = match (&join.method, probe_preserved, build_preserved) {
        (JoinMethod::Skew { .. }, ..) | (_, PreservedRows::Unmatched, PreservedRows::Unmatched) => {
            return PhysicalProperties::default();
        }
        (_, _, PreservedRows::None) => probe.clone(),
        (JoinMethod::Map { .. }, ..) => return PhysicalProperties::default(),
        _ => build.clone(),
    };
    // Padded rows follow their batch's pairs, and a part that outgrows memory is joined in another
    // order.
    let is_padded = join.kind.outputs_right() && probe_preserved == PreservedRows::Unmatched;
    result.ordering.truncate(match &join.method {
        JoinMethod::Map { .. } if !is_padded => usize::MAX,
        JoinMethod::SortMergeBucket(orders)
            if join.kind == JoinKind::Inner || !join.kind.outputs_right() =>
        {
            orders.len()
        }
        _ => 0,
    });
    if join.kind == JoinKind::Inner {
        for key in &join.keys {
            result.equate(key.probe.id, key.build.id);
        }
    }
    result
}
