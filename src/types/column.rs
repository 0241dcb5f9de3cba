//! A column of values: immutable, and cheap to clone and to slice.
//!
//! Invariants:
//! - `nulls` alone says which rows are NULL, whatever the form. The values inside a constant or a
//!   dictionary are flat and have no NULLs of their own.
//! - The slot under a NULL holds an arbitrary value that is safe to read: a code in range, a valid
//!   view. It must never cause an error, such as an overflow.
//! - Two batches of one column may have different forms. A dictionary may repeat values and hold
//!   unused ones.

use std::ops::Range;
use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};

use super::{Scalar, Texts, gather_bits};

#[derive(Clone, Debug)]
pub struct Column {
    data: ColumnData,
    nulls: Option<NullBuffer>,
}

/// The values of a column, in one of the seven flat forms, or as a constant or a dictionary.
#[derive(Clone, Debug)]
pub enum ColumnData {
    Bool(BooleanBuffer),
    Int(ScalarBuffer<i64>),
    Wide(ScalarBuffer<i128>),
    Float(ScalarBuffer<f64>),
    Text(Texts),
    List(Lists),
    /// At least one field; each has a row for every row of the struct.
    Struct(Arc<[Column]>),
    /// `rows` copies of the one row in `value`.
    Constant {
        value: Arc<Column>,
        rows: usize,
    },
    /// Row `i` is `values[codes[i]]`. Batches that share `values` share the `Arc`, so work on it
    /// can be cached.
    Dictionary {
        codes: ScalarBuffer<u32>,
        values: Arc<Column>,
    },
}

/// Row `i` is the items from `offsets[i]` up to `offsets[i + 1]`. The first offset need not be 0.
#[derive(Clone, Debug)]
pub struct Lists {
    pub offsets: ScalarBuffer<u32>,
    pub items: Arc<Column>,
}

impl Lists {
    /// The rows of `items` that make up the list at `row`.
    pub fn range(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }
}

impl Column {
    pub fn new(data: ColumnData, nulls: Option<NullBuffer>) -> Self {
        // Dropping a bitmap without NULLs lets kernels choose their fast path by
        // `nulls().is_none()`.
        let column = Self { data, nulls: nulls.filter(|nulls| nulls.null_count() > 0) };
        debug_assert!(column.nulls().is_none_or(|nulls| nulls.len() == column.len()));
        column
    }

    /// The `Int` form if every value fits it, otherwise `Wide`.
    pub fn from_wides(values: Vec<i128>) -> Self {
        if values.iter().all(|&value| i128::from(value as i64) == value) {
            return values.iter().map(|&value| value as i64).collect::<Vec<_>>().into();
        }
        Self::new(ColumnData::Wide(values.into()), None)
    }

    /// `values[codes[i]]` for each row, without copying the values. `values` may have any form, and
    /// NULLs.
    pub fn dictionary(codes: ScalarBuffer<u32>, values: &Arc<Column>) -> Self {
        if !values.is_flat() {
            return values.gather(&codes);
        }
        // A dictionary's values must not be NULL, so move any NULLs to the rows that use them.
        let nulls = values.nulls().map(|nulls| NullBuffer::new(gather_bits(nulls.inner(), &codes)));
        let values =
            if nulls.is_some() { Arc::new(values.with_nulls(None)) } else { values.clone() };
        Self::new(ColumnData::Dictionary { codes, values }, nulls)
    }

    /// `rows` copies of one row.
    pub fn repeat(&self, row: usize, rows: usize) -> Self {
        let (values, index) = self.locate(row);
        let value = Arc::new(values.slice(index, 1).with_nulls(None));
        Self::new(
            ColumnData::Constant { value, rows },
            self.is_null(row).then(|| NullBuffer::new_null(rows)),
        )
    }

    pub fn len(&self) -> usize {
        match &self.data {
            ColumnData::Bool(values) => values.len(),
            ColumnData::Int(values) => values.len(),
            ColumnData::Wide(values) => values.len(),
            ColumnData::Float(values) => values.len(),
            ColumnData::Text(values) => values.len(),
            ColumnData::List(lists) => lists.offsets.len() - 1,
            ColumnData::Struct(fields) => fields[0].len(),
            ColumnData::Constant { rows, .. } => *rows,
            ColumnData::Dictionary { codes, .. } => codes.len(),
        }
    }

    pub fn data(&self) -> &ColumnData {
        &self.data
    }

    /// `None` if no row is NULL. As in Arrow, a set bit is a row that is *not* NULL.
    pub fn nulls(&self) -> Option<&NullBuffer> {
        self.nulls.as_ref()
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls().is_some_and(|nulls| nulls.is_null(row))
    }

    pub fn null_count(&self) -> usize {
        self.nulls().map_or(0, NullBuffer::null_count)
    }

    /// The same values with exactly these NULLs.
    pub fn with_nulls(&self, nulls: Option<NullBuffer>) -> Self {
        Self::new(self.data.clone(), nulls)
    }

    /// The same values with these NULLs as well as its own.
    pub fn with_more_nulls(self, nulls: Option<&NullBuffer>) -> Self {
        Self::new(self.data, NullBuffer::union(self.nulls.as_ref(), nulls))
    }

    /// Whether the form is neither constant nor dictionary. The children of a flat column may be
    /// either.
    pub fn is_flat(&self) -> bool {
        !matches!(self.data, ColumnData::Constant { .. } | ColumnData::Dictionary { .. })
    }

    /// The same rows in a flat form. It is cheap if the column is flat already.
    pub fn flatten(&self) -> Self {
        let flat = match &self.data {
            ColumnData::Constant { value, rows } => value.gather(&vec![0; *rows]),
            ColumnData::Dictionary { codes, values } => values.gather(codes),
            _ => return self.clone(),
        };
        Self { data: flat.data, nulls: self.nulls.clone() }
    }

    /// The flat column, and the row in it, that hold the value of `row`.
    #[inline]
    pub fn locate(&self, row: usize) -> (&Column, usize) {
        match &self.data {
            ColumnData::Constant { value, .. } => (value, 0),
            ColumnData::Dictionary { codes, values } => (values, codes[row] as usize),
            _ => (self, row),
        }
    }

    /// The value at `row`.
    pub fn scalar(&self, row: usize) -> Scalar {
        if self.is_null(row) {
            return Scalar::Null;
        }
        match &self.data {
            ColumnData::Bool(values) => Scalar::Bool(values.value(row)),
            ColumnData::Int(values) => Scalar::Int(values[row].into()),
            ColumnData::Wide(values) => Scalar::Int(values[row]),
            ColumnData::Float(values) => Scalar::Float(values[row]),
            ColumnData::Text(values) => Scalar::text(values.get(row)),
            ColumnData::List(lists) => {
                Scalar::List(lists.range(row).map(|item| lists.items.scalar(item)).collect())
            }
            ColumnData::Struct(fields) => {
                Scalar::Struct(fields.iter().map(|field| field.scalar(row)).collect())
            }
            ColumnData::Constant { value, .. } => value.scalar(0),
            ColumnData::Dictionary { codes, values } => values.scalar(codes[row] as usize),
        }
    }

    /// `len` rows from `offset` on, without copying.
    pub fn slice(&self, offset: usize, len: usize) -> Self {
        let data = match &self.data {
            ColumnData::Bool(values) => ColumnData::Bool(values.slice(offset, len)),
            ColumnData::Int(values) => ColumnData::Int(values.slice(offset, len)),
            ColumnData::Wide(values) => ColumnData::Wide(values.slice(offset, len)),
            ColumnData::Float(values) => ColumnData::Float(values.slice(offset, len)),
            ColumnData::Text(values) => ColumnData::Text(values.slice(offset, len)),
            ColumnData::List(lists) => ColumnData::List(Lists {
                offsets: lists.offsets.slice(offset, len + 1),
                items: lists.items.clone(),
            }),
            ColumnData::Struct(fields) => {
                ColumnData::Struct(fields.iter().map(|field| field.slice(offset, len)).collect())
            }
            ColumnData::Constant { value, .. } => {
                ColumnData::Constant { value: value.clone(), rows: len }
            }
            ColumnData::Dictionary { codes, values } => {
                ColumnData::Dictionary { codes: codes.slice(offset, len), values: values.clone() }
            }
        };
        Self::new(data, self.nulls().map(|nulls| nulls.slice(offset, len)))
    }

    /// The given rows, in the given order. The form is kept, and the bytes of strings are shared.
    pub fn gather(&self, rows: &[u32]) -> Self {
        let data = match self.data() {
            ColumnData::Bool(values) => ColumnData::Bool(gather_bits(values, rows)),
            ColumnData::Int(values) => ColumnData::Int(gather_values(values, rows)),
            ColumnData::Wide(values) => ColumnData::Wide(gather_values(values, rows)),
            ColumnData::Float(values) => ColumnData::Float(gather_values(values, rows)),
            ColumnData::Text(values) => ColumnData::Text(Texts::from_raw(
                gather_values(values.raw_views(), rows),
                values.buffers().clone(),
            )),
            ColumnData::List(lists) => ColumnData::List(gather_lists(lists, rows)),
            ColumnData::Struct(fields) => {
                ColumnData::Struct(fields.iter().map(|field| field.gather(rows)).collect())
            }
            ColumnData::Constant { value, .. } => {
                ColumnData::Constant { value: value.clone(), rows: rows.len() }
            }
            ColumnData::Dictionary { codes, values } => {
                ColumnData::Dictionary { codes: gather_values(codes, rows), values: values.clone() }
            }
        };
        Self::new(data, self.nulls().map(|nulls| NullBuffer::new(gather_bits(nulls.inner(), rows))))
    }

    /// The bytes that a flat copy would take.
    pub fn flat_bytes(&self) -> usize {
        let rows = self.len();
        let values = match &self.data {
            ColumnData::Bool(_) => rows.div_ceil(8),
            ColumnData::Int(_) | ColumnData::Float(_) => 8 * rows,
            ColumnData::Wide(_) => 16 * rows,
            // A view for each row, and the strings that are too long to be inline.
            ColumnData::Text(values) => 16 * rows + values.outside_bytes(),
            ColumnData::List(lists) => {
                let start = lists.offsets[0] as usize;
                let end = lists.offsets[rows] as usize;
                4 * rows + lists.items.slice(start, end - start).flat_bytes()
            }
            ColumnData::Struct(fields) => fields.iter().map(Column::flat_bytes).sum(),
            ColumnData::Constant { value, .. } => rows * value.flat_bytes(),
            ColumnData::Dictionary { .. } => return self.flatten().flat_bytes(),
        };
        values + self.nulls().map_or(0, |_| rows.div_ceil(8))
    }
}

/// Typed views. Each flattens first, and the caller knows from the plan which one applies.
impl Column {
    pub fn bools(&self) -> BooleanBuffer {
        match self.flatten().data {
            ColumnData::Bool(values) => values,
            other => wrong_form("Bool", &other),
        }
    }

    /// The rows that are true, and so not NULL.
    pub fn trues(&self) -> BooleanBuffer {
        self.nulls().map_or_else(|| self.bools(), |nulls| &self.bools() & nulls.inner())
    }

    /// For types that are [always `Int`](super::DataType::is_always_int).
    pub fn ints(&self) -> ScalarBuffer<i64> {
        match self.flatten().data {
            ColumnData::Int(values) => values,
            other => wrong_form("Int", &other),
        }
    }

    /// For `Int` and `Wide` columns alike.
    pub fn wides(&self) -> ScalarBuffer<i128> {
        match self.flatten().data {
            ColumnData::Int(values) => values.iter().map(|&value| i128::from(value)).collect(),
            ColumnData::Wide(values) => values,
            other => wrong_form("Wide", &other),
        }
    }

    pub fn floats(&self) -> ScalarBuffer<f64> {
        match self.flatten().data {
            ColumnData::Float(values) => values,
            other => wrong_form("Float", &other),
        }
    }

    pub fn texts(&self) -> Texts {
        match self.flatten().data {
            ColumnData::Text(values) => values,
            other => wrong_form("Text", &other),
        }
    }

    pub fn lists(&self) -> Lists {
        match self.flatten().data {
            ColumnData::List(lists) => lists,
            other => wrong_form("List", &other),
        }
    }

    /// A struct's fields. They do not carry the struct's own NULLs.
    pub fn fields(&self) -> Arc<[Column]> {
        match self.flatten().data {
            ColumnData::Struct(fields) => fields,
            other => wrong_form("Struct", &other),
        }
    }
}

fn gather_values<T: arrow_buffer::ArrowNativeType>(values: &[T], rows: &[u32]) -> ScalarBuffer<T> {
    rows.iter().map(|&row| values[row as usize]).collect::<Vec<T>>().into()
}

fn gather_lists(lists: &Lists, rows: &[u32]) -> Lists {
    let mut items = Vec::new();
    let mut offsets = Vec::with_capacity(rows.len() + 1);
    offsets.push(0);
    for &row in rows {
        items.extend(lists.offsets[row as usize]..lists.offsets[row as usize + 1]);
        offsets.push(items.len() as u32);
    }
    Lists { offsets: offsets.into(), items: lists.items.gather(&items).into() }
}

/// Panics for a column whose form does not suit its type, which is a fault in skep.
#[cold]
#[track_caller]
pub(super) fn wrong_form(expected: &str, found: &ColumnData) -> ! {
    panic!(
        "expected a column of form {expected}, found {:?}",
        Column::new(found.clone(), None).slice(0, 0).data
    )
}

impl From<BooleanBuffer> for Column {
    fn from(values: BooleanBuffer) -> Self {
        Self::new(ColumnData::Bool(values), None)
    }
}

impl From<Vec<i64>> for Column {
    fn from(values: Vec<i64>) -> Self {
        Self::new(ColumnData::Int(values.into()), None)
    }
}

impl From<Vec<f64>> for Column {
    fn from(values: Vec<f64>) -> Self {
        Self::new(ColumnData::Float(values.into()), None)
    }
}

impl From<Texts> for Column {
    fn from(values: Texts) -> Self {
        Self::new(ColumnData::Text(values), None)
    }
}
