//! Opens a file in whatever format it has. Content outranks the name: Hive's files have no
//! extension.

use super::content::{OpenedFile, Opening};
use super::format::{FormatRef, Probe, Signature};
use super::formats::{self, FORMATS, HiveText};
use super::input::InputFile;
use crate::base::error::Result;
use crate::catalog::{Table, TableKind};

/// Returns `None` for a file with nothing in it. `given` is the format that the user has named.
pub fn open(
    input: &InputFile,
    given: Option<FormatRef>,
    opening: Opening,
) -> Result<Option<OpenedFile>> {
    let expected = given.or(formats::of_file_name(&input.name));
    let proven = by_signature(input, expected)?;
    let file = Probe::new(input, opening.options.encoding);

    // Among binary formats the user's word counts first, then the file's bytes, then its name.
    let is_binary = |format: &FormatRef| format.is_binary();
    if let Some(binary) = given.filter(is_binary).or(proven).or(expected.filter(is_binary)) {
        return binary.open(&file, opening);
    }

    let head = file.head()?;
    if head.is_whole && head.text.trim_ascii().is_empty() {
        return Ok(None);
    }
    let recognized = || FORMATS.iter().copied().find(|format| format.recognizes_text(&head.text));
    match expected.or_else(recognized) {
        Some(format) => format.open(&file, opening),
        None => formats::open_unnamed_text(&file, opening),
    }
}

/// Opens a file as `table` declares it. The opening has a target.
pub fn open_declared(
    input: &InputFile,
    table: &Table,
    opening: Opening,
) -> Result<Option<OpenedFile>> {
    formats::require_known_format(&table.file_format)?;
    let declared = formats::of_table(&table.file_format);
    let proven = by_signature(input, declared)?;
    if input.bytes == 0 {
        return Ok(None);
    }
    // A managed table is stored in skep's own way whatever it declares, so it takes text too.
    let is_external = matches!(table.kind, TableKind::External { .. });
    let declared = declared.filter(|format| is_external || !format.is_binary());
    proven.or(declared).unwrap_or(&HiveText).open_declared(input, table, opening)
}

/// The binary format that a file's own bytes prove it to have.
pub fn by_signature(input: &InputFile, expected: Option<FormatRef>) -> Result<Option<FormatRef>> {
    let signature = Signature { input, start: &input.magic()?, expected };
    Ok(FORMATS.iter().copied().find(|format| format.has_signature(&signature)))
}
