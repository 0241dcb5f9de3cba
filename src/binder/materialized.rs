//! Binds a materialized view: a table made from a query, with a note of what the query read.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::definition;
use super::errors::{At, without_position};
use super::level::QueryLevel;
use super::state::Binder;
use crate::base::error::{Result, bail, error};
use crate::catalog::{MaterializedView, Sources, Table, TableId, TableKind, ViewLayout};
use crate::plan::{Operator, Plan};
use crate::sql::{self, Body, CreateMaterializedView, Properties, Query};

/// A materialized view, ready to be filled.
pub struct Materialization {
    pub view: Arc<Table>,
    pub sources: Sources,
    pub fill: Plan,
    /// Whether the query means the same on any day and in any connection.
    pub is_repeatable: bool,
}

impl Binder<'_> {
    /// Whether the name is free is not checked.
    pub fn create_materialized_view(
        &mut self,
        create: &CreateMaterializedView,
        id: TableId,
    ) -> Result<Materialization> {
        let position = create.table.name.position;
        if let Some(location) = &create.table.location {
            self.warn(
                location.position,
                "LOCATION has no effect: a materialized view is in the database file",
            );
        }
        let kind = TableKind::MaterializedView(MaterializedView {
            sql: create.sql.clone(),
            database: self.database.clone(),
            rewrite_enabled: create.rewrite_enabled,
            layout: view_layout(&create.table.properties).at(position)?,
            star: None,
        });
        let mut properties = create.table.properties.clone();
        self.record_dialect(&mut properties).at(position)?;
        // From here on, any use of the clock or of the connection makes the view not repeatable.
        self.context.call.reset_context_dependence();
        self.naming_query =
            create.table.query.as_ref().map(|query| std::ptr::from_ref(naming_query(query)));
        let (view, Some(fill)) = self.define_table(&create.table, id, kind)? else {
            bail!(Internal, "a materialized view has no query");
        };
        let view = Arc::new(Table { properties, ..Table::clone(&view) });
        if let Some(base) = self.tables_read.iter().find(|table| table.is_temporary()) {
            return Err(error!(
                Invalid,
                "a materialized view cannot read the temporary table {}", base.name
            )
            .at(position));
        }
        let tables: BTreeSet<_> = self.tables_read.iter().map(|table| table.id).collect();
        let has_unversioned = self.has_read_system_table
            || fill.nodes().any(|node| matches!(node.operator, Operator::FileScan(_)));
        let sources =
            Sources { tables: Vec::from_iter(tables), has_unversioned, ..Sources::default() };
        Ok(Materialization {
            view,
            sources,
            fill,
            is_repeatable: !self.context.call.is_context_dependent(),
        })
    }

    /// Binds `view` afresh from the statement that would create it, so that its columns follow its
    /// query's.
    pub fn rebuild(&mut self, view: &Table) -> Result<Materialization> {
        let definition = definition::create_statement(view);
        let mut bind = || {
            let (Some(stored), sql::Statement::CreateMaterializedView(mut create)) =
                (view.materialized(), sql::parse(&definition, sql::START)?.statement)
            else {
                bail!(Internal, "this is not a materialized view");
            };
            create.table.name.database = Some(view.name.database.clone());
            create.table.name.name.clone_from(&view.name.name);
            self.database.clone_from(&stored.database);
            self.views.push(view.name.clone());
            self.create_materialized_view(&create, view.id)
        };
        bind().map_err(|error| {
            without_position(&error, format!("in the materialized view {}", view.name))
        })
    }
}

fn view_layout(properties: &Properties) -> Result<ViewLayout> {
    match properties.get("layout").map(|layout| layout.to_lowercase()).as_deref() {
        None | Some("redundant") => Ok(ViewLayout::Redundant),
        Some("indexed") => Ok(ViewLayout::Indexed),
        Some(other) => Err(error!(Invalid, "there is no layout '{other}'")
            .with_hint("use 'redundant' or 'indexed'")),
    }
}

/// The SELECT whose list names the columns of `query`.
fn naming_query(mut query: &Query) -> &Query {
    while let Body::Nested(first) | Body::SetOperations(first, _) = &query.body {
        query = first;
    }
    query
}

impl QueryLevel {
    /// Renames to `table_column` each item that came from a star and shares its name with another.
    /// `starred` has the indexes of the items that came from stars.
    pub(super) fn qualify_clashes(&mut self, starred: &[usize]) {
        let mut uses: HashMap<String, usize> = HashMap::new();
        for item in &self.items {
            *uses.entry(item.name.to_lowercase()).or_default() += 1;
        }
        for &place in starred {
            let item = &mut self.items[place];
            if uses[&item.name.to_lowercase()] > 1
                && let Some(column) =
                    self.scope.columns.iter().find(|it| item.value.as_column() == Some(&it.field))
                && let Some(table) = column.table.last()
            {
                item.name = format!("{table}_{}", item.name);
            }
        }
    }
}
