//! What a table's definition demands of its rows: keys, foreign keys and checks.

use crate::base::settings::Emulation;
use crate::sql::TableName;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constraint {
    /// Unique in the table.
    pub name: String,
    /// The ids of the key's columns, in its order, or of those that the check reads.
    pub columns: Vec<u32>,
    pub kind: ConstraintKind,
    /// One that is not enforced is only shown. Nothing relies on it.
    pub is_enforced: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConstraintKind {
    PrimaryKey,
    Unique,
    ForeignKey(Reference),
    Check {
        /// The condition, as it was written.
        sql: String,
        /// The setting that it was written under, and so still runs under.
        emulation: Emulation,
    },
}

/// What a foreign key refers to. It is by name, and follows a rename. The table that has the foreign
/// key is the *child*.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    pub parent: TableName,
    /// One for each of the child's columns. A key that is not enforced may list none.
    pub columns: Vec<String>,
}

impl Constraint {
    /// Whether it is a primary key or a unique one.
    pub fn is_key(&self) -> bool {
        matches!(self.kind, ConstraintKind::PrimaryKey | ConstraintKind::Unique)
    }

    pub fn reference(&self) -> Option<&Reference> {
        if let ConstraintKind::ForeignKey(reference) = &self.kind { Some(reference) } else { None }
    }

    /// Its kind, in SQL's words.
    pub fn keyword(&self) -> &'static str {
        match self.kind {
            ConstraintKind::PrimaryKey => "PRIMARY KEY",
            ConstraintKind::Unique => "UNIQUE",
            ConstraintKind::ForeignKey(_) => "FOREIGN KEY",
            ConstraintKind::Check { .. } => "CHECK",
        }
    }
}
