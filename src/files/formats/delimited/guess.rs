//! Guesses a file's delimiter and quoting, by reading its first lines in every likely dialect and
//! keeping the reading with the best [`Score`].
//!
//! ```text
//! name;price        at commas: 1, 2 and 2 cells, so two lines in three are regular
//! tea;1,50          at semicolons: 2, 2 and 2 cells, so all are. The semicolon wins.
//! milk;0,99
//! ```

use super::sample::{Line, MOST_TITLE_LINES, TextSample, Trial, column_names, is_typed};
use super::tokenizer::TextDialect;
use crate::catalog::TableColumn;
use crate::files::content::Opening;
use crate::files::options::ReadOptions;

/// Control-A, which Hive puts between fields.
pub const HIVE_DELIMITER: u8 = 1;

/// In order of preference, where the text does not decide: the rarer a character is in values, the
/// likelier.
const DELIMITERS: [u8; 5] = [HIVE_DELIMITER, b'\t', b';', b'|', b','];

/// What the user, or a file's name, says that a delimited file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    Unknown,
    Csv,
    Tsv,
    Hive,
}

/// The likeliest reading of the sample. It has `given_delimiter`, if there is one.
pub fn best_trial(
    sample: TextSample,
    given_delimiter: Option<Vec<u8>>,
    flavor: Flavor,
    opening: Opening,
) -> Trial {
    let options = opening.options;
    let is_delimiter_given = given_delimiter.is_some();
    let usual_delimiter = vec![if flavor == Flavor::Tsv { b'\t' } else { b',' }];
    let delimiters = match given_delimiter {
        Some(delimiter) => vec![delimiter],
        None => candidate_delimiters(sample, &usual_delimiter),
    };
    let mut trials = Vec::new();
    for delimiter in &delimiters {
        for dialect in candidate_dialects(sample, delimiter, flavor, options) {
            trials.push(try_dialect(sample, dialect, flavor, options));
        }
    }

    // Of equal scores `max_by_key` takes the last, and the first is the preferred one.
    let best =
        (0..trials.len()).rev().max_by_key(|&index| Score::of(&trials[index], opening.target));
    let best = trials.swap_remove(best.unwrap_or(0));
    if is_delimiter_given || !is_one_column(&best, opening.target) {
        return best;
    }

    // A lone column of numbers may have decimal commas. Anywhere else, a comma is a row too long.
    let is_number = |line: &Line| {
        line.cells.iter().flat_map(|cell| cell.bytes()).all(|byte| b"+-.0123456789".contains(&byte))
    };
    let delimiter =
        if best.lines.iter().skip(1).all(is_number) { b"\t".into() } else { usual_delimiter };
    Trial::new(sample, TextDialect { delimiter, ..with_quotes(&best.dialect, options) })
}

fn contains(sample: TextSample, wanted: &[u8]) -> bool {
    memchr::memmem::find(&sample.text[sample.start..], wanted).is_some()
}

/// Those that occur in the sample, and the usual one even if it does not.
fn candidate_delimiters(sample: TextSample, usual: &[u8]) -> Vec<Vec<u8>> {
    let all = DELIMITERS.into_iter().map(|byte| vec![byte]);
    let mut delimiters: Vec<_> = all.filter(|delimiter| contains(sample, delimiter)).collect();
    if !delimiters.iter().any(|delimiter| delimiter == usual) {
        delimiters.push(usual.into());
    }
    delimiters
}

/// The ways of quoting that are worth trying with one delimiter, in order of preference.
fn candidate_dialects(
    sample: TextSample,
    delimiter: &[u8],
    flavor: Flavor,
    options: &ReadOptions,
) -> Vec<TextDialect> {
    // The options outrank each guess.
    let dialect = |quote: Option<u8>, escape: Option<u8>| {
        let quote = options.quote.unwrap_or(quote);
        let escape = options.escape.unwrap_or(escape).filter(|&escape| Some(escape) != quote);
        TextDialect {
            delimiter: delimiter.into(),
            quote,
            escape,
            comment: options.comment.flatten(),
            escapes_line_ends: true,
            ..TextDialect::default()
        }
    };
    if delimiter == [HIVE_DELIMITER] || flavor == Flavor::Hive {
        return vec![dialect(None, None)];
    }
    let mut dialects = vec![dialect(Some(b'"'), None)];
    if contains(sample, b"\\\"") {
        dialects.push(dialect(Some(b'"'), Some(b'\\')));
    }
    if contains(sample, &[b"'", delimiter].concat()) && !contains(sample, b"\"") {
        dialects.push(dialect(Some(b'\''), None));
    }
    // Where values cannot hold the delimiter, writers often leave quotes as they are.
    if delimiter == b"\t" || delimiter == b"|" {
        dialects.push(dialect(None, None));
    }
    dialects
}

fn try_dialect(
    sample: TextSample,
    dialect: TextDialect,
    flavor: Flavor,
    options: &ReadOptions,
) -> Trial {
    // A delimiter that occurs only within sound quotes is part of a lone column's values.
    if flavor != Flavor::Hive && dialect.quote.is_none() && contains(sample, b"\"") {
        let quoted = Trial::new(sample, with_quotes(&dialect, options));
        if quoted.width == 1 && quoted.lines.iter().all(|line| !line.is_flawed) {
            return quoted;
        }
    }
    Trial::new(sample, dialect)
}

/// The dialect with double quotes, unless it or the options say otherwise.
fn with_quotes(dialect: &TextDialect, options: &ReadOptions) -> TextDialect {
    let quote = options.quote.unwrap_or(dialect.quote.or(Some(b'"')));
    TextDialect { quote, ..dialect.clone() }
}

/// How well a dialect fits. Greater is better, and an earlier field outranks all later ones.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Score {
    splits_lines: bool,
    /// The most of the table's column names that are cells of one early line.
    named_cells: usize,
    /// The thousandths of the lines that have the commonest width and no flaw.
    regular_share: usize,
    has_width_of_table: bool,
    has_plausible_quote: bool,
    /// The quarters of the first regular lines' cells that are numbers, dates or booleans.
    /// Splitting `1,5;2,5` at its commas leaves a `5;2`, which is none of those.
    typed_quarters: usize,
    is_mostly_quoted: bool,
}

impl Score {
    fn of(trial: &Trial, target: Option<&[TableColumn]>) -> Self {
        let lines = &trial.lines;
        let thousandths = |count: usize, of: usize| 1000 * count / of.max(1);
        let regular =
            || lines.iter().filter(|line| line.cells.len() == trial.width && !line.is_flawed);
        let first_cells = || regular().take(8).flat_map(Line::filled);
        let typed_cells = first_cells().filter(|cell| is_typed(cell)).count();
        let named_cells = target.map_or(0, |columns| {
            let names = column_names(columns);
            let early = lines.iter().take(MOST_TITLE_LINES).filter(|line| line.cells.len() > 1);
            early.map(|line| line.named_count(&names)).max().unwrap_or(0)
        });
        let is_mostly_quoted =
            2 * lines.iter().filter(|line| line.quoted > 0).count() > lines.len();
        Self {
            splits_lines: trial.width > 1,
            named_cells,
            regular_share: thousandths(regular().count(), lines.len()),
            has_width_of_table: target.is_some_and(|columns| columns.len() == trial.width),
            // Apostrophes count as quotes only if they are used throughout.
            has_plausible_quote: trial
                .dialect
                .quote
                .is_some_and(|quote| quote != b'\'' || is_mostly_quoted),
            typed_quarters: thousandths(typed_cells, first_cells().count()) / 250,
            is_mostly_quoted,
        }
    }
}

/// Whether the delimiter is only something in the values of a lone column.
fn is_one_column(trial: &Trial, target: Option<&[TableColumn]>) -> bool {
    let Some(first) = trial.lines.first().filter(|first| first.cells.len() == 1) else {
        return trial.width == 1;
    };
    // The first line has one cell: the header of a lone column, or a title above a wider table.
    if let Some(columns) = target {
        let names_the_column =
            columns.len() == 1 && column_names(columns).find(&first.cells[0]).is_some();
        return names_the_column || trial.width == 1;
    }
    let split = || trial.lines.iter().filter(|line| line.cells.len() > 1);
    let few_are_split = 2 * split().count() < trial.lines.len() - 1;
    let has_decimal_commas = trial.dialect.delimiter == b","
        && trial.width == 2
        && split().all(|line| line.cells.iter().all(is_typed));
    few_are_split || has_decimal_commas
}
