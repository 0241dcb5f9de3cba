//! Plans a join: finds its keys, asks the selector, and arranges the inputs as the strategy needs
//! them.

use super::candidate::{Candidate, Side};
use super::planned::Planned;
use super::planner::Planner;
use super::selector::{Choice, Strategy};
use crate::base::error::Result;
use crate::expr::{Expr, Field, Op};
use crate::optimizer::estimate::Estimate;
use crate::optimizer::fallible_keys::is_guarded_by_pairing;
use crate::optimizer::terms::{ids, when};
use crate::plan::{
    Demand, Join, JoinKey, JoinKind, JoinMethod, PhysicalJoin, PhysicalOperator,
    PhysicalProperties, PreservedRows, Scheme,
};
use crate::sql::Comparison;

impl Planner<'_> {
    pub(super) fn join(
        &mut self,
        join: Join,
        mut inputs: Vec<Planned>,
        output: Vec<Field>,
        estimate: Estimate,
    ) -> Result<Planned> {
        let (right, left) = (inputs.remove(1), inputs.remove(0));
        let (mut equalities, mut residual) = (Vec::new(), Vec::new());
        let right_columns = ids(&right.plan.fields);
        for (place, term) in join.condition.iter().cloned().enumerate() {
            // A key is computed for whole inputs, and a residual term only for the pairs that pass
            // the terms before it.
            let waits =
                is_guarded_by_pairing(&join.condition, place, &right_columns, &self.estimator);
            match as_key(&term, &left, &right).filter(|_| !waits) {
                Some((a, b, null_safe)) if self.estimator.may_fail(&term) => {
                    let a = self.guarded(a, &join.condition, place, &left);
                    let b = self.guarded(b, &join.condition, place, &right);
                    equalities.push(((a, b, null_safe), term));
                }
                Some(key) => equalities.push((key, term)),
                None => residual.push(term),
            }
        }
        let (left, left_keys) = left.with_columns(equalities.iter().map(|((left, ..), _)| left));
        let (right, right_keys) =
            right.with_columns(equalities.iter().map(|((_, right, _), _)| right));
        let null_safe = equalities.iter().map(|((.., null_safe), _)| *null_safe).collect();
        let mut candidate = Candidate {
            kind: join.kind,
            inputs: [left, right],
            keys: [left_keys, right_keys],
            null_safe,
            is_hinted: false,
        };

        let Choice { strategy, build_side, notes } = self.select(&mut candidate);
        let mut used: Vec<_> = (0..equalities.len()).collect();
        let method = match strategy {
            Strategy::Map => JoinMethod::Map { preserves: Demand::default() },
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
                (used, orders) = keys.into_iter().unzip();
                let others =
                    equalities.into_iter().enumerate().filter(|(key, _)| !used.contains(key));
                residual.extend(others.map(|(_, (_, term))| term));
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
        let (keys, swapped) = (used.iter().map(key).collect(), build_side == Side::Left);
        let join = PhysicalJoin { method, kind: candidate.kind, swapped, keys, residual };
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

    /// The key of the term at `place`, or NULL for a row that the condition rejects on its own. The
    /// terms that guard the key are residual too, so that NULL matches nothing.
    fn guarded(&self, key: Expr, condition: &[Expr], place: usize, input: &Planned) -> Expr {
        let is_usable = |term: &&Expr| {
            term.fields().all(|field| input.plan.fields.contains(field)) && !term.is_volatile()
        };
        let later = condition[place + 1..].iter().filter(|term| !self.estimator.may_fail(term));
        let guards: Vec<_> = later.chain(&condition[..place]).filter(is_usable).cloned().collect();
        when((self.estimator.may_fail(&key) && !guards.is_empty()).then(|| Expr::all(guards)), key)
    }

    /// The probe table's buckets, if they divide build ones that are too large for a core's cache.
    fn finer_buckets(&self, join: &Candidate, build_side: Side) -> Option<u32> {
        const CACHED_BUCKET_ROWS: f64 = 50_000.0;
        const MOST_PIECES: u32 = 64;
        let (own, finer) = (
            join.partitioning(build_side)?.0.parts,
            join.partitioning(build_side.other())?.0.parts,
        );
        let is_large = join.input(build_side).estimate.rows / f64::from(own) > CACHED_BUCKET_ROWS;
        let pays = (is_large || self.settings.join_strategy.is_some())
            && (2..=MOST_PIECES).contains(&(finer / own));
        join.input(build_side.other()).plan.only_scan().filter(|_| pays).map(|_| finer)
    }

    fn parts_to_build(&self, join: &Candidate, build_side: Side) -> u32 {
        let input = join.input(build_side);
        self.parts_for(input.plan.estimated_bytes + 32 * input.estimate.rows as u64)
    }

    /// Shuffles each input that is not partitioned on the keys already, in the same way as the one
    /// that is.
    fn partition_alike(&self, mut join: Candidate, build_side: Side) -> Candidate {
        let wanted_parts = self.parts_to_build(&join, build_side);
        let reusable = |side: Side| {
            let (by, places) = join.partitioning(side).filter(|_| self.correlates())?;
            let Scheme::Buckets(types) = &by.scheme else {
                return Some((side, Scheme::Shuffled, by.parts.max(wanted_parts), places));
            };
            let same_types =
                places.iter().map(|&key| &join.keys(side.other())[key].data_type).eq(types);
            (same_types && by.parts as usize >= self.settings.threads)
                .then(|| (side, by.scheme.clone(), by.parts, places))
        };
        let (mut kept, mut scheme, mut parts) = (Vec::new(), Scheme::Shuffled, wanted_parts);
        let mut places: Vec<_> = (0..join.null_safe.len()).collect();
        if let Some(model) = reusable(build_side.other()).or_else(|| reusable(build_side)) {
            (kept, scheme, parts, places) = (vec![model.0], model.1, model.2, model.3);
            if let (true, Some((other, _))) =
                (join.is_partitioned_alike(), join.partitioning(model.0.other()))
            {
                kept.push(model.0.other());
                parts = if scheme == Scheme::Shuffled {
                    parts.max(other.parts)
                } else {
                    parts.min(other.parts)
                };
            }
        }
        let mut sides = [Side::Left, Side::Right].into_iter();
        join.inputs = join.inputs.map(|mut input| {
            let side = sides.next().expect("a join has two inputs");
            if kept.contains(&side) {
                input.plan.demand(parts, 0);
                return input;
            }
            let keys: Vec<_> =
                places.iter().map(|&key| join.keys[side as usize][key].clone()).collect();
            input.shuffle(&keys, scheme.clone(), parts)
        });
        join
    }
}

/// The left operand, the right, and whether NULL equals NULL, if the term equates the two inputs.
fn as_key(term: &Expr, left: &Planned, right: &Planned) -> Option<(Expr, Expr, bool)> {
    let (Op::Compare(comparison @ (Comparison::Equal | Comparison::NullSafeEqual)), [a, b]) =
        (&term.op, &term.args[..])
    else {
        return None;
    };
    let (of_left, of_right) =
        [(a, b), (b, a)].into_iter().find(|(a, b)| is_of(a, left) && is_of(b, right))?;
    Some((of_left.clone(), of_right.clone(), *comparison == Comparison::NullSafeEqual))
}

fn is_of(expr: &Expr, input: &Planned) -> bool {
    expr.fields().next().is_some() && expr.fields().all(|field| input.plan.fields.contains(field))
}

fn demand_buckets(join: &mut Candidate, order: usize) {
    let buckets = join.common_buckets().expect("the selector has checked the buckets");
    join.inputs.iter_mut().for_each(|input| input.plan.demand(buckets, order));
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
        join.keys.iter().for_each(|key| result.equate(key.probe.id, key.build.id));
    }
    result
}
