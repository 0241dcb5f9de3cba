//! Bitmaps, such as those of NULLs and of the rows that pass a filter.

use arrow_buffer::BooleanBuffer;

/// The bits at the given positions, in the given order.
pub fn gather_bits(bits: &BooleanBuffer, rows: &[u32]) -> BooleanBuffer {
    BooleanBuffer::collect_bool(rows.len(), |index| bits.value(rows[index] as usize))
}

/// The positions of the set bits, in order.
pub fn set_positions(bits: &BooleanBuffer) -> Vec<u32> {
    let count = bits.count_set_bits();
    // With few bits set, it is quicker to jump from one to the next.
    if count * 16 < bits.len() {
        return bits.set_indices_u32().collect();
    }
    // Each byte writes eight positions, but `found` advances only by its number of set bits, so the
    // next byte overwrites the rest. That needs eight spare slots, and no branch.
    let mut positions = vec![0; count + 8];
    let mut found = 0;
    for (index, word) in bits.bit_chunks().iter_padded().enumerate() {
        for (byte_index, byte) in word.to_le_bytes().into_iter().enumerate() {
            let first = (index * 64 + byte_index * 8) as u32;
            let (in_byte, set_bits) = &POSITIONS_IN_BYTE[usize::from(byte)];
            positions[found..found + 8].copy_from_slice(&in_byte.map(|position| first + position));
            found += *set_bits as usize;
        }
    }
    positions.truncate(count);
    positions
}

/// For each byte, the positions of its set bits and their number.
static POSITIONS_IN_BYTE: [([u32; 8], u32); 256] = {
    let mut table = [([0; 8], 0); 256];
    let mut byte = 0;
    while byte < 256 {
        let (positions, count) = &mut table[byte];
        let mut bit = 0;
        while bit < 8 {
            if byte >> bit & 1 == 1 {
                positions[*count as usize] = bit;
                *count += 1;
            }
            bit += 1;
        }
        byte += 1;
    }
    table
};
