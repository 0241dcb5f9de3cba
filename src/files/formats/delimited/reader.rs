//! Parses one block of delimited text, a batch at a time: first where the cells are, then each column in turn.

use std::sync::Arc;

use super::file::{Tail, TextFile};
use super::nested;
use super::tokenizer::{Flaw, Row, Tokenizer};
use crate::base::error::Result;
use crate::files::blocks::{Block, Blocks};
use crate::files::content::{Batches, Content, Piece, Request, Wanted, batches_from};
use crate::files::faults::{Fault, Faults};
use crate::files::formats::json;
use crate::files::input::ENCODING_PROPERTY_HINT;
use crate::files::policy::Event;
use crate::files::values::{Cells, Misfit, Reading, Span};
use crate::types::{BATCH_ROWS, Batch, Column, DataType};

/// The cells of some rows, column by column.
pub struct Grid {
    spans: Vec<Span>,
    /// The distance from one column to the next. It is not a power of two, so columns do not contend for cache sets.
    stride: usize,
    most_rows: usize,
    pub rows: Vec<Row>,
    position: usize,
}

impl Grid {
    pub fn new(file: &TextFile, text_bytes: usize) -> Self {
        const MOST_CELLS: usize = 1 << 19;
        let most_rows = BATCH_ROWS.min(MOST_CELLS / file.width).min(text_bytes).max(1);
        let stride = most_rows + 8;
        Self {
            spans: vec![Span::ABSENT; stride * (file.width + 1)],
            stride,
            most_rows,
            rows: Vec::new(),
            position: 0,
        }
    }

    /// Moves on to the next rows of `text`, and says whether there were any.
    pub fn advance(&mut self, file: &TextFile, text: &[u8]) -> bool {
        let (width, stride, spans) = (file.width, self.stride, &mut self.spans[..]);
        // With one column, a blank line is how a NULL is written.
        let skips_blank_lines = file.separators.is_none() && !file.rules.is_hive && width > 1;
        let mut tokenizer = Tokenizer::new(text, self.position, &file.dialect);
        self.rows.clear();
        while self.rows.len() < self.most_rows {
            let index = self.rows.len();
            // Cells past the width all go to one spare column.
            let Some(row) =
                tokenizer.next_row(|field, span| spans[field.min(width) * stride + index] = span)
            else {
                break;
            };
            if row.fields < width {
                if skips_blank_lines
                    && row.fields == 1
                    && text[row.start..row.end].trim_ascii().is_empty()
                {
                    continue;
                }
                (row.fields..width).for_each(|field| spans[field * stride + index] = Span::ABSENT);
            } else if row.fields > width && file.last_takes_rest {
                let (last, rest) = (
                    spans[(width - 1) * stride + index].range(),
                    spans[width * stride + index].range(),
                );
                spans[(width - 1) * stride + index] =
                    Span::new(last.start, rest.end).escaped_if(file.dialect.escape.is_some());
            }
            self.rows.push(row);
        }
        self.position = tokenizer.position;
        !self.rows.is_empty()
    }

    pub fn column(&self, position: usize) -> &[Span] {
        &self.spans[position * self.stride..][..self.rows.len()]
    }
}

impl Content for TextFile {
    fn estimated_rows(&self) -> u64 {
        self.layout.estimated_rows
    }

    fn pieces(self: Arc<Self>, request: Arc<Request>) -> Vec<Piece> {
        let blocks = Blocks::new(&request.input, self.clone(), &self.layout, request.block_bytes);
        blocks.into_pieces(move |block| read(self.clone(), request.clone(), block))
    }
}

fn read(file: Arc<TextFile>, request: Arc<Request>, mut block: Block) -> Result<Batches> {
    if file.tail == Tail::EmptyRows {
        let lines = block.dropped.split(|&byte| byte == b'\n' || byte == b'\r');
        match lines.filter(|line| line.contains(&file.dialect.delimiter[0])).count() {
            0 => {}
            count => {
                request.count(Event::EmptyRowAtEnd, count as u64, 0, request.input.name.to_string())
            }
        }
    }
    let (text, mut grid) = (block.text.clone(), Grid::new(&file, block.text.len()));
    Ok(batches_from(move || {
        let has_rows = grid.advance(&file, &text);
        if !file.rules.checks_each_string {
            let checked = block.check_encoding(grid.position, &request.input, &file.layout);
            checked.map_err(|error| {
                if file.rules.is_hive { error.with_hint(ENCODING_PROPERTY_HINT) } else { error }
            })?;
        }
        if !has_rows {
            return Ok(None);
        }
        let (cells, mut faults) =
            (Cells { block: &text, escapes: file.dialect.escapes() }, Faults::new(&request));
        check_rows(&file, &grid, &text, &request, &mut faults);
        let columns = request
            .fields
            .iter()
            .map(|wanted| read_column(&file, &grid, cells, wanted, &request, &mut faults));
        let batch = Batch::new(columns.collect(), grid.rows.len());
        faults
            .settle(batch, &request, &mut |row| {
                block.place(&text, grid.rows[row].start..grid.rows[row].end)
            })
            .map(Some)
    }))
}

fn read_column(
    file: &TextFile,
    grid: &Grid,
    cells: Cells,
    wanted: &Wanted,
    request: &Request,
    faults: &mut Faults,
) -> Column {
    let (position, spelling) = &file.fields[wanted.field];
    let spelling = &spelling.or(&request.spelling);
    let (spans, reading) = (
        grid.column(*position),
        Reading { data_type: &wanted.data_type, rules: &file.rules, spelling },
    );
    let report = &mut |row, text: &[u8], data_type: &DataType, misfit: Misfit| {
        faults.add_misfit(row, &wanted.name, text, data_type, misfit);
    };
    match &file.separators {
        Some(separators) => {
            nested::read_column(cells, spans, reading, separators, file.dialect.escape, report)
        }
        None if wanted.data_type.is_nested() => json::read_cells(cells, spans, reading, report),
        None => cells.read(spans, reading, report),
    }
}

fn check_rows(file: &TextFile, grid: &Grid, text: &[u8], request: &Request, faults: &mut Faults) {
    let least = file.fields.last().map_or(0, |(position, _)| position + 1);
    let counted = |row: &Row| {
        format!(
            "the row has {} field{}, not {least}",
            row.fields,
            if row.fields == 1 { "" } else { "s" }
        )
    };
    let is_filled = |span: Span| !text[span.range()].trim_ascii().is_empty();
    let spare = |index: usize, span: Span| {
        let hint = "does a value hold the delimiter without quotes around it?";
        Fault {
            value: None,
            ..Fault::of_row(
                format!("{}; one too many is {}", counted(&grid.rows[index]), shown(text, span)),
                hint,
            )
        }
    };
    for (index, row) in grid.rows.iter().enumerate() {
        if let Some(flaw) = row.flaw {
            let reason = if flaw == Flaw::OpenQuote {
                "a quote is never closed"
            } else {
                "text follows a closing quote"
            };
            let hint = "the options quote and escape say how the file quotes; quote = '' means that it does not";
            faults.add(index, Event::LostValue, &|| Fault::of_row(reason.into(), hint));
        } else if row.fields < least && !file.pads_short_rows {
            let missing =
                request.fields.iter().filter(|wanted| file.fields[wanted.field].0 >= row.fields);
            let column = missing.min_by_key(|wanted| wanted.field).map(|wanted| &wanted.name);
            let hint = if text[row.start] == b'#' {
                "if lines that begin with # are comments, give the option comment as '#'"
            } else {
                "the option null_padding fills short rows with NULLs, and rejects_table or ignore_errors sets them aside"
            };
            faults.add(index, Event::ShortRow, &|| Fault {
                column: column.cloned(),
                ..Fault::of_row(
                    format!("{}: {}", counted(row), shown(text, Span::new(row.start, row.end))),
                    hint,
                )
            });
        } else if row.fields > file.width && !file.last_takes_rest {
            faults.add(index, Event::LongRow, &|| spare(index, grid.column(file.width)[index]));
        }
    }
    let is_field =
        |position: &usize| file.fields.binary_search_by_key(position, |field| field.0).is_ok();
    for position in (0..file.width).filter(|position| !is_field(position)) {
        for (index, &span) in
            grid.column(position).iter().enumerate().filter(|(_, span)| is_filled(**span))
        {
            faults.add(index, Event::LongRow, &|| spare(index, span));
        }
    }
}

fn shown(text: &[u8], span: Span) -> String {
    crate::files::names::shown(
        String::from_utf8_lossy(&text[span.range()]).trim_end_matches(['\r', '\n']),
    )
}
