//! The types that all systems share.

/// Identifies a file, whatever its names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileId {
    pub(super) device: u64,
    pub(super) number: u64,
}

/// Who may use a new file or folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    /// Its owner alone.
    Private,
    /// Whoever may use any new file in that place.
    Usual,
}
