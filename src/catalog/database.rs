//! What a database is: a namespace of tables.

use std::collections::BTreeMap;

/// The database that always exists, and that a connection starts in.
pub const DEFAULT_DATABASE: &str = "default";

/// A namespace of tables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DatabaseDefinition {
    pub name: String,
    pub comment: Option<String>,
    pub properties: BTreeMap<String, String>,
}
