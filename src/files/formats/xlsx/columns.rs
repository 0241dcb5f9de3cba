//! Gives a column of cells the one type that holds them all.
//!
//! Cells that are all text stay text, whatever they look like, unless another type is asked for.

use super::cell::Cell;
use crate::files::convert::unite;
use crate::files::options::ReadOptions;
use crate::files::values::{DecimalMark, Evidence, MissingMarkers, Rules, Spelling, read_value};
use crate::types::{Column, ColumnBuilder, DataType, Scalar};

/// The type is `Null` if there is no value. An error such as `#DIV/0!` is NULL. `wanted` is
/// the type that the column will be read as, if that is known.
pub fn typed_column(
    cells: &[Option<&Cell>],
    wanted: Option<&DataType>,
    options: &ReadOptions,
) -> (DataType, Column) {
    let is_null = |cell: &Cell| {
        matches!(cell, Cell::Error(_))
            || !options.nulls.is_empty() && options.nulls.contains(&cell.text().into_bytes())
    };
    let cells: Vec<_> = cells.iter().map(|cell| cell.filter(|cell| !is_null(cell))).collect();
    if cells.iter().all(Option::is_none) {
        return (DataType::Null, Column::all_null(&DataType::Null, cells.len()));
    }
    let has_values = cells.iter().flatten().any(|cell| !matches!(cell, Cell::Text(_)));
    let wants_values = wanted.map(|wanted| !wanted.is_text());
    if wants_values.unwrap_or(has_values) && !options.all_text {
        // Among values, blanks and words such as `NA` stand for none.
        let is_value = |cell: &&Cell| match cell {
            Cell::Text(text) => Rules::default()
                .trimmed(text.as_bytes())
                .is_some_and(|text| !MissingMarkers::OfPeople.contains(text)),
            _ => true,
        };
        let values: Vec<_> = cells.iter().map(|cell| cell.filter(is_value)).collect();
        if let Some(column) =
            of_one_kind(&values).or_else(|| by_spelling(&values, &options.spelling))
        {
            return column;
        }
    }
    let texts: Vec<Scalar> =
        cells.iter().map(|cell| cell.map(Cell::text).as_deref().into()).collect();
    (DataType::String, Column::from_scalars(&DataType::String, &texts))
}

/// Numbers alone, or dates alone, and so on.
fn of_one_kind(cells: &[Option<&Cell>]) -> Option<(DataType, Column)> {
    let types = cells.iter().flatten().map(|cell| cell.typed().0);
    let data_type = types.fold(DataType::Null, |united, own| unite(&united, &own));
    if data_type == DataType::String {
        return None;
    }
    let mut column = ColumnBuilder::new(&data_type);
    for cell in cells {
        column.push(&match (cell, &data_type) {
            (None, _) => Scalar::Null,
            (Some(Cell::Number(number)), DataType::Double) => (*number).into(),
            (Some(Cell::Time(time)), DataType::Timestamp) => Scalar::Int(*time),
            (Some(cell), _) => cell.typed().1,
        });
    }
    Some((data_type, column.finish()))
}

/// Values of which some are stored as text, as a number too long for a sheet or a date before 1900
/// must be. They are read as they would be from CSV.
fn by_spelling(cells: &[Option<&Cell>], given: &Spelling) -> Option<(DataType, Column)> {
    let typed_in = cells.iter().flatten().filter_map(|cell| cell.as_text());
    let spelling = given.or(&Evidence::of(typed_in.map(|text| text.trim().as_bytes())).spelling());
    let spell = |cell: &Cell| match cell {
        Cell::Number(_) if spelling.mark == Some(DecimalMark::Comma) => {
            cell.text().replace('.', ",")
        }
        _ => cell.text().trim().to_owned(),
    };
    let texts: Vec<_> = cells.iter().map(|cell| cell.map(spell)).collect();
    let mut evidence = Evidence::default();
    for text in texts.iter().flatten() {
        evidence.observe(text.as_bytes(), &spelling.patterns, true);
    }
    let spelling = spelling.or(&evidence.spelling());
    let data_type = evidence.data_type(&spelling);
    if matches!(data_type, DataType::String | DataType::Null) {
        return None;
    }
    let mut column = ColumnBuilder::new(&data_type);
    for text in &texts {
        let value = text.as_ref().map(|text| read_value(text.as_bytes(), &data_type, &spelling));
        column.push(&value.unwrap_or(Ok(Scalar::Null)).ok()?);
    }
    Some((data_type, column.finish()))
}

/// Whether cells that are all text spell numbers or dates.
pub fn are_values_as_text(cells: &[Option<&Cell>]) -> bool {
    let texts: Option<Vec<_>> = cells.iter().flatten().map(|cell| cell.as_text()).collect();
    let evidence = Evidence::of(texts.iter().flatten().map(|text| text.trim().as_bytes()));
    !matches!(evidence.data_type(&evidence.spelling()), DataType::String | DataType::Null)
}
