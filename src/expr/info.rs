//! How a function of any kind is named and described.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionKind {
    Scalar,
    Aggregate,
    Window,
    Table,
}

/// One line of the registry that drives binding, SHOW FUNCTIONS, DESCRIBE FUNCTION, completion and
/// the reference page.
#[derive(Clone, Copy, Debug)]
pub struct FunctionInfo {
    /// The canonical name, then its synonyms.
    pub names: &'static [&'static str],
    pub kind: FunctionKind,
    /// Such as `substr(s, start[, length])`.
    pub usage: &'static str,
    pub summary: &'static str,
}
