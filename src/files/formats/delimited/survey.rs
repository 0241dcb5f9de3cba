//! Reads a delimited file's values once before the query does, to learn its columns' types and spellings.
//!
//! Inference reads all of a file's share of the sample. With the types given, the first block is enough unless it
//! leaves a spelling open.

use std::sync::Arc;

use super::file::TextFile;
use super::reader::Grid;
use super::sniff::Sniffed;
use crate::base::error::Result;
use crate::files::blocks::{Block, Blocks};
use crate::files::content::{Opened, Opening};
use crate::files::input::{Head, Input};
use crate::files::names::{distinct_names, match_fields};
use crate::files::values::{DecimalMark, Evidence, Spelling};
use crate::types::DataType;

const FIRST_BLOCK_BYTES: usize = 128 << 10;
const BLOCK_BYTES: usize = 4 << 20;

pub fn survey(input: &Input, head: &Head, sniffed: Sniffed, opening: Opening) -> Result<Opened> {
    let (Sniffed { mut file, header, mut warnings }, options) = (sniffed, opening.options);
    let shared = Arc::new(file.clone());
    let gather = |block_bytes, share| -> Result<Vec<Evidence>> {
        let look = |block| look_at(&shared, block, input, &options.spelling.patterns);
        let blocks = Blocks::new(input, shared.clone(), &shared.layout, block_bytes).survey(
            share,
            opening.threads,
            look,
        )?;
        let mut all = vec![Evidence::default(); shared.width];
        blocks
            .iter()
            .for_each(|block| all.iter_mut().zip(block).for_each(|(all, more)| all.merge(more)));
        Ok(all)
    };
    let is_inferring = opening.target.is_none() && !options.all_text;
    let mut evidence = if is_inferring {
        gather(BLOCK_BYTES, opening.sample_share)?
    } else {
        gather(FIRST_BLOCK_BYTES, 0.0)?
    };

    let name_at = |position: usize| {
        header
            .as_ref()
            .and_then(|names| names.get(position))
            .map_or(String::new(), |n| n.to_lowercase())
    };
    let is_unused = |position: usize| {
        name_at(position).is_empty()
            && evidence[position].data_type(&Spelling::default()) == DataType::Null
    };
    let used = match (&header, opening.target) {
        (Some(names), _) if names.iter().any(|name| !name.is_empty()) => {
            let first = (0..file.width).position(|position| !is_unused(position)).unwrap_or(0);
            first
                ..(0..file.width)
                    .rposition(|position| !is_unused(position))
                    .map_or(file.width, |last| last + 1)
        }
        // A row of the wrong width is reported when it is read, with its line.
        (_, Some(columns)) => 0..columns.len().max(1),
        _ => 0..file.width,
    };
    if header.is_none() && opening.target.is_some() {
        let has_spare_end = (used.end..file.width).all(is_unused);
        file.width = if has_spare_end { file.width.max(used.end) } else { used.end };
    }
    let mut names = distinct_names(used.clone().map(name_at));
    names.iter_mut().zip(&options.names).for_each(|(name, given)| name.clone_from(given));

    // A column that is read as text says nothing of how the others are spelt.
    let mut is_text = vec![false; names.len()];
    if let Some(columns) = opening.target {
        let wanted: Vec<_> = columns.iter().map(|column| &column.name).collect();
        let fields = if header.is_some() {
            match_fields(&names, &wanted).0
        } else {
            (0..columns.len()).map(Some).collect()
        };
        is_text.fill(true);
        for (field, column) in fields.into_iter().zip(columns) {
            field.into_iter().for_each(|field| is_text[field] = column.data_type.is_text());
        }
    }
    let settle = |evidence: &mut Vec<Evidence>| {
        evidence.resize(evidence.len().max(used.end), Evidence::default());
        spellings(&file, &evidence[used.clone()], &is_text, opening)
    };
    let (mut spelling, mut by_column) = settle(&mut evidence);
    let is_open = |(evidence, spelling): (&Evidence, &Spelling)| evidence.is_unsettled(spelling);
    let may_have_commas = file.dialect.delimiter == b";" && spelling.mark.is_none();
    let is_unsettled =
        may_have_commas || evidence[used.clone()].iter().zip(&by_column).any(is_open);
    if !is_inferring && is_unsettled && head.estimated_bytes > FIRST_BLOCK_BYTES as u64 {
        evidence = gather(BLOCK_BYTES, opening.sample_share)?;
        (spelling, by_column) = settle(&mut evidence);
    }

    let mut fields = Vec::new();
    for (index, (name, evidence)) in names.into_iter().zip(&evidence[used.clone()]).enumerate() {
        let data_type = evidence.data_type(&by_column[index]);
        let is_inferred = is_inferring && !options.types.iter().any(|(typed, _)| *typed == name);
        by_column[index].refuses_codes = is_inferred && opening.sample_share < 1.0;
        by_column[index].doubts_points = file.dialect.delimiter == b";";
        let remark = match data_type {
            _ if is_text[index] || options.all_text => None,
            DataType::String => {
                evidence.why_text().filter(|_| is_inferred).map(|why| format!("is STRING, because {why}"))
            }
            _ if evidence.has_short_years() && options.spelling.first_year.is_none() => {
                Some("has years of two digits, which were read as 1969 to 2029; two_digit_years moves them".into())
            }
            _ => None,
        };
        warnings.extend(remark.map(|remark| format!("{}: column {name} {remark}", input.name)));
        fields.push((name, data_type));
    }
    file.fields = used.zip(by_column).collect();
    Ok(Opened {
        fields,
        is_named: header.is_some() || !options.names.is_empty(),
        spelling,
        warnings,
        content: Arc::new(file),
    })
}

/// What the file as a whole shows, and the spelling of each column: the user's word, its own values', its neighbours'.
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

fn look_at(
    file: &TextFile,
    mut block: Block,
    input: &Input,
    patterns: &[String],
) -> Result<Vec<Evidence>> {
    block.check_encoding(block.text.len(), input, &file.layout)?;
    let mut columns = vec![Evidence::default(); file.width];
    let text = &block.text.clone()[..];
    let (mut grid, mut rows_before) = (Grid::new(file, text.len()), 0);
    while grid.advance(file, text) {
        let is_early = block.is_first && rows_before < Evidence::EARLY_ROWS;
        let is_regular = grid.rows.iter().all(|row| row.fields == file.width && row.flaw.is_none());
        let is_sound = |row: usize| {
            is_regular || grid.rows[row].flaw.is_none() && grid.rows[row].fields <= file.width
        };
        for (position, evidence) in columns.iter_mut().enumerate() {
            for (row, span) in grid.column(position).iter().enumerate() {
                if evidence.is_surely_text() {
                    break;
                }
                if let Some(value) =
                    file.rules.trimmed(&text[span.range()]).filter(|_| is_sound(row))
                    && evidence.observe(value, patterns, is_early)
                    && evidence.first_text.is_none()
                {
                    evidence.first_text = Some((
                        block.line_at(grid.rows[row].start),
                        String::from_utf8_lossy(value).into(),
                    ));
                }
            }
        }
        rows_before += grid.rows.len();
    }
    Ok(columns)
}
