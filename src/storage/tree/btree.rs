//! A copy-on-write B-tree of byte strings, which holds all metadata.
//!
//! A [`Tree`] is a value: changing one copies the path to the entry into memory, and leaves every
//! clone as it was. [`Tree::store`] writes those paths and frees the nodes that they replace, so a
//! commit costs what changed.
//!
//! ```text
//!      stored             after set("k"): only the starred nodes are new
//!      [a  h]                   [a  h]*
//!      /    \                   /    \
//!  [a c]    [h m]           [a c]    [h k m]*
//! ```
//!
//! Invariants, which are verified as nodes are read, so that no file can make a walk loop:
//! 1. A node is not empty, and its keys ascend.
//! 2. A child is one level below its parent, which knows it by its first key.
//! 3. A child's keys are all below the first key of the next.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bincode::{Decode, Encode};

use crate::base::error::{Result, bail, error};
use crate::storage::{Commit, Extent, ExtentReader, record};

/// A node is split above this size, and joined to a neighbour below a quarter of it.
const NODE_BYTES: usize = 4096;
const MAX_LEVEL: u8 = 64;

#[derive(Clone, Default)]
pub struct Tree {
    root: Option<NodeRef>,
    /// Stored nodes that changes have replaced.
    replaced: Vec<Extent>,
}

/// An entry's bytes, and their decoded form once somebody has asked for it. Copies of a node share
/// both.
pub struct TreeValue {
    bytes: Vec<u8>,
    decoded: OnceLock<Arc<dyn Any + Send + Sync>>,
}

impl TreeValue {
    pub fn new<T: Send + Sync + 'static>(bytes: Vec<u8>, decoded: Arc<T>) -> Self {
        Self { bytes, decoded: OnceLock::from(decoded as Arc<dyn Any + Send + Sync>) }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn decoded<T: Send + Sync + 'static>(
        &self,
        decode: impl FnOnce(&[u8]) -> Result<T>,
    ) -> Result<Arc<T>> {
        let decoded = match self.decoded.get() {
            Some(decoded) => decoded,
            None => {
                let decoded = Arc::new(decode(&self.bytes)?);
                self.decoded.get_or_init(|| decoded)
            }
        };
        decoded
            .clone()
            .downcast()
            .map_err(|_| error!(Corrupt, "a metadata record is of the wrong kind"))
    }
}

/// A node that is in the file, or a changed one that is so far only in memory.
#[derive(Clone)]
pub(super) enum NodeRef {
    Stored(Extent),
    Changed(Arc<TreeNode>),
}

#[derive(Clone)]
pub(super) struct TreeNode {
    /// Leaves are at level 0, and only they have values.
    level: u8,
    pub entries: Vec<(Arc<[u8]>, Payload)>,
}

/// What a key leads to: a value in a leaf, and a child in a branch.
#[derive(Clone)]
pub(super) enum Payload {
    Value(Arc<TreeValue>),
    Child(NodeRef),
}

/// A node in the file. A branch's values are the encoded extents of its children.
#[derive(Encode, Decode)]
struct StoredNode {
    level: u8,
    entries: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Tree {
    pub fn new(root: Option<Extent>) -> Self {
        Self { root: root.map(NodeRef::Stored), replaced: Vec::new() }
    }

    pub fn get(&self, reader: &ExtentReader, key: &[u8]) -> Result<Option<Arc<TreeValue>>> {
        let Some(root) = &self.root else { return Ok(None) };
        let mut node = root.load(reader)?;
        loop {
            let index = node.index_for(key);
            match &node.entries[index] {
                (found, Payload::Value(value)) => {
                    return Ok((**found == *key).then(|| value.clone()));
                }
                (_, Payload::Child(_)) => node = node.child(index, reader)?,
            }
        }
    }

    /// The values whose keys start with `prefix`, in the order of their keys.
    pub fn scan(&self, reader: &ExtentReader, prefix: &[u8]) -> Result<Vec<Arc<TreeValue>>> {
        self.scan_between(reader, prefix, prefix)
    }

    /// The values whose keys are from `first` up to `last`, or start with `last`, in order.
    pub fn scan_between(
        &self,
        reader: &ExtentReader,
        first: &[u8],
        last: &[u8],
    ) -> Result<Vec<Arc<TreeValue>>> {
        let mut values = Vec::new();
        if let Some(root) = &self.root {
            root.load(reader)?.walk(reader, first, last, &mut |payload| {
                if let Payload::Value(value) = payload {
                    values.push(value.clone());
                }
            })?;
        }
        Ok(values)
    }

    /// Every stored node that the tree owns.
    pub fn extents(&self, reader: &ExtentReader) -> Result<Vec<Extent>> {
        let mut extents = self.replaced.clone();
        if let Some(root) = &self.root {
            extents.extend(root.extent());
            root.load(reader)?.walk(reader, &[], &[], &mut |payload| {
                if let Payload::Child(link) = payload {
                    extents.extend(link.extent());
                }
            })?;
        }
        Ok(extents)
    }

    /// Puts a value under `key`, or removes the one that is there. After an error the tree is fit
    /// only to be dropped.
    pub fn set(
        &mut self,
        reader: &ExtentReader,
        key: &[u8],
        value: Option<TreeValue>,
    ) -> Result<()> {
        let mut root = match self.root.take() {
            Some(root) => {
                self.replaced.extend(root.extent());
                let node = root.load(reader)?;
                // With the last other reference gone, a changed node is reused and not copied.
                drop(root);
                Arc::unwrap_or_clone(node)
            }
            None => TreeNode { level: 0, entries: Vec::new() },
        };
        root.set(reader, key, value, &mut self.replaced)?;
        // The tree gains a level if the root splits, and loses one if it has a single child.
        let level = root.level;
        let mut parts = root.split();
        self.root = match parts.len() {
            0 => None,
            1 => parts.pop().map(|(_, payload)| payload).and_then(Payload::into_root),
            _ => Some(NodeRef::Changed(Arc::new(TreeNode { level: level + 1, entries: parts }))),
        };
        Ok(())
    }

    /// Marks as changed the stored nodes that start in `window`, and their ancestors, so that
    /// storing the tree moves them. Returns whether there are any.
    pub fn touch(&mut self, reader: &ExtentReader, window: &Range<u64>) -> Result<bool> {
        let Some(root) = &self.root else { return Ok(false) };
        let node = root.load(reader)?;
        let Some(touched) = root.touched(&node, reader, window, &mut self.replaced)? else {
            return Ok(false);
        };
        self.root = Some(touched);
        Ok(true)
    }

    /// Writes the changed nodes, frees those that they replace, and returns the root.
    pub fn store(self, commit: &mut Commit) -> Result<Option<Extent>> {
        for extent in &self.replaced {
            commit.free(*extent);
        }
        self.root.map(|root| root.store(commit)).transpose()
    }
}

impl Payload {
    /// A branch with one child gives way to the child.
    fn into_root(self) -> Option<NodeRef> {
        match self {
            Self::Child(NodeRef::Changed(node)) if node.level > 0 && node.entries.len() == 1 => {
                node.entries[0].1.clone().into_root()
            }
            Self::Child(link) => Some(link),
            Self::Value(_) => None,
        }
    }
}

impl NodeRef {
    pub(super) fn extent(&self) -> Option<Extent> {
        if let Self::Stored(extent) = self { Some(*extent) } else { None }
    }

    pub(super) fn load(&self, reader: &ExtentReader) -> Result<Arc<TreeNode>> {
        match self {
            Self::Stored(extent) => reader.cached(*extent, |bytes| TreeNode::decode(&bytes)),
            Self::Changed(node) => Ok(node.clone()),
        }
    }

    /// A changed link to take this one's place, if its `node` or one beneath starts in `window`.
    fn touched(
        &self,
        node: &TreeNode,
        reader: &ExtentReader,
        window: &Range<u64>,
        replaced: &mut Vec<Extent>,
    ) -> Result<Option<Self>> {
        // The node is copied if it is in the window itself, or once a child turns out to move.
        let mut copy =
            self.extent().filter(|extent| window.contains(&extent.offset)).map(|_| node.clone());
        for (index, (_, payload)) in node.entries.iter().enumerate() {
            if let Payload::Child(link) = payload
                && let Some(touched) =
                    link.touched(&*node.child(index, reader)?, reader, window, replaced)?
            {
                copy.get_or_insert_with(|| node.clone()).entries[index].1 = Payload::Child(touched);
            }
        }
        let Some(copy) = copy else { return Ok(None) };
        replaced.extend(self.extent());
        Ok(Some(Self::Changed(Arc::new(copy))))
    }

    /// Writes the changed nodes from the leaves up, since a parent holds the extents of its
    /// children.
    fn store(self, commit: &mut Commit) -> Result<Extent> {
        let mut node = match self {
            Self::Stored(extent) => return Ok(extent),
            Self::Changed(node) => Arc::unwrap_or_clone(node),
        };
        let mut entries = Vec::with_capacity(node.entries.len());
        for (key, payload) in &mut node.entries {
            let bytes = match payload {
                Payload::Value(value) => value.bytes.clone(),
                Payload::Child(link) => {
                    let extent = link.clone().store(commit)?;
                    *link = Self::Stored(extent);
                    record::encode(&extent)?
                }
            };
            entries.push((key.to_vec(), bytes));
        }
        let extent = commit.write(&record::encode(&StoredNode { level: node.level, entries })?)?;
        commit.remember(extent, Arc::new(node));
        Ok(extent)
    }
}

impl TreeNode {
    fn decode(bytes: &[u8]) -> Result<Self> {
        let StoredNode { level, entries } = record::decode(bytes)?;
        if level > MAX_LEVEL || entries.is_empty() || !entries.is_sorted_by(|a, b| a.0 < b.0) {
            bail!(Corrupt, "a node of the metadata tree is malformed");
        }
        let payload = |bytes: Vec<u8>| match level {
            0 => Ok(Payload::Value(Arc::new(TreeValue { bytes, decoded: OnceLock::new() }))),
            _ => record::decode(&bytes).map(|extent| Payload::Child(NodeRef::Stored(extent))),
        };
        let entries = entries.into_iter().map(|(key, bytes)| Ok((key.into(), payload(bytes)?)));
        Ok(Self { level, entries: entries.collect::<Result<_>>()? })
    }

    /// The last entry whose key is not above `key`, or else the first.
    fn index_for(&self, key: &[u8]) -> usize {
        self.entries.partition_point(|(first, _)| **first <= *key).saturating_sub(1)
    }

    /// Loads a child, and verifies that it fits this node.
    pub(super) fn child(&self, index: usize, reader: &ExtentReader) -> Result<Arc<Self>> {
        if let (first, Payload::Child(link)) = &self.entries[index] {
            let child = link.load(reader)?;
            let last = &child.entries[child.entries.len() - 1].0;
            let is_below_next = self.entries.get(index + 1).is_none_or(|(next, _)| last < next);
            if child.level + 1 == self.level && child.entries[0].0 == *first && is_below_next {
                return Ok(child);
            }
        }
        bail!(Corrupt, "a node of the metadata tree does not fit its parent")
    }

    /// Visits the entries, at every level, under which keys may be from `first` up to `last`, or
    /// start with `last`.
    fn walk(
        &self,
        reader: &ExtentReader,
        first: &[u8],
        last: &[u8],
        visit: &mut dyn FnMut(&Payload),
    ) -> Result<()> {
        for (index, (key, payload)) in self.entries.iter().enumerate().skip(self.index_for(first)) {
            // All later keys are beyond the range too.
            if **key > *last && !key.starts_with(last) {
                break;
            }
            // A child whose first key is below the range may still have keys within it.
            if **key >= *first || self.level > 0 {
                visit(payload);
            }
            if self.level > 0 {
                self.child(index, reader)?.walk(reader, first, last, visit)?;
            }
        }
        Ok(())
    }

    /// Changes one entry beneath this node. The caller splits or joins the node afterwards.
    fn set(
        &mut self,
        reader: &ExtentReader,
        key: &[u8],
        value: Option<TreeValue>,
        replaced: &mut Vec<Extent>,
    ) -> Result<()> {
        if self.level == 0 {
            // One splice does for an insertion, a replacement and a removal.
            let place = match self.entries.binary_search_by(|(other, _)| (**other).cmp(key)) {
                Ok(index) => index..index + 1,
                Err(index) => index..index,
            };
            self.entries
                .splice(place, value.map(|value| (key.into(), Payload::Value(Arc::new(value)))));
            return Ok(());
        }
        let mut index = self.index_for(key);
        let removing = value.is_none();
        let mut child = self.remove_child(index, reader, replaced)?;
        child.set(reader, key, value, replaced)?;
        // Join a small child to its right neighbour, or to its left if it was the last.
        if removing && child.bytes() < NODE_BYTES / 4 && !self.entries.is_empty() {
            if index < self.entries.len() {
                child.entries.extend(self.remove_child(index, reader, replaced)?.entries);
            } else {
                index -= 1;
                child.entries.splice(..0, self.remove_child(index, reader, replaced)?.entries);
            }
        }
        // Put the child back, as however many nodes it now needs.
        self.entries.splice(index..index, child.split());
        Ok(())
    }

    fn remove_child(
        &mut self,
        index: usize,
        reader: &ExtentReader,
        replaced: &mut Vec<Extent>,
    ) -> Result<Self> {
        let child = self.child(index, reader)?;
        if let (_, Payload::Child(link)) = self.entries.remove(index) {
            replaced.extend(link.extent());
        }
        Ok(Arc::unwrap_or_clone(child))
    }

    fn bytes(&self) -> usize {
        self.entries.iter().map(entry_bytes).sum()
    }

    /// The node as entries for its parent: none if it is empty, and several if it is too large.
    fn split(mut self) -> Vec<(Arc<[u8]>, Payload)> {
        // A branch keeps at least two children, however long their keys, or the tree could grow
        // without end.
        let least = if self.level == 0 { 1 } else { 2 };
        let bytes = self.bytes();
        if bytes <= NODE_BYTES || self.entries.len() < 2 * least {
            let Some((first, _)) = self.entries.first() else { return Vec::new() };
            let first = first.clone();
            return vec![(first, Payload::Child(NodeRef::Changed(Arc::new(self))))];
        }
        // Split at half of the bytes, and not of the entries, whose sizes vary widely.
        let mut middle = 0;
        let mut bytes_before = 0;
        for entry in &self.entries {
            bytes_before += entry_bytes(entry);
            if bytes_before > bytes / 2 {
                break;
            }
            middle += 1;
        }
        let middle = middle.clamp(least, self.entries.len() - least);
        let upper = Self { level: self.level, entries: self.entries.split_off(middle) };
        [self.split(), upper.split()].concat()
    }
}

/// Roughly the stored size of an entry.
fn entry_bytes((key, payload): &(Arc<[u8]>, Payload)) -> usize {
    key.len() + if let Payload::Value(value) = payload { value.bytes.len() + 2 } else { 16 }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::storage::{RangeSet, Store};

    #[test]
    fn a_tree_agrees_with_a_map_and_owns_exactly_the_space_in_use() -> Result<()> {
        let seed = fastrand::u64(..);
        println!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        let store = Store::in_memory();
        let mut model = BTreeMap::new();
        for round in 0..60 {
            let writer = store.try_writer(|| false)?.unwrap();
            let mut commit = Commit::begin(&writer)?;
            let mut tree = Tree::new(commit.newest().tree());
            for _ in 0..50 {
                // Long keys make the tree deep. It grows for the first half, and is empty by the
                // end.
                let mut key = [vec![random.u8(..8), random.u8(..100)], vec![0; 200]].concat();
                let len = if random.u8(..30) == 0 { 9000 } else { random.usize(..200) };
                let value = (round < 30 && random.u8(..4) > 0).then(|| vec![random.u8(..); len]);
                if round >= 30 && !model.is_empty() {
                    key = model.keys().nth(random.usize(..model.len())).cloned().unwrap();
                }
                tree.set(
                    commit.newest(),
                    &key,
                    value.clone().map(|bytes| TreeValue::new(bytes, Arc::new(()))),
                )?;
                match value {
                    Some(value) => model.insert(key, value),
                    None => model.remove(&key),
                };
            }
            if round % 7 == 0 {
                tree.touch(commit.newest(), &(random.u64(..100_000)..u64::MAX))?;
            }
            let root = tree.store(&mut commit)?;
            commit.finish(root)?;

            let reader = store.reader()?.uncached();
            let tree = Tree::new(reader.tree());
            let prefix = [random.u8(..8)];
            let found: Vec<_> =
                tree.scan(&reader, &prefix)?.iter().map(|value| value.bytes.clone()).collect();
            assert!(
                found.iter().eq(model
                    .iter()
                    .filter(|(key, _)| key[0] == prefix[0])
                    .map(|(_, value)| value))
            );
            for (key, value) in model.iter().step_by(9) {
                assert_eq!(&tree.get(&reader, key)?.unwrap().bytes, value);
                assert!(tree.get(&reader, &key[1..])?.is_none());
            }
            let owned: RangeSet = tree.extents(&reader)?.iter().map(Extent::range).collect();
            assert_eq!(owned, store.used_space(&reader)?);
        }
        assert_eq!(store.reader()?.tree(), None);
        Ok(())
    }
}
