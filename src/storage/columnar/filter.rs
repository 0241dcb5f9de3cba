//! A [`ColumnFilter`] made ready to run: on the bounds of a chunk, and on decoded values.

use std::ops::{Bound, RangeBounds};

use super::kernels::{Kernels, LaneTest};
use super::rows::SelectedRows;
use super::summary::Summary;
use crate::types::filter::{BloomFilter, ColumnFilter, KeyBitmap, KeyMembers};
use crate::types::hash::{Seed, hash_column};
use crate::types::simd::simd;
use crate::types::{Column, ColumnData, DataType, Scalar, Texts, float_order};

/// A list of integers becomes a bitmap if it has no more bits than this.
const MAX_BITMAP_BITS: u64 = 1 << 22;

pub struct ScanFilter {
    source: ColumnFilter,
    /// No value outside these passes. For `Except` it is the other way round.
    lower: Bound<Scalar>,
    upper: Bound<Scalar>,
    /// For a list of values: an exact bitmap, or a Bloom filter that spares most rows the search.
    listed: KeyMembers,
}

/// What a chunk's summary says of a filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilterVerdict {
    NoRow,
    /// The summary cannot tell, so the rows must be tested.
    SomeRows,
    EveryRow,
}

/// What the filter asks of a 64-bit integer, or of a boolean as 0 or 1.
pub enum IntegerTest<'a> {
    /// Both ends included.
    Range(i64, i64),
    Bitmap(&'a KeyBitmap),
    Bloom(&'a BloomFilter),
}

impl ScanFilter {
    pub fn new(source: ColumnFilter, data_type: &DataType) -> Self {
        let included = |bounds: Option<(&Scalar, &Scalar)>| match bounds {
            Some((least, greatest)) => {
                (Bound::Included(least.clone()), Bound::Included(greatest.clone()))
            }
            None => (Bound::Unbounded, Bound::Unbounded),
        };
        let (lower, upper) = match &source {
            ColumnFilter::IsNull | ColumnFilter::NotNull => included(None),
            ColumnFilter::Range(lower, upper) => (lower.clone(), upper.clone()),
            ColumnFilter::Except(value) => included(Some((value, value))),
            ColumnFilter::OneOf(values) => included(values.first().zip(values.last())),
            ColumnFilter::Keys(keys) => {
                included(keys.bounds.as_ref().map(|(least, greatest)| (least, greatest)))
            }
        };
        // A list of one value is a range, which the bounds already state.
        let listed = match &source {
            ColumnFilter::OneOf(values) if values.len() != 1 => members_of(values, data_type),
            _ => KeyMembers::Unknown,
        };
        Self { source, lower, upper, listed }
    }

    pub fn source(&self) -> &ColumnFilter {
        &self.source
    }

    fn members(&self) -> &KeyMembers {
        if let ColumnFilter::Keys(keys) = &self.source { &keys.members } else { &self.listed }
    }

    /// Whether the bounds alone decide which values pass.
    fn is_range(&self) -> bool {
        matches!(self.members(), KeyMembers::Unknown)
    }

    pub(super) fn wants_null(&self) -> bool {
        matches!(self.source, ColumnFilter::IsNull)
    }

    /// Whether it passes the values that its tests on numbers and codes reject.
    pub(super) fn is_inverted(&self) -> bool {
        matches!(self.source, ColumnFilter::Except(_))
    }

    pub(super) fn accepts_any_value(&self) -> bool {
        self.is_range()
            && matches!((&self.lower, &self.upper), (Bound::Unbounded, Bound::Unbounded))
    }

    pub(super) fn accepts_all_but_empty(&self) -> bool {
        let is_after_empty =
            matches!(&self.lower, Bound::Excluded(least) if least.as_bytes() == Some(b""));
        self.is_range() && is_after_empty && self.upper == Bound::Unbounded
    }

    /// The bounds as integers, both included, given each value's integer.
    fn closed_range(&self, key: impl Fn(&Scalar) -> i128) -> (i128, i128) {
        let close = |bound: &Bound<Scalar>, inward: i128, open: i128| match bound {
            Bound::Included(value) => key(value),
            Bound::Excluded(value) => key(value).saturating_add(inward),
            Bound::Unbounded => open,
        };
        (close(&self.lower, 1, i128::MIN), close(&self.upper, -1, i128::MAX))
    }

    pub(super) fn integer_test(&self) -> IntegerTest<'_> {
        match self.members() {
            KeyMembers::Bitmap(bitmap) => IntegerTest::Bitmap(bitmap),
            KeyMembers::Bloom(bloom) => IntegerTest::Bloom(bloom),
            KeyMembers::Unknown => {
                let (least, greatest) = narrow(self.closed_range(integer_of));
                IntegerTest::Range(least, greatest)
            }
        }
    }

    /// The least and greatest [`float_order`] that passes, if all between do.
    pub(super) fn float_range(&self) -> Option<(i64, i64)> {
        let key = |value: &Scalar| float_order(value.as_float().unwrap_or(0.0)).into();
        self.is_range().then(|| narrow(self.closed_range(key)))
    }

    /// Which rows pass, as far as their summary can tell.
    pub fn judge(&self, summary: &Summary) -> FilterVerdict {
        let has_nulls = summary.nulls > 0;
        let has_values = summary.nulls < summary.rows;
        if self.wants_null() {
            return match (has_nulls, has_values) {
                (false, _) => FilterVerdict::NoRow,
                (true, true) => FilterVerdict::SomeRows,
                (true, false) => FilterVerdict::EveryRow,
            };
        }
        let of_values = match &summary.bounds {
            _ if !has_values => FilterVerdict::NoRow,
            _ if self.accepts_any_value() => FilterVerdict::EveryRow,
            Some((least, greatest)) => match self.judge_between(least, greatest) {
                FilterVerdict::NoRow if self.is_inverted() => FilterVerdict::EveryRow,
                FilterVerdict::EveryRow if self.is_inverted() => FilterVerdict::NoRow,
                verdict => verdict,
            },
            None => FilterVerdict::SomeRows,
        };
        // NULL passes no filter but IS NULL.
        if of_values == FilterVerdict::EveryRow && has_nulls {
            FilterVerdict::SomeRows
        } else {
            of_values
        }
    }

    /// Which values pass, given that all are from `least` to `greatest`.
    fn judge_between(&self, least: &Scalar, greatest: &Scalar) -> FilterVerdict {
        let above_lower = (self.lower.as_ref(), Bound::Unbounded);
        let below_upper = (Bound::Unbounded, self.upper.as_ref());
        let overlaps = above_lower.contains(greatest) && below_upper.contains(least);
        if !overlaps || !self.may_have_member_between(least, greatest) {
            return FilterVerdict::NoRow;
        }
        let covers =
            self.is_range() && above_lower.contains(least) && below_upper.contains(greatest);
        if covers { FilterVerdict::EveryRow } else { FilterVerdict::SomeRows }
    }

    /// False only if the filter has a list or a bitmap, with nothing from `least` to `greatest`.
    fn may_have_member_between(&self, least: &Scalar, greatest: &Scalar) -> bool {
        match (&self.source, self.members()) {
            (ColumnFilter::OneOf(values), _) => {
                let first = values.partition_point(|value| value < least);
                values.get(first).is_some_and(|value| value <= greatest)
            }
            (_, KeyMembers::Bitmap(bitmap)) => {
                may_have_key(bitmap, integer_of(least), integer_of(greatest))
            }
            _ => true,
        }
    }

    /// The rows that pass, given their values in `column`.
    pub fn select(&self, column: &Column, rows: SelectedRows) -> Vec<u32> {
        let Some(nulls) = column.nulls() else {
            return if self.wants_null() { Vec::new() } else { self.select_slots(column, rows) };
        };
        if self.wants_null() {
            return rows.keep(nulls.iter().map(|present| !present));
        }
        // Test every slot first, and then drop those that are NULL.
        let mut places = self.select_slots(column, SelectedRows::span(0, column.len()));
        places.retain(|&place| nulls.is_valid(place as usize));
        rows.pick(places)
    }

    /// Tests every slot, whether it is NULL or not.
    fn select_slots(&self, column: &Column, rows: SelectedRows) -> Vec<u32> {
        if !self.is_inverted() {
            return self.select_values(column, rows);
        }
        let mut are_equal = vec![0; rows.len()];
        for place in self.select_values(column, SelectedRows::span(0, rows.len())) {
            are_equal[place as usize] = 1;
        }
        Kernels::best().select(&are_equal, rows, LaneTest::Range { least: 0, span: 0 })
    }

    /// The rows whose slots are within the bounds, and among the members.
    fn select_values(&self, column: &Column, rows: SelectedRows) -> Vec<u32> {
        match (column.data(), self.members()) {
            _ if self.accepts_any_value() => rows.to_vec(),
            (ColumnData::Constant { value, .. }, _) => {
                match self.select_values(value, SelectedRows::span(0, 1))[..] {
                    [] => Vec::new(),
                    _ => rows.to_vec(),
                }
            }
            (ColumnData::Dictionary { .. }, _) => self.select_values(&column.flatten(), rows),
            (ColumnData::Int(values), _) => self.select_integers(values, rows),
            (ColumnData::Bool(values), _) => {
                self.select_integers(&values.iter().map(i64::from).collect::<Vec<_>>(), rows)
            }
            (_, KeyMembers::Bloom(bloom)) => {
                let places = SelectedRows::span(0, column.len())
                    .keep(hash_column(column).iter().map(|&hash| bloom.contains(hash)));
                rows.pick(self.confirm(places, |place, listed| column.scalar(place).cmp(listed)))
            }
            (ColumnData::Wide(values), KeyMembers::Bitmap(bitmap)) => rows.keep(
                values
                    .iter()
                    .map(|&value| i64::try_from(value).is_ok_and(|value| bitmap.contains(value))),
            ),
            (ColumnData::Wide(values), _) => {
                let (least, greatest) = self.closed_range(integer_of);
                rows.keep(values.iter().map(|value| (least..=greatest).contains(value)))
            }
            (ColumnData::Float(values), _) => {
                let (least, greatest) = self.float_range().unwrap_or((i64::MIN, i64::MAX));
                keep_flagged(rows, values, |value| (least..=greatest).contains(&float_order(value)))
            }
            (ColumnData::Text(texts), _) => self.select_texts(texts, rows),
            _ => {
                let range = (self.lower.as_ref(), self.upper.as_ref());
                rows.keep((0..column.len()).map(|place| range.contains(&column.scalar(place))))
            }
        }
    }

    pub(super) fn select_integers(&self, values: &[i64], rows: SelectedRows) -> Vec<u32> {
        match self.integer_test() {
            IntegerTest::Range(least, greatest) => {
                keep_flagged(rows, values, |value| (least..=greatest).contains(&value))
            }
            IntegerTest::Bitmap(bitmap)
                if let Ok(bits) = u32::try_from(64 * bitmap.words.len()) =>
            {
                // Any value outside the bitmap is sent to its last word, which is zero.
                let place = |value: i64| {
                    (value.wrapping_sub(bitmap.least) as u64).min(u64::from(bits - 1)) as u32
                };
                let mut places = Vec::new();
                simd!(places.extend(values.iter().map(|&value| place(value))));
                let words = bytemuck::cast_slice(&bitmap.words);
                Kernels::best().select(&places, rows, LaneTest::Bitmap { offset: 0, words })
            }
            IntegerTest::Bitmap(bitmap) => {
                rows.keep(values.iter().map(|&value| bitmap.contains(value)))
            }
            IntegerTest::Bloom(bloom) => {
                let mut hashes = Vec::new();
                let seed = Seed::secret();
                simd!(hashes.extend(values.iter().map(move |&value| seed.int(value))));
                let places = keep_flagged(SelectedRows::span(0, values.len()), &hashes, |hash| {
                    bloom.contains(hash)
                });
                rows.pick(self.confirm(places, |place, listed| {
                    i128::from(values[place]).cmp(&integer_of(listed))
                }))
            }
        }
    }

    fn select_texts(&self, texts: &Texts, rows: SelectedRows) -> Vec<u32> {
        fn bytes(bound: &Bound<Scalar>) -> Bound<&[u8]> {
            bound.as_ref().map(|value| value.as_bytes().unwrap_or(&[]))
        }
        match (bytes(&self.lower), bytes(&self.upper)) {
            (Bound::Excluded([]), Bound::Unbounded) => {
                rows.keep(texts.views().iter().map(|view| view.len() > 0))
            }
            (Bound::Included(least), Bound::Included(greatest)) if least == greatest => {
                let wanted = Texts::from_iter([least]);
                rows.keep((0..texts.len()).map(|place| texts.equal_at(place, &wanted, 0)))
            }
            range => {
                rows.keep(texts.iter().map(|text| RangeBounds::<[u8]>::contains(&range, text)))
            }
        }
    }

    /// Of the places that a Bloom filter let through, those that are really in the list, if there
    /// is a list.
    fn confirm(
        &self,
        mut places: Vec<u32>,
        compare: impl Fn(usize, &Scalar) -> std::cmp::Ordering,
    ) -> Vec<u32> {
        if let ColumnFilter::OneOf(values) = &self.source {
            places.retain(|&place| {
                values.binary_search_by(|listed| compare(place as usize, listed).reverse()).is_ok()
            });
        }
        places
    }
}

/// Tests all values first, in a loop that vectorizes.
#[inline(always)]
fn keep_flagged<T: Copy>(rows: SelectedRows, values: &[T], test: impl Fn(T) -> bool) -> Vec<u32> {
    let mut flags = vec![0u32; values.len()];
    simd!(flags.iter_mut().zip(values).for_each(|(flag, &value)| *flag = test(value).into()));
    let is_nonzero = LaneTest::Range { least: 1, span: u32::MAX - 1 };
    Kernels::best().select(&flags, rows, is_nonzero)
}

fn integer_of(value: &Scalar) -> i128 {
    value.as_int().unwrap_or_else(|| (value.as_bool() == Some(true)).into())
}

/// The part of a closed range that 64 bits hold, which may be empty.
fn narrow((least, greatest): (i128, i128)) -> (i64, i64) {
    let least = least.max(i64::MIN.into());
    let greatest = greatest.min(i64::MAX.into());
    if least <= greatest { (least as i64, greatest as i64) } else { (1, 0) }
}

/// A bitmap of the sorted `values` if they are integers that lie close together, and otherwise a
/// Bloom filter.
fn members_of(values: &[Scalar], data_type: &DataType) -> KeyMembers {
    let narrow = |value: &Scalar| i64::try_from(value.as_int()?).ok();
    match values.first().and_then(narrow).zip(values.last().and_then(narrow)) {
        Some((least, greatest))
            if greatest.abs_diff(least) < MAX_BITMAP_BITS.min(4096 * values.len() as u64) =>
        {
            let mut bitmap = KeyBitmap::new(least, greatest);
            for value in values.iter().filter_map(narrow) {
                bitmap.insert(value);
            }
            KeyMembers::Bitmap(bitmap.into())
        }
        _ => {
            let mut bloom = BloomFilter::for_keys(values.len().max(64));
            for hash in hash_column(&Column::from_scalars(data_type, values)) {
                bloom.insert(hash);
            }
            KeyMembers::Bloom(bloom)
        }
    }
}

/// Whether any key may be from `least` to `greatest`. It gives up on a long stretch, which is
/// unlikely to be empty.
fn may_have_key(bitmap: &KeyBitmap, least: i128, greatest: i128) -> bool {
    const MAX_WORDS: usize = 8192;
    let last_word = bitmap.words.len() as i128 - 1;
    let word =
        |key: i128| (key.saturating_sub(bitmap.least.into()) >> 6).clamp(0, last_word) as usize;
    let words = bitmap.words.get(word(least)..=word(greatest)).unwrap_or(&[]);
    words.len() > MAX_WORDS || words.iter().any(|&word| word != 0)
}
