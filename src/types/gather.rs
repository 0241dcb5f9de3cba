//! Picking rows of a column by position.

use arrow_buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};

use super::{Column, Data, Lists, Texts};

impl Column {
    /// The given rows, in the given order. The form is kept, and strings stay where they are.
    pub fn gather(&self, rows: &[u32]) -> Self {
        let data = match self.data() {
            Data::Bool(values) => Data::Bool(gather_bits(values, rows)),
            Data::Int(values) => Data::Int(gather_values(values, rows)),
            Data::Wide(values) => Data::Wide(gather_values(values, rows)),
            Data::Float(values) => Data::Float(gather_values(values, rows)),
            Data::Text(values) => Data::Text(Texts::from_raw(
                gather_values(values.raw_views(), rows),
                values.buffers().clone(),
            )),
            Data::List(lists) => Data::List(gather_lists(lists, rows)),
            Data::Struct(fields) => {
                Data::Struct(fields.iter().map(|field| field.gather(rows)).collect())
            }
            Data::Constant { value, .. } => {
                Data::Constant { value: value.clone(), rows: rows.len() }
            }
            Data::Dictionary { codes, values } => {
                Data::Dictionary { codes: gather_values(codes, rows), values: values.clone() }
            }
        };
        Self::new(data, self.nulls().map(|nulls| NullBuffer::new(gather_bits(nulls.inner(), rows))))
    }
}

fn gather_values<T: arrow_buffer::ArrowNativeType>(values: &[T], rows: &[u32]) -> ScalarBuffer<T> {
    rows.iter().map(|&row| values[row as usize]).collect::<Vec<T>>().into()
}

pub fn gather_bits(bits: &BooleanBuffer, rows: &[u32]) -> BooleanBuffer {
    BooleanBuffer::collect_bool(rows.len(), |index| bits.value(rows[index] as usize))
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

/// The positions of the set bits, in order.
pub fn set_positions(bits: &BooleanBuffer) -> Vec<u32> {
    let count = bits.count_set_bits();
    if count * 16 < bits.len() {
        return bits.set_indices_u32().collect();
    }
    // Each byte writes eight positions and keeps as many as it has bits, so nothing depends on a branch.
    let mut positions = vec![0; count + 8];
    let mut found = 0;
    for (index, word) in bits.bit_chunks().iter_padded().enumerate() {
        for (byte_index, byte) in word.to_le_bytes().into_iter().enumerate() {
            let first = (index * 64 + byte_index * 8) as u32;
            let (in_byte, set) = &POSITIONS_IN_BYTE[usize::from(byte)];
            positions[found..found + 8].copy_from_slice(&in_byte.map(|position| first + position));
            found += *set as usize;
        }
    }
    positions.truncate(count);
    positions
}

/// For each byte, the positions of its set bits and their number.
static POSITIONS_IN_BYTE: [([u32; 8], u32); 256] = {
    let mut table = [([0; 8], 0); 256];
    let mut entry = 0;
    while entry < 256 * 8 {
        let (byte, bit) = (entry / 8, entry % 8);
        if byte >> bit & 1 == 1 {
            table[byte].0[table[byte].1 as usize] = bit as u32;
            table[byte].1 += 1;
        }
        entry += 1;
    }
    table
};
