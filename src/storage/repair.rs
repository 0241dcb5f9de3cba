//! Finds a single flipped bit from the checksum that it spoils.
//!
//! A CRC is linear: flipping a bit changes it by an amount that depends only on the bit's distance
//! from the end, and that differs for every distance. Worse damage passes for one bit with a chance
//! of `bits / 2^32`.

/// CRC-32's polynomial, with its bits in the order of zlib's register.
const POLYNOMIAL: u32 = 0xedb8_8320;

/// Keeps the chance of a false correction below one in 8,000.
const MAX_BYTES: usize = 64 << 10;

/// The bytes that have the checksum `expected` and differ from `damaged` in one bit, if there are
/// any.
pub fn correct_one_bit(damaged: &[u8], expected: u32) -> Option<Vec<u8>> {
    if damaged.len() > MAX_BYTES {
        return None;
    }
    let difference = crc32fast::hash(damaged) ^ expected;

    // Work back from the last bit. Each earlier one passes through one more step of the register.
    let step = |change: &u32| Some((change >> 1) ^ if change & 1 == 1 { POLYNOMIAL } else { 0 });
    let changes = std::iter::successors(Some(POLYNOMIAL), step);
    let (bit, _) =
        (0..damaged.len() * 8).rev().zip(changes).find(|(_, change)| *change == difference)?;
    let mut corrected = damaged.to_vec();
    corrected[bit / 8] ^= 1 << (bit % 8);
    Some(corrected)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_one_bit_is_corrected_and_two_are_not() {
        let intact: Vec<u8> = (0..100).collect();
        let checksum = crc32fast::hash(&intact);
        for bit in 0..intact.len() * 8 {
            let mut damaged = intact.clone();
            damaged[bit / 8] ^= 1 << (bit % 8);
            assert_eq!(correct_one_bit(&damaged, checksum).as_ref(), Some(&intact));
            damaged[(bit / 8 + 7) % 100] ^= 1;
            assert_eq!(correct_one_bit(&damaged, checksum), None);
        }
    }
}
