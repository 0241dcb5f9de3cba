//! Opens a text file of a table, which guesses nothing.
//!
//! Delimited rows go to the reader that CSV shares. Those of the other SerDes are split one by one.

use std::ops::Range;
use std::sync::Arc;

use super::declared::HiveFormat;
use super::open_csv::USUAL_ESCAPE;
use super::serde::TextSerDe;
use crate::base::error::Result;
use crate::catalog::Table;
use crate::files::blocks::{BlockReader, TextBlock, TextLayout};
use crate::files::content::{Content, OpenedFile, Opening, ScanRequest};
use crate::files::faults::BatchFaults;
use crate::files::formats::delimited::{Tail, TextDialect, TextField, TextFile, Tokenizer};
use crate::files::input::InputFile;
use crate::files::piece::{Batches, FilePiece, batches_from};
use crate::files::policy::FaultPolicy;
use crate::types::BATCH_ROWS;

/// Opens a file whose rows are said to have a field for each column of the opening's target.
pub fn open_declared(input: &InputFile, table: &Table, opening: Opening) -> Result<OpenedFile> {
    const HEAD_BYTES: usize = 16 << 10;
    let mut format = HiveFormat::declared(&table.file_format, &table.properties)?;
    let head = input.head(Some(format.encoding), HEAD_BYTES)?;
    format.settle_delimiter(&head.text);
    let serde = TextSerDe::new(table, format, opening)?;

    let TextSerDe { format, width, last_takes_rest, .. } = &serde;
    let field = |position| TextField { position, spelling: serde.spelling.clone() };
    let mut file = TextFile {
        layout: TextLayout { skipped_lines: format.header_lines, ..TextLayout::of(&head) },
        dialect: format.dialect.clone(),
        rules: serde.rules.clone(),
        separators: format.separators.clone(),
        fields: (0..*width).map(field).collect(),
        // One cell more lets a row end with a delimiter.
        width: width + usize::from(!last_takes_rest || *width == 0),
        pads_short_rows: false,
        last_takes_rest: *last_takes_rest,
        tail: Tail::Lines(format.footer_lines),
    };
    let width = *width;
    if serde.is_delimited() {
        return Ok(OpenedFile::by_position(width, Arc::new(file)));
    }

    // Hive cuts a file into lines first. Otherwise a field that begins with a quote may hold some.
    let TextDialect { quote, escape, .. } = &mut file.dialect;
    *quote = quote.filter(|_| opening.options.policy != FaultPolicy::NullOrCut);
    *escape = quote.map(|_| escape.unwrap_or(USUAL_ESCAPE));
    Ok(OpenedFile::by_position(width, Arc::new(SerDeFile { file: Arc::new(file), serde })))
}

#[derive(Debug)]
struct SerDeFile {
    /// It says only where rows end.
    file: Arc<TextFile>,
    serde: TextSerDe,
}

impl Content for SerDeFile {
    fn estimated_rows(&self) -> u64 {
        self.file.layout.estimated_rows
    }

    fn pieces(self: Arc<Self>, request: Arc<ScanRequest>) -> Vec<FilePiece> {
        let blocks = BlockReader::for_scan(&request, self.file.clone(), &self.file.layout);
        blocks.into_pieces(move |block| Ok(self.clone().read(request.clone(), block)))
    }
}

impl SerDeFile {
    fn read(self: Arc<Self>, request: Arc<ScanRequest>, mut block: TextBlock) -> Batches {
        let text = block.text.clone();
        let mut position = 0;
        batches_from(move || {
            let file = &self.file;
            let mut tokenizer = Tokenizer::new(&text, position, &file.dialect);
            let rows = std::iter::from_fn(|| tokenizer.next_row(|_, _| {})).take(BATCH_ROWS);
            let rows: Vec<_> =
                rows.map(|row| without_line_end(&text, row.start..row.end)).collect();
            position = tokenizer.position;
            block.check_encoding_under(&file.rules, position, &request.input, &file.layout)?;
            if rows.is_empty() {
                return Ok(None);
            }
            let mut faults = BatchFaults::new(&request);
            let batch = self.serde.read_rows(&text, &rows, &request, &mut faults)?;
            let locate = &mut |row: usize| block.place(&text, rows[row].clone());
            faults.apply_policy(batch, &request, locate).map(Some)
        })
    }
}

fn without_line_end(text: &[u8], row: Range<usize>) -> Range<usize> {
    let line = &text[row.clone()];
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    let line = line.strip_suffix(b"\r").unwrap_or(line);
    row.start..row.start + line.len()
}
