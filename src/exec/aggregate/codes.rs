//! Finds a row's group in an array, when every key is a dictionary code or an integer in a small
//! range.
//!
//! The keys make one mixed-radix number, which indexes the array. It is only a cache of what the
//! hash table said, so it can be dropped whenever a dictionary changes or an integer falls out of
//! range.
//!
//! For a dictionary of 3 strings and the integers 10 to 14, the radixes are 4 and 6, since NULL has
//! a digit too. The key with code 2 and the integer 13 is then at `2 * 6 + 3`.

use std::sync::Arc;

use crate::types::simd::simd;
use crate::types::{Batch, Column, ColumnData, int_bounds};

/// An array this small is always worth making.
const SMALL_CODES: usize = 1 << 13;

const MAX_CODES: usize = 1 << 21;

/// The group of this code has not been looked up.
const UNKNOWN: u32 = u32::MAX;

/// The group of this code is being looked up.
const PENDING: u32 = u32::MAX - 1;

/// Whether equal keys tend to arrive together.
#[derive(Clone, Copy)]
pub enum KeyOrder {
    InRuns,
    Scattered,
}

#[derive(Default)]
pub struct CodeCache {
    domains: Vec<KeyDomain>,
    groups: Vec<u32>,
    /// A larger array is made only once enough rows have passed to pay for clearing it.
    rows_since_made: usize,
}

/// The values that one key can take. NULL has the code after theirs.
#[derive(Clone)]
enum KeyDomain {
    Dictionary(Arc<Column>),
    Ints { least: i64, greatest: i64 },
}

impl CodeCache {
    /// The group of each row, or `None` if the keys do not suit. `look_up` is asked about each key
    /// not seen before.
    pub fn assign(
        &mut self,
        keys: &Batch,
        order: KeyOrder,
        look_up: &mut dyn FnMut(&Batch) -> Vec<u32>,
    ) -> Option<Vec<u32>> {
        self.rows_since_made += keys.rows;
        let needed = keys.columns.iter().map(KeyDomain::of).collect::<Option<Vec<_>>>()?;
        if self.domains.is_empty()
            || !self.domains.iter().zip(&needed).all(|(domain, needed)| domain.covers(needed))
        {
            // Keys that come in runs tend not to come again.
            let affordable = match order {
                KeyOrder::InRuns => 0,
                KeyOrder::Scattered => (4 * self.rows_since_made).min(MAX_CODES),
            };
            self.remake(needed, affordable)?;
        }
        let mut codes = vec![0; keys.rows];
        for (domain, column) in self.domains.iter().zip(&keys.columns) {
            domain.add_digits(column, &mut codes);
        }

        let known =
            |groups: &[u32]| codes.iter().map(|&code| groups[code as usize]).collect::<Vec<_>>();
        let groups = known(&self.groups);
        if !groups.contains(&UNKNOWN) {
            return Some(groups);
        }
        // Only the first row with each unknown code is looked up.
        let mut first_rows = Vec::new();
        for (row, &code) in codes.iter().enumerate() {
            if self.groups[code as usize] == UNKNOWN {
                self.groups[code as usize] = PENDING;
                first_rows.push(row as u32);
            }
        }
        for (&row, group) in first_rows.iter().zip(look_up(&keys.select(&first_rows))) {
            self.groups[codes[row as usize] as usize] = group;
        }
        Some(known(&self.groups))
    }

    /// Starts an empty array for these domains. Returns `None`, and changes nothing, if it would be
    /// too large.
    fn remake(&mut self, mut domains: Vec<KeyDomain>, affordable: usize) -> Option<()> {
        for (domain, old) in domains.iter_mut().zip(&self.domains) {
            domain.extend_over(old);
        }
        let codes =
            domains.iter().try_fold(1usize, |codes, domain| codes.checked_mul(domain.codes()?))?;
        if codes > affordable.max(SMALL_CODES) {
            return None;
        }
        *self = Self { domains, groups: vec![UNKNOWN; codes], rows_since_made: 0 };
        Some(())
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&*self.groups)
    }
}

impl KeyDomain {
    fn of(column: &Column) -> Option<Self> {
        let ints = |(least, greatest)| Self::Ints { least, greatest };
        match column.data() {
            ColumnData::Dictionary { values, .. } | ColumnData::Constant { value: values, .. } => {
                Some(Self::Dictionary(values.clone()))
            }
            ColumnData::Int(values) => {
                Some(ints(int_bounds(values, column.nulls()).unwrap_or((0, 0))))
            }
            ColumnData::Bool(_) => Some(ints((0, 1))),
            _ => None,
        }
    }

    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Dictionary(values), Self::Dictionary(others)) => Arc::ptr_eq(values, others),
            (Self::Ints { least, greatest }, Self::Ints { least: low, greatest: high }) => {
                least <= low && high <= greatest
            }
            _ => false,
        }
    }

    /// Takes in an earlier range, and some slack on each side where that was too narrow.
    fn extend_over(&mut self, old: &Self) {
        if let (Self::Ints { least, greatest }, Self::Ints { least: low, greatest: high }) =
            (self, old)
        {
            let slack = (high - low) / 4;
            *least = if *least < *low { least.saturating_sub(slack) } else { *low };
            *greatest = if *greatest > *high { greatest.saturating_add(slack) } else { *high };
        }
    }

    /// The number of digits, with one for NULL. `None` if that overflows.
    fn codes(&self) -> Option<usize> {
        match self {
            Self::Dictionary(values) => Some(values.len() + 1),
            Self::Ints { least, greatest } => {
                usize::try_from(greatest.abs_diff(*least)).ok()?.checked_add(2)
            }
        }
    }

    /// Appends this key's digit to each row's number.
    fn add_digits(&self, column: &Column, numbers: &mut [u32]) {
        let radix = self.codes().unwrap_or_default() as u32;
        let shifted = |number: u32, digit: u32| number.wrapping_mul(radix).wrapping_add(digit);
        // The loops below pay no heed to NULL, so its rows are worked out first and patched in
        // afterwards.
        let null_rows =
            column.nulls().map_or(Vec::new(), |nulls| (!nulls.inner()).set_indices().collect());
        let with_null: Vec<_> =
            null_rows.iter().map(|&row| shifted(numbers[row], radix - 1)).collect();
        match (self, column.data()) {
            (_, ColumnData::Dictionary { codes, .. }) => {
                simd!(
                    numbers
                        .iter_mut()
                        .zip(codes.iter())
                        .for_each(|(number, &code)| *number = shifted(*number, code))
                );
            }
            (&Self::Ints { least, .. }, ColumnData::Int(values)) => {
                simd!(for (number, value) in numbers.iter_mut().zip(values.iter()) {
                    *number = shifted(*number, value.wrapping_sub(least) as u32);
                })
            }
            (_, ColumnData::Bool(values)) => {
                for (number, value) in numbers.iter_mut().zip(values) {
                    *number = shifted(*number, value.into());
                }
            }
            _ => numbers.iter_mut().for_each(|number| *number = shifted(*number, 0)),
        }
        for (row, number) in null_rows.into_iter().zip(with_null) {
            numbers[row] = number;
        }
    }
}
