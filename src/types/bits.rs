//! Bitmaps, such as those of NULLs and of the rows that pass a filter.

use arrow_buffer::BooleanBuffer;

/// The bits at the given positions, in the given order.
pub fn gather_bits(bits: &BooleanBuffer, rows: &[u32]) -> BooleanBuffer {
    BooleanBuffer::collect_bool(rows.len(), |index| bits.value(rows[index] as usize))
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
