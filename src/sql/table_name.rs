//! A table's full name, once its database is known.

use std::fmt;

/// Both parts are in lower case.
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
