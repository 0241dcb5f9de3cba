//! Encodes bytes, booleans and integers in the first version of ORC's run-length encoding, which
//! every reader has.
//!
//! A run is 3 to 130 values at equal steps. Between runs are lists of up to 128 literal values.

use integer_encoding::VarInt;

use super::decode_runs::Sign;

const MIN_RUN: usize = 3;
const MAX_RUN: usize = 130;
const MAX_LITERALS: usize = 128;

pub fn encode_booleans(bits: impl Iterator<Item = bool>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (index, bit) in bits.enumerate() {
        if index % 8 == 0 {
            bytes.push(0);
        }
        bytes[index / 8] |= i64::from(bit) << (7 - index % 8);
    }
    encode_bytes(&bytes)
}

/// Only the lowest byte of each value is written.
pub fn encode_bytes(values: &[i64]) -> Vec<u8> {
    let mut out = Vec::new();
    for (group, step) in groups(values, 0..=0) {
        match step {
            Some(_) => out.extend([(group.len() - MIN_RUN) as u8, group[0] as u8]),
            None => {
                out.push((group.len() as u8).wrapping_neg());
                out.extend(group.iter().map(|&value| value as u8));
            }
        }
    }
    out
}

pub fn encode_integers(values: &[i64], sign: Sign) -> Vec<u8> {
    let push_varint = |out: &mut Vec<u8>, value: i64| {
        let mut varint = [0; 10];
        let length = match sign {
            Sign::Signed => value.encode_var(&mut varint),
            Sign::Unsigned => (value as u64).encode_var(&mut varint),
        };
        out.extend_from_slice(&varint[..length]);
    };
    let mut out = Vec::new();
    for (group, step) in groups(values, i8::MIN.into()..=i8::MAX.into()) {
        match step {
            Some(step) => {
                out.extend([(group.len() - MIN_RUN) as u8, step as u8]);
                push_varint(&mut out, group[0]);
            }
            None => {
                out.push((group.len() as u8).wrapping_neg());
                group.iter().for_each(|&value| push_varint(&mut out, value));
            }
        }
    }
    out
}

/// A decimal's digits are a signed varint of up to 128 bits.
pub fn encode_decimals(values: &[i128]) -> Vec<u8> {
    let mut out = Vec::new();
    for &value in values {
        let mut rest = (value << 1 ^ value >> 127) as u128;
        while rest >= 0x80 {
            out.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        out.push(rest as u8);
    }
    out
}

/// Divides values into runs, each with its step, and lists of literals, which have none.
fn groups(
    mut values: &[i64],
    steps: std::ops::RangeInclusive<i64>,
) -> impl Iterator<Item = (&[i64], Option<i64>)> {
    // The step of the run that begins here, if one does.
    let step_of_run = move |values: &[i64]| {
        let [first, second, third, ..] = *values else { return None };
        let step = second.checked_sub(first)?;
        (steps.contains(&step) && third.checked_sub(second) == Some(step)).then_some(step)
    };
    std::iter::from_fn(move || {
        if values.is_empty() {
            return None;
        }
        let step = step_of_run(values);
        let belongs = |index: &usize| match step {
            Some(_) => *index < MAX_RUN && values[*index].checked_sub(values[index - 1]) == step,
            None => *index < MAX_LITERALS && step_of_run(&values[*index..]).is_none(),
        };
        let length = 1 + (1..values.len()).take_while(belongs).count();
        Some((values.split_off(..length)?, step))
    })
}

#[cfg(test)]
mod tests {
    use super::super::decode_runs::{IntegerReader, RunEncoding};
    use super::super::streams::{StreamCompression, StreamReader};
    use super::*;

    #[test]
    fn integers_are_decoded_as_they_were_encoded() {
        let seed = fastrand::u64(..);
        println!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        let mut values = vec![i64::MAX - 1, i64::MAX, i64::MIN];
        for _ in 0..200 {
            let first = random.i64(..) >> random.u32(1..64);
            let step = random.i64(-140..140);
            let is_run = random.bool();
            for place in 0..random.i64(0..300) {
                values.push(if is_run { first + place * step } else { random.i64(..) });
            }
        }
        let compression = StreamCompression { codec: None, block_bytes: 0 };
        let stream = StreamReader::new(encode_integers(&values, Sign::Signed), compression);
        let mut reader = IntegerReader::new(stream, RunEncoding::V1(Sign::Signed));
        assert_eq!(reader.read(values.len()).unwrap(), values);
    }
}
