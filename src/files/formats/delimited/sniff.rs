//! Works out a delimited file's dialect, and where its header and its rows begin, from its first
//! lines.
//!
//! Invariant: a line is passed over only if it is blank, or lies above something that is plainly
//! the header. Otherwise it is a row, so that a bad first row is an error and does not vanish.

use super::file::{Tail, TextField, TextFile};
use super::guess::{Flavor, HIVE_DELIMITER, best_trial};
use super::header::HeaderSearch;
use super::nested::{HIVE_NULL, hive_separators};
use super::sample::{Line, TextSample, Trial, is_typed};
use super::tokenizer::TextDialect;
use crate::base::error::{Result, bail, error};
use crate::files::blocks::{TextLayout, after_last_line, after_line};
use crate::files::content::Opening;
use crate::files::input::{ENCODING_OPTION_HINT, Head, InputFile};
use crate::files::limits::MAX_COLUMNS;
use crate::files::names::shown;
use crate::files::options::ReadOptions;
use crate::files::values::Rules;

pub struct Sniffed {
    /// With every cell as a field, and no spellings.
    pub file: TextFile,
    pub header: Option<Vec<String>>,
    pub warnings: Vec<String>,
}

/// Returns `None` if the file has no text.
pub fn sniff(
    input: &InputFile,
    head: &Head,
    flavor: Flavor,
    opening: Opening,
) -> Result<Option<Sniffed>> {
    let options = opening.options;
    let name = &input.name;
    let text = checked_lines(input, head, options)?;

    // The dialect.
    let mut start = 0;
    for _ in 0..options.skip.unwrap_or(0).min(text.len()) {
        start = after_line(text, start);
    }
    let mut delimiter = options.delimiter.clone();
    // Excel takes its delimiter from a first line such as `sep=;`.
    if let [b's', b'e', b'p', b'=', declared, b'\r' | b'\n', ..] = text[start..] {
        delimiter.get_or_insert(vec![declared]);
        start = after_line(text, start);
    }
    if flavor == Flavor::Hive {
        delimiter.get_or_insert(vec![HIVE_DELIMITER]);
    }
    let sample = TextSample { text, start, is_whole: head.is_whole };
    let mut trial = best_trial(sample, delimiter, flavor, opening);
    if trial.lines.is_empty() && head.is_whole {
        return Ok(None);
    }
    // Hive text of one column shows no delimiter, so only its name can tell.
    let is_hive = flavor == Flavor::Hive
        || trial.dialect.delimiter == [HIVE_DELIMITER]
        || trial.width == 1 && flavor == Flavor::Unknown && has_hadoop_name(name);

    // The lines that are not rows: comments, titles and the header.
    let mut warnings = Vec::new();
    if options.comment.is_none()
        && !is_hive
        && let Some(width) = infer_comments(text, &trial, options)
    {
        trial.lines.retain(|line| !is_comment(text, line, &trial.dialect, width));
        trial.dialect.comment = Some(b'#');
        trial.dialect.inferred_comment_width = Some(width);
        warnings.push(format!(
            "{name}: lines that begin with # were skipped as comments; comment = '' keeps them"
        ));
    }
    let Trial { mut dialect, mut lines, width } = trial;
    let search = HeaderSearch { lines: &lines, width, target: opening.target };
    let has_header = options.header.or(is_hive.then_some(false));
    let header = search.find(has_header, options);
    if let Some(header) = header {
        refuse_doubtful_title(text, &search, header, name)?;
    }
    let (titles, table) = lines.split_at(header.unwrap_or(0));
    if let Some(title) = titles.iter().find_map(|line| line.filled().next()) {
        let title = shown(title);
        warnings.push(format!("{name}: the lines above the header were skipped, from {title}"));
    }

    // The rows.
    let width = row_width(table, width);
    if width > MAX_COLUMNS {
        bail!(Limit, "{name} has more than {MAX_COLUMNS} columns");
    }
    if is_hive {
        dialect.quote = options.quote.flatten();
        if width == 1 {
            dialect.delimiter = options.delimiter.clone().unwrap_or(vec![HIVE_DELIMITER]);
        }
    }
    let rows = &table[usize::from(header.is_some())..];
    let rows_start = header.map_or(start, |header| lines[header].end);
    let skipped_lines = lines_begun(text, rows_start).max(options.skip.unwrap_or(0));
    let usual_nulls =
        if is_hive { vec![HIVE_NULL.to_vec()] } else { vec![Vec::new(), HIVE_NULL.to_vec()] };
    let keeps_empty_rows = options.keep_empty_rows || is_hive || width == 1;
    let file = TextFile {
        layout: TextLayout { skipped_lines, ..TextLayout::of(head) },
        dialect,
        rules: Rules {
            nulls: if options.nulls.is_empty() { usual_nulls } else { options.nulls.clone() },
            trims: options.trim.unwrap_or(!is_hive && is_padded(rows)),
            quotes_everything: header.is_some() && quotes_everything(table),
            has_base64: is_hive,
            ..Rules::default()
        },
        separators: is_hive.then(hive_separators),
        fields: TextField::first(width),
        width,
        pads_short_rows: options.null_padding,
        last_takes_rest: false,
        tail: if keeps_empty_rows { Tail::Nothing } else { Tail::EmptyRows },
    };
    let header = header.map(|header| lines.swap_remove(header).cells);
    Ok(Some(Sniffed { file, header, warnings }))
}

/// The whole lines of the head. Fails if they are not text.
fn checked_lines<'a>(input: &InputFile, head: &'a Head, options: &ReadOptions) -> Result<&'a [u8]> {
    let end = if head.is_whole { head.text.len() } else { after_last_line(&head.text) };
    let text = &head.text[..end];
    let zeros = text.iter().filter(|&&byte| byte == 0).count();
    if zeros > text.len() / 64 + 1 && options.delimiter.as_deref() != Some(b"\0") {
        let error = error!(
            Data,
            "{} is not text, nor any format that skep reads: it has zero bytes", input.name
        );
        let hint = format!("if it is UTF-16 without a byte-order mark, {ENCODING_OPTION_HINT}");
        return Err(error.with_hint(hint));
    }
    if let Err(error) = str::from_utf8(text) {
        let line = lines_begun(text, error.valid_up_to() + 1);
        return Err(input.undecodable(line as u64, head.encoding));
    }
    Ok(text)
}

/// If the lines that begin with `#` are comments, the width from which such a line would be a row.
fn infer_comments(text: &[u8], trial: &Trial, options: &ReadOptions) -> Option<usize> {
    if trial.width <= 1 {
        return None;
    }
    // With null_padding, a line of any width may be a row.
    let width = if options.null_padding { 2 } else { trial.width };
    // Those at the very top prove nothing: they may be a title or the header.
    let is_marked = |line: &&Line| text[line.start] == b'#';
    let mut later = trial.lines.iter().skip_while(is_marked).filter(is_marked).peekable();
    later.peek()?;
    later.all(|line| is_comment(text, line, &trial.dialect, width)).then_some(width)
}

fn is_comment(text: &[u8], line: &Line, dialect: &TextDialect, width: usize) -> bool {
    // A quote in a comment may have made one row of several lines.
    let first_line = &text[line.start..after_line(text, line.start)];
    text[line.start] == b'#' && dialect.is_plainly_comment(first_line, width)
}

fn refuse_doubtful_title(
    text: &[u8],
    search: &HeaderSearch,
    header: usize,
    name: &str,
) -> Result<()> {
    let Some(doubtful) = search.title_that_may_be_a_row(header) else { return Ok(()) };
    let number = lines_begun(text, doubtful.start + 1);
    let above = lines_begun(text, search.lines[header].start);
    let hint = format!(
        "give the option skip as {above} if it is a title, or header as false if it is a row"
    );
    Err(error!(Data, "{name}, line {number}: this may be a title or a row").with_hint(hint))
}

/// The most cells that a row may have. `table` begins with the header, or else the first row.
fn row_width(table: &[Line], commonest: usize) -> usize {
    let first_width = table.first().map_or(1, |line| line.cells.len());
    // Every row may end with a delimiter that the header lacks.
    let has_spare_end =
        table.iter().skip(1).all(|line| line.cells.iter().skip(first_width).all(String::is_empty));
    if has_spare_end { first_width.max(commonest) } else { first_width }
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

/// Whether even numbers are quoted. Quotes then cannot tell the empty string from NULL.
fn quotes_everything(table: &[Line]) -> bool {
    table.iter().all(|line| line.quoted == line.cells.len())
        && table.iter().flat_map(Line::filled).any(is_typed)
}

/// Whether a space follows every delimiter, or precedes every one, or pads cells to one width.
fn is_padded(rows: &[Line]) -> bool {
    let has_padding =
        |line: &Line| line.padded_before + line.padded_after > 0 && line.cells.len() > 1;
    let is_spaced = |line: &Line| {
        let gaps = line.filled_count().saturating_sub(1 + line.quoted);
        line.padded_before >= gaps || line.padded_after >= gaps
    };
    let length = |line: &Line| line.end - line.start;
    let is_aligned = rows.len() > 2 && rows.iter().all(|line| length(line) == length(&rows[0]));
    rows.iter().any(has_padding) && (is_aligned || rows.iter().all(is_spaced))
}
