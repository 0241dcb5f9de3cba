//! Builds a flat column that owns all its bytes, so that its size is known and it keeps nothing
//! else alive.

use arrow_buffer::{BooleanBufferBuilder, NullBufferBuilder};

use super::column::wrong_form;
use super::{
    Column, ColumnData, DataType, Lists, Scalar, StringView, TextsBuilder, compare_floats,
    gather_bits,
};

/// Strings that take more than this are fetched some rows before they are compared.
const CACHED_BYTES: usize = 512 << 10;
const PREFETCH_ROWS: usize = 8;

#[derive(Debug)]
pub struct ColumnBuilder {
    values: BuilderData,
    nulls: NullBufferBuilder,
}

/// The growing counterpart of each flat form of [`ColumnData`].
#[derive(Debug)]
enum BuilderData {
    Bool(BooleanBufferBuilder),
    /// Becomes `Wide` when a value needs it.
    Int(Vec<i64>),
    Wide(Vec<i128>),
    Float(Vec<f64>),
    Text(TextsBuilder),
    List {
        offsets: Vec<u32>,
        items: Box<ColumnBuilder>,
    },
    Struct(Vec<ColumnBuilder>),
}

impl ColumnBuilder {
    pub fn new(data_type: &DataType) -> Self {
        let values = match data_type {
            DataType::Null | DataType::Boolean => BuilderData::Bool(BooleanBufferBuilder::new(0)),
            DataType::Float | DataType::Double => BuilderData::Float(Vec::new()),
            DataType::Struct(fields) => {
                BuilderData::Struct(fields.iter().map(|f| Self::new(&f.data_type)).collect())
            }
            text if text.is_text() => BuilderData::Text(TextsBuilder::default()),
            other => match other.list_item() {
                Some(item) => {
                    BuilderData::List { offsets: vec![0], items: Box::new(Self::new(&item)) }
                }
                None => BuilderData::Int(Vec::new()),
            },
        };
        Self { values, nulls: NullBufferBuilder::new(0) }
    }

    pub fn len(&self) -> usize {
        self.nulls.len()
    }

    /// Makes room for `rows` more rows.
    pub fn reserve(&mut self, rows: usize) {
        match &mut self.values {
            BuilderData::Bool(values) => values.reserve(rows),
            BuilderData::Int(values) => values.reserve(rows),
            BuilderData::Wide(values) => values.reserve(rows),
            BuilderData::Float(values) => values.reserve(rows),
            BuilderData::Text(values) => values.reserve(rows),
            BuilderData::List { offsets, .. } => offsets.reserve(rows),
            BuilderData::Struct(fields) => {
                for field in fields {
                    field.reserve(rows);
                }
            }
        }
    }

    /// Adds one value, which must be NULL or have the column's form.
    pub fn push(&mut self, value: &Scalar) {
        if value.as_int().is_some_and(|value| i64::try_from(value).is_err()) {
            self.widen();
        }
        // A NULL takes a slot too, which holds zero or an empty value.
        self.nulls.append(!value.is_null());
        let children = value.children();
        match (&mut self.values, value) {
            (BuilderData::Bool(values), Scalar::Bool(_) | Scalar::Null) => {
                values.append(value.as_bool() == Some(true))
            }
            (BuilderData::Int(values), Scalar::Int(_) | Scalar::Null) => {
                values.push(value.as_int().unwrap_or(0) as i64)
            }
            (BuilderData::Wide(values), Scalar::Int(_) | Scalar::Null) => {
                values.push(value.as_int().unwrap_or(0))
            }
            (BuilderData::Float(values), Scalar::Float(_) | Scalar::Null) => {
                values.push(value.as_float().unwrap_or(0.0))
            }
            (BuilderData::Text(values), Scalar::Text(_) | Scalar::Null) => {
                values.push(value.as_bytes().unwrap_or(&[]))
            }
            (BuilderData::List { offsets, items }, Scalar::List(_) | Scalar::Null) => {
                for item in children {
                    items.push(item);
                }
                offsets.push(items.len() as u32);
            }
            (BuilderData::Struct(fields), Scalar::Struct(_) | Scalar::Null) => {
                for (index, field) in fields.iter_mut().enumerate() {
                    field.push(children.get(index).unwrap_or(&Scalar::Null));
                }
            }
            _ => panic!("{value:?} does not have the form of the column being built"),
        }
    }

    /// Adds every row of `column`.
    pub fn append(&mut self, column: &Column) {
        let column = column.flatten();
        if matches!(column.data(), ColumnData::Wide(_)) {
            self.widen();
        }
        append_nulls(&mut self.nulls, &column);
        match (&mut self.values, column.data()) {
            (BuilderData::Bool(values), ColumnData::Bool(more)) => values.append_buffer(more),
            (BuilderData::Int(values), ColumnData::Int(more)) => values.extend_from_slice(more),
            (BuilderData::Wide(values), _) => values.extend_from_slice(&column.wides()),
            (BuilderData::Float(values), ColumnData::Float(more)) => values.extend_from_slice(more),
            (BuilderData::Text(values), ColumnData::Text(more)) => {
                for (row, view) in more.views().iter().enumerate() {
                    // The string under a NULL is arbitrary, and is not worth copying.
                    let copied = if column.is_null(row) { StringView::default() } else { *view };
                    values.push_view(copied, || view.bytes(more.buffers()));
                }
            }
            (BuilderData::List { offsets, items }, ColumnData::List(more)) => {
                // Copy only the items that these rows use, and renumber them to follow those here.
                let first = more.offsets[0];
                let last = more.offsets[column.len()];
                let base = items.len() as u32;
                offsets.extend(more.offsets[1..].iter().map(|offset| offset - first + base));
                items.append(&more.items.slice(first as usize, (last - first) as usize));
            }
            (BuilderData::Struct(fields), ColumnData::Struct(more)) => {
                for (field, more) in fields.iter_mut().zip(more.iter()) {
                    field.append(more);
                }
            }
            (_, other) => wrong_form("the same as the column being built", other),
        }
    }

    /// Adds the given rows of `column`.
    pub fn append_rows(&mut self, column: &Column, rows: &[u32]) {
        // Numbers are copied straight in. Any other form is gathered into a column first.
        let positions = rows.iter().map(|&row| row as usize);
        match (&mut self.values, column.data()) {
            (BuilderData::Int(values), ColumnData::Int(more)) => {
                let more = &more[..];
                values.extend(positions.map(|row| more[row]));
            }
            (BuilderData::Float(values), ColumnData::Float(more)) => {
                let more = &more[..];
                values.extend(positions.map(|row| more[row]));
            }
            _ => return self.append(&column.gather(rows)),
        }
        match column.nulls() {
            Some(nulls) => self.nulls.append_buffer(&gather_bits(nulls.inner(), rows).into()),
            None => self.nulls.append_n_non_nulls(rows.len()),
        }
    }

    /// Clears `equal[i]` if row `i` of `column` differs from the row numbered `rows[i]` here. NULL
    /// equals NULL.
    pub fn compare(&self, rows: &[u32], column: &Column, equal: &mut [bool]) {
        let column = column.flatten();
        let pairs = equal.iter_mut().zip(rows.iter().map(|&row| row as usize)).enumerate();
        let has_nulls = self.nulls.as_slice().is_some() || column.nulls().is_some();
        // Integers and strings without NULLs are the usual keys, and have loops of their own.
        match (&self.values, column.data(), has_nulls) {
            (BuilderData::Int(values), ColumnData::Int(others), false) => {
                pairs.for_each(|(other, (equal, row))| *equal &= values[row] == others[other]);
            }
            (BuilderData::Text(values), ColumnData::Text(others), false) => {
                let is_cached = values.memory_bytes() <= CACHED_BYTES;
                pairs.for_each(|(other, (equal, row))| {
                    if !is_cached && let Some(&further) = rows.get(other + 2 * PREFETCH_ROWS) {
                        values.prefetch(further as usize, rows[other + PREFETCH_ROWS] as usize);
                    }
                    let view = others.views()[other];
                    *equal &= if view.is_inline() {
                        view == values.view(row)
                    } else {
                        others.get(other) == values.get(row)
                    };
                })
            }
            _ => {
                pairs.for_each(|(other, (equal, row))| *equal &= self.equal_at(row, &column, other))
            }
        }
    }

    /// Whether `row` here equals the row `other` of `column`, which may have any form.
    fn equal_at(&self, row: usize, column: &Column, other: usize) -> bool {
        if !self.nulls.is_valid(row) || column.is_null(other) {
            return !self.nulls.is_valid(row) && column.is_null(other);
        }
        let (column, other) = column.locate(other);
        match (&self.values, column.data()) {
            (BuilderData::Bool(values), ColumnData::Bool(others)) => {
                values.get_bit(row) == others.value(other)
            }
            (BuilderData::Int(values), ColumnData::Int(others)) => values[row] == others[other],
            (BuilderData::Int(values), ColumnData::Wide(others)) => {
                i128::from(values[row]) == others[other]
            }
            (BuilderData::Wide(values), ColumnData::Int(others)) => {
                values[row] == i128::from(others[other])
            }
            (BuilderData::Wide(values), ColumnData::Wide(others)) => values[row] == others[other],
            (BuilderData::Float(values), ColumnData::Float(others)) => {
                compare_floats(values[row], others[other]).is_eq()
            }
            (BuilderData::Text(values), ColumnData::Text(others)) => {
                values.get(row) == others.get(other)
            }
            (BuilderData::List { offsets, items }, ColumnData::List(others)) => {
                let own = offsets[row] as usize..offsets[row + 1] as usize;
                let other = others.range(other);
                own.len() == other.len()
                    && own.zip(other).all(|(own, other)| items.equal_at(own, &others.items, other))
            }
            (BuilderData::Struct(fields), ColumnData::Struct(others)) => fields
                .iter()
                .zip(others.iter())
                .all(|(field, column)| field.equal_at(row, column, other)),
            (_, other) => wrong_form("the same as the column being built", other),
        }
    }

    /// The bytes held, spare capacity included.
    pub fn memory_bytes(&self) -> usize {
        let value_bytes = match &self.values {
            BuilderData::Bool(values) => values.capacity() / 8,
            BuilderData::Int(values) => 8 * values.capacity(),
            BuilderData::Wide(values) => 16 * values.capacity(),
            BuilderData::Float(values) => 8 * values.capacity(),
            BuilderData::Text(values) => values.memory_bytes(),
            BuilderData::List { offsets, items } => 4 * offsets.capacity() + items.memory_bytes(),
            BuilderData::Struct(fields) => fields.iter().map(Self::memory_bytes).sum(),
        };
        self.nulls.allocated_size() + value_bytes
    }

    pub fn finish(mut self) -> Column {
        let data = match self.values {
            BuilderData::Bool(mut values) => ColumnData::Bool(values.finish()),
            BuilderData::Int(values) => ColumnData::Int(values.into()),
            BuilderData::Wide(values) => ColumnData::Wide(values.into()),
            BuilderData::Float(values) => ColumnData::Float(values.into()),
            BuilderData::Text(values) => ColumnData::Text(values.finish()),
            BuilderData::List { offsets, items } => {
                ColumnData::List(Lists { offsets: offsets.into(), items: items.finish().into() })
            }
            BuilderData::Struct(fields) => {
                ColumnData::Struct(fields.into_iter().map(Self::finish).collect())
            }
        };
        Column::new(data, self.nulls.finish())
    }

    /// Changes 64-bit integers to 128-bit ones. Any other form stays as it is.
    fn widen(&mut self) {
        if let BuilderData::Int(values) = &self.values {
            self.values = BuilderData::Wide(values.iter().map(|&value| value.into()).collect());
        }
    }
}

/// Columns made from scalars.
impl Column {
    /// `rows` copies of `value`, which is held once.
    pub fn constant(value: &Scalar, data_type: &DataType, rows: usize) -> Self {
        Self::from_scalars(data_type, [value]).repeat(0, rows)
    }

    pub fn all_null(data_type: &DataType, rows: usize) -> Self {
        Self::constant(&Scalar::Null, data_type, rows)
    }

    pub fn from_scalars<'a>(
        data_type: &DataType,
        values: impl IntoIterator<Item = &'a Scalar>,
    ) -> Self {
        let mut builder = ColumnBuilder::new(data_type);
        for value in values {
            builder.push(value);
        }
        builder.finish()
    }
}

pub(super) fn append_nulls(builder: &mut NullBufferBuilder, column: &Column) {
    match column.nulls() {
        Some(nulls) => builder.append_buffer(nulls),
        None => builder.append_n_non_nulls(column.len()),
    }
}
