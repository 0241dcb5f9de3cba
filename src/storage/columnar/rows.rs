//! The rows of a chunk that are to be decoded or filtered.

use crate::types::simd::simd;

/// Ascending, distinct, and within the chunk.
#[derive(Clone, Copy, Debug)]
pub enum SelectedRows<'a> {
    Span { start: u32, len: u32 },
    List(&'a [u32]),
}

impl<'a> SelectedRows<'a> {
    pub fn span(start: usize, len: usize) -> Self {
        Self::Span { start: start as u32, len: len as u32 }
    }

    /// A span if the rows have no gap, since that decodes faster.
    pub fn of(rows: &'a [u32]) -> Self {
        match *rows {
            [start, .., last] if (last - start) as usize == rows.len() - 1 => {
                Self::span(start as usize, rows.len())
            }
            _ => Self::List(rows),
        }
    }

    pub fn len(self) -> usize {
        match self {
            Self::Span { len, .. } => len as usize,
            Self::List(rows) => rows.len(),
        }
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> u32 {
        match self {
            Self::Span { start, .. } => start + index as u32,
            Self::List(rows) => rows[index],
        }
    }

    /// All but the first `count`.
    pub fn skip(self, count: usize) -> Self {
        match self {
            Self::Span { start, len } => {
                Self::Span { start: start + count as u32, len: len - count as u32 }
            }
            Self::List(rows) => Self::List(&rows[count..]),
        }
    }

    pub fn to_vec(self) -> Vec<u32> {
        match self {
            Self::Span { start, len } => (start..start + len).collect(),
            Self::List(rows) => rows.to_vec(),
        }
    }

    /// Turns places among these rows into the rows themselves.
    pub fn pick(self, mut places: Vec<u32>) -> Vec<u32> {
        match self {
            Self::Span { start, .. } => {
                simd!(places.iter_mut().for_each(move |place| *place += start))
            }
            Self::List(rows) => places.iter_mut().for_each(|place| *place = rows[*place as usize]),
        }
        places
    }

    /// Appends the rows for which `passes`, which has an item for each, is true. No branch depends
    /// on the outcome.
    #[inline(always)]
    pub fn keep_into(self, kept: &mut Vec<u32>, passes: impl Iterator<Item = bool>) {
        let mut count = kept.len();
        kept.resize(count + self.len(), 0);
        let slots = &mut kept[..];
        let keep = |(row, passes): (u32, bool)| {
            // Every row is stored, and one that fails is written over by the next.
            slots[count] = row;
            count += usize::from(passes);
        };
        match self {
            Self::Span { start, len } => (start..start + len).zip(passes).for_each(keep),
            Self::List(rows) => rows.iter().copied().zip(passes).for_each(keep),
        }
        kept.truncate(count);
    }

    #[inline(always)]
    pub fn keep(self, passes: impl Iterator<Item = bool>) -> Vec<u32> {
        let mut kept = Vec::new();
        self.keep_into(&mut kept, passes);
        kept
    }

    /// The rows for which `test` of the row's number is true.
    #[inline(always)]
    pub fn keep_where(self, test: impl Fn(usize) -> bool) -> Vec<u32> {
        self.keep((0..self.len()).map(|index| test(self.get(index) as usize)))
    }
}
