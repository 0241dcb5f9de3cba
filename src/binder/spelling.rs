//! Spells out, in the text that CREATE VIEW stores, whatever would take in columns that are added
//! to its tables later: stars and NATURAL joins.

use std::ops::Range;

use super::scope::ScopeColumn;
use super::select::is_pattern;
use super::state::Binder;
use super::view_text::ViewText;
use crate::base::dialect::Quotes;
use crate::sql::{self, Body, Name, Replacement, SelectItem, quote_name};

impl Binder<'_> {
    /// The text of the view that is being made, unless what is being bound is no part of it.
    fn view_text(&mut self) -> Option<&mut ViewText> {
        self.new_view.as_mut().filter(|_| self.views.is_empty())
    }

    fn edit(&mut self, span: &Range<usize>, new: String) {
        if let Some(text) = self.view_text() {
            text.edits.insert(span.start, (span.end, new));
        }
    }

    /// A name as SQL, unless nothing would read back as it.
    fn spell_name(&self, name: &str) -> Option<String> {
        let is_unspellable =
            name.is_empty() || (self.dialect.quotes == Quotes::Pattern && is_pattern(name));
        (!is_unspellable).then(|| quote_name(name))
    }

    /// For each of `columns`, the SQL that means it, if a view is being made and it has a name of
    /// its own.
    pub(super) fn spell_columns(&mut self, columns: &[ScopeColumn]) -> Vec<Option<String>> {
        if self.view_text().is_none() {
            return vec![None; columns.len()];
        }
        let Some(scope) = self.levels.last().map(|level| &level.scope) else {
            return vec![None; columns.len()];
        };
        let has_one_table = scope.columns.windows(2).all(|pair| pair[0].table == pair[1].table);
        let spelling = |column: &ScopeColumn| {
            let table: Vec<_> = column
                .table
                .last()
                .filter(|_| !has_one_table)
                .map(String::as_str)
                .into_iter()
                .collect();
            let found = scope.find(&table, &column.key).ok()??;
            let name = self.spell_name(&column.key)?;
            let parts: Vec<_> = table.into_iter().map(quote_name).chain([name]).collect();
            (scope.columns[found].field == column.field).then(|| parts.join("."))
        };
        columns.iter().map(spelling).collect()
    }

    /// The SQL for a field of the struct that `qualifier` names.
    pub(super) fn spell_field(&self, qualifier: &[Name], field: &str) -> Option<String> {
        let parts = qualifier.iter().map(|name| quote_name(&name.text));
        Some(parts.chain([self.spell_name(&field.to_lowercase())?]).collect::<Vec<_>>().join("."))
    }

    /// The SQL for an item of REPLACE, which has been bound.
    pub(super) fn spell_replacement(&mut self, replacement: &Replacement) -> Option<String> {
        self.view_text().map(|text| text.edited(&replacement.span))
    }

    /// Notes that the star at `span` stands for `items`. It stays a star if one of them has no
    /// spelling.
    pub(super) fn spell_star(&mut self, span: &Range<usize>, items: Vec<Option<String>>) {
        if let Some(items) =
            items.into_iter().collect::<Option<Vec<_>>>().filter(|_| !span.is_empty())
        {
            self.edit(span, items.join(", "));
        }
    }

    /// Leaves the stars of `EXISTS (SELECT * ...)` as they are: it needs none of their columns.
    pub(super) fn unspell_stars(&mut self, query: &sql::Query) {
        let (Body::Select(select), Some(text)) = (&query.body, self.view_text()) else { return };
        for item in select.items.iter().filter(|_| !select.distinct) {
            if let SelectItem::Star { span, .. } = item {
                text.edits.remove(&span.start);
            }
        }
    }

    /// Notes that the NATURAL join that has its first word at `keyword`, and ends at `end`, joins
    /// on `columns`.
    pub(super) fn spell_natural_join(
        &mut self,
        keyword: &Range<usize>,
        end: usize,
        columns: &[String],
    ) {
        if columns.iter().any(String::is_empty) {
            return;
        }
        let names: Vec<_> = columns.iter().map(|name| quote_name(name)).collect();
        let constraint = if names.is_empty() {
            " ON true".into()
        } else {
            format!(" USING ({})", names.join(", "))
        };
        // With no space before it, this join's first word is where the last one's constraint has
        // been put.
        let earlier = self.view_text().and_then(|text| text.edits.remove(&keyword.start));
        let earlier =
            earlier.filter(|(end, _)| *end == keyword.start).map(|(_, constraint)| constraint);
        self.edit(keyword, earlier.unwrap_or_default());
        self.edit(&(end..end), constraint);
    }
}
