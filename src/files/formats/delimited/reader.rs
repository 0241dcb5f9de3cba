//! Parses one block of delimited text, a batch at a time: first where the cells are, then each
//! column in turn.

use std::sync::Arc;

use super::file::{Tail, TextField, TextFile};
use super::grid::Grid;
use super::nested;
use super::tokenizer::{Flaw, RowExtent};
use crate::base::error::Result;
use crate::files::blocks::{BlockReader, TextBlock};
use crate::files::content::{Content, RequestedField, ScanRequest};
use crate::files::faults::{BatchFaults, Fault};
use crate::files::formats::json;
use crate::files::piece::{Batches, FilePiece, batches_from};

use crate::files::policy::Event;
use crate::files::values::{ColumnSpec, Misfit, Span, TextCells};
use crate::types::{Batch, Column, DataType};

impl Content for TextFile {
    fn estimated_rows(&self) -> u64 {
        self.layout.estimated_rows
    }

    fn pieces(self: Arc<Self>, request: Arc<ScanRequest>) -> Vec<FilePiece> {
        let blocks = BlockReader::for_scan(&request, self.clone(), &self.layout);
        blocks.into_pieces(move |block| read(self.clone(), request.clone(), block))
    }
}

fn read(file: Arc<TextFile>, request: Arc<ScanRequest>, mut block: TextBlock) -> Result<Batches> {
    if file.tail == Tail::EmptyRows {
        // The empty rows that were cut off the end of the file get a warning. Blank lines do not.
        let lines = block.dropped.split(|&byte| byte == b'\n' || byte == b'\r');
        let count = lines.filter(|line| line.contains(&file.dialect.delimiter[0])).count();
        if count > 0 {
            request.count(Event::EmptyRowAtEnd, count as u64, 0, request.input.name.to_string());
        }
    }
    let text = block.text.clone();
    let mut grid = Grid::new(&file, block.text.len());
    let fields = request.fields.iter().map(|wanted| file.fields[wanted.field].position);
    let positions: Vec<_> = fields.chain(file.positions_without_field()).collect();
    Ok(batches_from(move || {
        let has_rows = grid.advance(&file, &text, &positions);
        block.check_encoding_under(&file.rules, grid.position, &request.input, &file.layout)?;
        if !has_rows {
            return Ok(None);
        }
        let cells = TextCells { block: &text, escapes: file.dialect.escapes() };
        let mut faults = BatchFaults::new(&request);
        check_rows(&file, &grid, &text, &request, &mut faults);
        let columns = request
            .fields
            .iter()
            .map(|wanted| read_column(&file, &grid, cells, wanted, &request, &mut faults));
        let batch = Batch::new(columns.collect(), grid.rows.len());
        faults
            .apply_policy(batch, &request, &mut |row| {
                block.place(&text, grid.rows[row].start..grid.rows[row].end)
            })
            .map(Some)
    }))
}

fn read_column(
    file: &TextFile,
    grid: &Grid,
    cells: TextCells,
    wanted: &RequestedField,
    request: &ScanRequest,
    faults: &mut BatchFaults,
) -> Column {
    let TextField { position, spelling } = &file.fields[wanted.field];
    let spelling = &spelling.or(&request.spelling);
    let spans = grid.column(*position);
    let spec = ColumnSpec { data_type: &wanted.data_type, rules: &file.rules, spelling };
    let report = &mut |row, text: &[u8], data_type: &DataType, misfit: Misfit| {
        faults.add_misfit(row, &wanted.name, text, data_type, misfit);
    };
    match &file.separators {
        Some(separators) => {
            nested::read_column(cells, spans, spec, separators, file.dialect.escape, report)
        }
        None if wanted.data_type.is_nested() => json::read_cells(cells, spans, spec, report),
        None => cells.read(spans, spec, report),
    }
}

/// Notes the rows that have bad quotes, or too few or too many cells.
fn check_rows(
    file: &TextFile,
    grid: &Grid,
    text: &[u8],
    request: &ScanRequest,
    faults: &mut BatchFaults,
) {
    let least_cells = file.fields.last().map_or(0, |field| field.position + 1);
    let describe_count = |row: &RowExtent| {
        format!(
            "the row has {} field{}, not {least_cells}",
            row.fields,
            if row.fields == 1 { "" } else { "s" }
        )
    };
    let is_filled = |span: Span| !text[span.range()].trim_ascii().is_empty();
    let spare_cell = |index: usize, span: Span| {
        let hint = "does a value hold the delimiter without quotes around it?";
        let reason =
            format!("{}; one too many is {}", describe_count(&grid.rows[index]), shown(text, span));
        Fault::of_row(reason, hint)
    };
    for (index, row) in grid.rows.iter().enumerate() {
        if let Some(flaw) = row.flaw {
            let reason = if flaw == Flaw::OpenQuote {
                "a quote is never closed"
            } else {
                "text follows a closing quote"
            };
            let hint = "the options quote and escape say how the file quotes; quote = '' means \
                that it does not";
            faults.add(index, Event::LostValue, &|| Fault::of_row(reason.into(), hint));
        } else if row.fields < least_cells && !file.pads_short_rows {
            // The fault names the first wanted column that the row lacks.
            let missing = request
                .fields
                .iter()
                .filter(|wanted| file.fields[wanted.field].position >= row.fields);
            let column = missing.min_by_key(|wanted| wanted.field).map(|wanted| &wanted.name);
            let hint = if text[row.start] == b'#' {
                "if lines that begin with # are comments, give the option comment as '#'"
            } else {
                "the option null_padding fills short rows with NULLs, and rejects_table or \
                 ignore_errors sets them aside"
            };
            faults.add(index, Event::ShortRow, &|| Fault {
                column: column.cloned(),
                ..Fault::of_row(
                    format!(
                        "{}: {}",
                        describe_count(row),
                        shown(text, Span::new(row.start, row.end))
                    ),
                    hint,
                )
            });
        } else if row.fields > file.width && !file.last_takes_rest {
            faults
                .add(index, Event::LongRow, &|| spare_cell(index, grid.column(file.width)[index]));
        }
    }
    for position in file.positions_without_field() {
        for (index, &span) in
            grid.column(position).iter().enumerate().filter(|(_, span)| is_filled(**span))
        {
            faults.add(index, Event::LongRow, &|| spare_cell(index, span));
        }
    }
}

fn shown(text: &[u8], span: Span) -> String {
    crate::files::names::shown(
        String::from_utf8_lossy(&text[span.range()]).trim_end_matches(['\r', '\n']),
    )
}
