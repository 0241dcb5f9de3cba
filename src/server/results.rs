//! A result's columns and rows as Hive sends them: by column, and nested values as text.

use thrift::protocol::{TOutputProtocol, TType};

use super::limits::PAGE_BYTES;
use super::wire::{Record, Wire, encoder};
use crate::{Result, Row, Rows, Type};

/// A `TTableSchema`.
pub fn schema(columns: &[(String, Type)]) -> Record {
    let describe = |((name, of), position): (&(String, Type), i32)| {
        // Hive describes every type as a primitive one, nested ones too.
        let entry = Record::new().with(1, primitive_entry(of));
        let description = Record::new().with(1, Wire::records([entry]));
        Record::new().with(1, name.as_str()).with(2, description).with(3, position)
    };
    Record::new().with(1, Wire::records(columns.iter().zip(1..).map(describe)))
}

/// A `TPrimitiveTypeEntry`: a `TTypeId`, and its qualifiers.
fn primitive_entry(of: &Type) -> Record {
    let type_id: i32 = match of {
        Type::Boolean => 0,
        Type::TinyInt => 1,
        Type::SmallInt => 2,
        Type::Int => 3,
        Type::BigInt => 4,
        Type::Float => 5,
        Type::Double => 6,
        Type::String => 7,
        Type::Timestamp => 8,
        Type::Binary => 9,
        Type::Array(_) => 10,
        Type::Map(..) => 11,
        Type::Struct(_) => 12,
        Type::Decimal { .. } => 15,
        Type::Null => 16,
        Type::Date => 17,
        Type::Varchar(_) => 18,
        Type::Char(_) => 19,
        Type::IntervalYearMonth => 20,
        Type::IntervalDayTime => 21,
    };
    let qualifiers: Vec<(&str, i32)> = match *of {
        Type::Decimal { precision, scale } => {
            vec![("precision", precision.into()), ("scale", scale.into())]
        }
        Type::Varchar(length) | Type::Char(length) => {
            vec![("characterMaximumLength", length as i32)]
        }
        _ => return Record::new().with(1, type_id),
    };
    let entry = |(name, number): (&str, i32)| (name.into(), Record::new().with(1, number).into());
    let qualifiers = Wire::Map(TType::Struct, qualifiers.into_iter().map(entry).collect());
    Record::new().with(1, type_id).with(2, Record::new().with(1, qualifiers))
}

/// Takes up to `most_rows` of the rows that are ready. Returns a `TRowSet`, and its number of rows.
pub fn page(rows: &mut Rows, most_rows: usize, offset: i64) -> Result<(Record, usize)> {
    let mut columns: Vec<_> =
        rows.columns().iter().map(|it| PageColumn::new(it.data_type())).collect();
    let most_rows = most_rows.min(rows.ready());
    let mut text = Vec::new();
    let mut count = 0;
    while count < most_rows
        && columns.iter().map(|column| column.values.len()).sum::<usize>() < PAGE_BYTES
        && let Some(row) = rows.next().transpose()?
    {
        for (index, column) in columns.iter_mut().enumerate() {
            column.push(&row, index, count, &mut text)?;
        }
        count += 1;
    }
    let columns = columns.into_iter().map(|column| column.finish(count));
    Ok((row_set(offset, columns), count))
}

/// A `TRowSet` of one column of strings.
pub fn lines(lines: &[String]) -> Record {
    let values = Record::new().with(1, Wire::texts(lines.iter().map(String::as_str)));
    let no_nulls = vec![0u8; lines.len().div_ceil(8)];
    row_set(0, [Record::new().with(Form::Text as i16, values.with(2, no_nulls))])
}

fn row_set(offset: i64, columns: impl IntoIterator<Item = Record>) -> Record {
    // Field 2 has the rows in older versions of the protocol, and must still be there.
    Record::new().with(1, offset).with(2, Wire::records([])).with(3, Wire::records(columns))
}

/// The fields of the union `TColumn`.
#[derive(Clone, Copy)]
enum Form {
    Bool = 1,
    Byte = 2,
    I16 = 3,
    I32 = 4,
    I64 = 5,
    Double = 6,
    Text = 7,
    Binary = 8,
}

struct PageColumn {
    form: Form,
    is_float: bool,
    /// Encoded. A NULL has a zero or an empty string.
    values: Vec<u8>,
    /// A bit for each row, the lowest first, which is set for NULL.
    nulls: Vec<u8>,
}

impl PageColumn {
    fn new(of: &Type) -> Self {
        let form = match of {
            Type::Boolean => Form::Bool,
            Type::TinyInt => Form::Byte,
            Type::SmallInt => Form::I16,
            Type::Int => Form::I32,
            Type::BigInt => Form::I64,
            Type::Float | Type::Double => Form::Double,
            Type::Binary => Form::Binary,
            _ => Form::Text,
        };
        Self { form, is_float: *of == Type::Float, values: Vec::new(), nulls: Vec::new() }
    }

    /// Adds the row's value in the column `index`, as row `number` of the page.
    fn push(&mut self, row: &Row, index: usize, number: usize, text: &mut Vec<u8>) -> Result<()> {
        let is_null = row.is_null(index)?;
        self.nulls.resize(number / 8 + 1, 0);
        self.nulls[number / 8] |= u8::from(is_null) << (number % 8);
        let whole = || if is_null { Ok(0) } else { row.get::<i64>(index) };
        let mut out = encoder(&mut self.values);
        let written = match self.form {
            Form::Bool => out.write_bool(!is_null && row.get(index)?),
            Form::Byte => out.write_i8(whole()? as i8),
            Form::I16 => out.write_i16(whole()? as i16),
            Form::I32 => out.write_i32(whole()? as i32),
            Form::I64 => out.write_i64(whole()?),
            Form::Double if is_null => out.write_double(0.0),
            // Hive widens a FLOAT by way of its text, so that 0.1 stays 0.1.
            Form::Double if self.is_float => {
                out.write_double(row.get::<f32>(index)?.to_string().parse().unwrap_or(f64::NAN))
            }
            Form::Double => out.write_double(row.get(index)?),
            Form::Text | Form::Binary => {
                text.clear();
                if !is_null {
                    row.write_text(index, text)?;
                }
                out.write_bytes(text)
            }
        };
        written.map_err(|cause| crate::Error::new(crate::ErrorKind::Limit, cause.to_string()))
    }

    /// A `TColumn`.
    fn finish(self, count: usize) -> Record {
        let item = match self.form {
            Form::Bool => TType::Bool,
            Form::Byte => TType::I08,
            Form::I16 => TType::I16,
            Form::I32 => TType::I32,
            Form::I64 => TType::I64,
            Form::Double => TType::Double,
            Form::Text | Form::Binary => TType::String,
        };
        let values = Wire::Encoded { item, count, bytes: self.values };
        Record::new().with(self.form as i16, Record::new().with(1, values).with(2, self.nulls))
    }
}
