//! Checks a JSON document and finds the values of several paths in one pass.
//!
//! It knows only the usual case: a valid object, and paths that lead through objects by plain keys.
//! On anything else it gives up, and the general code in `path` takes over.

use std::ops::Range;

/// Deeper documents are left to the general code, which does not recurse.
const MAX_DEPTH: usize = 32;

/// Paths of keys, with those that start alike sharing their first steps.
#[derive(Default)]
pub struct KeyTree {
    children: Vec<(Box<[u8]>, KeyTree)>,
    /// The numbers of the paths that end here.
    ending: Vec<usize>,
    /// The numbers of the paths that go on from here.
    continuing: Vec<usize>,
}

impl KeyTree {
    pub fn add(&mut self, number: usize, keys: &[&str]) {
        let Some((key, rest)) = keys.split_first() else { return self.ending.push(number) };
        self.continuing.push(number);
        let known = self.children.iter().position(|(known, _)| **known == *key.as_bytes());
        let place = known.unwrap_or_else(|| {
            self.children.push((key.as_bytes().into(), Self::default()));
            self.children.len() - 1
        });
        self.children[place].1.add(number, rest);
    }

    /// Sets `found[number]` to where each path's value lies in `text`, or to an empty range if it has
    /// none. Returns `None` if it gives up.
    pub fn find_in(&self, text: &[u8], found: &mut [Range<usize>]) -> Option<()> {
        let start = after_spaces(text, 0);
        if text.get(start) != Some(&b'{') {
            return None;
        }
        let end = self.after_value(text, start, found, 0)?;
        (after_spaces(text, end) == text.len()).then_some(())
    }

    /// Passes over the value that this node of the tree has been led to.
    fn after_value(
        &self,
        text: &[u8],
        start: usize,
        found: &mut [Range<usize>],
        depth: usize,
    ) -> Option<usize> {
        // Of equal keys the last counts, so whatever an earlier one led to is forgotten.
        for &number in &self.continuing {
            found[number] = 0..0;
        }
        let end = match text.get(start)? {
            _ if self.children.is_empty() => after_value(text, start, depth)?,
            b'{' => after_object(text, start, depth, |key, has_escape, at| {
                match self.children.iter().find(|(wanted, _)| **wanted == *key) {
                    _ if has_escape => None,
                    Some((_, child)) => child.after_value(text, at, found, depth + 1),
                    None => after_value(text, at, depth + 1),
                }
            })?,
            // A key applies to each element of an array.
            b'[' => return None,
            _ => after_value(text, start, depth)?,
        };
        for &number in &self.ending {
            found[number] = start..end;
        }
        Some(end)
    }
}

// Each of these is given where something starts, and returns where it ends if it is valid.

#[inline(always)]
fn after_spaces(text: &[u8], mut at: usize) -> usize {
    while let Some(b' ' | b'\t' | b'\n' | b'\r') = text.get(at) {
        at += 1;
    }
    at
}

#[inline(always)]
fn after_value(text: &[u8], start: usize, depth: usize) -> Option<usize> {
    let after_word = |word: &[u8]| text[start..].starts_with(word).then_some(start + word.len());
    match text.get(start)? {
        b'"' => Some(after_string(text, start)?.0),
        b'{' | b'[' => after_nested(text, start, depth),
        b't' => after_word(b"true"),
        b'f' => after_word(b"false"),
        b'n' => after_word(b"null"),
        _ => after_number(text, start),
    }
}

fn after_nested(text: &[u8], start: usize, depth: usize) -> Option<usize> {
    if text[start] == b'{' {
        after_object(text, start, depth, |_, _, at| after_value(text, at, depth + 1))
    } else {
        after_items(text, start, b']', depth, |at| after_value(text, at, depth + 1))
    }
}

/// `after_entry` is given each key as it is written, whether that has an escape, and where its value
/// starts.
#[inline(always)]
fn after_object(
    text: &[u8],
    start: usize,
    depth: usize,
    mut after_entry: impl FnMut(&[u8], bool, usize) -> Option<usize>,
) -> Option<usize> {
    after_items(text, start, b'}', depth, |at| {
        text.get(at).filter(|&&byte| byte == b'"')?;
        let (key_end, has_escape) = after_string(text, at)?;
        let colon = after_spaces(text, key_end);
        text.get(colon).filter(|&&byte| byte == b':')?;
        after_entry(&text[at + 1..key_end - 1], has_escape, after_spaces(text, colon + 1))
    })
}

/// Items with commas between them, from an opening bracket to `closing`.
#[inline(always)]
fn after_items(
    text: &[u8],
    start: usize,
    closing: u8,
    depth: usize,
    mut after_item: impl FnMut(usize) -> Option<usize>,
) -> Option<usize> {
    if depth > MAX_DEPTH {
        return None;
    }
    let mut at = after_spaces(text, start + 1);
    if *text.get(at)? == closing {
        return Some(at + 1);
    }
    loop {
        at = after_spaces(text, after_item(at)?);
        match *text.get(at)? {
            b',' => at = after_spaces(text, at + 1),
            byte => return (byte == closing).then_some(at + 1),
        }
    }
}

/// Also says whether the string has an escape.
#[inline(always)]
fn after_string(text: &[u8], start: usize) -> Option<(usize, bool)> {
    let mut at = start + 1;
    let mut has_escape = false;
    loop {
        at = next_special(text, at);
        match text.get(at..)? {
            [b'"', ..] => return Some((at + 1, has_escape)),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => at += 2,
            [b'\\', b'u', digits @ ..] if digits.get(..4)?.iter().all(u8::is_ascii_hexdigit) => {
                at += 6
            }
            _ => return None,
        }
        has_escape = true;
    }
}

/// The first quote, backslash or control character from `at` on, or the end of the text.
#[inline(always)]
fn next_special(text: &[u8], mut at: usize) -> usize {
    const EACH_BYTE: u64 = u64::MAX / 255;
    while let Some(&bytes) = text[at..].first_chunk() {
        // Subtracting sets the top bit of the first byte that is less than what is subtracted.
        let below = |word: u64, limit: u8| word.wrapping_sub(EACH_BYTE * u64::from(limit)) & !word;
        let word = u64::from_le_bytes(bytes);
        let equal_to = |byte: u8| below(word ^ (EACH_BYTE * u64::from(byte)), 1);
        let special = (equal_to(b'"') | equal_to(b'\\') | below(word, b' ')) & (EACH_BYTE << 7);
        if special != 0 {
            return at + special.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    at + text[at..].iter().take_while(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')).count()
}

fn after_number(text: &[u8], start: usize) -> Option<usize> {
    let after_either = |at: usize, bytes: &[u8]| {
        let found = text.get(at)?;
        (bytes.first() == Some(found) || bytes.last() == Some(found)).then_some(at + 1)
    };
    let after_digits = |at: usize| {
        let digits = text[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        (digits > 0).then_some(at + digits)
    };
    let whole = after_either(start, b"-").unwrap_or(start);
    let mut end = after_either(whole, b"0").or_else(|| after_digits(whole))?;
    if let Some(fraction) = after_either(end, b".") {
        end = after_digits(fraction)?;
    }
    if let Some(exponent) = after_either(end, b"eE") {
        end = after_digits(after_either(exponent, b"+-").unwrap_or(exponent))?;
    }
    Some(end)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::scalar::json::text::JsonText;

    #[test]
    fn it_agrees_with_the_general_code_on_damaged_documents() {
        let whole = r#" {"a": {"b": -1.5e+3, "c": [true, {}, []]}, "s": "long \" \u00e9 é text", "a": {"c": null}, "n": 0}"#;
        let paths: [&[&str]; 5] = [&["a"], &["a", "b"], &["a", "c"], &["s"], &["n", "x"]];
        let mut tree = KeyTree::default();
        for (number, keys) in paths.iter().enumerate() {
            tree.add(number, keys);
        }
        let mut random = fastrand::Rng::with_seed(1);
        let mut accepted = 0;
        for _ in 0..20_000 {
            let mut characters: Vec<char> = whole.chars().collect();
            for _ in 0..random.usize(1..3) {
                let at = random.usize(..characters.len());
                let inserted = random
                    .choice(*b"{}[]\",:\\ \t0e.-au")
                    .filter(|_| random.bool())
                    .map(char::from);
                characters.splice(at..at + random.usize(0..2), inserted);
            }
            let text = String::from_iter(characters);
            let mut found = vec![0..0; paths.len()];
            if tree.find_in(text.as_bytes(), &mut found).is_none() {
                continue;
            }
            accepted += 1;
            let document = JsonText::checked(&text).unwrap_or_else(|| panic!("{text} is not JSON"));
            for (keys, range) in paths.iter().zip(found) {
                let value = keys.iter().try_fold(document, |object, key| object.field(key));
                assert_eq!(&text[range], value.map_or("", |value| value.0), "{keys:?} in {text}");
            }
        }
        assert!(accepted > 5000, "only {accepted} documents were accepted");
    }
}
