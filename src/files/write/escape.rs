//! The escaping that CSV and Hive text share.

pub fn write_escaped(
    out: &mut Vec<u8>,
    text: &[u8],
    escape: u8,
    needs_escape: impl Fn(u8) -> bool,
) {
    for stretch in text.split_inclusive(|&byte| needs_escape(byte)) {
        match stretch {
            [before @ .., last] if needs_escape(*last) => {
                [before, &[escape, *last]].iter().for_each(|part| out.extend_from_slice(part))
            }
            _ => out.extend_from_slice(stretch),
        }
    }
}
