//! A copy-on-write B-tree of byte strings, which holds all metadata.
//!
//! A [`Tree`] is a value: changing one copies the path to the entry into memory, and leaves every
//! clone as it was. [`Tree::store`] writes those paths and frees the nodes that they replace, so a
//! commit costs what changed.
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
    root: Option<Link>,
    /// Stored nodes that changes have replaced.
    replaced: Vec<Extent>,
}

/// An entry's bytes, and what they mean once somebody has asked. Copies of a node share both.
pub struct Value {
    bytes: Vec<u8>,
    decoded: OnceLock<Arc<dyn Any + Send + Sync>>,
}

impl Value {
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

#[derive(Clone)]
pub(super) enum Link {
    Stored(Extent),
    Changed(Arc<Node>),
}

#[derive(Clone)]
pub(super) struct Node {
    /// Leaves are at level 0, and only they have values.
    level: u8,
    pub entries: Vec<(Arc<[u8]>, Target)>,
}

#[derive(Clone)]
pub(super) enum Target {
    Value(Arc<Value>),
    Child(Link),
}

/// A node in the file. A branch's values are the encoded extents of its children.
#[derive(Encode, Decode)]
struct StoredNode {
    level: u8,
    entries: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Tree {
    pub fn new(root: Option<Extent>) -> Self {
        Self { root: root.map(Link::Stored), replaced: Vec::new() }
    }

    pub fn get(&self, reader: &ExtentReader, key: &[u8]) -> Result<Option<Arc<Value>>> {
        let Some(root) = &self.root else { return Ok(None) };
        let mut node = root.load(reader)?;
        loop {
            let index = node.index_for(key);
            match &node.entries[index] {
                (found, Target::Value(value)) => {
                    return Ok((**found == *key).then(|| value.clone()));
                }
                (_, Target::Child(_)) => node = node.child(index, reader)?,
            }
        }
    }

    /// The values whose keys start with `prefix`, in the order of their keys.
    pub fn scan(&self, reader: &ExtentReader, prefix: &[u8]) -> Result<Vec<Arc<Value>>> {
        let mut values = Vec::new();
        if let Some(root) = &self.root {
            root.load(reader)?.walk(reader, prefix, &mut |target| {
                if let Target::Value(value) = target {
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
            root.load(reader)?.walk(reader, &[], &mut |target| {
                if let Target::Child(link) = target {
                    extents.extend(link.extent());
                }
            })?;
        }
        Ok(extents)
    }

    /// Puts a value under `key`, or removes the one that is there. After an error the tree is fit
    /// only to be dropped.
    pub fn set(&mut self, reader: &ExtentReader, key: &[u8], value: Option<Value>) -> Result<()> {
        let mut root = match self.root.take() {
            Some(root) => {
                self.replaced.extend(root.extent());
                let node = root.load(reader)?;
                drop(root);
                Arc::unwrap_or_clone(node)
            }
            None => Node { level: 0, entries: Vec::new() },
        };
        root.set(reader, key, value, &mut self.replaced)?;
        let level = root.level;
        let mut parts = root.split();
        self.root = match parts.len() {
            0 => None,
            1 => parts.pop().map(|(_, target)| target).and_then(Target::into_root),
            _ => Some(Link::Changed(Arc::new(Node { level: level + 1, entries: parts }))),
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
        self.replaced.iter().for_each(|extent| commit.free(*extent));
        self.root.map(|root| root.store(commit)).transpose()
    }
}

impl Target {
    /// A branch with one child gives way to the child.
    fn into_root(self) -> Option<Link> {
        match self {
            Self::Child(Link::Changed(node)) if node.level > 0 && node.entries.len() == 1 => {
                node.entries[0].1.clone().into_root()
            }
            Self::Child(link) => Some(link),
            Self::Value(_) => None,
        }
    }
}

impl Link {
    pub(super) fn extent(&self) -> Option<Extent> {
        if let Self::Stored(extent) = self { Some(*extent) } else { None }
    }

    pub(super) fn load(&self, reader: &ExtentReader) -> Result<Arc<Node>> {
        match self {
            Self::Stored(extent) => reader.cached(*extent, |bytes| Node::decode(&bytes)),
            Self::Changed(node) => Ok(node.clone()),
        }
    }

    /// A changed link to take this one's place, if its `node` or one beneath starts in `window`.
    fn touched(
        &self,
        node: &Node,
        reader: &ExtentReader,
        window: &Range<u64>,
        replaced: &mut Vec<Extent>,
    ) -> Result<Option<Self>> {
        let mut copy =
            self.extent().filter(|extent| window.contains(&extent.offset)).map(|_| node.clone());
        for (index, (_, target)) in node.entries.iter().enumerate() {
            if let Target::Child(link) = target
                && let Some(touched) =
                    link.touched(&*node.child(index, reader)?, reader, window, replaced)?
            {
                copy.get_or_insert_with(|| node.clone()).entries[index].1 = Target::Child(touched);
            }
        }
        let Some(copy) = copy else { return Ok(None) };
        replaced.extend(self.extent());
        Ok(Some(Self::Changed(Arc::new(copy))))
    }

    fn store(self, commit: &mut Commit) -> Result<Extent> {
        let mut node = match self {
            Self::Stored(extent) => return Ok(extent),
            Self::Changed(node) => Arc::unwrap_or_clone(node),
        };
        let mut entries = Vec::with_capacity(node.entries.len());
        for (key, target) in &mut node.entries {
            let bytes = match target {
                Target::Value(value) => value.bytes.clone(),
                Target::Child(link) => {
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

impl Node {
    fn decode(bytes: &[u8]) -> Result<Self> {
        let StoredNode { level, entries } = record::decode(bytes)?;
        if level > MAX_LEVEL || entries.is_empty() || !entries.is_sorted_by(|a, b| a.0 < b.0) {
            bail!(Corrupt, "a node of the metadata tree is malformed");
        }
        let target = |bytes: Vec<u8>| match level {
            0 => Ok(Target::Value(Arc::new(Value { bytes, decoded: OnceLock::new() }))),
            _ => record::decode(&bytes).map(|extent| Target::Child(Link::Stored(extent))),
        };
        let entries = entries.into_iter().map(|(key, bytes)| Ok((key.into(), target(bytes)?)));
        Ok(Self { level, entries: entries.collect::<Result<_>>()? })
    }

    /// The last entry whose key is not above `key`, or else the first.
    fn index_for(&self, key: &[u8]) -> usize {
        self.entries.partition_point(|(first, _)| **first <= *key).saturating_sub(1)
    }

    pub(super) fn child(&self, index: usize, reader: &ExtentReader) -> Result<Arc<Self>> {
        if let (first, Target::Child(link)) = &self.entries[index] {
            let child = link.load(reader)?;
            let last = &child.entries[child.entries.len() - 1].0;
            let is_below_next = self.entries.get(index + 1).is_none_or(|(next, _)| last < next);
            if child.level + 1 == self.level && child.entries[0].0 == *first && is_below_next {
                return Ok(child);
            }
        }
        bail!(Corrupt, "a node of the metadata tree does not fit its parent")
    }

    /// Visits the entries, at every level, under which keys may start with `prefix`.
    fn walk(
        &self,
        reader: &ExtentReader,
        prefix: &[u8],
        visit: &mut dyn FnMut(&Target),
    ) -> Result<()> {
        for (index, (key, target)) in self.entries.iter().enumerate().skip(self.index_for(prefix)) {
            let matches = key.starts_with(prefix);
            if !matches && **key > *prefix {
                break;
            }
            if matches || self.level > 0 {
                visit(target);
            }
            if self.level > 0 {
                self.child(index, reader)?.walk(reader, prefix, visit)?;
            }
        }
        Ok(())
    }

    /// Changes one entry beneath this node. The caller splits or joins the node afterwards.
    fn set(
        &mut self,
        reader: &ExtentReader,
        key: &[u8],
        value: Option<Value>,
        replaced: &mut Vec<Extent>,
    ) -> Result<()> {
        if self.level == 0 {
            let place = match self.entries.binary_search_by(|(other, _)| (**other).cmp(key)) {
                Ok(index) => index..index + 1,
                Err(index) => index..index,
            };
            self.entries
                .splice(place, value.map(|value| (key.into(), Target::Value(Arc::new(value)))));
            return Ok(());
        }
        let mut index = self.index_for(key);
        let removing = value.is_none();
        let mut child = self.remove_child(index, reader, replaced)?;
        child.set(reader, key, value, replaced)?;
        if removing && child.bytes() < NODE_BYTES / 4 && !self.entries.is_empty() {
            if index < self.entries.len() {
                child.entries.extend(self.remove_child(index, reader, replaced)?.entries);
            } else {
                index -= 1;
                child.entries.splice(..0, self.remove_child(index, reader, replaced)?.entries);
            }
        }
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
        if let (_, Target::Child(link)) = self.entries.remove(index) {
            replaced.extend(link.extent());
        }
        Ok(Arc::unwrap_or_clone(child))
    }

    fn bytes(&self) -> usize {
        self.entries.iter().map(entry_bytes).sum()
    }

    /// The node as entries for its parent: none if it is empty, and several if it is too large.
    fn split(mut self) -> Vec<(Arc<[u8]>, Target)> {
        // A branch keeps at least two children, however long their keys, or the tree could grow
        // without end.
        let least = if self.level == 0 { 1 } else { 2 };
        let bytes = self.bytes();
        if bytes <= NODE_BYTES || self.entries.len() < 2 * least {
            let first = self.entries.first().map(|(key, _)| key.clone());
            return Vec::from_iter(
                first.map(|first| (first, Target::Child(Link::Changed(Arc::new(self))))),
            );
        }
        let mut before = 0;
        let middle = self.entries.iter().take_while(|entry| {
            before += entry_bytes(entry);
            before <= bytes / 2
        });
        let middle = middle.count().clamp(least, self.entries.len() - least);
        let upper = Self { level: self.level, entries: self.entries.split_off(middle) };
        [self.split(), upper.split()].concat()
    }
}

fn entry_bytes((key, target): &(Arc<[u8]>, Target)) -> usize {
    key.len() + if let Target::Value(value) = target { value.bytes.len() + 2 } else { 16 }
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
        let (store, mut model) = (Store::in_memory(), BTreeMap::new());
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
                    value.clone().map(|bytes| Value::new(bytes, Arc::new(()))),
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
            let (tree, prefix) = (Tree::new(reader.tree()), [random.u8(..8)]);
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
