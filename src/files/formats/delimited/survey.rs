//! Reads a delimited file's values once before the query does, to learn its columns' types and
//! spellings.
//!
//! Inference reads all of a file's share of the sample. With the types given, the first block is
//! enough unless it leaves a spelling open.

use std::ops::Range;
use std::sync::Arc;

use super::file::{TextField, TextFile};
use super::grid::Grid;
use super::sniff::Sniffed;
use crate::base::error::Result;
use crate::catalog::TableColumn;
use crate::files::blocks::{BlockReader, FIRST_BLOCK_BYTES, SURVEY_BLOCK_BYTES, TextBlock};
use crate::files::content::{OpenedFile, Opening};
use crate::files::input::{Head, InputFile};
use crate::files::names::{distinct_names, match_fields};
use crate::files::options::ReadOptions;
use crate::files::values::{DecimalMark, Evidence, MissingMarkers, Spelling};
use crate::types::DataType;

pub fn survey(
    input: &InputFile,
    head: &Head,
    sniffed: Sniffed,
    opening: Opening,
) -> Result<OpenedFile> {
    let Sniffed { mut file, header, mut warnings } = sniffed;
    let options = opening.options;
    let as_sniffed = Arc::new(file.clone());
    let survey_sample =
        || gather(&as_sniffed, input, SURVEY_BLOCK_BYTES, opening.sample_share, opening);
    let is_inferring = opening.target.is_none() && !options.all_text;
    let mut evidence = if is_inferring {
        survey_sample()?
    } else {
        gather(&as_sniffed, input, FIRST_BLOCK_BYTES, 0.0, opening)?
    };

    // Which cells are fields, and what they are called.
    let header = header.as_deref();
    let positions = choose_fields(&mut file, header, &evidence, opening.target);
    let mut names = distinct_names(positions.clone().map(|position| name_at(header, position)));
    for (name, given) in names.iter_mut().zip(&options.names) {
        name.clone_from(given);
    }

    // How they are spelt. If the first block leaves that open, the rest of the sample may tell.
    let is_text = fields_read_as_text(&names, header, opening.target);
    let spellings_from = |evidence: &mut Vec<Evidence>| {
        // A table may have more columns than the first rows have cells.
        evidence.resize(evidence.len().max(positions.end), Evidence::default());
        spellings(&file, &evidence[positions.clone()], &is_text, opening)
    };
    let (mut spelling, mut by_column) = spellings_from(&mut evidence);
    let is_ambiguous =
        |(evidence, spelling): (&Evidence, &Spelling)| evidence.is_ambiguous(spelling);
    // Semicolons are the delimiter of those who write decimal commas.
    let has_semicolons = file.dialect.delimiter == b";";
    let needs_more_rows = has_semicolons && spelling.mark.is_none()
        || evidence[positions.clone()].iter().zip(&by_column).any(is_ambiguous);
    if !is_inferring && needs_more_rows && head.estimated_bytes > FIRST_BLOCK_BYTES as u64 {
        evidence = survey_sample()?;
        (spelling, by_column) = spellings_from(&mut evidence);
    }

    // Their types.
    let mut fields = Vec::new();
    for (index, (name, evidence)) in names.into_iter().zip(&evidence[positions.clone()]).enumerate()
    {
        let data_type = evidence.data_type(&by_column[index]);
        let is_inferred =
            is_inferring && !options.types.iter().any(|(typed, _)| *typed == name.to_lowercase());
        by_column[index].refuses_codes = is_inferred && opening.sample_share < 1.0;
        by_column[index].missing =
            if is_inferred { MissingMarkers::OfPeople } else { MissingMarkers::OfPrograms };
        by_column[index].doubts_points = has_semicolons;
        let remark = if is_text[index] || options.all_text {
            None
        } else if data_type == DataType::String {
            let why = evidence.why_text().filter(|_| is_inferred);
            why.map(|why| format!("is STRING, because {why}"))
        } else if evidence.has_short_years() && options.spelling.first_year.is_none() {
            Some(SHORT_YEARS_REMARK.into())
        } else {
            None
        };
        if let Some(remark) = remark {
            warnings.push(format!("{}: column {name} {remark}", input.name));
        }
        fields.push((name, data_type));
    }
    file.fields = positions
        .zip(by_column)
        .map(|(position, spelling)| TextField { position, spelling })
        .collect();
    let is_named = header.is_some() || !options.names.is_empty();
    Ok(OpenedFile { fields, is_named, spelling, warnings, content: Arc::new(file) })
}

const SHORT_YEARS_REMARK: &str =
    "has years of two digits, which were read as 1969 to 2029; two_digit_years moves them";

/// What the first `share` of a file shows about each cell of a row. It reads at least one block.
fn gather(
    file: &Arc<TextFile>,
    input: &InputFile,
    block_bytes: usize,
    share: f64,
    opening: Opening,
) -> Result<Vec<Evidence>> {
    let look = |block| look_at(file, block, input, opening.options);
    let blocks = BlockReader::new(input, file.clone(), &file.layout, block_bytes);
    let by_block = blocks.survey(share, opening, look)?;
    let mut columns = vec![Evidence::default(); file.width];
    for block in &by_block {
        for (column, more) in columns.iter_mut().zip(block) {
            column.merge(more);
        }
    }
    Ok(columns)
}

/// Empty if the header gives the cell no name.
fn name_at(header: Option<&[String]>, position: usize) -> String {
    header.and_then(|names| names.get(position)).cloned().unwrap_or_default()
}

/// The positions of the cells that are fields. A file that has a target and no header is given the
/// width of the target.
fn choose_fields(
    file: &mut TextFile,
    header: Option<&[String]>,
    evidence: &[Evidence],
    target: Option<&[TableColumn]>,
) -> Range<usize> {
    let is_used = |position: usize| {
        !name_at(header, position).is_empty()
            || evidence[position].has_missing_marker
            || evidence[position].data_type(&Spelling::default()) != DataType::Null
    };
    if header.is_some_and(|names| names.iter().any(|name| !name.is_empty())) {
        // Spreadsheets leave columns with no name and no value at either side of a table.
        let start = (0..file.width).position(is_used).unwrap_or(0);
        let end = (0..file.width).rposition(is_used).map_or(file.width, |last| last + 1);
        return start..end;
    }
    let Some(columns) = target else { return 0..file.width };
    // A row of the wrong width is reported when it is read, with its line.
    let end = columns.len().max(1);
    if header.is_none() {
        let has_spare_end = !(end..file.width).any(is_used);
        file.width = if has_spare_end { file.width.max(end) } else { end };
    }
    0..end
}

/// For each field, whether the target reads it as text or not at all. Such a field says nothing of
/// how the others are spelt.
fn fields_read_as_text(
    names: &[String],
    header: Option<&[String]>,
    target: Option<&[TableColumn]>,
) -> Vec<bool> {
    let Some(columns) = target else { return vec![false; names.len()] };
    let wanted: Vec<_> = columns.iter().map(|column| &column.name).collect();
    let fields = match header {
        Some(_) => match_fields(names, &wanted).fields,
        None => (0..columns.len()).map(Some).collect(),
    };
    let mut is_text = vec![true; names.len()];
    for (field, column) in fields.into_iter().zip(columns) {
        if let Some(field) = field {
            is_text[field] = column.data_type.is_text();
        }
    }
    is_text
}

/// The spelling that the file's columns agree on, and that of each column. For a column the options
/// count first, then its own values, then the other columns.
fn spellings(
    file: &TextFile,
    evidence: &[Evidence],
    is_text: &[bool],
    opening: Opening,
) -> (Spelling, Vec<Spelling>) {
    let own = evidence.iter().zip(is_text).map(|(evidence, &is_text)| {
        let is_text = is_text
            || opening.target.is_none()
                && evidence.data_type(&evidence.spelling()) == DataType::String;
        if is_text { Spelling::default() } else { evidence.spelling() }
    });
    let own: Vec<_> = own.collect();
    let shown = Spelling::agreed(own.iter());
    // Those who write decimal commas do not choose the comma to separate fields.
    let usual = Spelling {
        mark: (file.dialect.delimiter == b",").then_some(DecimalMark::Point),
        ..Spelling::default()
    };
    let by_column =
        own.iter().map(|own| opening.options.spelling.or(own).or(&shown).or(&usual)).collect();
    (shown, by_column)
}

/// What one block shows about each cell of a row.
fn look_at(
    file: &TextFile,
    mut block: TextBlock,
    input: &InputFile,
    options: &ReadOptions,
) -> Result<Vec<Evidence>> {
    let patterns = &options.spelling.patterns;
    block.check_encoding(block.text.len(), input, &file.layout)?;
    let mut columns = vec![Evidence::default(); file.width];
    let text = &block.text.clone()[..];
    let mut grid = Grid::new(file, text.len());
    let mut rows_before = 0;
    let skips_checks = patterns.is_empty() && !file.rules.has_numeric_null();
    // The columns whose values can still matter.
    let mut positions: Vec<_> = (0..file.width).collect();
    while !positions.is_empty() && grid.advance(file, text, &positions) {
        // Where bad rows are set aside, a late word among numbers is one. Otherwise it is a value.
        let settles_kind =
            !options.policy.rejects_rows() || block.is_first && rows_before < Evidence::EARLY_ROWS;
        let is_regular = grid.rows.iter().all(|row| row.fields == file.width && row.flaw.is_none());
        // In a row with bad quotes or too many cells, a value may be in the wrong column.
        let is_sound = |row: usize| {
            is_regular || grid.rows[row].flaw.is_none() && grid.rows[row].fields <= file.width
        };
        for &position in &positions {
            let evidence = &mut columns[position];
            let spans = grid.column(position);
            if is_regular && skips_checks && evidence.observe_usual(text, spans, settles_kind) {
                continue;
            }
            for (row, span) in spans.iter().enumerate() {
                if evidence.is_surely_text() {
                    break;
                }
                let Some(value) = file.rules.trimmed(&text[span.range()]).filter(|_| is_sound(row))
                else {
                    continue;
                };
                if MissingMarkers::OfPeople.contains(value) {
                    evidence.has_missing_marker = true;
                    continue;
                }
                let is_text = evidence.observe(value, patterns, settles_kind);
                if is_text && evidence.first_text.is_none() {
                    let line = block.line_at(grid.rows[row].start);
                    evidence.first_text = Some((line, String::from_utf8_lossy(value).into()));
                }
            }
        }
        rows_before += grid.rows.len();
        positions.retain(|&position| !columns[position].is_surely_text());
    }
    Ok(columns)
}
