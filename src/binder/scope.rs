//! The columns that a FROM clause brings into scope, and finding one by name.

use std::sync::Arc;

use super::errors::counted;
use crate::base::error::{Error, Result, error};
use crate::expr::{ColumnId, Field};
use crate::plan::Renaming;
use crate::sql::Name;

#[derive(Clone, Debug, Default)]
pub(super) struct Scope {
    pub columns: Vec<ScopeColumn>,
}

#[derive(Clone, Debug)]
pub(super) struct ScopeColumn {
    /// What may come before the name: nothing, an alias, or a database and a table.
    pub table: Arc<[String]>,
    /// The name in lower case, by which it is looked up.
    pub key: String,
    /// As it is shown, which for a file's column may have capitals.
    pub name: String,
    pub field: Field,
    /// True of the two columns that USING has merged into a third.
    pub only_qualified: bool,
    /// Whether a star leaves it out.
    pub is_virtual: bool,
}

impl ScopeColumn {
    pub fn new(table: &Arc<[String]>, name: String, field: Field) -> Self {
        Self {
            table: table.clone(),
            key: name.to_lowercase(),
            name,
            field,
            only_qualified: false,
            is_virtual: false,
        }
    }

    /// Whether `qualifier` may come before its name.
    pub fn is_within(&self, qualifier: &[&str]) -> bool {
        let Some(skipped) = self.table.len().checked_sub(qualifier.len()) else { return false };
        self.table[skipped..] == *qualifier && !(qualifier.is_empty() && self.only_qualified)
    }

    fn qualified_name(&self) -> String {
        self.table
            .last()
            .map_or_else(|| self.name.clone(), |table| format!("{table}.{}", self.name))
    }
}

impl Scope {
    pub fn new(table: Vec<String>, columns: Vec<(String, Field)>) -> Self {
        let table = table.into();
        Self {
            columns: columns
                .into_iter()
                .map(|(name, field)| ScopeColumn::new(&table, name, field))
                .collect(),
        }
    }

    /// The columns that `qualifier.*` stands for.
    pub fn within<'a>(&'a self, qualifier: &'a [&str]) -> impl Iterator<Item = &'a ScopeColumn> {
        self.columns.iter().filter(|column| column.is_within(qualifier) && !column.is_virtual)
    }

    /// Every column that `qualifier.name` could mean, with its index.
    fn candidates(
        &self,
        qualifier: &[&str],
        name: &str,
    ) -> impl Iterator<Item = (usize, &ScopeColumn)> {
        let columns = self.columns.iter().enumerate();
        columns.filter(move |(_, column)| column.key == name && column.is_within(qualifier))
    }

    /// The index of the column that `qualifier.name` means. It is an error if there are several.
    pub fn find(&self, qualifier: &[&str], name: &str) -> Result<Option<usize>> {
        let mut found = self.candidates(qualifier, name);
        let Some((index, first)) = found.next() else { return Ok(None) };
        let Some((_, second)) = found.next() else { return Ok(Some(index)) };
        let first = first.qualified_name();
        let second = second.qualified_name();
        let hint = if first == second {
            "two columns have this name".into()
        } else {
            format!("write {first} or {second}")
        };
        Err(error!(Invalid, "the column name {name} is ambiguous").with_hint(hint))
    }

    /// For an ambiguous name: the first of its columns, if they all belong to one named table, as
    /// in `(SELECT a, a FROM t) AS s`.
    pub fn first_of_duplicates(&self, qualifier: &[&str], name: &str) -> Option<usize> {
        let mut found = self.candidates(qualifier, name);
        let (index, first) = found.next()?;
        found
            .all(|(_, other)| Arc::ptr_eq(&other.table, &first.table) && !first.table.is_empty())
            .then_some(index)
    }

    /// The index of a column that must be there.
    pub fn require(&self, name: &Name) -> Result<usize> {
        let missing = || no_column(&name.text, self.within(&[]).map(|column| &column.name));
        self.find(&[], &name.text)
            .and_then(|found| found.ok_or_else(missing))
            .map_err(|error| error.at(name.position))
    }

    /// The same names for other fields, such as those of a shared plan's reader.
    pub fn renamed(&self, renaming: &Renaming) -> Self {
        let renamed = |column: &ScopeColumn| ScopeColumn {
            field: renaming[&column.field.id].clone(),
            ..column.clone()
        };
        Self { columns: self.columns.iter().map(renamed).collect() }
    }

    pub fn has(&self, id: ColumnId) -> bool {
        self.columns.iter().any(|column| column.field.id == id)
    }

    /// The name that SQL knows a field by.
    pub fn name_of(&self, field: &Field) -> String {
        let column = self.columns.iter().find(|column| column.field == *field);
        column.map_or_else(|| field.name.to_string(), |column| column.name.clone())
    }

    pub fn tables(&self) -> impl Iterator<Item = &String> {
        self.columns.iter().filter_map(|column| column.table.last())
    }
}

pub(super) fn no_column<S: AsRef<str>>(
    name: &str,
    candidates: impl IntoIterator<Item = S>,
) -> Error {
    error!(NotFound, "there is no column {name}").suggesting(name, candidates)
}

/// Gives the leading columns the names in an alias list, as in `t (a, b)`.
pub(super) fn rename_columns(columns: &mut [(String, Field)], names: &[Name]) -> Result<()> {
    if let Some(extra) = names.get(columns.len()) {
        let names = counted(names.len(), "name");
        let columns = counted(columns.len(), "column");
        return Err(error!(Invalid, "there are {names} for {columns}").at(extra.position));
    }
    for ((name, _), new) in columns.iter_mut().zip(names) {
        name.clone_from(&new.text);
    }
    Ok(())
}

/// Whether a quoted name has a character that makes it a regular expression.
pub(super) fn is_pattern(name: &str) -> bool {
    name.chars().any(|c| !c.is_alphanumeric() && c != '_')
}
