//! Random values, and columns in random forms, for seeded tests.

use std::sync::Arc;

use fastrand::Rng;

use super::{Batch, Column, ColumnData, DataType, Scalar, SortOrder, StructField};

/// Prints the seed, which the test harness shows if the test fails.
pub fn seeded(seed: u64) -> Rng {
    println!("seed {seed}");
    Rng::with_seed(seed)
}

/// A type of each form.
pub fn data_types() -> Vec<DataType> {
    let field = |name: &str, data_type| StructField { name: name.into(), data_type };
    let wide = DataType::Decimal { precision: 38, scale: 2 };
    let record = DataType::Struct([field("a", DataType::String), field("b", wide.clone())].into());
    let list = DataType::Array(DataType::Double.into());
    vec![
        DataType::Boolean,
        DataType::BigInt,
        wide,
        DataType::Double,
        DataType::String,
        list,
        record,
    ]
}

pub fn sort_order(rng: &mut Rng) -> SortOrder {
    SortOrder { descending: rng.bool(), nulls_first: rng.bool() }
}

/// One column's values, which may be few or all different, close together or far apart, and with
/// NULLs or none.
pub fn values(rng: &mut Rng, data_type: &DataType, rows: usize) -> Vec<Scalar> {
    let bits = [1, 4, 12, 40, 64, 110][rng.usize(..6)];
    let has_nulls = rng.bool();
    let distinct = [3, 200, rows + 1][rng.usize(..3)].min(rows + 1);
    let pool: Vec<_> = (0..distinct).map(|_| value(rng, data_type, bits)).collect();
    (0..rows)
        .map(|_| {
            if has_nulls && rng.u8(..5) == 0 {
                Scalar::Null
            } else {
                pool[rng.usize(..distinct)].clone()
            }
        })
        .collect()
}

/// One value that is not NULL. `bits` is the size of a number, and about the length of a string's
/// prefix.
fn value(rng: &mut Rng, data_type: &DataType, bits: u32) -> Scalar {
    let inner = |rng: &mut Rng, data_type| {
        if rng.u8(..6) == 0 { Scalar::Null } else { value(rng, data_type, bits) }
    };
    match data_type {
        DataType::Boolean => rng.bool().into(),
        DataType::Double if rng.u8(..16) == 0 => {
            [f64::NAN, -f64::NAN, 0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY][rng.usize(..6)]
                .into()
        }
        DataType::Double => ((rng.i128(..) >> (128 - bits)) as f64 / 4.0).into(),
        // Long shared prefixes, and zero bytes, which are also what short strings are padded with.
        DataType::String => {
            let prefix = std::iter::repeat_n(b'p', bits as usize - rng.usize(..2));
            let suffix = (0..rng.usize(..14)).map(|_| [0, b'a', b'z'][rng.usize(..3)]);
            Scalar::text(prefix.chain(suffix).collect::<Vec<_>>())
        }
        DataType::Array(element) => {
            Scalar::List((0..rng.usize(..4)).map(|_| inner(rng, element)).collect())
        }
        DataType::Struct(fields) => {
            Scalar::Struct(fields.iter().map(|field| inner(rng, &field.data_type)).collect())
        }
        _ => {
            let bits = if data_type.may_be_wide() { bits } else { bits.min(64) };
            Scalar::Int(rng.i128(..) >> (128 - bits))
        }
    }
}

/// The values as a constant, a dictionary, or a slice of a longer column, with other values under
/// the NULLs.
pub fn column(rng: &mut Rng, data_type: &DataType, values: &[Scalar]) -> Column {
    // Build a longer column with a value in every slot, then slice it and put the NULLs back.
    let padding = rng.usize(..10);
    let filler = |value: &Scalar| {
        if value.is_null() { self::value(rng, data_type, 64) } else { value.clone() }
    };
    let filled: Vec<_> =
        std::iter::repeat_n(&Scalar::Null, padding).chain(values).map(filler).collect();
    let nulls = Some(values.iter().map(|value| !value.is_null()).collect());
    let flat =
        Column::from_scalars(data_type, &filled).slice(padding, values.len()).with_nulls(nulls);
    let is_constant =
        !values.is_empty() && values.iter().all(|value| value.is_identical(&values[0]));
    if is_constant && rng.bool() {
        return flat.repeat(0, values.len());
    }
    // A dictionary is possible if there are no more than 16 distinct values.
    let mut entries: Vec<&Scalar> = vec![];
    let codes = values.iter().map(|value| {
        let known = entries.iter().position(|entry| entry.is_identical(value));
        if known.is_none() {
            entries.push(value);
        }
        (entries.len() <= 16).then_some(known.unwrap_or(entries.len() - 1) as u32)
    });
    match codes.collect::<Option<Vec<_>>>().filter(|codes| !codes.is_empty() && rng.u8(..4) > 0) {
        Some(codes) => {
            Column::dictionary(codes.into(), &Arc::new(Column::from_scalars(data_type, entries)))
        }
        None if data_type.may_be_wide() && rng.bool() => {
            Column::new(ColumnData::Wide(flat.wides()), flat.nulls().cloned())
        }
        None => flat,
    }
}

pub fn rows(rng: &mut Rng, types: &[DataType], count: usize) -> Vec<Vec<Scalar>> {
    let columns: Vec<_> = types.iter().map(|data_type| values(rng, data_type, count)).collect();
    (0..count).map(|row| columns.iter().map(|column| column[row].clone()).collect()).collect()
}

/// The rows in batches of random sizes and forms.
pub fn batches(rng: &mut Rng, types: &[DataType], mut rows: &[Vec<Scalar>]) -> Vec<Batch> {
    let mut batches = Vec::new();
    while !rows.is_empty() {
        let longest = [3, 300, 5000][rng.usize(..3)].min(rows.len());
        let (taken, rest) = rows.split_at(rng.usize(1..=longest));
        rows = rest;
        let values = |index: usize| taken.iter().map(|row| row[index].clone()).collect::<Vec<_>>();
        let columns = types
            .iter()
            .enumerate()
            .map(|(index, data_type)| column(rng, data_type, &values(index)));
        batches.push(Batch::new(columns.collect(), taken.len()));
    }
    batches
}

pub fn rows_of(batch: &Batch) -> Vec<Vec<Scalar>> {
    (0..batch.rows)
        .map(|row| batch.columns.iter().map(|column| column.scalar(row)).collect())
        .collect()
}

/// The plain definition of a sort key's order.
pub fn compare(a: &Scalar, b: &Scalar, order: SortOrder) -> std::cmp::Ordering {
    let reversed = if a.is_null() || b.is_null() { !order.nulls_first } else { order.descending };
    if reversed { b.cmp(a) } else { a.cmp(b) }
}
