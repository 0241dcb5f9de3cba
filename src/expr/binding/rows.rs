//! Turns a closure over one row into a kernel, for functions whose work on a row dwarfs the call.
//!
//! The closure reads its arguments in place, whatever their form, and gives `None` for NULL. Unless
//! the call [sees NULLs](ScalarCall::seeing_nulls), it is not run for a row in which an argument is
//! NULL.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use arrow_buffer::{BooleanBuffer, NullBuffer};

use super::ScalarCall;
use super::few_values::distinct_rows;
use crate::base::dialect::OnLoss;
use crate::base::error::{Error, Result};
use crate::expr::function::any_null;
use crate::expr::kernels::cast::part_of;
use crate::expr::kernels::lanes::each_valid;
use crate::expr::{Allowance, Expr, LossTally};
use crate::types::{
    Batch, Column, ColumnBuilder, ColumnData, DataType, Lists, Scalar, StringView, TextsBuilder,
};

/// The arguments of one row.
#[derive(Clone, Copy)]
pub struct ArgRow<'a> {
    args: &'a [Column],
    index: usize,
    errors: &'a RowErrors,
    pub allowance: Allowance,
}

/// What has gone wrong in a batch so far.
struct RowErrors {
    /// The first error. It fails the statement once the batch is done.
    failure: Cell<Option<Error>>,
    on_loss: OnLoss,
    tally: RefCell<LossTally>,
}

impl<'a> ArgRow<'a> {
    /// The number of arguments.
    pub fn count(self) -> usize {
        self.args.len()
    }

    /// The row, if this argument was given and is not NULL.
    #[inline]
    pub fn with(self, arg: usize) -> Option<Self> {
        self.args.get(arg).is_some_and(|column| !column.is_null(self.index)).then_some(self)
    }

    /// The flat data that holds an argument's value, and the value's index in it.
    #[inline]
    fn locate(self, arg: usize) -> (&'a ColumnData, usize) {
        let (values, index) = self.args[arg].locate(self.index);
        (values.data(), index)
    }

    /// An integer, a decimal, a date, a timestamp or an interval, in the units of its type.
    #[inline]
    pub fn wide(self, arg: usize) -> i128 {
        match self.locate(arg) {
            (ColumnData::Int(values), index) => values[index].into(),
            (ColumnData::Wide(values), index) => values[index],
            _ => unreachable!("the argument was cast to an exact type"),
        }
    }

    #[inline]
    pub fn int(self, arg: usize) -> i64 {
        self.wide(arg) as i64
    }

    pub fn int_or(self, arg: usize, default: i64) -> i64 {
        self.with(arg).map_or(default, |row| row.int(arg))
    }

    #[inline]
    pub fn float(self, arg: usize) -> f64 {
        let (ColumnData::Float(values), index) = self.locate(arg) else {
            unreachable!("the argument was cast to a double")
        };
        values[index]
    }

    #[inline(always)]
    pub fn bytes(self, arg: usize) -> &'a [u8] {
        let (ColumnData::Text(values), index) = self.locate(arg) else {
            unreachable!("the argument was cast to a string")
        };
        values.get(index)
    }

    #[inline]
    pub fn text(self, arg: usize) -> &'a str {
        simdutf8::basic::from_utf8(self.bytes(arg)).unwrap_or_default()
    }

    /// The elements of an array of strings, with `None` for each NULL.
    #[inline]
    pub fn strings(self, arg: usize) -> impl Iterator<Item = Option<&'a [u8]>> {
        let (ColumnData::List(lists), index) = self.locate(arg) else {
            unreachable!("the argument was cast to an array")
        };
        let items = std::slice::from_ref(&*lists.items);
        let element = move |index| ArgRow { args: items, index, ..self }.with(0);
        lists.range(index).map(move |index| element(index).map(|element| element.bytes(0)))
    }

    pub fn text_or(self, arg: usize, default: &'a str) -> &'a str {
        self.with(arg).map_or(default, |row| row.text(arg))
    }

    /// An argument's column, and this row's index in it.
    pub fn cell(self, arg: usize) -> (&'a Column, usize) {
        (&self.args[arg], self.index)
    }

    pub fn scalar(self, arg: usize) -> Scalar {
        self.args[arg].scalar(self.index)
    }

    /// Fails the statement. It gives `None`, for the closure to return.
    #[cold]
    pub fn fail<T>(self, error: Error) -> Option<T> {
        let failure = &self.errors.failure;
        failure.set(failure.take().or(Some(error)));
        None
    }

    /// Reports a lost value, for a [lossy](ScalarCall::lossy) call. It gives `None` if that fails
    /// the statement.
    #[cold]
    pub fn lose(self, why: impl FnOnce() -> Error) -> Option<()> {
        let outcome = self.errors.tally.borrow_mut().lose(self.errors.on_loss, 1, why);
        self.check(outcome)
    }

    pub fn on_loss(self) -> OnLoss {
        self.errors.on_loss
    }

    /// The value if there is one. Otherwise it is lost, and NULL takes its place.
    #[inline]
    pub fn or_lose<T>(self, value: Option<T>, why: impl FnOnce() -> Error) -> Option<T> {
        if value.is_none() {
            self.lose(why);
        }
        value
    }

    /// The value, or else fails the statement.
    #[inline]
    pub fn check<T>(self, result: Result<T>) -> Option<T> {
        result.map_or_else(|error| self.fail(error), Some)
    }

    /// Fails the statement if a string may not be this long.
    #[inline]
    pub fn allow(self, bytes: usize) -> Option<()> {
        self.check(self.allowance.check_string(bytes))
    }
}

/// One batch on its way through a closure.
struct RowLoop<'a> {
    batch: &'a Batch,
    /// NULL for the rows that the closure is not run for.
    skipped: Option<NullBuffer>,
    errors: RowErrors,
    allowance: Allowance,
}

impl RowLoop<'_> {
    fn row(&self, index: usize) -> ArgRow<'_> {
        ArgRow { args: &self.batch.columns, index, errors: &self.errors, allowance: self.allowance }
    }

    /// Computes a fixed-width value, or NULL, for every row.
    fn each<T: Default + Clone>(
        &self,
        compute: &dyn Fn(ArgRow) -> Option<T>,
    ) -> (Vec<T>, Option<NullBuffer>) {
        each_valid(self.batch.rows, self.skipped.as_ref(), |index| compute(self.row(index)))
    }

    /// Runs `add` for every row, to build a column of values that vary in size. It is given `None`
    /// for a row to skip. The result is the column's NULLs.
    fn build(&self, mut add: impl FnMut(Option<ArgRow>) -> Added) -> Option<NullBuffer> {
        // Once the allowance is exceeded the statement fails, so the remaining rows are skipped.
        let mut is_full = false;
        let valid = BooleanBuffer::collect_bool(self.batch.rows, |index| {
            let wanted =
                !is_full && self.skipped.as_ref().is_none_or(|skipped| skipped.is_valid(index));
            let added = add(wanted.then(|| self.row(index)));
            if !is_full {
                is_full =
                    self.row(index).check(self.allowance.check_batch(added.total_bytes)).is_none();
            }
            added.has_value
        });
        Some(valid.into())
    }
}

/// The outcome of adding one row to a column.
struct Added {
    has_value: bool,
    /// The size of the column so far.
    total_bytes: usize,
}

type RowsKernel = dyn Fn(&RowLoop) -> Column + Send + Sync;
type WriteText = dyn Fn(ArgRow, &mut Vec<u8>) -> Option<()> + Send + Sync;
type PickPart = dyn for<'a> Fn(ArgRow<'a>) -> Option<&'a [u8]> + Send + Sync;
type AddTexts = dyn Fn(ArgRow, &mut TextsBuilder) -> Option<()> + Send + Sync;

/// Each of these finishes a call. They only box their closure, so that the loops are compiled once.
impl ScalarCall<'_> {
    fn rows(self, result: DataType, kernel: Box<RowsKernel>) -> Result<Expr> {
        let is_strict = !self.traits.sees_nulls;
        let allowance = self.context.allowance;
        let on_loss = self.dialect.on_loss;
        let for_batch = move |batch: &Batch, tally: &mut LossTally| {
            let skipped = if is_strict { any_null(&batch.columns) } else { None };
            let errors = RowErrors { failure: Cell::new(None), on_loss, tally: RefCell::default() };
            let rows = RowLoop { batch, skipped, errors, allowance };
            let column = kernel(&rows);
            tally.add(rows.errors.tally.take(), 1);
            rows.errors.failure.take().map_or(Ok(column), Err)
        };
        if !result.is_text() || !is_strict || self.traits.volatile {
            return Ok(self.finish(result, Arc::new(for_batch)));
        }
        let by_distinct_rows = move |batch: &Batch, tally: &mut LossTally| {
            if let Some(distinct) = distinct_rows(batch) {
                let mut losses = LossTally::default();
                let values = for_batch(&distinct.rows, &mut losses)?;
                // Losses are counted by the row.
                if losses.is_empty() {
                    return Ok(Column::dictionary(distinct.codes.into(), &Arc::new(values)));
                }
            }
            for_batch(batch, tally)
        };
        Ok(self.finish(result, Arc::new(by_distinct_rows)))
    }

    pub fn bools(
        self,
        compute: impl Fn(ArgRow) -> Option<bool> + Send + Sync + 'static,
    ) -> Result<Expr> {
        self.rows(DataType::Boolean, Box::new(move |rows| bool_column(rows, &compute)))
    }

    pub fn ints(
        self,
        result: DataType,
        compute: impl Fn(ArgRow) -> Option<i64> + Send + Sync + 'static,
    ) -> Result<Expr> {
        self.rows(result, Box::new(move |rows| int_column(rows, &compute)))
    }

    pub fn wides(
        self,
        result: DataType,
        compute: impl Fn(ArgRow) -> Option<i128> + Send + Sync + 'static,
    ) -> Result<Expr> {
        self.rows(result, Box::new(move |rows| wide_column(rows, &compute)))
    }

    pub fn floats(
        self,
        result: DataType,
        compute: impl Fn(ArgRow) -> Option<f64> + Send + Sync + 'static,
    ) -> Result<Expr> {
        self.rows(result, Box::new(move |rows| float_column(rows, &compute)))
    }

    /// `write` fills an empty buffer with a STRING.
    pub fn strings(
        self,
        write: impl Fn(ArgRow, &mut Vec<u8>) -> Option<()> + Send + Sync + 'static,
    ) -> Result<Expr> {
        self.texts(DataType::String, write)
    }

    pub fn texts(
        self,
        result: DataType,
        write: impl Fn(ArgRow, &mut Vec<u8>) -> Option<()> + Send + Sync + 'static,
    ) -> Result<Expr> {
        self.allocating().rows(result, Box::new(move |rows| text_column(rows, &write)))
    }

    /// `pick` gives a part of the first argument, or the empty string. Nothing is copied.
    pub fn parts(
        self,
        pick: impl for<'a> Fn(ArgRow<'a>) -> Option<&'a [u8]> + Send + Sync + 'static,
    ) -> Result<Expr> {
        let result = self.text_result();
        self.rows(result, Box::new(move |rows| part_column(rows, &pick)))
    }

    /// BINARY if the first argument is, and otherwise STRING.
    pub fn text_result(&self) -> DataType {
        if *self.type_of(0) == DataType::Binary { DataType::Binary } else { DataType::String }
    }

    /// `add` pushes the strings of an `array<string>`.
    pub fn string_arrays(
        self,
        add: impl Fn(ArgRow, &mut TextsBuilder) -> Option<()> + Send + Sync + 'static,
    ) -> Result<Expr> {
        self.allocating().rows(
            DataType::Array(DataType::String.into()),
            Box::new(move |rows| array_column(rows, &add)),
        )
    }

    /// For nested results, where the cost of a `Scalar` is small beside the rest.
    pub fn scalars(
        self,
        result: DataType,
        compute: impl Fn(ArgRow) -> Option<Scalar> + Send + Sync + 'static,
    ) -> Result<Expr> {
        self.allocating()
            .rows(result.clone(), Box::new(move |rows| scalar_column(rows, &result, &compute)))
    }
}

fn bool_column(rows: &RowLoop, compute: &dyn Fn(ArgRow) -> Option<bool>) -> Column {
    let (values, nulls) = rows.each(compute);
    Column::new(ColumnData::Bool(values.into()), nulls)
}

fn int_column(rows: &RowLoop, compute: &dyn Fn(ArgRow) -> Option<i64>) -> Column {
    let (values, nulls) = rows.each(compute);
    Column::new(ColumnData::Int(values.into()), nulls)
}

fn wide_column(rows: &RowLoop, compute: &dyn Fn(ArgRow) -> Option<i128>) -> Column {
    let (values, nulls) = rows.each(compute);
    Column::from_wides(values).with_nulls(nulls)
}

fn float_column(rows: &RowLoop, compute: &dyn Fn(ArgRow) -> Option<f64>) -> Column {
    let (values, nulls) = rows.each(compute);
    Column::new(ColumnData::Float(values.into()), nulls)
}

fn text_column(rows: &RowLoop, write: &WriteText) -> Column {
    let mut texts = TextsBuilder::with_capacity(rows.batch.rows);
    let mut text = Vec::new();
    let nulls = rows.build(|row| {
        text.clear();
        let written =
            row.and_then(|row| write(row, &mut text).and_then(|()| row.allow(text.len())));
        texts.push(if written.is_some() { &text } else { &[] });
        Added { has_value: written.is_some(), total_bytes: texts.memory_bytes() }
    });
    Column::new(ColumnData::Text(texts.finish()), nulls)
}

fn part_column(rows: &RowLoop, pick: &PickPart) -> Column {
    let (ColumnData::Text(source), _) = rows.row(0).locate(0) else {
        unreachable!("the argument was cast to a string")
    };
    let (views, nulls) = rows.each::<StringView>(&|row| {
        let part = pick(row)?;
        let (_, index) = row.locate(0);
        let view = &source.views()[index];
        // The part's address tells where it starts. An empty part has none, and needs none.
        let start = view.bytes(source.buffers()).element_offset(part.first().unwrap_or(&0));
        Some(start.map_or(StringView::default(), |start| part_of(view, source, start, part.len())))
    });
    Column::new(ColumnData::Text(source.with_views(views)), nulls)
}

fn array_column(rows: &RowLoop, add: &AddTexts) -> Column {
    let mut items = TextsBuilder::default();
    let mut offsets = vec![0];
    let nulls = rows.build(|row| {
        let added = row.and_then(|row| add(row, &mut items));
        offsets.push(items.len() as u32);
        Added { has_value: added.is_some(), total_bytes: items.memory_bytes() }
    });
    Column::new(
        ColumnData::List(Lists { offsets: offsets.into(), items: Arc::new(items.finish().into()) }),
        nulls,
    )
}

fn scalar_column(
    rows: &RowLoop,
    result: &DataType,
    compute: &dyn Fn(ArgRow) -> Option<Scalar>,
) -> Column {
    let mut values = ColumnBuilder::new(result);
    rows.build(|row| {
        values.push(&row.and_then(compute).unwrap_or(Scalar::Null));
        // The builder keeps its own NULLs.
        Added { has_value: true, total_bytes: values.memory_bytes() }
    });
    values.finish()
}
