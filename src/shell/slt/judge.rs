//! Compares what a record gave with what it expects, and describes the difference.

use std::io;

use sqllogictest::{ExpectedError, QueryExpect, SortMode, StatementExpect};

use super::subject::Answer;
use crate::shell::text::{Palette, counted, escape_controls};

/// A difference shows at most this many lines of each side.
const DIFF_LINES: usize = 40;

/// A letter of a `query` line's first word. That may also be `rowsort` or `warnings`, with no types
/// before it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypeLetter(char);

impl sqllogictest::ColumnType for TypeLetter {
    fn from_char(letter: char) -> Option<Self> {
        Some(Self(letter))
    }

    fn to_char(&self) -> char {
        self.0
    }
}

pub enum Verdict {
    Right,
    WrongRows { expected: Vec<String>, actual: Vec<String> },
    Wrong(String),
}

pub fn judge_statement(expected: &StatementExpect, answer: crate::Result<Answer>) -> Verdict {
    match (expected, answer) {
        (StatementExpect::Error(expected), answer) => judge_error(expected, answer),
        (_, Err(error)) => Verdict::Wrong(format!("failed: {error}")),
        (StatementExpect::Count(count), Ok(answer)) if *count != answer.rows_changed => {
            Verdict::Wrong(format!("changed {}, not {count}", counted(answer.rows_changed, "row")))
        }
        _ => Verdict::Right,
    }
}

fn judge_error(expected: &ExpectedError, answer: crate::Result<Answer>) -> Verdict {
    match answer {
        Ok(_) => Verdict::Wrong(format!("succeeded, but must fail with: {expected}")),
        // A fault in skep is never the error that a record expects.
        Err(error)
            if error.kind() != crate::ErrorKind::Internal
                && expected.is_match(&error.to_string(), None) =>
        {
            Verdict::Right
        }
        Err(error) => {
            Verdict::Wrong(format!("failed with: {error}\nbut must fail with: {expected}"))
        }
    }
}

pub fn judge_query(
    expected: &QueryExpect<TypeLetter>,
    default_sort: Option<SortMode>,
    answer: crate::Result<Answer>,
) -> Verdict {
    let (types, sort_mode, expected, answer) = match (expected, answer) {
        (QueryExpect::Error(expected), answer) => return judge_error(expected, answer),
        (_, Err(error)) => return Verdict::Wrong(format!("failed: {error}")),
        (QueryExpect::Results { types, sort_mode, results, .. }, Ok(answer)) => {
            (types, sort_mode, results, answer)
        }
    };
    let types: String = types.iter().map(|letter| letter.0).collect();
    let (rows, sort_mode) = match types.as_str() {
        "warnings" => {
            (answer.warnings.into_iter().map(|warning| vec![warning]).collect(), *sort_mode)
        }
        "rowsort" => (answer.rows, Some(SortMode::RowSort)),
        "valuesort" => (answer.rows, Some(SortMode::ValueSort)),
        "nosort" => (answer.rows, None),
        _ if types.is_empty() || types.len() == answer.columns => {
            (answer.rows, sort_mode.or(default_sort))
        }
        _ => {
            return Verdict::Wrong(format!(
                "gave {}, not {}",
                counted(answer.columns as u64, "column"),
                types.len()
            ));
        }
    };
    let lines = if sort_mode == Some(SortMode::ValueSort) {
        rows.concat()
    } else {
        rows.iter().map(|row| row.join(" ")).collect()
    };
    // Both sides are normalized alike. A blank line would end the record, so it has a spelling.
    let comparable = |lines: &[String]| {
        let mut lines: Vec<_> =
            lines.iter().map(|line| line.replace('\t', " ").trim_end().to_owned()).collect();
        for line in &mut lines {
            if line.is_empty() {
                *line = "(blank)".into();
            }
        }
        if matches!(sort_mode, Some(SortMode::RowSort | SortMode::ValueSort)) {
            lines.sort();
        }
        lines
    };
    let expected = comparable(expected);
    let actual = comparable(&lines);
    if expected == actual { Verdict::Right } else { Verdict::WrongRows { expected, actual } }
}

/// The lines that differ, between a few that do not.
pub fn difference(expected: &[String], actual: &[String]) -> String {
    const CONTEXT: usize = 2;
    let style = Palette::of(&io::stdout());
    // What lies between the common beginning and the common end is shown as changed.
    let start = expected.iter().zip(actual).take_while(|(a, b)| a == b).count();
    let same_end = expected[start..]
        .iter()
        .rev()
        .zip(actual[start..].iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let end = expected.len() - same_end;
    let mut lines = vec![format!(
        "gave other rows (- expected {}, + actual {}):",
        expected.len(),
        actual.len()
    )];
    let mut show = |mark: &str, part: &[String], paint: fn(Palette, &str) -> String| {
        lines.extend(
            part.iter()
                .take(DIFF_LINES)
                .map(|line| paint(style, &format!("{mark} {}", escape_controls(line)))),
        );
        if part.len() > DIFF_LINES {
            lines.push(format!("{mark} ... and {} more", part.len() - DIFF_LINES));
        }
    };
    show(" ", &expected[start.saturating_sub(CONTEXT)..start], Palette::dim);
    show("-", &expected[start..end], Palette::red);
    show("+", &actual[start..actual.len() - same_end], Palette::green);
    show(" ", &expected[end..expected.len().min(end + CONTEXT)], Palette::dim);
    lines.join("\n")
}
