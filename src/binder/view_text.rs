//! The text that CREATE VIEW will store, as the original with a set of edits.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::sql::CreateView;

/// The query of a view that is being made, and the changes to make to it.
pub(super) struct ViewText {
    sql: String,
    /// The byte of the statement at which `sql` starts. Spans count from the start of the
    /// statement.
    start: usize,
    /// By the byte at which each starts.
    pub edits: BTreeMap<usize, TextEdit>,
}

/// Replaces the text up to `end`.
pub(super) struct TextEdit {
    pub end: usize,
    pub new: String,
}

impl ViewText {
    pub fn of(create: &CreateView) -> Self {
        Self { sql: create.sql.clone(), start: create.sql_start, edits: BTreeMap::new() }
    }

    pub fn finish(self) -> String {
        self.edited(&(self.start..self.start + self.sql.len()))
    }

    /// The text of a span, with the edits within it made.
    pub fn edited(&self, span: &Range<usize>) -> String {
        let original = |from: usize, to: usize| &self.sql[from - self.start..to - self.start];
        let mut text = String::new();
        let mut copied = span.start;
        for (&start, TextEdit { end, new }) in self.edits.range(span.start..=span.end) {
            // An edit within an earlier one is part of that one's text already.
            if start < copied {
                continue;
            }
            // A star needs no space around it, and a name does.
            let gap = |neighbour: Option<char>| {
                if !new.is_empty() && neighbour.is_some_and(char::is_alphanumeric) {
                    " "
                } else {
                    ""
                }
            };
            text.push_str(original(copied, start));
            if !new.starts_with(' ') {
                text.push_str(gap(text.chars().last()));
            }
            text.extend([new, gap(original(*end, span.end).chars().next())]);
            copied = *end;
        }
        text + original(copied, span.end)
    }
}
