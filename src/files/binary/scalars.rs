//! Puts together the values of formats that are decoded a row at a time.

use std::collections::HashMap;

use crate::types::Scalar;

/// A key that is repeated takes its last value, and one that is NULL is left out.
pub fn map_of(entries: impl IntoIterator<Item = (Scalar, Scalar)>) -> Scalar {
    let mut positions = HashMap::new();
    let mut kept = Vec::new();
    for (key, value) in entries.into_iter().filter(|(key, _)| !key.is_null()) {
        let position = *positions.entry(key.clone()).or_insert(kept.len());
        let entry = Scalar::Struct([key, value].into());
        match kept.get_mut(position) {
            Some(earlier) => *earlier = entry,
            None => kept.push(entry),
        }
    }
    Scalar::List(kept.into())
}

/// A value of a union that has `members` members.
pub fn union_of(tag: usize, value: Scalar, members: usize) -> Scalar {
    let mut fields = vec![Scalar::Null; members + 1];
    fields[0] = (tag as i64).into();
    fields[tag + 1] = value;
    Scalar::Struct(fields.into())
}

/// Moves a decimal's digits from a scale of its own to that of its column, if none is lost.
pub fn rescale(digits: i128, own_scale: i64, scale: u8) -> Option<i128> {
    let shift = u32::try_from(own_scale.abs_diff(scale.into())).ok()?;
    let factor = 10i128.checked_pow(shift)?;
    if own_scale <= scale.into() {
        digits.checked_mul(factor)
    } else {
        (digits % factor == 0).then(|| digits / factor)
    }
}
