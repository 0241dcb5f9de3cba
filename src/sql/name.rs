//! Names: as a statement writes them, and in full once the current database is known.

use std::fmt;

use crate::base::error::Position;

/// An identifier, in lower case.
#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub position: Position,
}

/// `[database.]name`
#[derive(Clone, Debug)]
pub struct ObjectName {
    pub database: Option<String>,
    pub name: String,
    pub position: Position,
}

impl ObjectName {
    /// The full name, in `current_database` unless it names another.
    pub fn qualified(&self, current_database: &str) -> TableName {
        TableName {
            database: self.database.as_deref().unwrap_or(current_database).into(),
            name: self.name.clone(),
        }
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(database) = &self.database {
            write!(f, "{database}.")?;
        }
        f.write_str(&self.name)
    }
}

/// A table's full name, once its database is known. Both parts are in lower case.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableName {
    pub database: String,
    pub name: String,
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !matches!(self.database.as_str(), "default" | "") {
            write!(f, "{}.", self.database)?;
        }
        f.write_str(&self.name)
    }
}
