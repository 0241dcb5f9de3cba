//! Views: the text that CREATE VIEW stores, and what that means when it is read.

use std::ops::Range;

use super::create::{check_names, empty_table, plain_column, with_strings_for_nulls};
use super::scope::{Scope, ScopeColumn, rename_columns};
use super::select::is_pattern;
use super::*;
use crate::catalog::{TableColumn, TableId, TableKind};
use crate::dialect::{self, Quotes};
use crate::error::bail;
use crate::settings::Emulation;
use crate::sql::{Body, CreateView, Name, Properties, SelectItem, quote_name};

impl Binder<'_> {
    pub fn create_view(&mut self, create: &CreateView, id: TableId) -> Result<Arc<Table>> {
        let (name, mut properties) = (create.name.qualified(&self.database), create.properties.clone());
        self.record_dialect(&mut properties).at(create.name.position)?;
        self.spelt_stars = Some(BTreeMap::new());
        let mut rows = self.query(&create.query)?;
        // The new definition must not read the one that it replaces.
        if create.or_replace && self.tables_read.iter().any(|read| read.name == name && read.query().is_some()) {
            return Err(error!(Invalid, "the view {name} would be defined in terms of itself").at(create.name.position));
        }
        let names: Vec<Name> = create.columns.iter().map(|(name, _)| name.clone()).collect();
        rename_columns(&mut rows.columns, &names)?;
        // The stored text names its own columns, so that they can be found by name whatever becomes of its tables.
        let mut sql = self.with_stars_spelt(create);
        if !names.is_empty() {
            let list = names.iter().map(|name| quote_name(&name.text)).collect::<Vec<_>>().join(", ");
            sql = format!("SELECT * FROM ({sql}) {} ({list})", quote_name(&name.name));
        }

        let mut view = empty_table(id, name, TableKind::View { sql, database: self.database.clone() });
        for (index, (name, field)) in rows.columns.iter().enumerate() {
            let comment = create.columns.get(index).and_then(|(_, comment)| comment.clone());
            view.columns
                .push(TableColumn { comment, ..plain_column(index, name, with_strings_for_nulls(&field.data_type)) });
        }
        check_names(&view, names.iter()).at(create.name.position)?;
        let comment = create.comment.clone();
        Ok(Arc::new(Table { next_column_id: view.columns.len() as u32, comment, properties, ..view }))
    }

    /// Adds the connection's dialect to a new view's properties, unless they have their own, and binds in the result.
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
        self.dialect = Dialect::of_properties(properties);
        Ok(())
    }

    /// If a view is being made, notes that the star at `span` of its statement stands for `columns`. One that stands
    /// for a column with no name of its own stays a star.
    pub(super) fn spell_star(&mut self, span: &Range<usize>, columns: &[&ScopeColumn]) {
        if self.spelt_stars.is_none() || span.is_empty() || !self.views.is_empty() {
            return;
        }
        let reads_patterns = self.dialect.quotes == Quotes::Pattern;
        if reads_patterns && columns.iter().any(|column| is_pattern(&column.key)) {
            return;
        }
        let scope = &self.level().scope;
        let has_one_table = scope.columns.windows(2).all(|pair| pair[0].table == pair[1].table);
        let spelling = |column: &&ScopeColumn| {
            let table: Vec<_> =
                column.table.last().filter(|_| !has_one_table).map(String::as_str).into_iter().collect();
            let found = scope.find(&table, &column.key).ok()??;
            let parts: Vec<_> = table.into_iter().chain([&*column.key]).map(quote_name).collect();
            (scope.columns[found].field == column.field).then(|| parts.join("."))
        };
        if let Some((names, stars)) =
            columns.iter().map(spelling).collect::<Option<Vec<_>>>().zip(self.spelt_stars.as_mut())
        {
            stars.insert(span.start, (span.end, names.join(", ")));
        }
    }

    /// Leaves the stars of `EXISTS (SELECT * ...)` as they are: it needs none of their columns.
    pub(super) fn unspell_stars(&mut self, query: &sql::Query) {
        let (Body::Select(select), Some(stars)) = (&query.body, &mut self.spelt_stars) else { return };
        for item in select.items.iter().filter(|_| self.views.is_empty() && !select.distinct) {
            if let SelectItem::Star { span, .. } = item {
                stars.remove(&span.start);
            }
        }
    }

    fn with_stars_spelt(&mut self, create: &CreateView) -> String {
        let (mut sql, mut copied) = (String::new(), 0);
        for (start, (end, names)) in self.spelt_stars.take().unwrap_or_default() {
            let (before, after) =
                (&create.sql[copied..start - create.sql_start], &create.sql[end - create.sql_start..]);
            // A star needs no space around it, and a name does.
            let gap = |neighbour: Option<char>| if neighbour.is_some_and(char::is_alphanumeric) { " " } else { "" };
            sql.extend([before, gap(before.chars().last()), &names, gap(after.chars().next())]);
            copied = end - create.sql_start;
        }
        sql + &create.sql[copied..]
    }

    /// A view keeps the columns that it was made with, though a star that is left in it may have come to mean more.
    pub(super) fn view(&mut self, view: &Table, text: &str, database: &str) -> Result<Rows> {
        if self.views.contains(&view.name) {
            bail!(Invalid, "the view {} is defined in terms of itself", view.name);
        }
        self.expand(text.len())?;
        let query = sql::parse_query(text, self.depth)?;
        self.views.push(view.name.clone());
        let database = std::mem::replace(&mut self.database, database.into());
        let dialect = std::mem::replace(&mut self.dialect, Dialect::of_properties(&view.properties));
        let outside = (std::mem::take(&mut self.levels), std::mem::take(&mut self.with_clauses));
        let rows = self.query(&query)?;
        (self.database, self.dialect, (self.levels, self.with_clauses)) = (database, dialect, outside);
        self.views.pop();

        let (width, scope) = (rows.columns.len(), Scope::new(Vec::new(), rows.columns));
        let mut columns = Vec::new();
        for column in &view.columns {
            let index = scope.require(&Name { text: column.name.clone(), position: query.position })?;
            columns.push((column.name.clone(), scope.columns[index].field.clone()));
        }
        let is_whole = columns.len() == width && columns.iter().zip(&scope.columns).all(|(a, b)| a.1 == b.field);
        let kept = columns.iter().map(|(_, field)| pass_through(field));
        Ok(Rows { plan: if is_whole { rows.plan } else { rows.plan.project(kept.collect()) }, columns })
    }
}
