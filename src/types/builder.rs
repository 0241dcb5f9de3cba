//! Builds a flat column that owns all its bytes, so that its size is known and it keeps nothing else alive.

use arrow_buffer::{BooleanBufferBuilder, NullBufferBuilder};

use super::column::wrong_form;
use super::{
    Column, Data, DataType, Lists, Scalar, TextsBuilder, View, compare_floats, gather_bits,
};

#[derive(Debug)]
pub struct ColumnBuilder {
    values: Values,
    nulls: NullBufferBuilder,
}

#[derive(Debug)]
enum Values {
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
            DataType::Null | DataType::Boolean => Values::Bool(BooleanBufferBuilder::new(0)),
            DataType::Float | DataType::Double => Values::Float(Vec::new()),
            DataType::Struct(fields) => {
                Values::Struct(fields.iter().map(|f| Self::new(&f.data_type)).collect())
            }
            text if text.is_text() => Values::Text(TextsBuilder::default()),
            other => match other.list_item() {
                Some(item) => Values::List { offsets: vec![0], items: Box::new(Self::new(&item)) },
                None => Values::Int(Vec::new()),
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
            Values::Bool(values) => values.reserve(rows),
            Values::Int(values) => values.reserve(rows),
            Values::Wide(values) => values.reserve(rows),
            Values::Float(values) => values.reserve(rows),
            Values::Text(values) => values.reserve(rows),
            Values::List { offsets, .. } => offsets.reserve(rows),
            Values::Struct(fields) => fields.iter_mut().for_each(|field| field.reserve(rows)),
        }
    }

    /// Adds one value, which must be NULL or have the column's form.
    pub fn push(&mut self, value: &Scalar) {
        if value.as_int().is_some_and(|value| i64::try_from(value).is_err()) {
            self.widen();
        }
        self.nulls.append(!value.is_null());
        let children = if let Scalar::List(children) | Scalar::Struct(children) = value {
            &children[..]
        } else {
            &[]
        };
        match (&mut self.values, value) {
            (Values::Bool(values), Scalar::Bool(_) | Scalar::Null) => {
                values.append(value.as_bool() == Some(true))
            }
            (Values::Int(values), Scalar::Int(_) | Scalar::Null) => {
                values.push(value.as_int().unwrap_or(0) as i64)
            }
            (Values::Wide(values), Scalar::Int(_) | Scalar::Null) => {
                values.push(value.as_int().unwrap_or(0))
            }
            (Values::Float(values), Scalar::Float(_) | Scalar::Null) => {
                values.push(value.as_float().unwrap_or(0.0))
            }
            (Values::Text(values), Scalar::Text(_) | Scalar::Null) => {
                values.push(value.as_bytes().unwrap_or(&[]))
            }
            (Values::List { offsets, items }, Scalar::List(_) | Scalar::Null) => {
                children.iter().for_each(|item| items.push(item));
                offsets.push(items.len() as u32);
            }
            (Values::Struct(fields), Scalar::Struct(_) | Scalar::Null) => {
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
        if matches!(column.data(), Data::Wide(_)) {
            self.widen();
        }
        append_nulls(&mut self.nulls, &column);
        match (&mut self.values, column.data()) {
            (Values::Bool(values), Data::Bool(more)) => values.append_buffer(more),
            (Values::Int(values), Data::Int(more)) => values.extend_from_slice(more),
            (Values::Wide(values), _) => values.extend_from_slice(&column.wides()),
            (Values::Float(values), Data::Float(more)) => values.extend_from_slice(more),
            (Values::Text(values), Data::Text(more)) => {
                for (row, view) in more.views().iter().enumerate() {
                    let kept = if column.is_null(row) { View::default() } else { *view };
                    values.push_view(kept, || view.bytes(more.buffers()));
                }
            }
            (Values::List { offsets, items }, Data::List(more)) => {
                let (first, last, base) =
                    (more.offsets[0], more.offsets[column.len()], items.len() as u32);
                offsets.extend(more.offsets[1..].iter().map(|offset| offset - first + base));
                items.append(&more.items.slice(first as usize, (last - first) as usize));
            }
            (Values::Struct(fields), Data::Struct(more)) => {
                fields.iter_mut().zip(more.iter()).for_each(|(field, more)| field.append(more));
            }
            (_, other) => wrong_form("the same as the column being built", other),
        }
    }

    /// Adds the given rows of `column`.
    pub fn append_rows(&mut self, column: &Column, rows: &[u32]) {
        let positions = rows.iter().map(|&row| row as usize);
        match (&mut self.values, column.data()) {
            (Values::Int(values), Data::Int(more)) => {
                let more = &more[..];
                values.extend(positions.map(|row| more[row]));
            }
            (Values::Float(values), Data::Float(more)) => {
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

    /// Clears `equal[i]` if row `i` of `column` differs from the row numbered `rows[i]` here. NULL equals NULL.
    pub fn compare(&self, rows: &[u32], column: &Column, equal: &mut [bool]) {
        let column = column.flatten();
        let pairs = equal.iter_mut().zip(rows.iter().map(|&row| row as usize)).enumerate();
        match (
            &self.values,
            column.data(),
            self.nulls.as_slice().is_some() || column.nulls().is_some(),
        ) {
            (Values::Int(values), Data::Int(others), false) => {
                pairs.for_each(|(other, (equal, row))| *equal &= values[row] == others[other]);
            }
            (Values::Text(values), Data::Text(others), false) => {
                pairs.for_each(|(other, (equal, row))| {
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

    fn equal_at(&self, row: usize, column: &Column, other: usize) -> bool {
        if !self.nulls.is_valid(row) || column.is_null(other) {
            return !self.nulls.is_valid(row) && column.is_null(other);
        }
        let (column, other) = column.locate(other);
        match (&self.values, column.data()) {
            (Values::Bool(values), Data::Bool(others)) => {
                values.get_bit(row) == others.value(other)
            }
            (Values::Int(values), Data::Int(others)) => values[row] == others[other],
            (Values::Int(values), Data::Wide(others)) => i128::from(values[row]) == others[other],
            (Values::Wide(values), Data::Int(others)) => values[row] == i128::from(others[other]),
            (Values::Wide(values), Data::Wide(others)) => values[row] == others[other],
            (Values::Float(values), Data::Float(others)) => {
                compare_floats(values[row], others[other]).is_eq()
            }
            (Values::Text(values), Data::Text(others)) => values.get(row) == others.get(other),
            (Values::List { offsets, items }, Data::List(others)) => {
                let (own, other) =
                    (offsets[row] as usize..offsets[row + 1] as usize, others.range(other));
                own.len() == other.len()
                    && own.zip(other).all(|(own, other)| items.equal_at(own, &others.items, other))
            }
            (Values::Struct(fields), Data::Struct(others)) => fields
                .iter()
                .zip(others.iter())
                .all(|(field, column)| field.equal_at(row, column, other)),
            (_, other) => wrong_form("the same as the column being built", other),
        }
    }

    /// The bytes held, spare capacity included.
    pub fn memory_bytes(&self) -> usize {
        self.nulls.allocated_size()
            + match &self.values {
                Values::Bool(values) => values.capacity() / 8,
                Values::Int(values) => 8 * values.capacity(),
                Values::Wide(values) => 16 * values.capacity(),
                Values::Float(values) => 8 * values.capacity(),
                Values::Text(values) => values.memory_bytes(),
                Values::List { offsets, items } => 4 * offsets.capacity() + items.memory_bytes(),
                Values::Struct(fields) => fields.iter().map(Self::memory_bytes).sum(),
            }
    }

    pub fn finish(mut self) -> Column {
        let data = match self.values {
            Values::Bool(mut values) => Data::Bool(values.finish()),
            Values::Int(values) => Data::Int(values.into()),
            Values::Wide(values) => Data::Wide(values.into()),
            Values::Float(values) => Data::Float(values.into()),
            Values::Text(values) => Data::Text(values.finish()),
            Values::List { offsets, items } => {
                Data::List(Lists { offsets: offsets.into(), items: items.finish().into() })
            }
            Values::Struct(fields) => Data::Struct(fields.into_iter().map(Self::finish).collect()),
        };
        Column::new(data, self.nulls.finish())
    }

    fn widen(&mut self) {
        if let Values::Int(values) = &self.values {
            self.values = Values::Wide(values.iter().map(|&value| value.into()).collect());
        }
    }
}

/// Columns made from scalars.
impl Column {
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
        values.into_iter().for_each(|value| builder.push(value));
        builder.finish()
    }
}

pub(super) fn append_nulls(builder: &mut NullBufferBuilder, column: &Column) {
    match column.nulls() {
        Some(nulls) => builder.append_buffer(nulls),
        None => builder.append_n_non_nulls(column.len()),
    }
}
