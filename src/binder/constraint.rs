//! Binds keys and checks: from their declarations to the catalog, and from there to the plan that
//! finds the rows which break a check.

use std::sync::Arc;

use super::errors::{At, counted, without_position};
use super::insert::named_columns;
use super::level::Clause;
use super::rows::{field_for_column, named_fields};
use super::scope::Scope;
use super::state::Binder;
use crate::base::dialect::{DeclaredKeys, Dialect};
use crate::base::error::{Result, bail, error};
use crate::base::settings::Emulation;
use crate::catalog::{Constraint, ConstraintKind, Partition, Reference, Table, TableColumn};
use crate::expr::{Expr, Field};
use crate::plan::{Plan, Scan, ScanColumn};
use crate::sql::{self, ConstraintDefinition, ConstraintRule, Expression, Name, ObjectName};
use crate::types::DataType;

impl Binder<'_> {
    /// Adds constraints to a table's definition. Whether its rows meet them is not checked.
    pub fn add_constraints(
        &mut self,
        table: &mut Table,
        definitions: &[ConstraintDefinition],
        emulation: Emulation,
    ) -> Result<()> {
        // A foreign key may refer to a key of its own table, which is declared after it.
        let is_foreign =
            |it: &&ConstraintDefinition| matches!(it.rule, ConstraintRule::ForeignKey { .. });
        let (foreign, own): (Vec<_>, Vec<_>) = definitions.iter().partition(is_foreign);
        for definition in own.into_iter().chain(foreign) {
            let constraint =
                self.constraint(table, definition, emulation).at(definition.position)?;
            if constraint.is_enforced && constraint.kind == ConstraintKind::PrimaryKey {
                for column in table.columns.iter_mut().chain(&mut table.partition_columns) {
                    column.not_null |= constraint.columns.contains(&column.id);
                }
            }
            table.constraints.push(constraint);
        }
        Ok(())
    }

    fn constraint(
        &mut self,
        table: &Table,
        definition: &ConstraintDefinition,
        emulation: Emulation,
    ) -> Result<Constraint> {
        let is_enforced = self.is_enforced(table, definition)?;
        let key = |names| key_columns(table, names, is_enforced);
        let (kind, columns) = match &definition.rule {
            ConstraintRule::PrimaryKey(names) => (ConstraintKind::PrimaryKey, key(names)?),
            ConstraintRule::Unique(names) => (ConstraintKind::Unique, key(names)?),
            ConstraintRule::ForeignKey { columns, parent, parent_columns } => {
                let columns = key(columns)?;
                let reference = if is_enforced {
                    self.reference(table, &columns, parent, parent_columns)?
                } else {
                    let columns = parent_columns.iter().map(|name| name.text.clone()).collect();
                    Reference { parent: parent.qualified(&self.database), columns }
                };
                (ConstraintKind::ForeignKey(reference), columns)
            }
            ConstraintRule::Check { condition, sql } => {
                let kind = ConstraintKind::Check { sql: sql.clone(), emulation };
                // One that is never tested may call a function that skep lacks.
                let read = if is_enforced {
                    self.columns_read(table, condition, emulation)?
                } else {
                    Vec::new()
                };
                (kind, read)
            }
        };
        if is_enforced && kind == ConstraintKind::PrimaryKey && table.primary_key().is_some() {
            bail!(Invalid, "{} has a primary key already", table.name);
        }
        let name = match &definition.name {
            Some(name) if table.constraints.iter().any(|other| other.name == name.text) => {
                bail!(AlreadyExists, "{} has a constraint {} already", table.name, name.text)
            }
            Some(name) => name.text.clone(),
            None => unused_name(table, &kind, &columns),
        };
        let columns = columns.iter().map(|column| column.id).collect();
        Ok(Constraint { name, columns, kind, is_enforced })
    }

    fn is_enforced(&mut self, table: &Table, definition: &ConstraintDefinition) -> Result<bool> {
        let is_check = matches!(definition.rule, ConstraintRule::Check { .. });
        let reason = match definition.is_enabled {
            Some(false) => return Ok(false),
            _ if table.is_external() && is_check => {
                let error = error!(Unsupported, "a CHECK cannot be enforced on an external table");
                return Err(error.with_hint("add DISABLE to declare one that is not enforced"));
            }
            _ if table.is_external() => "other programs can change an external table",
            None if !is_check && self.dialect.declared_keys == DeclaredKeys::Disabled => {
                "the imitated engine enforces none"
            }
            _ => return Ok(true),
        };
        self.warn(definition.position, format!("the key is not enforced: {reason}"));
        Ok(false)
    }

    /// What an enforced foreign key on `columns` refers to. Without `names`, that is the parent's
    /// primary key.
    fn reference(
        &self,
        child: &Table,
        columns: &[&TableColumn],
        parent: &ObjectName,
        names: &[Name],
    ) -> Result<Reference> {
        let is_own = parent.qualified(&self.database) == child.name;
        let other = if is_own { None } else { Some(self.table(parent)?) };
        let parent = other.as_deref().unwrap_or(child);
        if parent.is_temporary() != child.is_temporary() {
            bail!(Invalid, "a foreign key cannot join a temporary table and a stored one");
        }
        let ids = if names.is_empty() {
            parent.primary_key().map(|key| key.columns.clone()).unwrap_or_default()
        } else {
            key_columns(parent, names, true)?.iter().map(|column| column.id).collect()
        };
        if parent.key_on(&ids).is_none() {
            let error = error!(
                Invalid,
                "a foreign key must refer to a primary or unique key of {}", parent.name
            );
            return Err(error.with_hint("declare that key, or end the foreign key with DISABLE"));
        }
        if ids.len() != columns.len() {
            bail!(
                Invalid,
                "the foreign key has {} for {}",
                counted(columns.len(), "column"),
                ids.len()
            );
        }
        for (own, other) in columns.iter().zip(ids.iter().filter_map(|id| parent.column_by_id(*id)))
        {
            if !can_refer(&own.data_type, &other.data_type) {
                bail!(
                    Invalid,
                    "{} is {}, so it cannot refer to {}, which is {}",
                    own.name,
                    own.data_type,
                    other.name,
                    other.data_type
                );
            }
        }
        Ok(Reference { parent: parent.name.clone(), columns: parent.column_names(&ids) })
    }

    fn columns_read<'t>(
        &mut self,
        table: &'t Table,
        condition: &Expression,
        emulation: Emulation,
    ) -> Result<Vec<&'t TableColumn>> {
        let fields: Vec<Field> = table.all_columns().map(field_for_column).collect();
        let read = self.check_condition(&fields, condition, emulation)?.columns();
        let columns = table.all_columns().zip(&fields);
        Ok(columns
            .filter(|(_, field)| read.contains(&field.id))
            .map(|(column, _)| column)
            .collect())
    }

    fn check_condition(
        &mut self,
        fields: &[Field],
        condition: &Expression,
        emulation: Emulation,
    ) -> Result<Expr> {
        let outer = std::mem::replace(&mut self.dialect, Dialect::emulating(emulation));
        // The columns take no qualifier, since the table may be renamed.
        let scope = Scope::new(Vec::new(), named_fields(fields));
        let (bound, level) =
            self.with_level(scope, Clause::PerRow("CHECK"), |binder| binder.condition(condition))?;
        self.dialect = outer;
        if !level.pending.is_empty() || bound.is_random() {
            let error = error!(Invalid, "a CHECK can have no subquery and nothing random");
            return Err(error.at(condition.position));
        }
        Ok(bound)
    }

    /// Those of the rows that break a CHECK, in the columns that it reads.
    pub fn violations(
        &mut self,
        table: &Arc<Table>,
        check: &Constraint,
        rows: Vec<Arc<Partition>>,
    ) -> Result<Plan> {
        let ConstraintKind::Check { sql, emulation } = &check.kind else {
            bail!(Internal, "{} is not a check", check.name);
        };
        let read = check.columns.iter().filter_map(|id| table.column_by_id(*id));
        let columns =
            read.map(|column| (field_for_column(column), ScanColumn::of(table, column.id)));
        let rows = Plan::scan(Scan {
            table: table.clone(),
            partitions: rows.into(),
            columns: columns.collect(),
            filters: Vec::new(),
        });
        let condition = sql::parse_expression(sql)
            .and_then(|condition| self.check_condition(&rows.fields(), &condition, *emulation))
            .map_err(|error| {
                without_position(&error, format!("in the constraint {}", check.name))
            })?;
        // A condition that is NULL passes.
        Ok(rows.filter([condition.negated()]))
    }
}

fn key_columns<'t>(
    table: &'t Table,
    names: &[Name],
    is_enforced: bool,
) -> Result<Vec<&'t TableColumn>> {
    let columns = named_columns(&table.all_columns().collect::<Vec<_>>(), names.iter())?;
    match columns.iter().find(|column| is_enforced && column.data_type.is_nested()) {
        Some(column) => {
            bail!(Invalid, "{} is {}, which cannot be a key", column.name, column.data_type)
        }
        None => Ok(columns),
    }
}

/// Whether values of the two types can be compared with nothing lost.
pub fn can_refer(from: &DataType, to: &DataType) -> bool {
    let is_exact = |of: &DataType| of.is_numeric() && !of.is_floating();
    from == to || (from.is_string() && to.is_string()) || (is_exact(from) && is_exact(to))
}

/// A name like the one that PostgreSQL would give.
fn unused_name(table: &Table, kind: &ConstraintKind, columns: &[&TableColumn]) -> String {
    let (named, suffix) = match kind {
        ConstraintKind::PrimaryKey => (&[][..], "pkey"),
        ConstraintKind::Unique => (columns, "key"),
        ConstraintKind::ForeignKey(_) => (columns, "fkey"),
        ConstraintKind::Check { .. } => (if columns.len() == 1 { columns } else { &[] }, "check"),
    };
    let mut words = vec![table.name.name.as_str()];
    words.extend(named.iter().map(|column| column.name.as_str()));
    words.push(suffix);
    let stem = words.join("_");
    let mut name = stem.clone();
    let mut number = 0;
    while table.constraints.iter().any(|other| other.name == name) {
        number += 1;
        name = format!("{stem}{number}");
    }
    name
}
