//! Fixes the meaning of a new view, by spelling out its stars and NATURAL joins in the stored text.
//! Left as they are, they would take in columns that are added to the view's tables later.
//!
//! ```text
//! written: SELECT * FROM a NATURAL JOIN b
//! stored:  SELECT id, a.x, b.y FROM a JOIN b USING (id)
//! ```

use std::ops::Range;

use super::scope::{ScopeColumn, is_pattern};
use super::state::Binder;
use super::view_text::{TextEdit, ViewText};
use crate::base::dialect::Quotes;
use crate::sql::{self, Body, Name, Replacement, SelectItem, quote_name};

impl Binder<'_> {
    /// The text of the view that is being made, unless what is being bound is no part of it.
    fn view_text(&mut self) -> Option<&mut ViewText> {
        self.new_view.as_mut().filter(|_| self.views.is_empty())
    }

    fn edit(&mut self, span: &Range<usize>, new: String) {
        if let Some(text) = self.view_text() {
            text.edits.insert(span.start, TextEdit { end: span.end, new });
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
            let table = match column.table.last() {
                Some(table) if !has_one_table => vec![table.as_str()],
                _ => Vec::new(),
            };
            let found = scope.find(&table, &column.key).ok()??;
            let name = self.spell_name(&column.key)?;
            let parts: Vec<_> = table.into_iter().map(quote_name).chain([name]).collect();
            // The name must lead back to this very column.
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

    /// Notes that the PIVOT whose axes end at `end` groups by `columns`.
    pub(super) fn spell_pivot_groups(&mut self, end: usize, columns: &[ScopeColumn]) {
        let names: Option<Vec<_>> = self.spell_columns(columns).into_iter().collect();
        if let Some(names) = names.filter(|names| !names.is_empty()) {
            self.edit(&(end..end), format!(" GROUP BY {}", names.join(", ")));
        }
    }

    /// Leaves the stars of `EXISTS (SELECT * ...)` as they are: it needs none of their columns.
    pub(super) fn unspell_stars(&mut self, query: &sql::Query) {
        let (Body::Select(select), Some(text)) = (&query.body, self.view_text()) else { return };
        if select.distinct {
            return;
        }
        for item in &select.items {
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
        // The word NATURAL is removed. If no space comes before it, the previous join's constraint
        // was inserted at the same byte, and that must stay.
        let earlier = self.view_text().and_then(|text| text.edits.remove(&keyword.start));
        let earlier = earlier.filter(|edit| edit.end == keyword.start).map(|edit| edit.new);
        self.edit(keyword, earlier.unwrap_or_default());
        self.edit(&(end..end), constraint);
    }
}
