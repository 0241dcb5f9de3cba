//! The delete vector: which rows of a run are gone. Deleting more writes a new one and leaves the
//! chunks alone.
//!
//! Its size follows the rows deleted: a row group has a list of them if they are few, and a bitmap
//! if not.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Run;
use super::index::RunIndex;
use crate::base::error::{Result, bail};
use crate::storage::{ExtentReader, ExtentWriter, record};

/// For some row groups, by number, a bit per row.
pub type RowBitmaps = BTreeMap<usize, Vec<u64>>;

#[derive(bincode::Encode, bincode::Decode)]
pub struct Deletes {
    /// Ascending by group.
    groups: Vec<(u32, GroupDeletes)>,
}

#[derive(Clone, PartialEq, bincode::Encode, bincode::Decode)]
enum GroupDeletes {
    /// For each deleted row, the rows kept since the previous one. Rows 2, 3 and 7 are `[2, 0, 3]`.
    Gaps(Vec<u32>),
    /// A set bit for each deleted row, lowest bit first.
    Bitmap(Vec<u8>),
}

impl Deletes {
    pub fn of(run: &Run, reader: &ExtentReader) -> Result<Option<Arc<Self>>> {
        let decode = |bytes: arrow_buffer::Buffer| match record::decode::<Self>(&bytes)? {
            deletes if deletes.groups.is_sorted_by(|a, b| a.0 < b.0) => Ok(deletes),
            _ => bail!(Corrupt, "a delete vector is out of order"),
        };
        run.deletes.map(|extent| reader.cached(extent, decode)).transpose()
    }

    /// The last row group that has lost a row.
    pub fn last_group(&self) -> Option<usize> {
        self.groups.last().map(|(group, _)| *group as usize)
    }

    /// A set bit for each deleted row of a group that has `rows` rows, or `None` if it has lost
    /// none.
    pub fn in_group(&self, group: usize, rows: usize) -> Result<Option<Vec<u64>>> {
        let Ok(position) = self.groups.binary_search_by_key(&group, |&(number, _)| number as usize)
        else {
            return Ok(None);
        };
        let mut words = vec![0u64; rows.div_ceil(64)];
        match &self.groups[position].1 {
            GroupDeletes::Bitmap(bytes) if bytes.len() == rows.div_ceil(8) => {
                bytemuck::cast_slice_mut(&mut words)[..bytes.len()].copy_from_slice(bytes);
            }
            GroupDeletes::Gaps(gaps)
                if gaps.iter().map(|&gap| u64::from(gap) + 1).sum::<u64>() <= rows as u64 =>
            {
                let mut row = 0;
                for &gap in gaps {
                    row += gap as usize;
                    words[row / 64] |= 1 << (row % 64);
                    row += 1;
                }
            }
            _ => bail!(Corrupt, "a delete vector does not fit its run"),
        }
        Ok(Some(words))
    }
}

impl GroupDeletes {
    fn new(words: &[u64], rows: usize) -> Self {
        let bytes = &bytemuck::cast_slice(words)[..rows.div_ceil(8)];
        // A gap takes at least a byte, so a list is much smaller only if the rows are few.
        if count_rows(words) as usize >= bytes.len() / 2 {
            return Self::Bitmap(bytes.to_vec());
        }
        let mut gaps = Vec::new();
        let mut next = 0;
        for row in arrow_buffer::bit_iterator::BitIndexIterator::new(bytes, 0, rows) {
            gaps.push((row - next) as u32);
            next = row + 1;
        }
        Self::Gaps(gaps)
    }
}

/// The bits that are set.
pub fn count_rows(words: &[u64]) -> u64 {
    words.iter().map(|word| u64::from(word.count_ones())).sum()
}

impl Run {
    /// The rows that this run has lost since it was `earlier`, which has the same index.
    pub fn deleted_since(&self, earlier: &Run, reader: &ExtentReader) -> Result<RowBitmaps> {
        let index = RunIndex::of(self, reader)?;
        let old = Deletes::of(earlier, reader)?;
        let old_groups: BTreeMap<_, _> =
            old.iter().flat_map(|old| &old.groups).map(|(group, rows)| (*group, rows)).collect();
        let mut gone = RowBitmaps::new();
        let Some(new) = Deletes::of(self, reader)? else { return Ok(gone) };
        for (group, deletes) in &new.groups {
            if old_groups.get(group) == Some(&deletes) {
                continue;
            }
            let group = *group as usize;
            let Some(&rows) = index.record.group_rows.get(group) else {
                bail!(Corrupt, "a delete vector does not fit its run");
            };
            let mut words = new.in_group(group, rows as usize)?.unwrap_or_default();
            if let Some(old) = &old {
                let before = old.in_group(group, rows as usize)?.unwrap_or_default();
                for (word, before) in words.iter_mut().zip(before) {
                    *word &= !before;
                }
            }
            gone.insert(group, words);
        }
        Ok(gone)
    }

    /// This run without the given rows, or `None` if no row is left. The two share all but the
    /// delete vector.
    pub fn without(
        &self,
        gone: RowBitmaps,
        reader: &ExtentReader,
        writer: &ExtentWriter,
    ) -> Result<Option<Run>> {
        let index = RunIndex::of(self, reader)?;
        let old = Deletes::of(self, reader)?;
        let mut groups: BTreeMap<_, _> =
            old.iter().flat_map(|old| old.groups.iter().cloned()).collect();
        let mut deleted_rows = self.deleted_rows;
        for (group, mut words) in gone {
            let rows = index.record.group_rows[group] as usize;
            let before = match &old {
                Some(old) => old.in_group(group, rows)?.unwrap_or_default(),
                None => Vec::new(),
            };
            // A row may have been deleted already, and must not be counted twice.
            for (word, before) in words.iter_mut().zip(&before) {
                *word |= before;
            }
            deleted_rows += count_rows(&words) - count_rows(&before);
            groups.insert(group as u32, GroupDeletes::new(&words, rows));
        }
        if deleted_rows >= self.rows {
            return Ok(None);
        }
        let deletes = Deletes { groups: groups.into_iter().collect() };
        let extent = writer.write(&[&record::encode(&deletes)?])?[0];
        let bytes = self.bytes.saturating_sub(self.deletes.map_or(0, |old| old.len.into()))
            + u64::from(extent.len);
        Ok(Some(Run { deleted_rows, bytes, deletes: Some(extent), ..self.clone() }))
    }
}
