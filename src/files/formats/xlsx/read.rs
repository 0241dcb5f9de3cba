//! Opens a workbook by reading the table in one of its sheets into columns.

use std::sync::Arc;

use super::cell::Cell;
use super::columns::{are_values_as_text, typed_column};
use super::layout::{fill_merged_rows, find_table};
use super::sheet::{self, Sheet};
use crate::base::error::Result;
use crate::files::binary::allowance::Allowance;
use crate::files::binary::guard::guarded;
use crate::files::binary::typed::converted_with_numbers;
use crate::files::content::{Content, OpenedFile, Opening, ScanRequest};
use crate::files::input::InputFile;
use crate::files::names::{NameIndex, distinct_names, listed, match_by_position, shown};
use crate::files::piece::{Batches, FilePiece};
use crate::types::{BATCH_ROWS, Batch, DataType};

#[derive(Debug)]
struct SheetTable {
    rows: Batch,
    types: Vec<DataType>,
    /// Each row's place in the sheet, from 0.
    row_numbers: Vec<u32>,
}

/// Returns `None` if the sheet is empty.
pub fn open(input: &InputFile, opening: Opening) -> Result<Option<OpenedFile>> {
    guarded(|| read_table(input, opening))
        .map_err(|error| error.context(format_args!("cannot read {} as a workbook", input.name)))
}

fn read_table(input: &InputFile, opening: Opening) -> Result<Option<OpenedFile>> {
    let options = opening.options;
    let allowance = &mut Allowance::new(options.limits.memory_bytes);
    let mut sheet = sheet::read(input, options, allowance)?;
    if sheet.rows.values().all(|row| row.is_empty()) {
        return Ok(None);
    }
    let table = find_table(&sheet, opening)?;
    fill_merged_rows(&mut sheet, table.first_row, allowance)?;

    // As in CSV, an empty row is a value in a table of one column, and otherwise only a gap.
    let filled = sheet.rows.range(table.first_row..).map(|(&number, _)| number);
    let row_numbers: Vec<_> = match filled.clone().next_back() {
        Some(last) if options.keep_empty_rows || table.columns.len() == 1 => {
            allowance.spend((last - table.first_row).into(), size_of::<Cell>())?;
            (table.first_row..=last).collect()
        }
        _ => filled.collect(),
    };

    let unnamed = vec![String::new(); table.columns.len()];
    let mut names = distinct_names(table.header.clone().unwrap_or(unnamed).into_iter());
    for (name, given) in names.iter_mut().zip(&options.names) {
        name.clone_from(given);
    }
    let mut warnings = Vec::new();
    if !sheet.later_sheets.is_empty() {
        let name = shown(&sheet.name);
        let others = listed(&sheet.later_sheets);
        warnings.push(format!("the sheet {name} was read; the option sheet reads {others}"));
    }
    if let Some(title) = &table.title {
        warnings.push(format!("the rows above the header were skipped, from {}", shown(title)));
    }
    let mut types = Vec::new();
    let mut columns = Vec::new();
    let is_named = table.header.is_some() || !options.names.is_empty();
    let wanted_types = wanted_types(&names, is_named, opening);
    for ((&column, name), wanted) in table.columns.iter().zip(&names).zip(wanted_types) {
        options.limits.cancel.check()?;
        allowance.spend(row_numbers.len() as u64, size_of::<i128>())?;
        let cells = cells_of(&sheet, &row_numbers, column);
        let (data_type, values) = typed_column(&cells, wanted, options);
        let is_text_expected =
            options.all_text || wanted.is_some() || data_type != DataType::String;
        warnings.extend(
            remark(&cells, &row_numbers, is_text_expected)
                .map(|remark| format!("column {name} {remark}")),
        );
        types.push(data_type);
        columns.push(values);
    }

    let rows = Batch::new(columns, row_numbers.len());
    Ok(Some(OpenedFile {
        fields: names.into_iter().zip(types.clone()).collect(),
        is_named,
        spelling: Default::default(),
        warnings: warnings.iter().map(|warning| format!("{}: {warning}", input.name)).collect(),
        content: Arc::new(SheetTable { rows, types, row_numbers }),
    }))
}

/// For each column, the type that a table or the option `types` gives it.
fn wanted_types<'a>(
    names: &[String],
    is_named: bool,
    opening: Opening<'a>,
) -> Vec<Option<&'a DataType>> {
    let declared: Vec<_> = match opening.target {
        Some(columns) => columns.iter().map(|column| (&column.name, &column.data_type)).collect(),
        None => opening.options.types.iter().map(|(name, data_type)| (name, data_type)).collect(),
    };
    let positions = if opening.target.is_some() && (!is_named || opening.options.by_position) {
        match_by_position(names.len(), declared.len())
    } else {
        NameIndex::of(declared.iter().map(|(name, _)| name)).find_all(names)
    };
    positions.into_iter().map(|position| Some(declared[position?].1)).collect()
}

fn cells_of<'a>(sheet: &'a Sheet, row_numbers: &[u32], column: u32) -> Vec<Option<&'a Cell>> {
    row_numbers.iter().map(|number| sheet.rows.get(number)?.get(&column)).collect()
}

/// What a user should know of a column: that it has errors, or that some text made it STRING.
fn remark(cells: &[Option<&Cell>], row_numbers: &[u32], is_text_expected: bool) -> Option<String> {
    let first = |is_sought: fn(&Cell) -> bool| {
        let (cell, number) =
            cells.iter().zip(row_numbers).find(|(cell, _)| cell.is_some_and(is_sought))?;
        Some(format!("row {} has {}", u64::from(*number) + 1, shown(&(*cell)?.text())))
    };
    if let Some(error) = first(|cell| matches!(cell, Cell::Error(_))) {
        return Some(format!("has errors, which were read as NULL: {error}"));
    }
    if is_text_expected {
        return None;
    }
    if are_values_as_text(cells) {
        return Some(
            "is STRING, because its cells are text; the option types reads them as values".into(),
        );
    }
    let value = first(|cell| cell.as_text().is_none())?;
    let text = first(|cell| matches!(cell, Cell::Text(_)))?;
    Some(format!("is STRING, because {text} although {value}"))
}

impl Content for SheetTable {
    fn estimated_rows(&self) -> u64 {
        self.rows.rows as u64
    }

    fn pieces(self: Arc<Self>, request: Arc<ScanRequest>) -> Vec<FilePiece> {
        let estimated_rows = self.estimated_rows();
        vec![FilePiece::of_batches(estimated_rows, || Ok(self.read(request)))]
    }
}

impl SheetTable {
    fn read(self: Arc<Self>, request: Arc<ScanRequest>) -> Batches {
        let fields: Vec<_> = request.fields.iter().map(|wanted| wanted.field).collect();
        let types: Vec<_> = fields.iter().map(|&field| self.types[field].clone()).collect();
        let rows = self.rows.project(&fields);
        Box::new((0..rows.rows).step_by(BATCH_ROWS).map(move |start| {
            let batch = rows.slice(start, BATCH_ROWS.min(rows.rows - start));
            let number_of = |row: usize| u64::from(self.row_numbers[start + row]) + 1;
            converted_with_numbers(batch, &types, &number_of, &request)
        }))
    }
}
