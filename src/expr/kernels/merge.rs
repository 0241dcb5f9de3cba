//! Puts one column together from the branches of a CASE or a COALESCE.

use std::sync::Arc;

use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer};

use super::lanes::{self, Lanes, spread_bits};
use crate::types::{Column, ColumnBuilder, Data, DataType, set_positions};

/// The values of some rows.
pub struct Piece {
    pub rows: BooleanBuffer,
    pub values: Column,
    /// The row of each value, if there are values for the marked rows alone.
    pub positions: Option<Vec<u32>>,
}

impl Piece {
    /// Those of its rows whose bit is set, given a bit for each of its values.
    pub fn rows_where(&self, bits: &BooleanBuffer) -> BooleanBuffer {
        match &self.positions {
            Some(positions) => spread_bits(bits, positions, self.rows.len()),
            None => &self.rows & bits,
        }
    }

    fn is_constant(&self) -> bool {
        matches!(self.values.data(), Data::Constant { .. })
    }
}

/// Every row is in some piece, and takes its value from the last that it is in.
pub fn merge(mut pieces: Vec<Piece>, data_type: &DataType) -> Column {
    if pieces.len() == 1 {
        return pieces.remove(0).values;
    }
    let all_int = pieces.iter().all(|piece| matches!(lanes::form(&piece.values), Data::Int(_)));
    let values = match lanes::form(&pieces[0].values) {
        Data::Bool(_) => merge_bits(&pieces, |values| Some(values.bools())).into(),
        Data::Int(_) if all_int => {
            merge_numbers(&pieces, |values| lanes::ints(values).expect("checked above")).into()
        }
        Data::Float(_) => merge_numbers(&pieces, lanes::floats).into(),
        _ => merge_by_copying(&pieces, data_type),
    };
    let has_nulls = pieces.iter().any(|piece| piece.values.nulls().is_some());
    let valid = has_nulls
        .then(|| merge_bits(&pieces, |values| values.nulls().map(|nulls| nulls.inner().clone())));
    values.with_nulls(valid.map(NullBuffer::new))
}

/// `bits` gives `None` for all ones.
fn merge_bits(pieces: &[Piece], bits: fn(&Column) -> Option<BooleanBuffer>) -> BooleanBuffer {
    pieces.iter().fold(BooleanBuffer::new_unset(pieces[0].rows.len()), |merged, piece| {
        match bits(&piece.values) {
            Some(bits) => &(&merged & &!&piece.rows) | &piece.rows_where(&bits),
            None => &merged | &piece.rows,
        }
    })
}

fn merge_numbers<T: ArrowNativeType>(pieces: &[Piece], lanes: fn(&Column) -> Lanes<T>) -> Vec<T> {
    let mut merged = vec![T::default(); pieces[0].rows.len()];
    for piece in pieces {
        match (lanes(&piece.values), &piece.positions) {
            (Lanes::Each(values), Some(positions)) => {
                positions
                    .iter()
                    .zip(&values)
                    .for_each(|(&position, &value)| merged[position as usize] = value);
            }
            (values, _) => lanes::blend(&mut merged, &piece.rows, &values),
        }
    }
    merged
}

/// Lays the pieces end to end, and then picks each row from its place. Constants alone make a
/// dictionary.
fn merge_by_copying(pieces: &[Piece], data_type: &DataType) -> Column {
    let mut joined = ColumnBuilder::new(data_type);
    let mut places = vec![0; pieces[0].rows.len()];
    for piece in pieces {
        let first = joined.len() as u32;
        if piece.is_constant() {
            lanes::blend(&mut places, &piece.rows, &Lanes::Same(first));
            joined.append(&piece.values.slice(0, 1).with_nulls(None));
            continue;
        }
        let positions = set_positions(&piece.rows);
        positions
            .iter()
            .zip(first..)
            .for_each(|(&position, place)| places[position as usize] = place);
        match piece.positions {
            Some(_) => joined.append(&piece.values),
            None => joined.append_rows(&piece.values, &positions),
        }
    }
    let joined = Arc::new(joined.finish());
    if pieces.iter().all(Piece::is_constant) {
        Column::dictionary(places.into(), &joined)
    } else {
        joined.gather(&places)
    }
}

/// The first row of each column, then the second of each, and so on.
pub fn interleave(columns: &[Column], data_type: &DataType, rows: usize) -> Column {
    let order = (0..rows)
        .flat_map(|row| (0..columns.len()).map(move |column| (column * rows + row) as u32));
    Column::concat(data_type, columns.iter()).gather(&order.collect::<Vec<_>>())
}
