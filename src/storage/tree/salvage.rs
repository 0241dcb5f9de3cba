//! Reads what is left of a damaged tree, and searches the file's bytes for entries that no intact
//! node leads to.

use std::ops::Range;
use std::sync::Arc;

use super::btree::{NodeRef, Payload, TreeNode, TreeValue};
use crate::base::error::Result;
use crate::storage::{Extent, ExtentReader, record};

/// The file is searched this many bytes at a time, and a longer entry may be missed.
const SEARCH_BYTES: u64 = 1 << 20;

/// What can be read of a tree. Both lists ascend by key.
#[derive(Default)]
pub struct Remains {
    pub entries: Vec<(Arc<[u8]>, Arc<TreeValue>)>,
    pub gaps: Vec<Gap>,
}

/// A node that cannot be read, and the keys that were beneath it. The default stands for a whole
/// tree.
#[derive(Default)]
pub struct Gap {
    pub node: Option<Extent>,
    first_key: Arc<[u8]>,
    /// The first key after the gap, if there is one.
    next_key: Option<Arc<[u8]>>,
}

impl Gap {
    pub fn contains(&self, key: &[u8]) -> bool {
        *self.first_key <= *key && self.next_key.as_deref().is_none_or(|next| key < next)
    }

    pub fn first_key(&self) -> &[u8] {
        &self.first_key
    }
}

impl Remains {
    pub fn of(root: Option<Extent>, reader: &ExtentReader) -> Self {
        let mut remains = Self::default();
        if let Some(root) = root {
            remains.collect(
                NodeRef::Stored(root).load(reader),
                Gap { node: Some(root), ..Gap::default() },
                reader,
            );
        }
        remains
    }

    /// Adds all that is beneath `node`, or else the gap that it leaves.
    fn collect(&mut self, node: Result<Arc<TreeNode>>, gap: Gap, reader: &ExtentReader) {
        let Ok(node) = node else { return self.gaps.push(gap) };
        for (index, (key, payload)) in node.entries.iter().enumerate() {
            match payload {
                Payload::Value(value) => self.entries.push((key.clone(), value.clone())),
                Payload::Child(link) => {
                    // A child's keys end where its right sibling's start, or else where its
                    // parent's end.
                    let next_key = node
                        .entries
                        .get(index + 1)
                        .map(|(next, _)| next.clone())
                        .or(gap.next_key.clone());
                    let child_gap = Gap { node: link.extent(), first_key: key.clone(), next_key };
                    self.collect(node.child(index, reader), child_gap, reader);
                }
            }
        }
    }
}

/// Calls `visit` with the offset, key and record of everything in `range` of the file that decodes
/// as an entry of a tree.
///
/// No checksum vouches for these. Most decode only by chance, so `visit` must test that the record
/// belongs under the key. The rest may be from an earlier commit.
pub fn find_entries(
    reader: &ExtentReader,
    range: Range<u64>,
    mut visit: impl FnMut(u64, &[u8], &[u8]),
) -> Result<()> {
    let end = range.end.min(reader.file_size()?);
    for start in (range.start..end).step_by(SEARCH_BYTES as usize) {
        // Twice as much is read as is searched, so that an entry that starts near the end is whole.
        let len = (end - start).min(2 * SEARCH_BYTES) as usize;
        let Ok(bytes) = reader.read_unverified(start, len) else { continue };
        let bytes = bytes.as_slice();
        for position in 0..len.min(SEARCH_BYTES as usize) {
            if let Some((key, record)) = record::peek::<(&[u8], &[u8])>(&bytes[position..])
                && !record.is_empty()
            {
                visit(start + position as u64, key, record);
            }
        }
    }
    Ok(())
}
