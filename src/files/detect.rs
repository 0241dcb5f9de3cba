//! Opens a file in whatever format it has. Content outranks the name: Hive's files have no extension.

use super::content::{Opened, Opening};
use super::input::Input;
use super::options::Format;
use super::{json, text};
use crate::base::error::{Result, bail};
use crate::catalog::{Table, TableKind};

const HEAD_BYTES: usize = 256 << 10;

/// Returns `None` for a file with nothing in it. `format` is what the user has said, if anything.
pub fn open(input: &Input, format: Option<Format>, opening: Opening) -> Result<Option<Opened>> {
    let named = format.or(Format::of_file_name(&input.name));
    let is_columnar = |format: &Format| matches!(format, Format::Parquet | Format::Orc);
    if let Some(columnar) = format
        .filter(is_columnar)
        .or(by_magic(input, named)?)
        .or(named.filter(is_columnar).filter(|_| format.is_none()))
    {
        return open_columnar(input, columnar).map(Some);
    }
    let head = input.head(opening.options.encoding, HEAD_BYTES)?;
    match named {
        _ if head.is_whole && head.text.trim_ascii().is_empty() => Ok(None),
        Some(Format::Json) => json::open(input, &head, opening, false).map(Some),
        None if json::looks_like_json(&head.text) => {
            json::open(input, &head, opening, false).map(Some)
        }
        _ => text::open(input, &head, named, opening),
    }
}

/// Opens a file as `table` declares it. The opening has a target.
pub fn open_declared(input: &Input, table: &Table, opening: Opening) -> Result<Option<Opened>> {
    let declared = Format::of_table(&table.file_format);
    match (by_magic(input, declared)?, declared) {
        _ if input.bytes == 0 => Ok(None),
        (Some(columnar), _) => open_columnar(input, columnar).map(Some),
        // A managed table is stored in skep's own way whatever it declares, so it takes text too.
        (_, Some(columnar @ (Format::Parquet | Format::Orc)))
            if matches!(table.kind, TableKind::External { .. }) =>
        {
            open_columnar(input, columnar).map(Some)
        }
        (_, Some(Format::Json)) => json::open(
            input,
            &input.head(text::declared_encoding(table)?, HEAD_BYTES)?,
            opening,
            true,
        )
        .map(Some),
        _ => text::open_declared(input, table, opening).map(Some),
    }
}

/// Text too can begin with `PAR1` or `ORC`, so each needs a second sign.
fn by_magic(input: &Input, expected: Option<Format>) -> Result<Option<Format>> {
    let magic = input.magic()?;
    let ends_with = |mark: &[u8]| {
        input.open().is_ok_and(|file| {
            file.range(input.bytes.saturating_sub(4), 4).is_ok_and(|end| end.starts_with(mark))
        })
    };
    Ok(match magic[..] {
        [b'P', b'A', b'R', b'1' | b'E', next, ..] if next == 0x15 || ends_with(b"PAR") => {
            Some(Format::Parquet)
        }
        [b'O', b'R', b'C', ..] if expected == Some(Format::Orc) || ends_with(b"ORC") => {
            Some(Format::Orc)
        }
        _ => None,
    })
}

fn open_columnar(input: &Input, format: Format) -> Result<Opened> {
    match format {
        #[cfg(feature = "parquet")]
        Format::Parquet => super::parquet::open(input),
        #[cfg(feature = "orc")]
        Format::Orc => super::orc::open(input),
        _ => bail!(
            Unsupported,
            "cannot read {}: this build of skep leaves out {format:?}",
            input.name
        ),
    }
}
