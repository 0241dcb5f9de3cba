//! The few shapes of loop that the compiler turns into vector instructions.
//!
//! A closure is copied into its loop, so that what it captured by `move` is known not to alias the
//! output.

use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};

use crate::types::simd::{fill, simd};
use crate::types::{Column, ColumnData, DataType};

/// An operand: a value for each row, or the same one for all.
#[derive(Clone)]
pub enum Lanes<T: ArrowNativeType> {
    Each(ScalarBuffer<T>),
    Same(T),
}

impl<T: ArrowNativeType> Lanes<T> {
    fn of(column: &Column, values: fn(&Column) -> ScalarBuffer<T>) -> Self {
        match column.data() {
            ColumnData::Constant { value, .. } => Self::Same(values(value)[0]),
            _ => Self::Each(values(column)),
        }
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> T {
        match self {
            Self::Each(values) => values[row],
            Self::Same(value) => *value,
        }
    }
}

/// The flat form that holds a column's values.
pub fn form(column: &Column) -> &ColumnData {
    match column.data() {
        ColumnData::Constant { value: values, .. } | ColumnData::Dictionary { values, .. } => {
            values.data()
        }
        flat => flat,
    }
}

/// `None` unless the form is `Int`.
pub fn ints(column: &Column) -> Option<Lanes<i64>> {
    matches!(form(column), ColumnData::Int(_)).then(|| Lanes::of(column, Column::ints))
}

pub fn wides(column: &Column) -> Lanes<i128> {
    Lanes::of(column, Column::wides)
}

pub fn floats(column: &Column) -> Lanes<f64> {
    Lanes::of(column, Column::floats)
}

/// Applies `step` to each value.
pub fn map<T: Copy, U>(values: &[T], step: impl Fn(T) -> U + Copy) -> Vec<U> {
    simd!(fill(values.iter(), move |(): &mut (), &value| step(value)).0)
}

/// Combines two operands row by row. `step` may accumulate something about the values in a state,
/// which is returned.
pub fn zip<T: ArrowNativeType, S: Default>(
    left: &Lanes<T>,
    right: &Lanes<T>,
    rows: usize,
    step: impl Fn(&mut S, T, T) -> T + Copy,
) -> (Vec<T>, S) {
    match (left, right) {
        (Lanes::Each(left), Lanes::Each(right)) => {
            simd!(fill(left.iter().zip(right.iter()), move |state, (&a, &b)| step(state, a, b)))
        }
        (Lanes::Each(left), &Lanes::Same(b)) => {
            simd!(fill(left.iter(), move |state, &a| step(state, a, b)))
        }
        (&Lanes::Same(a), Lanes::Each(right)) => {
            simd!(fill(right.iter(), move |state, &b| step(state, a, b)))
        }
        (&Lanes::Same(a), &Lanes::Same(b)) => {
            let mut state = S::default();
            (vec![step(&mut state, a, b); rows], state)
        }
    }
}

/// Up to 64 bits as a word, the first of them lowest.
#[inline(always)]
fn pack(bits: impl Iterator<Item = bool>) -> u64 {
    let mut word = 0;
    for (index, bit) in bits.enumerate() {
        word |= u64::from(bit) << index;
    }
    word
}

fn bitmap(words: Vec<u64>, rows: usize) -> BooleanBuffer {
    BooleanBuffer::new(Buffer::from_vec(words), 0, rows)
}

/// A bit for each value, set if `holds` is true of it.
pub fn test<T: Copy>(values: &[T], holds: impl Fn(T) -> bool + Copy) -> BooleanBuffer {
    let (chunks, rest) = values.as_chunks::<64>();
    // Every word starts as the last, partial one. The loop overwrites all the others.
    let mut words = vec![pack(rest.iter().map(|&value| holds(value))); values.len().div_ceil(64)];
    simd!({
        #[expect(clippy::redundant_locals, reason = "the copy cannot alias the words")]
        let holds = holds;
        for (word, chunk) in words.iter_mut().zip(chunks) {
            *word = pack(chunk.iter().map(|&value| holds(value)));
        }
    });
    bitmap(words, values.len())
}

/// A bit for each pair of values.
pub fn test_pairs<T: Copy>(
    left: &[T],
    right: &[T],
    holds: impl Fn(T, T) -> bool + Copy,
) -> BooleanBuffer {
    let (lefts, left_rest) = left.as_chunks::<64>();
    let (rights, right_rest) = right.as_chunks::<64>();
    // As in `test`, every word starts as the last one.
    let last = pack(left_rest.iter().zip(right_rest).map(|(&a, &b)| holds(a, b)));
    let mut words = vec![last; left.len().div_ceil(64)];
    simd!(for ((word, left), right) in words.iter_mut().zip(lefts).zip(rights) {
        *word = pack(left.iter().zip(right).map(|(&a, &b)| holds(a, b)));
    });
    bitmap(words, left.len())
}

/// Copies `values` into the slots whose bit is set in `rows`, without a branch.
pub fn blend<T: ArrowNativeType>(slots: &mut [T], rows: &BooleanBuffer, values: &Lanes<T>) {
    let words: Vec<u64> = rows.bit_chunks().iter_padded().collect();
    #[inline(always)]
    fn overwrite<T: Copy>(slots: &mut [T], word: u64, values: impl Iterator<Item = T>) {
        for (index, (slot, value)) in slots.iter_mut().zip(values).enumerate() {
            *slot = std::hint::select_unpredictable(word >> index & 1 == 1, value, *slot);
        }
    }
    match *values {
        Lanes::Each(ref values) => {
            simd!(for ((slots, values), &word) in
                slots.chunks_mut(64).zip(values.chunks(64)).zip(&words)
            {
                overwrite(slots, word, values.iter().copied());
            })
        }
        Lanes::Same(value) => simd!(for (slots, &word) in slots.chunks_mut(64).zip(&words) {
            overwrite(slots, word, std::iter::repeat_n(value, 64));
        }),
    }
}

/// `table[codes[i]]` for each row.
pub fn look_up_bits(table: &BooleanBuffer, codes: &[u32]) -> BooleanBuffer {
    // A small table fits in a register, so the look-up is a shift.
    if table.len() <= 64 {
        let word = table.bit_chunks().iter_padded().next().unwrap_or(0);
        return test(codes, move |code| word.wrapping_shr(code) & 1 == 1);
    }
    let bytes = table.values();
    let offset = table.offset();
    test(codes, move |code| {
        bytes[(offset + code as usize) / 8] >> ((offset + code as usize) % 8) & 1 == 1
    })
}

/// A bitmap of `rows` bits, in which bit `positions[i]` is `bits[i]` and the others are clear.
pub fn spread_bits(bits: &BooleanBuffer, positions: &[u32], rows: usize) -> BooleanBuffer {
    let mut words = vec![0; rows.div_ceil(64)];
    for position in bits.set_indices().map(|index| positions[index] as usize) {
        words[position / 64] |= 1 << (position % 64);
    }
    bitmap(words, rows)
}

/// A bit for each row, set if it is NULL.
pub fn null_rows(column: &Column) -> BooleanBuffer {
    column.nulls().map_or_else(|| BooleanBuffer::new_unset(column.len()), |nulls| !nulls.inner())
}

/// A value for each row that is not NULL already, or NULL where `compute` has none. This loop is
/// not vectorized.
pub fn each_valid<T: Default + Clone>(
    rows: usize,
    nulls: Option<&NullBuffer>,
    mut compute: impl FnMut(usize) -> Option<T>,
) -> (Vec<T>, Option<NullBuffer>) {
    let mut values = vec![T::default(); rows];
    let valid = BooleanBuffer::collect_bool(rows, |row| {
        nulls.is_none_or(|nulls| nulls.is_valid(row))
            && compute(row).map(|value| values[row] = value).is_some()
    });
    (values, Some(valid.into()))
}

/// Keeps the low bits that an integer type has.
pub fn wrap(values: &[i64], to: &DataType) -> Vec<i64> {
    let unused_bits = to.integer_range().map_or(0, |(_, greatest)| greatest.leading_zeros() - 1);
    map(values, move |value| value << unused_bits >> unused_bits)
}
