//! JSON: an object on each line, objects over several lines, or one array of objects. Each object
//! is a row. Only the first form is written.

mod columns;
mod mapping;
mod read;
mod shape;
mod tape;
mod write;

pub use self::columns::read_cells;
use self::read::ValueRules;
use crate::base::error::Result;
use crate::catalog::Table;
use crate::files::content::{OpenedFile, Opening};
use crate::files::encoder::FileEncoder;
use crate::files::format::{Format, HEAD_BYTES, Probe};
use crate::files::input::InputFile;
use crate::files::line_encoder::LineEncoder;
use crate::files::properties::declared_encoding;
use crate::sql::FileFormat;

#[derive(Debug)]
pub struct Json;

impl Format for Json {
    fn names(&self) -> &'static [&'static str] {
        &["json", "jsonl", "ndjson", "jsonfile"]
    }

    fn serdes(&self) -> &'static [&'static str] {
        &["JsonSerDe"]
    }

    fn recognizes_text(&self, text: &[u8]) -> bool {
        let mut bytes = text.iter().filter(|byte| !byte.is_ascii_whitespace());
        matches!(
            (bytes.next(), bytes.next()),
            (Some(b'{'), Some(b'"' | b'}')) | (Some(b'['), Some(b'{'))
        )
    }

    fn open(&self, file: &Probe, opening: Opening) -> Result<Option<OpenedFile>> {
        read::open(file.input, file.head()?, opening, ValueRules::Exact).map(Some)
    }

    fn open_declared(
        &self,
        input: &InputFile,
        table: &Table,
        opening: Opening,
    ) -> Result<Option<OpenedFile>> {
        let head = input.head(declared_encoding(table)?, HEAD_BYTES)?;
        read::open(input, &head, opening, ValueRules::Hive(table)).map(Some)
    }

    fn encoder(&self, declared: Option<&FileFormat>) -> Result<Box<dyn FileEncoder>> {
        Ok(Box::new(LineEncoder(write::JsonLines::new(declared)?)))
    }
}
