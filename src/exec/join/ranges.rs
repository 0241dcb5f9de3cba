//! An index for the inequalities of a join, such as `ip BETWEEN first AND last`, so that a probe row
//! need not try every build row of its chain.
//!
//! Each chain is sorted by the build side of one inequality, the *leading* value. The inequalities
//! on that value leave a stretch of the chain, which a binary search finds. If another inequality
//! bounds a *second* value, a tree of maxima skips to the rows of the stretch that meet it.
//!
//! ```text
//! first <= ip AND last >= ip, for ip = 35
//!
//! first    0  10  20  30 | 40  50      the search ends the stretch at the bar
//! last     9  70  29  39   49  59
//! maxima     70      39      59        the tree leads to the second and the fourth row
//! ```
//!
//! Invariant: the index skips only pairs that fail an inequality. The join still tests the others.

use std::hint::select_unpredictable;
use std::ops::Range;

use arrow_buffer::NullBuffer;

use super::order_codes::OrderCodes;
use crate::base::error::{ErrorKind, Result};
use crate::expr::{Evaluator, Expr, Field};
use crate::plan::Inequality;
use crate::sql::Comparison;
use crate::types::simd::prefetch;
use crate::types::{Batch, Column, Scalar};

/// Chains are followed as they are unless the average row is in one of this many.
const MIN_CHAIN_ROWS: usize = 16;
/// The children of a node in the tree of maxima.
const FANOUT: usize = 8;
const SEARCHES_AT_ONCE: usize = 64;
/// What an index takes for each row, while it is being built.
pub const RANGE_BYTES_PER_ROW: usize = 56;

/// The inequalities that an index serves, compiled.
pub struct RangeSpec {
    /// Computes the leading value, and the second if there is one.
    build_values: Evaluator,
    /// Computes the probe side of each of `leading`, and then that of `second`.
    probe_values: Evaluator,
    /// How the leading value must compare with each of its bounds.
    leading: Vec<Comparison>,
    second: Option<Comparison>,
    /// Whether a NULL second value passes.
    second_is_open: bool,
    /// For each probe value, what is added to it and how it is compared.
    offsets: Vec<Option<(Scalar, Comparison)>>,
}

impl RangeSpec {
    /// `None` if there is no inequality.
    pub fn new(all: &[Inequality], probe: &[Field], build: &[Field]) -> Result<Option<Self>> {
        // A value with several bounds makes the shortest stretches.
        let bounds_of = |value: &Expr| all.iter().filter(|other| other.build == *value).count();
        let closed = all.iter().filter(|each| !each.null_passes);
        let Some(first) = closed.rev().max_by_key(|each| bounds_of(&each.build)) else {
            return Ok(None);
        };
        let (leading, others): (Vec<_>, Vec<_>) =
            all.iter().partition(|each| each.build == first.build && !each.null_passes);
        let second = others.first().copied();

        let build_values: Vec<_> =
            [first].into_iter().chain(second).map(|each| each.build.clone()).collect();
        let probe_values: Vec<_> =
            leading.iter().chain(&second).map(|each| each.probe.clone()).collect();
        let offset = |each: &&Inequality| Some((each.offset.clone()?, each.comparison));
        Ok(Some(Self {
            offsets: leading.iter().chain(&second).map(offset).collect(),
            build_values: Evaluator::new(&build_values, build)?,
            probe_values: Evaluator::new(&probe_values, probe)?,
            leading: leading.iter().map(|each| each.comparison).collect(),
            second: second.map(|each| each.comparison),
            second_is_open: second.is_some_and(|each| each.null_passes),
        }))
    }
}

/// `None` if the values cannot be computed for some row. That is no error yet, since the rest of the
/// condition may reject that row.
fn values_unless_failing(evaluator: &Evaluator, batch: &Batch) -> Result<Option<Vec<Column>>> {
    match evaluator.clone().evaluate(batch) {
        Err(error) if matches!(error.kind(), ErrorKind::Data | ErrorKind::OutOfMemory) => Ok(None),
        values => values.map(Some),
    }
}

fn is_lower_bound(comparison: Comparison) -> bool {
    matches!(comparison, Comparison::Greater | Comparison::GreaterOrEqual)
}

/// The bounds plus `offset`. A sum that is not exact is moved to the side on which more values pass.
fn shifted(bounds: &Column, offset: &Scalar, comparison: Comparison) -> Column {
    let sums = match *offset {
        Scalar::Float(offset) => {
            let outward = if is_lower_bound(comparison) { -1.0 } else { 1.0 };
            let sum = |bound: &f64| {
                let slack = 8.0 * f64::EPSILON * (bound.abs() + offset.abs()) + f64::MIN_POSITIVE;
                let sum = bound + offset + outward * slack;
                // Infinite values are left to the join's own test.
                if sum.is_nan() { outward * f64::INFINITY } else { sum }
            };
            Column::from(bounds.floats().iter().map(sum).collect::<Vec<_>>())
        }
        _ => {
            let offset = offset.as_int().unwrap_or(0);
            Column::from_wides(bounds.wides().iter().map(|it| it.saturating_add(offset)).collect())
        }
    };
    sums.with_nulls(bounds.nulls().cloned())
}

/// A *place* is a position in the sorted chains, which lie one after another.
pub struct RangeIndex {
    /// The build row at each place. Rows with a NULL value match nothing, and are left out.
    rows: Vec<u32>,
    /// The place of each build row.
    places: Vec<u32>,
    /// For each row that heads a chain, the chain's places.
    chains: Vec<Range<u32>>,
    leading: OrderCodes,
    /// The code of the leading value at each place.
    leading_codes: Vec<i64>,
    second: Option<(OrderCodes, Maxima)>,
    /// Whether the second values ascend along each chain, as those of disjoint intervals do.
    second_ascends: bool,
}

/// What one probe row asks of the places after its first candidate.
#[derive(Clone, Copy, Default)]
pub struct RangeSearch {
    end: u32,
    /// The least second value, as it is held in the tree.
    least: i64,
    /// Whether the first candidate is also the last place.
    has_one_row: bool,
}

impl RangeIndex {
    /// Indexes build rows that `links` make into chains, unless that would not pay.
    pub fn new(spec: &RangeSpec, batch: &Batch, links: &[u32]) -> Result<Option<Self>> {
        let Some((mut rows, mut chains)) = lay_out_long_chains(links) else { return Ok(None) };
        let Some(values) = values_unless_failing(&spec.build_values, batch)? else {
            return Ok(None);
        };
        let (leading, codes) = OrderCodes::of(&values[0]);

        // Sort each chain, and close the gaps that its NULLs leave.
        let needed = &values[..values.len() - usize::from(spec.second_is_open)];
        let has_values = |&row: &u32| needed.iter().all(|column| !column.is_null(row as usize));
        let mut sorted = Vec::with_capacity(rows.len());
        for chain in chains.iter_mut().filter(|chain| chain.start < chain.end) {
            let start = sorted.len();
            let members = rows[chain.start as usize..chain.end as usize].iter().copied();
            sorted.extend(members.filter(has_values).map(|row| (codes[row as usize], row)));
            sorted[start..].sort_unstable();
            *chain = start as u32..sorted.len() as u32;
        }
        let leading_codes;
        (leading_codes, rows) = sorted.into_iter().unzip();

        let mut places = vec![0; batch.rows];
        for (place, &row) in rows.iter().enumerate() {
            places[row as usize] = place as u32;
        }
        let second = spec.second.map(|comparison| {
            let (order, codes) = OrderCodes::of(&values[1]);
            // Inverting every bit reverses the order, so that an upper bound becomes a lower one.
            let flip = if is_lower_bound(comparison) { 0 } else { -1 };
            let code = |&row: &u32| match values[1].is_null(row as usize) {
                true => i64::MAX,
                false => codes[row as usize] ^ flip,
            };
            (order, Maxima::new(rows.iter().map(code).collect()))
        });
        let second_ascends = second.as_ref().is_some_and(|(_, maxima)| {
            let mut chains = chains.iter().filter(|chain| chain.start < chain.end);
            chains
                .all(|chain| maxima.levels[0][chain.start as usize..chain.end as usize].is_sorted())
        });
        Ok(Some(Self { rows, places, chains, leading, leading_codes, second, second_ascends }))
    }

    /// Takes the heads of chains, each with its probe row, and moves each to the first build row
    /// that meets the inequalities, if any does. Returns a search for each row of the batch, or
    /// `None` if the chains have to be followed whole.
    pub fn narrow(
        &self,
        spec: &RangeSpec,
        batch: &Batch,
        probe_rows: &mut Vec<u32>,
        heads: &mut Vec<u32>,
    ) -> Result<Option<Vec<RangeSearch>>> {
        let Some(mut values) = values_unless_failing(&spec.probe_values, batch)? else {
            return Ok(None);
        };
        for (values, offset) in values.iter_mut().zip(&spec.offsets) {
            if let Some((offset, comparison)) = offset {
                *values = shifted(values, offset, *comparison);
            }
        }
        let leading_bounds: Vec<_> = std::iter::zip(&spec.leading, &values)
            .map(|(&comparison, values)| (comparison, self.leading.bounds(comparison, values)))
            .collect();
        let second_bounds =
            self.second.as_ref().zip(spec.second).map(|((order, _), comparison)| {
                let flip = if is_lower_bound(comparison) { 0 } else { -1 };
                let bounds = order.bounds(comparison, &values[spec.leading.len()]);
                bounds.into_iter().map(|bound| bound ^ flip).collect::<Vec<_>>()
            });

        let needed = &values[..values.len() - usize::from(spec.second_is_open)];
        let nulls = needed.iter().fold(None, |all, it| NullBuffer::union(all.as_ref(), it.nulls()));
        let stretch_of = |(&head, &row): (&u32, &u32)| match &nulls {
            Some(nulls) if nulls.is_null(row as usize) => 0..0,
            _ => self.chains[head as usize].clone(),
        };
        let mut stretches: Vec<_> = heads.iter().zip(&*probe_rows).map(stretch_of).collect();
        for (comparison, bounds) in &leading_bounds {
            for (stretches, rows) in
                stretches.chunks_mut(SEARCHES_AT_ONCE).zip(probe_rows.chunks(SEARCHES_AT_ONCE))
            {
                self.cut(stretches, is_lower_bound(*comparison), |at| bounds[rows[at] as usize]);
            }
        }

        let mut searches = vec![RangeSearch::default(); batch.rows];
        let mut kept = 0;
        for (candidate, &Range { start, end }) in stretches.iter().enumerate() {
            if let Some(later) = stretches.get(candidate + SEARCHES_AT_ONCE / 4) {
                self.prefetch(later);
            }
            let row = probe_rows[candidate] as usize;
            let least = second_bounds.as_ref().map_or(i64::MIN, |bounds| bounds[row]);
            if let Some(place) = self.first_from(start, end, least) {
                searches[row] = RangeSearch { end, least, has_one_row: place + 1 == end as usize };
                probe_rows[kept] = row as u32;
                heads[kept] = self.rows[place];
                kept += 1;
            }
        }
        probe_rows.truncate(kept);
        heads.truncate(kept);
        Ok(Some(searches))
    }

    /// Cuts each stretch at its bound. The binary searches take their steps in turn, so that their
    /// waits for memory overlap.
    fn cut(&self, stretches: &mut [Range<u32>], is_lower: bool, bound_of: impl Fn(usize) -> i64) {
        let mut bounds = [0; SEARCHES_AT_ONCE];
        let mut starts = [0; SEARCHES_AT_ONCE];
        let mut lengths = [0; SEARCHES_AT_ONCE];
        for (at, stretch) in stretches.iter().enumerate() {
            bounds[at] = bound_of(at);
            starts[at] = stretch.start;
            lengths[at] = stretch.end - stretch.start;
        }
        let is_before = |place: u32, bound: i64| {
            let code = self.leading_codes.get(place as usize).copied().unwrap_or(i64::MAX);
            (code < bound) | (!is_lower & (code == bound))
        };
        let longest = lengths.iter().copied().max().unwrap_or(0);
        for _ in 0..longest.next_power_of_two().ilog2() {
            for at in 0..stretches.len() {
                let half = lengths[at] / 2;
                starts[at] +=
                    select_unpredictable(is_before(starts[at] + half, bounds[at]), half, 0);
                lengths[at] -= half;
                prefetch(&self.leading_codes, (starts[at] + lengths[at] / 2) as usize);
            }
        }
        for (at, stretch) in stretches.iter_mut().enumerate() {
            let cut = starts[at] + lengths[at] * u32::from(is_before(starts[at], bounds[at]));
            *if is_lower { &mut stretch.start } else { &mut stretch.end } = cut;
        }
    }

    /// Asks for the memory that finding the first row of a stretch will read.
    fn prefetch(&self, stretch: &Range<u32>) {
        let place = if self.second_ascends { stretch.end.saturating_sub(1) } else { stretch.start };
        prefetch(&self.rows, place as usize);
        if let Some((_, maxima)) = &self.second {
            prefetch(&maxima.levels[0], place as usize);
        }
    }

    /// The next build row to try after `row`.
    #[inline]
    pub fn next(&self, row: u32, search: RangeSearch) -> Option<u32> {
        if search.has_one_row {
            return None;
        }
        let place = self.first_from(self.places[row as usize] + 1, search.end, search.least)?;
        Some(self.rows[place])
    }

    /// The first place from `start` up to `end` whose second value is at least `least`.
    #[inline]
    fn first_from(&self, start: u32, end: u32, least: i64) -> Option<usize> {
        let mut places = start as usize..end as usize;
        match &self.second {
            // The values that pass are then the last of the stretch, and each of those is a match.
            Some((_, maxima)) if self.second_ascends => {
                let passes = |place: &usize| maxima.levels[0][*place] >= least;
                let first = places.clone().next().filter(passes);
                first.or_else(|| places.rev().take_while(passes).last())
            }
            Some((_, maxima)) => maxima.first_at_least(places, least),
            None => places.next(),
        }
    }
}

/// The rows of one chain after another, and for each row that heads a chain, where that lies among
/// them. `None` if the chains are short.
fn lay_out_long_chains(links: &[u32]) -> Option<(Vec<u32>, Vec<Range<u32>>)> {
    let mut is_head = vec![true; links.len()];
    for next in links.iter().filter_map(|link| link.checked_sub(1)) {
        is_head[next as usize] = false;
    }
    let mut rows = Vec::with_capacity(links.len());
    let mut chains = vec![0..0; links.len()];
    let mut pairs_within_chains = 0;
    for head in (0..links.len()).filter(|&row| is_head[row]) {
        let start = rows.len();
        rows.extend(std::iter::successors(Some(head as u32), |&row| {
            links[row as usize].checked_sub(1)
        }));
        chains[head] = start as u32..rows.len() as u32;
        pairs_within_chains += (rows.len() - start).pow(2);
    }
    (pairs_within_chains >= MIN_CHAIN_ROWS * rows.len()).then_some((rows, chains))
}

/// A tree whose lowest level is some values. Each node above has the greatest of its children.
struct Maxima {
    levels: Vec<Vec<i64>>,
}

impl Maxima {
    fn new(values: Vec<i64>) -> Self {
        let parents = |level: &Vec<i64>| {
            let greatest = |children: &[i64]| children.iter().copied().fold(i64::MIN, i64::max);
            (level.len() > FANOUT).then(|| level.chunks(FANOUT).map(greatest).collect())
        };
        Self { levels: std::iter::successors(Some(values), parents).collect() }
    }

    /// The first of `places` whose value is at least `least`.
    fn first_at_least(&self, places: Range<usize>, least: i64) -> Option<usize> {
        let mut level = 0;
        let mut node = places.start;
        // The places below one node of the level.
        let mut width = 1;
        while node * width < places.end {
            if self.levels[level][node] < least {
                // Move right, and up for as long as that begins a new parent.
                node += 1;
                while node.is_multiple_of(FANOUT) && level + 1 < self.levels.len() {
                    node /= FANOUT;
                    width *= FANOUT;
                    level += 1;
                }
            } else if level > 0 {
                node *= FANOUT;
                width /= FANOUT;
                level -= 1;
            } else {
                return Some(node);
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tree_finds_what_a_linear_search_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in [1, 7, 8, 9, 64, 65, 700] {
            let values: Vec<i64> = (0..count).map(|_| random.i64(0..1000)).collect();
            let maxima = Maxima::new(values.clone());
            for _ in 0..500 {
                let places = random.usize(..=count)..random.usize(..=count);
                let least = 1000 - random.i64(0..32).pow(2);
                let expected = places.clone().find(|&place| values[place] >= least);
                assert_eq!(maxima.first_at_least(places, least), expected);
            }
        }
    }
}
