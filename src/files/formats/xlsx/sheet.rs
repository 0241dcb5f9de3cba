//! Reads the cells of one sheet into memory.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Read};
use std::ops::RangeInclusive;

use calamine::{DataRef, Dimensions, Reader, SheetType, SheetVisible, Xlsx};

use super::cell::Cell;
use crate::base::error::{Result, bail, error};
use crate::files::binary::allowance::Allowance;
use crate::files::binary::guard::damaged;
use crate::files::input::{FileReader, InputFile};
use crate::files::names::listed;
use crate::files::options::{OpenLimits, ReadOptions, bad_value};

/// The cells of a row that are not empty, by their columns.
pub type Row = BTreeMap<u32, Cell>;

type Workbook = Xlsx<BufReader<FileReader>>;

/// Rows and columns count from 0.
#[derive(Default)]
pub struct Sheet {
    pub name: String,
    /// The visible ones after it, unless it was asked for by name.
    pub later_sheets: Vec<String>,
    /// Only those with a cell.
    pub rows: BTreeMap<u32, Row>,
    pub merges: Vec<Dimensions>,
}

/// The part of a sheet that is read.
struct Area {
    rows: RangeInclusive<u32>,
    columns: RangeInclusive<u32>,
}

/// Reads the sheet that the options name, or else the first visible one that has a cell.
pub fn read(input: &InputFile, options: &ReadOptions, allowance: &mut Allowance) -> Result<Sheet> {
    let mut area = match &options.range {
        Some(range) => parse_range(range)
            .ok_or_else(|| bad_value("range", range, "cells such as 'B3:F200', 'B3:F' or 'B:F'"))?,
        None => Area { rows: 0..=u32::MAX, columns: 0..=u32::MAX },
    };
    let skipped = u32::try_from(options.skip.unwrap_or(0)).unwrap_or(u32::MAX);
    area.rows = area.rows.start().saturating_add(skipped)..=*area.rows.end();

    check_archive(input, &options.limits)?;
    let mut workbook = Xlsx::new(BufReader::new(input.open()?)).map_err(damaged)?;
    let names = candidates(&workbook, options.sheet.as_deref())?;
    for (index, name) in names.iter().enumerate() {
        let sheet = read_cells(&mut workbook, name, &area, &options.limits, allowance)?;
        if !sheet.rows.is_empty() {
            return Ok(Sheet { later_sheets: names[index + 1..].into(), ..sheet });
        }
    }
    Ok(Sheet::default())
}

/// Refuses an archive that is no workbook, or that unpacks to more than can be held. The crate
/// keeps whole parts in memory, and the sizes that an archive states may be false.
fn check_archive(input: &InputFile, limits: &OpenLimits) -> Result<()> {
    /// How many times its own size a part can take once the crate has parsed it.
    const GROWTH: usize = 4;
    if input.magic()?.starts_with(b"\xd0\xcf\x11\xe0") {
        let error = error!(Unsupported, "it has a password, or is in Excel's old format");
        return Err(error.with_hint("save it as .xlsx with no password"));
    }
    let mut archive = zip::ZipArchive::new(BufReader::new(input.open()?)).map_err(damaged)?;
    let mut has_workbook = false;
    let mut allowance = Allowance::new(limits.memory_bytes);
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).map_err(damaged)?;
        let name = String::from_utf8_lossy(part.name_raw()).to_lowercase();
        has_workbook |= name.ends_with("workbook.xml");
        // A sheet is read as a stream, of which no more than all is ever held.
        let mut own_allowance = Allowance::new(limits.memory_bytes);
        let (allowance, growth) = if name.contains("worksheets/") {
            (&mut own_allowance, 1)
        } else {
            (&mut allowance, GROWTH)
        };
        loop {
            limits.cancel.check()?;
            match io::copy(&mut part.by_ref().take(1 << 20), &mut io::sink()).map_err(damaged)? {
                0 => break,
                bytes => allowance.spend(bytes, growth)?,
            }
        }
    }
    if !has_workbook {
        let error = error!(Unsupported, "it is a zip archive, but not an .xlsx workbook");
        return Err(
            error.with_hint("unpack it or, if it is another kind of workbook, save it as .xlsx")
        );
    }
    Ok(())
}

/// The names of the sheets to try. `wanted` is a name or, failing that, a number from 1.
fn candidates(workbook: &Workbook, wanted: Option<&str>) -> Result<Vec<String>> {
    let sheets =
        workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let Some(wanted) = wanted else {
        let visible = sheets.filter(|sheet| sheet.visible == SheetVisible::Visible);
        return Ok(visible.map(|sheet| sheet.name.clone()).collect());
    };
    let names: Vec<_> = sheets.map(|sheet| &sheet.name).collect();
    let by_name =
        names.iter().find(|name| name.trim().to_lowercase() == wanted.trim().to_lowercase());
    let by_number = || names.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
    match by_name.or_else(by_number) {
        Some(&name) => Ok(vec![name.clone()]),
        None => bail!(NotFound, "it has no sheet {wanted:?}, only {}", listed(&names)),
    }
}

fn read_cells(
    workbook: &mut Workbook,
    name: &str,
    area: &Area,
    limits: &OpenLimits,
    allowance: &mut Allowance,
) -> Result<Sheet> {
    /// The first node of a row's tree.
    const ROW_BYTES: usize = 512;
    let is_from_1904 = workbook.has_1904_epoch();
    let mut merges = workbook.merge_cells_by_sheet_name(name).map_err(damaged)?;
    merges.retain(|merge| {
        area.rows.contains(&merge.start.0) && area.columns.contains(&merge.start.1)
    });
    let mut rows = BTreeMap::<_, Row>::new();
    let mut cells = workbook.worksheet_cells_reader(name).map_err(damaged)?;
    while let Some(stored) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
        limits.cancel.check()?;
        let (row, column) = stored.pos;
        if !area.rows.contains(&row) || !area.columns.contains(&column) {
            continue;
        }
        if stored.formula.is_some() && stored.value == DataRef::Empty {
            let error = error!(
                Data,
                "row {} has a formula whose result was never saved",
                u64::from(row) + 1
            );
            return Err(error.with_hint("open the workbook in a spreadsheet program and save it, or leave the formulas out with the option range"));
        }
        // `#N/A` is no value, but its row is still a row.
        let is_missing = matches!(stored.value, DataRef::Error(_));
        let cell = Cell::of(&stored.value, is_from_1904);
        if (cell.is_some() || is_missing) && !rows.contains_key(&row) {
            allowance.spend(1, ROW_BYTES)?;
            rows.insert(row, Row::new());
        }
        if let Some(cell) = cell {
            allowance.spend(2, cell.bytes())?;
            rows.entry(row).or_default().insert(column, cell);
        }
    }
    Ok(Sheet { name: name.into(), later_sheets: Vec::new(), rows, merges })
}

/// `B3:F200`. Either end may lack its row or its column, and the second may be left out.
fn parse_range(range: &str) -> Option<Area> {
    let range = range.replace('$', "").to_ascii_uppercase();
    let (first, last) = range.split_once(':').unwrap_or((&range, ""));
    let (first_column, first_row) = parse_corner(first.trim())?;
    let (last_column, last_row) = parse_corner(last.trim())?;
    let area = Area {
        rows: first_row.unwrap_or(0)..=last_row.unwrap_or(u32::MAX),
        columns: first_column.unwrap_or(0)..=last_column.unwrap_or(u32::MAX),
    };
    (!area.rows.is_empty() && !area.columns.is_empty()).then_some(area)
}

/// The column and the row, each from 0, of a reference such as `AB12`.
fn parse_corner(corner: &str) -> Option<(Option<u32>, Option<u32>)> {
    let (letters, digits) =
        corner.split_at(corner.bytes().take_while(u8::is_ascii_uppercase).count());
    if letters.len() > 3 {
        return None;
    }
    let column =
        letters.bytes().fold(0, |column, letter| 26 * column + u32::from(letter - b'A') + 1);
    let row = match digits {
        "" => None,
        _ => Some(digits.parse::<u32>().ok()?.checked_sub(1)?),
    };
    Some((column.checked_sub(1), row))
}
