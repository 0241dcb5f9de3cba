//! Puts one column together from several: the branches of a CASE or a COALESCE, or the arguments of
//! `array`.

use std::sync::Arc;

use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer};

use super::lanes::{self, Lanes, spread_bits};
use crate::types::{Column, ColumnBuilder, ColumnData, DataType, set_positions};

/// The values that one branch gives for its rows.
pub struct Branch {
    /// A bit for each row of the result, set for the rows of this branch.
    pub rows: BooleanBuffer,
    pub values: Column,
    /// `None` if `values` has a value for every row of the result. Otherwise it has them only for
    /// the rows of this branch, and these are their positions.
    pub positions: Option<Vec<u32>>,
}

impl Branch {
    /// Those of its rows whose bit is set, given a bit for each of its values.
    pub fn rows_where(&self, bits: &BooleanBuffer) -> BooleanBuffer {
        match &self.positions {
            Some(positions) => spread_bits(bits, positions, self.rows.len()),
            None => &self.rows & bits,
        }
    }

    fn is_constant(&self) -> bool {
        matches!(self.values.data(), ColumnData::Constant { .. })
    }
}

/// Every row must be in some branch. It takes its value from the last one that it is in.
pub fn merge(mut branches: Vec<Branch>, data_type: &DataType) -> Column {
    if branches.len() == 1 {
        return branches.remove(0).values;
    }
    let all_int =
        branches.iter().all(|branch| matches!(lanes::form(&branch.values), ColumnData::Int(_)));
    let values = match lanes::form(&branches[0].values) {
        ColumnData::Bool(_) => merge_bits(&branches, |values| Some(values.bools())).into(),
        ColumnData::Int(_) if all_int => {
            merge_numbers(&branches, |values| lanes::ints(values).expect("checked above")).into()
        }
        ColumnData::Float(_) => merge_numbers(&branches, lanes::floats).into(),
        _ => merge_by_copying(&branches, data_type),
    };
    let has_nulls = branches.iter().any(|branch| branch.values.nulls().is_some());
    let valid = has_nulls
        .then(|| merge_bits(&branches, |values| values.nulls().map(|nulls| nulls.inner().clone())));
    values.with_nulls(valid.map(NullBuffer::new))
}

/// Merges the bitmap that `bits` takes from each branch's values, where `None` stands for all ones.
fn merge_bits(branches: &[Branch], bits: fn(&Column) -> Option<BooleanBuffer>) -> BooleanBuffer {
    branches.iter().fold(BooleanBuffer::new_unset(branches[0].rows.len()), |merged, branch| {
        match bits(&branch.values) {
            Some(bits) => &(&merged & &!&branch.rows) | &branch.rows_where(&bits),
            None => &merged | &branch.rows,
        }
    })
}

fn merge_numbers<T: ArrowNativeType>(
    branches: &[Branch],
    lanes: fn(&Column) -> Lanes<T>,
) -> Vec<T> {
    let mut merged = vec![T::default(); branches[0].rows.len()];
    for branch in branches {
        match (lanes(&branch.values), &branch.positions) {
            (Lanes::Each(values), Some(positions)) => {
                positions
                    .iter()
                    .zip(&values)
                    .for_each(|(&position, &value)| merged[position as usize] = value);
            }
            (values, _) => lanes::blend(&mut merged, &branch.rows, &values),
        }
    }
    merged
}

/// Lays the branches end to end, and then picks each row from there. If all are constants, the
/// result is a dictionary.
fn merge_by_copying(branches: &[Branch], data_type: &DataType) -> Column {
    let mut concatenated = ColumnBuilder::new(data_type);
    let mut sources = vec![0; branches[0].rows.len()];
    for branch in branches {
        let first = concatenated.len() as u32;
        if branch.is_constant() {
            lanes::blend(&mut sources, &branch.rows, &Lanes::Same(first));
            concatenated.append(&branch.values.slice(0, 1).with_nulls(None));
            continue;
        }
        let positions = set_positions(&branch.rows);
        positions
            .iter()
            .zip(first..)
            .for_each(|(&position, source)| sources[position as usize] = source);
        match branch.positions {
            Some(_) => concatenated.append(&branch.values),
            None => concatenated.append_rows(&branch.values, &positions),
        }
    }
    let concatenated = Arc::new(concatenated.finish());
    if branches.iter().all(Branch::is_constant) {
        Column::dictionary(sources.into(), &concatenated)
    } else {
        concatenated.gather(&sources)
    }
}

/// The first row of each column, then the second of each, and so on.
pub fn interleave(columns: &[Column], data_type: &DataType, rows: usize) -> Column {
    let order = (0..rows)
        .flat_map(|row| (0..columns.len()).map(move |column| (column * rows + row) as u32));
    Column::concat(data_type, columns.iter()).gather(&order.collect::<Vec<_>>())
}
