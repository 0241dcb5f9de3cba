//! Views: the text that CREATE VIEW stores, and what that means when it is read.

use std::sync::Arc;

use super::create::{check_names, empty_table, plain_column, with_strings_for_nulls};
use super::declarations::TEMPORARY;
use super::errors::{At, without_position};
use super::rows::{BoundQuery, column_for};
use super::scope::{Scope, rename_columns};
use super::state::{Binder, Resolution};
use super::view_text::ViewText;
use crate::base::dialect::{self, Dialect};
use crate::base::error::{Result, bail, error};
use crate::base::settings::Emulation;
use crate::catalog::{Table, TableColumn, TableId, TableKind};
use crate::expr::{Expr, Field};
use crate::plan::Operator;
use crate::sql::{self, CreateView, Name, ObjectName, Properties, TableName, quote_name};
use crate::types::DataType;

impl Binder<'_> {
    /// The definition of a new view. Whether the name is free is not checked.
    pub fn create_view(&mut self, create: &CreateView, id: TableId) -> Result<Arc<Table>> {
        self.define_view(create, id, create.name.qualified(&self.database))
    }

    /// The definition of a view that only its connection sees.
    pub fn create_temporary_view(&mut self, create: &CreateView) -> Result<Arc<Table>> {
        self.makes_temporary_view = true;
        self.define_view(create, TableId(0), create.name.qualified(TEMPORARY))
    }

    /// The rows of the temporary view of that name, if there is one.
    pub(super) fn temporary_view_rows(&mut self, name: &ObjectName) -> Result<Option<BoundQuery>> {
        let Some(view) = self.temporary_view(name) else { return Ok(None) };
        if (self.new_view.is_some() && !self.makes_temporary_view) || self.naming_query.is_some() {
            bail!(Invalid, "a stored view cannot read {name}, which is a temporary one");
        }
        let Some((sql, database)) = view.query() else { return Ok(None) };
        self.context.call.mark_context_dependent();
        let rows = self.view(view, sql, database);
        rows.map(Some).map_err(|error| without_position(&error, format!("in the view {name}")))
    }

    fn define_view(
        &mut self,
        create: &CreateView,
        id: TableId,
        name: TableName,
    ) -> Result<Arc<Table>> {
        let mut properties = create.properties.clone();
        self.record_dialect(&mut properties).at(create.name.position)?;
        self.new_view = Some(ViewText::of(create));
        let mut rows = self.query(&create.query)?;
        // The new definition must not read the one that it replaces.
        if create.or_replace
            && self.tables_read.iter().any(|read| read.name == name && read.query().is_some())
        {
            return Err(error!(Invalid, "the view {name} would be defined in terms of itself")
                .at(create.name.position));
        }
        let names: Vec<Name> = create.columns.iter().map(|(name, _)| name.clone()).collect();
        rename_columns(&mut rows.columns, &names)?;
        // The stored text names its own columns, so that they can be found by name whatever becomes
        // of its tables.
        let mut sql = self.new_view.take().map(ViewText::finish).unwrap_or_default();
        if !names.is_empty() {
            let list =
                names.iter().map(|name| quote_name(&name.text)).collect::<Vec<_>>().join(", ");
            sql = format!("SELECT * FROM ({sql}) {} ({list})", quote_name(&name.name));
        }

        let mut view =
            empty_table(id, name, TableKind::View { sql, database: self.database.clone() });
        for (index, (name, field)) in rows.columns.iter().enumerate() {
            let comment = create.columns.get(index).and_then(|(_, comment)| comment.clone());
            view.columns.push(TableColumn {
                comment,
                ..plain_column(index, name, with_strings_for_nulls(&field.data_type))
            });
        }
        check_names(&view, names.iter()).at(create.name.position)?;
        let comment = create.comment.clone();
        Ok(Arc::new(Table {
            next_column_id: view.columns.len() as u32,
            comment,
            properties,
            ..view
        }))
    }

    /// Records the connection's dialect in a new view's properties, unless they state their own.
    /// Binding then goes on in the dialect that the properties describe.
    pub(super) fn record_dialect(&mut self, properties: &mut Properties) -> Result<()> {
        // A view that is being rebuilt has all of its dialect in its properties already.
        if self.views.is_empty() {
            for (key, value) in dialect::unusual_settings(&self.context.call.settings) {
                properties.entry(key).or_insert(value);
            }
        }
        if let Some(name) = properties.get(dialect::EMULATE) {
            Emulation::parse(name)?;
        }
        let refusals = self.dialect.refusals;
        self.dialect = Dialect { refusals, ..Dialect::of_properties(properties) };
        Ok(())
    }

    /// What each name in a view means as things stand, or `None` if the view cannot be read.
    pub fn resolutions_in(&mut self, view: &Table) -> Option<Vec<Resolution>> {
        let TableKind::View { sql, database } = &view.kind else { return None };
        self.resolutions = Some(Vec::new());
        self.view_query(view, sql, database).ok()?;
        self.resolutions.take()
    }

    pub(super) fn note_resolution(&mut self, resolution: impl FnOnce() -> Resolution) {
        if let Some(resolutions) = &mut self.resolutions {
            resolutions.push(resolution());
        }
    }

    /// The rows of a view's query, with the columns that it has now.
    fn view_query(&mut self, view: &Table, text: &str, database: &str) -> Result<BoundQuery> {
        if self.views.contains(&view.name) {
            bail!(Invalid, "the view {} is defined in terms of itself", view.name);
        }
        self.count_expansion(text.len())?;
        let query = sql::parse_query(text, self.depth)?;
        self.views.push(view.name.clone());
        let is_stored =
            !self.context.declarations.views.values().any(|it| std::ptr::eq(&**it, view));
        self.stored_views += usize::from(is_stored);
        // The query is bound as it was written: in its own database and dialect, and with none of
        // the reader's columns or CTEs in scope.
        let outer_database = std::mem::replace(&mut self.database, database.into());
        let outer_dialect =
            std::mem::replace(&mut self.dialect, Dialect::of_properties(&view.properties));
        let outer_levels = std::mem::take(&mut self.levels);
        let outer_with_clauses = std::mem::take(&mut self.with_clauses);
        let rows = self.query(&query)?;
        self.database = outer_database;
        self.dialect = outer_dialect;
        self.levels = outer_levels;
        self.with_clauses = outer_with_clauses;
        self.views.pop();
        self.stored_views -= usize::from(is_stored);
        Ok(rows)
    }

    /// The rows of a view. It has the columns that it was made with, found by name, even if its
    /// tables have changed since.
    pub(super) fn view(&mut self, view: &Table, text: &str, database: &str) -> Result<BoundQuery> {
        let rows = self.view_query(view, text, database)?;
        // The types of a file's columns are found as it is read.
        let reads_files =
            rows.plan.nodes().any(|node| matches!(node.operator, Operator::FileScan(_)));
        let scope = Scope::new(Vec::new(), rows.columns);
        let mut columns = Vec::new();
        let mut computed = Vec::new();
        for column in &view.columns {
            let index = scope.require(&Name { text: column.name.clone(), position: sql::START })?;
            let found = &scope.columns[index].field;
            let value =
                if reads_files { found.expr() } else { in_declared_type(found, column, view)? };
            let (field, value) = column_for(&column.name, value);
            columns.push((column.name.clone(), field.clone()));
            computed.push((field, value));
        }
        let is_whole = computed
            .iter()
            .map(|(field, _)| field)
            .eq(scope.columns.iter().map(|column| &column.field));
        Ok(BoundQuery {
            plan: if is_whole { rows.plan } else { rows.plan.project(computed) },
            columns,
        })
    }
}

/// The values of `found` as those of the view's `column`.
fn in_declared_type(found: &Field, column: &TableColumn, view: &Table) -> Result<Expr> {
    let declared = &column.data_type;
    if with_strings_for_nulls(&found.data_type) == *declared {
        return Ok(found.expr());
    }
    if found.data_type.widens_in_place_to(declared) {
        return Ok(found.expr().cast(declared));
    }
    // A number that is now another kind of number, or a string that may be longer, still means what
    // it did.
    let is_same_kind =
        |is_kind: fn(&DataType) -> bool| is_kind(declared) && is_kind(&found.data_type);
    if is_same_kind(DataType::is_numeric) || is_same_kind(DataType::is_string) {
        return Ok(found.expr());
    }
    let error = error!(
        Invalid,
        "the column {} was {declared} when it was made, and is now {}",
        column.name,
        found.data_type
    );
    Err(error.with_hint(format!(
        "make the view again with CREATE OR REPLACE VIEW; SHOW CREATE TABLE {} has its query",
        view.name
    )))
}
