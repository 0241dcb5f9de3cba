//! Works out a delimited file's dialect, and where its header and its rows begin, from its first lines.
//!
//! Invariant: a line is passed over only if it is blank, or lies above something that is plainly the header.
//! Otherwise it is a row, so that a bad first row is an error and does not vanish.

use std::collections::BTreeMap;

use super::file::{Tail, TextFile};
use super::nested::{HIVE_NULL, hive_separators};
use super::tokenizer::{Dialect, Flaw, Tokenizer, is_plainly_comment};
use crate::base::error::{Result, bail, error};
use crate::catalog::TableColumn;
use crate::files::blocks::{TextLayout, after_last_line, after_line};
use crate::files::content::Opening;
use crate::files::input::{ENCODING_OPTION_HINT, Head, Input};
use crate::files::limits::MAX_COLUMNS;
use crate::files::names::NameIndex;
use crate::files::names::shown;

use crate::files::values::{Evidence, Misfit, Rules, Spelling, read_value};
use crate::types::DataType;

/// In order of preference, where the text does not decide: the rarer a character is in values, the likelier.
const DELIMITERS: [u8; 5] = [1, b'\t', b';', b'|', b','];
const MOST_LINES: usize = 256;
const MOST_TITLE_LINES: usize = 30;

/// What the user, or a file's name, says that a delimited file is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flavor {
    Unknown,
    Csv,
    Tsv,
    Hive,
}

pub struct Sniffed {
    /// With every cell as a field, and no spellings.
    pub file: TextFile,
    pub header: Option<Vec<String>>,
    pub warnings: Vec<String>,
}

/// A row of the sample that is not blank.
struct Line {
    start: usize,
    end: usize,
    cells: Vec<String>,
    /// How many cells have a space before them, and how many after, outside any quotes.
    padding: (usize, usize),
    quoted: usize,
    is_flawed: bool,
}

impl Line {
    fn filled(&self) -> impl Iterator<Item = &String> {
        self.cells.iter().filter(|cell| !cell.is_empty())
    }
}

/// The sample as one dialect reads it.
struct Trial {
    dialect: Dialect,
    lines: Vec<Line>,
    /// The commonest number of cells above one, or else one.
    width: usize,
}

/// Returns `None` if the file has no text.
pub fn sniff(
    input: &Input,
    head: &Head,
    flavor: Flavor,
    opening: Opening,
) -> Result<Option<Sniffed>> {
    let (options, name) = (opening.options, &input.name);
    let text =
        &head.text[..if head.is_whole { head.text.len() } else { after_last_line(&head.text) }];
    if text.iter().filter(|&&byte| byte == 0).count() > text.len() / 64 + 1
        && options.delimiter.as_deref() != Some(b"\0")
    {
        let hint = format!("if it is UTF-16 without a byte-order mark, {ENCODING_OPTION_HINT}");
        return Err(
            error!(Data, "{name} is not text, Parquet or ORC: it has zero bytes").with_hint(hint)
        );
    }
    if let Err(error) = str::from_utf8(text) {
        return Err(
            input.undecodable(lines_begun(text, error.valid_up_to() + 1) as u64, head.encoding)
        );
    }
    let mut start =
        (0..options.skip.unwrap_or(0).min(text.len())).fold(0, |start, _| after_line(text, start));
    let mut delimiter = options.delimiter.clone();
    // Excel takes its delimiter from a first line such as `sep=;`.
    if let [b's', b'e', b'p', b'=', declared, b'\r' | b'\n', ..] = text[start..] {
        (delimiter, start) = (delimiter.or(Some(vec![declared])), after_line(text, start));
    }
    let is_hive = flavor == Flavor::Hive;
    let Trial { mut dialect, mut lines, width } = best_trial(
        text,
        start,
        head.is_whole,
        delimiter.or(is_hive.then(|| vec![1])),
        flavor,
        opening,
    );
    let is_hive = is_hive
        || dialect.delimiter == [1]
        || width == 1 && flavor == Flavor::Unknown && has_hadoop_name(name);
    if lines.is_empty() && head.is_whole {
        return Ok(None);
    }

    let mut warnings = Vec::new();
    let is_marked = |line: &Line| text[line.start] == b'#';
    if options.comment.is_none() && !is_hive && width > 1 {
        // With null_padding, a line of any width may be a row.
        let least_width = if options.null_padding { 2 } else { width };
        let is_comment = |line: &Line| {
            let first_line = &text[line.start..after_line(text, line.start)];
            is_marked(line) && is_plainly_comment(first_line, &dialect.delimiter, least_width)
        };
        let mut later = lines
            .iter()
            .skip_while(|line| is_marked(line))
            .filter(|line| is_marked(line))
            .peekable();
        if later.peek().is_some() && later.all(is_comment) {
            lines.retain(|line| !is_comment(line));
            dialect.comment = Some(b'#');
            dialect.inferred_comment_width = Some(least_width);
            warnings.push(format!(
                "{name}: lines that begin with # were skipped as comments; comment = '' keeps them"
            ));
        }
    }
    let has_header = options.header.or(is_hive.then_some(false));
    let header = match has_header {
        Some(false) => None,
        _ => header_below_title(&lines, width, text, opening)
            .filter(|_| options.skip.is_none())
            .or_else(|| {
                let is_header =
                    has_header.or_else(|| verdict(lines.first()?, &lines[1..], opening.target));
                is_header
                    .unwrap_or(opening.target.is_none())
                    .then_some(0)
                    .filter(|_| !lines.is_empty())
            }),
    };
    if let Some(doubtful) =
        header.and_then(|header| title_that_may_be_a_row(&lines, header, width, text, opening))
    {
        let number = lines_begun(text, doubtful.start + 1);
        let above = lines_begun(text, lines[header.unwrap_or(0)].start);
        let hint = format!(
            "give the option skip as {above} if it is a title, or header as false if it is a row"
        );
        return Err(
            error!(Data, "{name}, line {number}: this may be a title or a row").with_hint(hint)
        );
    }
    if let Some(title) = lines[..header.unwrap_or(0)].iter().find_map(|line| line.filled().next()) {
        warnings.push(format!(
            "{name}: the lines above the header were skipped, from {}",
            shown(title)
        ));
    }
    let table = &lines[header.unwrap_or(0)..];
    let first_width = table.first().map_or(1, |line| line.cells.len());
    // Every row may end with a delimiter that the header lacks.
    let has_spare_end =
        table.iter().skip(1).all(|line| line.cells.iter().skip(first_width).all(String::is_empty));
    let width = if has_spare_end { first_width.max(width) } else { first_width };
    if width > MAX_COLUMNS {
        bail!(Limit, "{name} has more than {MAX_COLUMNS} columns");
    }

    if is_hive {
        dialect = Dialect { quote: options.quote.flatten(), ..dialect };
        dialect.delimiter = if width == 1 {
            options.delimiter.clone().unwrap_or(vec![1])
        } else {
            dialect.delimiter
        };
    }
    let usual_nulls =
        if is_hive { vec![HIVE_NULL.to_vec()] } else { vec![Vec::new(), HIVE_NULL.to_vec()] };
    let body = header.map_or(start, |header| lines[header].end);
    let file = TextFile {
        layout: TextLayout {
            skipped_lines: lines_begun(text, body).max(options.skip.unwrap_or(0)),
            ..TextLayout::of(head)
        },
        dialect,
        rules: Rules {
            nulls: if options.nulls.is_empty() { usual_nulls } else { options.nulls.clone() },
            trims: options
                .trim
                .unwrap_or(!is_hive && is_padded(&table[usize::from(header.is_some())..])),
            quotes_everything: header.is_some() && quotes_everything(table),
            has_base64: is_hive,
            ..Rules::default()
        },
        separators: is_hive.then(hive_separators),
        fields: (0..width).map(|position| (position, Spelling::default())).collect(),
        width,
        pads_short_rows: options.null_padding,
        last_takes_rest: false,
        tail: if options.keep_empty_rows || is_hive || width == 1 {
            Tail::Nothing
        } else {
            Tail::EmptyRows
        },
    };
    Ok(Some(Sniffed {
        file,
        header: header.map(|header| lines.swap_remove(header).cells),
        warnings,
    }))
}

/// How many lines begin before `offset`.
fn lines_begun(text: &[u8], offset: usize) -> usize {
    let starts = std::iter::successors(Some(0), |&start| Some(after_line(text, start)));
    starts.take_while(|&start| start < offset).count()
}

/// `000000_0` or `part-00000`, with no extension to say that it is CSV.
fn has_hadoop_name(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    name.starts_with("part-")
        || name
            .split_once('_')
            .is_some_and(|(task, _)| task.len() >= 5 && task.parse::<u32>().is_ok())
}

/// Even numbers, and so with no way left to tell NULL from the empty string.
fn quotes_everything(table: &[Line]) -> bool {
    table.iter().all(|line| line.quoted == line.cells.len())
        && table.iter().flat_map(Line::filled).any(is_typed)
}

/// Whether a space follows every delimiter, or precedes every one, or pads cells to one width.
fn is_padded(rows: &[Line]) -> bool {
    let gaps = |line: &Line| line.filled().count().saturating_sub(1 + line.quoted);
    let is_spaced = |line: &Line| line.padding.0 >= gaps(line) || line.padding.1 >= gaps(line);
    let is_aligned = rows.len() > 2
        && rows.iter().all(|line| line.end - line.start == rows[0].end - rows[0].start);
    rows.iter().any(|line| line.padding != (0, 0) && line.cells.len() > 1)
        && (is_aligned || rows.iter().all(is_spaced))
}

fn best_trial(
    text: &[u8],
    start: usize,
    is_whole: bool,
    delimiter: Option<Vec<u8>>,
    flavor: Flavor,
    opening: Opening,
) -> Trial {
    let (options, rest) = (opening.options, &text[start..]);
    let has = |wanted: &[u8]| memchr::memmem::find(rest, wanted).is_some();
    let is_free = delimiter.is_none();
    let usual = vec![if flavor == Flavor::Tsv { b'\t' } else { b',' }];
    let mut delimiters: Vec<_> =
        DELIMITERS.map(|byte| vec![byte]).into_iter().filter(|byte| is_free && has(byte)).collect();
    delimiters.extend(delimiter.or(Some(usual.clone())).filter(|last| !delimiters.contains(last)));
    let trials = delimiters.into_iter().flat_map(|delimiter| {
        let is_hive = delimiter == [1] || flavor == Flavor::Hive;
        let quoting = [
            (Some(b'"'), None, !is_hive),
            (Some(b'"'), Some(b'\\'), !is_hive && has(b"\\\"")),
            (Some(b'\''), None, !is_hive && has(&[b"'", &delimiter[..]].concat()) && !has(b"\"")),
            // Where values cannot hold the delimiter, writers often leave quotes as they are.
            (None, None, is_hive || delimiter == b"\t" || delimiter == b"|"),
        ];
        quoting.into_iter().filter(|&(.., is_likely)| is_likely).map(move |(quote, escape, _)| {
            let (quote, comment) = (options.quote.unwrap_or(quote), options.comment.flatten());
            let escape = options.escape.unwrap_or(escape).filter(|&escape| Some(escape) != quote);
            Dialect {
                delimiter: delimiter.clone(),
                quote,
                escape,
                comment,
                escapes_line_ends: true,
                ..Dialect::default()
            }
        })
    });
    let with_quotes = |dialect: &Dialect| Dialect {
        quote: options.quote.unwrap_or(dialect.quote.or(Some(b'"'))),
        ..dialect.clone()
    };
    let trial = |dialect: Dialect| {
        // A delimiter that occurs only within sound quotes is part of a lone column's values.
        let quoted = (dialect.quote.is_none() && has(b"\""))
            .then(|| Trial::new(text, start, is_whole, with_quotes(&dialect)));
        let is_one_column =
            |quoted: &Trial| quoted.width == 1 && quoted.lines.iter().all(|line| !line.is_flawed);
        quoted
            .filter(|quoted| flavor != Flavor::Hive && is_one_column(quoted))
            .unwrap_or_else(|| Trial::new(text, start, is_whole, dialect))
    };
    let mut trials: Vec<_> = trials.map(trial).collect();
    let best = (0..trials.len()).rev().max_by_key(|&index| trials[index].score(opening.target));
    let best = trials.swap_remove(best.unwrap_or(0));
    if !is_free || !best.is_one_column(opening) {
        return best;
    }
    // A lone column of numbers may have decimal commas. Anywhere else, a comma is a row too long.
    let is_number = |line: &Line| {
        line.cells.iter().flat_map(|cell| cell.bytes()).all(|byte| b"+-.0123456789".contains(&byte))
    };
    let delimiter = if best.lines.iter().skip(1).all(is_number) { b"\t".into() } else { usual };
    Trial::new(text, start, is_whole, Dialect { delimiter, ..with_quotes(&best.dialect) })
}

impl Trial {
    fn new(text: &[u8], start: usize, is_whole: bool, dialect: Dialect) -> Self {
        let (mut tokenizer, mut lines, mut spans) =
            (Tokenizer::new(text, start, &dialect), Vec::new(), Vec::new());
        while let Some(row) =
            tokenizer.next_row(|_, span| spans.push(span)).filter(|_| lines.len() < MOST_LINES)
        {
            let bare =
                || spans.iter().filter(|span| !span.is_quoted()).map(|span| &text[span.range()]);
            let padded = |is_padded: fn(&[u8]) -> bool| {
                bare().filter(|cell| is_padded(cell) && !cell.trim_ascii().is_empty()).count()
            };
            let line = Line {
                start: row.start,
                end: row.end,
                padding: (
                    padded(|cell| cell.starts_with(b" ")),
                    padded(|cell| cell.ends_with(b" ")),
                ),
                quoted: spans.len() - bare().count(),
                cells: spans
                    .drain(..)
                    .map(|span| {
                        String::from_utf8_lossy(&dialect.escapes().text(text, span)).trim().into()
                    })
                    .collect(),
                is_flawed: row.flaw.is_some(),
            };
            let is_cut_short = row.flaw == Some(Flaw::OpenQuote) && !is_whole && !lines.is_empty();
            if !is_cut_short && (line.cells.len() > 1 || line.filled().count() > 0) {
                lines.push(line);
            }
        }
        let mut counts = BTreeMap::new();
        lines
            .iter()
            .filter(|line| line.cells.len() > 1)
            .for_each(|line| *counts.entry(line.cells.len()).or_insert(0) += 1);
        let width =
            counts.into_iter().max_by_key(|&(_, count)| count).map_or(1, |(width, _)| width);
        Self { dialect, lines, width }
    }

    /// Greater is better.
    fn score(&self, target: Option<&[TableColumn]>) -> impl Ord + use<> {
        let regular =
            || self.lines.iter().filter(|line| line.cells.len() == self.width && !line.is_flawed);
        let named = |columns: &[TableColumn]| {
            let names = NameIndex::of(columns.iter().map(|column| &column.name));
            let matches =
                |line: &Line| line.filled().filter(|cell| names.find(cell).is_some()).count();
            self.lines
                .iter()
                .take(MOST_TITLE_LINES)
                .filter(|line| line.cells.len() > 1)
                .map(matches)
                .max()
                .unwrap_or(0)
        };
        let share = |count: usize, of: usize| 1000 * count / of.max(1);
        let typed = regular().take(8).flat_map(Line::filled).filter(|cell| is_typed(cell)).count();
        // Apostrophes count as quotes only if they are used throughout.
        let is_quoted =
            self.lines.iter().filter(|line| line.quoted > 0).count() * 2 > self.lines.len();
        (
            self.width > 1,
            target.map_or(0, named),
            share(regular().count(), self.lines.len()),
            target.is_some_and(|columns| columns.len() == self.width),
            self.dialect.quote.is_some_and(|quote| quote != b'\'' || is_quoted),
            // Splitting `1,5;2,5` at its commas leaves a `5;2`.
            share(typed, regular().take(8).flat_map(Line::filled).count()) / 250,
            is_quoted,
        )
    }

    /// Whether the delimiter is only something in the values of a lone column.
    fn is_one_column(&self, opening: Opening) -> bool {
        let Some(first) = self.lines.first().filter(|first| first.cells.len() == 1) else {
            return self.width == 1;
        };
        let split = self.lines.iter().filter(|line| line.cells.len() > 1);
        let is_all_numbers = split.clone().all(|line| line.cells.iter().all(is_typed));
        match opening.target {
            Some(columns) => {
                columns.len() == 1
                    && NameIndex::of([&columns[0].name]).find(&first.cells[0]).is_some()
                    || self.width == 1
            }
            None => {
                2 * split.count() < self.lines.len() - 1
                    || is_all_numbers && self.dialect.delimiter == b"," && self.width == 2
            }
        }
    }
}

fn type_of<'a>(cells: impl Iterator<Item = &'a String>) -> DataType {
    let mut evidence = Evidence::default();
    let rules = Rules::default();
    cells
        .filter_map(|cell| rules.trimmed(cell.as_bytes()))
        .for_each(|cell| _ = evidence.observe(cell, &[], true));
    evidence.data_type(&evidence.spelling())
}

/// Whether a cell looks like a number, a date or a boolean.
fn is_typed(cell: &String) -> bool {
    !matches!(type_of([cell].into_iter()), DataType::String | DataType::Null)
        || cell.bytes().all(|byte| byte.is_ascii_digit())
}

/// The first full line, if it is plainly a header and the lines above it are too sparse to be rows.
fn header_below_title(
    lines: &[Line],
    width: usize,
    text: &[u8],
    opening: Opening,
) -> Option<usize> {
    let fullest = lines.iter().map(|line| line.filled().count()).max()?.min(width);
    let is_comment = |line: &Line| text[line.start..].starts_with(b"# ") && line.cells[0] != "#";
    let is_full = |line: &Line| {
        line.cells.len() + 1 >= width && 2 * line.filled().count() > fullest && !is_comment(line)
    };
    let is_header = |index: usize| verdict(&lines[index], &lines[index + 1..], opening.target);
    let mut index = lines.iter().take(MOST_TITLE_LINES).position(is_full)?;
    // A title may be nearly as wide as the table. Then the line below it is text where the rows have values.
    let is_better =
        |next: &Line| next.filled().count() > lines[index].filled().count() && is_full(next);
    if lines.get(index + 1).is_some_and(is_better)
        && is_header(index) != Some(false)
        && is_header(index + 1) == Some(true)
    {
        index += 1;
    }
    let is_sparse = |line: &Line| line.filled().count() <= 1 || is_comment(line);
    let is_plain = is_header(index)
        .unwrap_or_else(|| opening.target.is_none() && lines[..index].iter().all(is_sparse));
    let is_row = |line: &Line| {
        line.cells.len() >= width
            && line.filled().count() > 1
            && line.filled().any(is_typed)
            && !is_comment(line)
    };
    (index > 0 && is_plain && !lines[..index].iter().any(is_row)).then_some(index)
}

/// A line above the header that is as wide as a row, where neither a gap nor the header's words show it to be a title.
fn title_that_may_be_a_row<'a>(
    lines: &'a [Line],
    header: usize,
    width: usize,
    text: &[u8],
    opening: Opening,
) -> Option<&'a Line> {
    let (above, [header, rows @ ..]) = lines.split_at(header) else { return None };
    let last = above.last()?;
    let has_gap = last.end < header.start || last.filled().count() == 0;
    let is_placeholder =
        |cell: &String| ["n/a", "na", "-", "?"].iter().any(|word| cell.eq_ignore_ascii_case(word));
    let is_surely_header =
        verdict(header, rows, opening.target) == Some(true) && !header.filled().any(is_placeholder);
    if has_gap || is_surely_header {
        return None;
    }
    let is_comment = |line: &Line| text[line.start..].starts_with(b"# ");
    above
        .iter()
        .find(|line| line.cells.len() >= width && line.filled().count() > 0 && !is_comment(line))
}

/// `region,2023,2024`: words, and then years one after another, above values of which few could be years.
fn is_header_of_years(line: &Line, below: &[Line]) -> bool {
    let year = |cell: &String| cell.parse::<u16>().ok().filter(|year| (1900..=2100).contains(year));
    let years: Option<Vec<_>> = line.filled().filter(|cell| is_typed(cell)).map(year).collect();
    let values = || below.iter().flat_map(Line::filled).filter(|cell| is_typed(cell));
    years.is_some_and(|years| {
        years.len() > 1 && years.windows(2).all(|pair| pair[0].abs_diff(pair[1]) == 1)
    }) && !is_typed(&line.cells[0])
        && 2 * values().filter_map(year).count() < values().count()
}

/// Whether a line is a header to the rows below it, or `None` if nothing shows.
fn verdict(line: &Line, below: &[Line], target: Option<&[TableColumn]>) -> Option<bool> {
    if let Some(columns) = target {
        let names = NameIndex::of(columns.iter().map(|column| &column.name));
        let matches = line.filled().filter(|cell| names.find(cell).is_some()).count();
        let typed = || {
            columns
                .iter()
                .zip(&line.cells)
                .filter(|(column, _)| !column.data_type.is_text() && !column.data_type.is_nested())
        };
        let is_word = |(column, cell): (&TableColumn, &String)| {
            let value = Rules::default()
                .trimmed(cell.as_bytes())
                .map(|cell| read_value(cell, &column.data_type, &Spelling::default()));
            value == Some(Err(Misfit::Malformed))
                && !is_typed(cell)
                && cell.starts_with(char::is_alphabetic)
        };
        // One word where a number belongs may just as well be a bad value.
        let words = if typed().all(is_word) { typed().count() } else { 0 };
        let has_values = line.filled().any(is_typed);
        let is_named = matches > 0
            && (2 * matches > line.filled().count() || matches >= columns.len() && !has_values);
        return Some(is_named || words + matches >= 2 && !has_values);
    }
    if is_header_of_years(line, below) {
        return Some(true);
    }
    let kinds = (0..line.cells.len()).filter(|&at| !line.cells[at].is_empty()).filter_map(|at| {
        let cells =
            || below.iter().filter_map(|row| row.cells.get(at)).filter(|cell| !cell.is_empty());
        (2 * cells().filter(|cell| is_typed(cell)).count() > cells().count())
            .then(|| !is_typed(&line.cells[at]))
    });
    let is_word_above_values = kinds.reduce(|a, b| a || b);
    let is_missing = |cell: &String| Rules::default().trimmed(cell.as_bytes()).is_none();
    match is_word_above_values {
        Some(true) => Some(!line.cells.iter().any(|cell| !cell.is_empty() && is_missing(cell))),
        Some(false) => Some(false),
        None => line.filled().any(is_typed).then_some(false),
    }
}
