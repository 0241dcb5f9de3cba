//! What can be locked, in which modes, and which locks conflict.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

/// Something to lock, as a path: database, table, then `column=value` for each level of partition.
/// The empty path is the whole file.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct LockObject(pub Vec<String>);

impl LockObject {
    /// Whether `other` is this object or lies beneath it.
    pub fn contains(&self, other: &Self) -> bool {
        other.0.starts_with(&self.0)
    }

    /// Like `one=a/two=b`.
    pub fn partition(&self) -> Option<String> {
        self.0.get(2..).filter(|levels| !levels.is_empty()).map(|levels| levels.join("/"))
    }
}

/// Hive's spelling: `default@t@one=a/two=b`.
impl fmt::Display for LockObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<String> = self.0.iter().take(2).cloned().chain(self.partition()).collect();
        if parts.is_empty() { f.write_str("the file") } else { f.write_str(&parts.join("@")) }
    }
}

/// `Shared` and `Exclusive` are Hive's classic pair; the others, and `Exclusive` again, are
/// `DbTxnManager`'s. Among the modes that one policy uses, a later one is stronger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LockMode {
    Shared,
    SharedRead,
    SharedWrite,
    ExclusiveWrite,
    Exclusive,
}

impl LockMode {
    /// Whether two connections may hold these modes on one object at once.
    fn coexists_with(self, other: Self) -> bool {
        match (self, other) {
            (Self::Exclusive, _) | (_, Self::Exclusive) => false,
            (Self::SharedRead, _) | (_, Self::SharedRead) => true,
            // That leaves two `Shared`, or two `SharedWrite`.
            _ => self == other && self != Self::ExclusiveWrite,
        }
    }
}

impl fmt::Display for LockMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Shared => "SHARED",
            Self::SharedRead => "SHARED_READ",
            Self::SharedWrite => "SHARED_WRITE",
            Self::ExclusiveWrite => "EXCL_WRITE",
            Self::Exclusive => "EXCLUSIVE",
        })
    }
}

/// A lock that someone wants or has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub object: LockObject,
    pub mode: LockMode,
    /// Whether it also claims all that lies beneath the object. A classic SHARED lock does not.
    pub covers_beneath: bool,
}

impl Claim {
    pub fn new(object: LockObject, mode: LockMode) -> Self {
        Self { object, mode, covers_beneath: true }
    }

    pub(super) fn conflicts_with(&self, other: &Self) -> bool {
        let reaches = |a: &Self, b: &Self| {
            a.object == b.object || (a.covers_beneath && a.object.contains(&b.object))
        };
        !self.mode.coexists_with(other.mode) && (reaches(self, other) || reaches(other, self))
    }
}

/// The statement on whose behalf locks are taken. They are released together, by its `query`
/// number.
#[derive(Debug)]
pub struct Holder {
    pub connection: u64,
    pub query: u64,
    /// Statements with the same number need not take a lock twice, because they keep their locks
    /// equally long.
    pub transaction: u64,
    /// Whether the statement is `LOCK TABLE`.
    pub explicit: bool,
    /// Whether it locks by Hive's classic scheme.
    pub classic: bool,
    pub sql: Arc<str>,
}

/// A lock that is held or waited for.
#[derive(Clone, Debug)]
pub struct Lock {
    /// The same for all the locks of one request.
    pub id: u64,
    pub claim: Claim,
    pub holder: Arc<Holder>,
    pub since: SystemTime,
    /// The id of a lock in its way, if it is waiting.
    pub blocked_by: Option<u64>,
}
