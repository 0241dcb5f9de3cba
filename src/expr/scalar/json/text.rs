//! JSON text that has been checked once, and is then walked in place: no tree is built.

use std::borrow::Cow;

use hashbrown::HashMap;
use serde_json::value::RawValue;

use crate::base::dialect::OnLoss;
use crate::base::dialect::values::JsonReading;
use crate::base::error::error;
use crate::expr::binding::ArgRow;
use crate::types::format::write_double;
use crate::types::json;

/// Rebuilding scans a value once for each level above it, so deeper values are left as written.
const MAX_REBUILT_DEPTH: usize = 32;

/// The text of one valid JSON value, with no space around it.
#[derive(Clone, Copy)]
pub struct JsonText<'a>(pub &'a str);

impl<'a> JsonText<'a> {
    pub fn checked(text: &'a str) -> Option<Self> {
        serde_json::from_str::<&RawValue>(text).ok().map(|value| Self(value.get()))
    }

    /// The document that `text` holds, if Hive can read it. It allows a raw control character in a
    /// string, and a backslash before any character. `repaired` is room for a copy without those.
    pub fn lenient(text: &'a str, reading: JsonReading, repaired: &'a mut String) -> Option<Self> {
        let parse = |text| match reading {
            JsonReading::AsWritten => Self::checked(text),
            JsonReading::Rebuilt | JsonReading::RebuiltByAnyKey => Self::first_value(text),
        };
        if let Some(document) = parse(text) {
            return Some(document);
        }
        if !text.bytes().any(|byte| byte == b'\\' || byte < b' ') {
            return None;
        }
        repair_strings(text, repaired);
        parse(repaired)
    }

    fn first_value(text: &'a str) -> Option<Self> {
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
        Some(Self(values.next()?.ok()?.get()))
    }

    /// An array's elements, or an object's keys and values alternately. `None` unless the value
    /// opens with `bracket`.
    pub fn children(self, bracket: char) -> Option<impl Iterator<Item = JsonText<'a>>> {
        let mut rest = self.0.strip_prefix(bracket)?;
        Some(std::iter::from_fn(move || {
            rest = rest.trim_start_matches([' ', '\t', '\n', '\r', ',', ':']);
            let (child, after) = rest.split_at(value_length(rest.as_bytes()));
            rest = after;
            (!child.is_empty()).then_some(JsonText(child))
        }))
    }

    pub fn entries(self) -> Option<impl Iterator<Item = (Self, Self)>> {
        let mut children = self.children('{')?;
        Some(std::iter::from_fn(move || children.next().zip(children.next())))
    }

    /// Of equal keys, the last counts.
    pub fn field(self, key: &str) -> Option<Self> {
        self.entries()?
            .filter(|(name, _)| name.string().as_deref() == Some(key))
            .last()
            .map(|(_, value)| value)
    }

    pub fn string(self) -> Option<Cow<'a, str>> {
        let inside = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if inside.contains('\\') {
            serde_json::from_str(self.0).ok().map(Cow::Owned)
        } else {
            Some(inside.into())
        }
    }

    /// Writes the value as Hive gives it: a string without its quotes, a fraction as a double, and
    /// null as NULL. Unless Hive is emulated, a number that a double would round stays as it is
    /// written.
    pub fn write(self, row: ArgRow, reading: JsonReading, out: &mut Vec<u8>) -> Option<()> {
        match self.0.as_bytes() {
            b"null" => return None,
            [b'"', ..] => out.extend_from_slice(self.string()?.as_bytes()),
            [b'-' | b'0'..=b'9', ..] if self.0.contains(['.', 'e', 'E']) => {
                let double: f64 = self.0.parse().ok()?;
                if significant_digits(self.0) == significant_digits(&format!("{double:e}")) {
                    write_double(out, double);
                } else if row.on_loss() == OnLoss::Fail {
                    out.extend_from_slice(self.0.as_bytes());
                } else {
                    row.lose(|| {
                        error!(Data, "the JSON number {} has more digits than a double", self.0)
                    })?;
                    write_double(out, double);
                }
            }
            [b'0'..=b'9' | b't' | b'f', ..] => out.extend_from_slice(self.0.as_bytes()),
            _ => self.write_nested(reading, 0, out),
        }
        Some(())
    }

    /// Writes a value as JSON, at some depth within the result.
    pub fn write_nested(self, reading: JsonReading, depth: usize, out: &mut Vec<u8>) {
        if reading == JsonReading::AsWritten || depth > MAX_REBUILT_DEPTH {
            return self.write_compactly(out);
        }
        let write_child =
            |out: &mut Vec<u8>, child: Self| child.write_nested(reading, depth + 1, out);
        let is_fraction = self.0.starts_with(|it: char| it == '-' || it.is_ascii_digit())
            && self.0.contains(['.', 'e', 'E']);
        if let Some(elements) = self.children('[') {
            json::write_array(out, elements, write_child);
        } else if let Some(entries) = self.distinct_entries() {
            let write_key = |out: &mut Vec<u8>, (key, _)| write_child(out, key);
            let write_value = |out: &mut Vec<u8>, (_, value)| write_child(out, value);
            json::write_object(out, entries.into_iter(), write_key, write_value);
        } else if let Some(string) = self.string() {
            json::write_string(out, string.as_bytes());
        } else if is_fraction && let Ok(double) = self.0.parse() {
            write_double(out, double);
        } else {
            out.extend_from_slice(if self.0 == "-0" { "0" } else { self.0 }.as_bytes());
        }
    }

    /// An object's entries. Of equal keys, the first keeps its place and takes the last value.
    fn distinct_entries(self) -> Option<Vec<(Self, Self)>> {
        let mut distinct = Vec::new();
        let mut places = HashMap::new();
        for entry in self.entries()? {
            let place = *places.entry(entry.0.string()).or_insert(distinct.len());
            if place == distinct.len() {
                distinct.push(entry);
            } else {
                distinct[place] = entry;
            }
        }
        Some(distinct)
    }

    /// Writes the value without the spaces between its tokens.
    fn write_compactly(self, out: &mut Vec<u8>) {
        let mut rest = self.0.as_bytes();
        while let [first, ..] = rest {
            let (token, after) =
                rest.split_at(if *first == b'"' { string_length(rest) } else { 1 });
            out.extend_from_slice(token.trim_ascii());
            rest = after;
        }
    }
}

/// Copies `text`, with each control character in a string escaped, and without the backslashes that
/// escape nothing.
fn repair_strings(text: &str, repaired: &mut String) {
    let mut in_string = false;
    let mut is_escaped = false;
    for character in text.chars() {
        let follows_backslash = std::mem::take(&mut is_escaped);
        match character {
            '"' | '\\' | '/' | 'b' | 'f' | 'n' | 'r' | 't' | 'u' if follows_backslash => {
                repaired.extend(['\\', character]);
            }
            '\\' if in_string => is_escaped = true,
            ..' ' if in_string => *repaired += &format!("\\u{:04x}", u32::from(character)),
            _ => {
                in_string ^= character == '"';
                repaired.push(character);
            }
        }
    }
}

/// The digits of a number, from the first that is not 0 to the last.
fn significant_digits(number: &str) -> String {
    let mantissa = number.split(['e', 'E']).next().unwrap_or_default();
    let digits: String = mantissa.chars().filter(char::is_ascii_digit).collect();
    digits.trim_matches('0').to_owned()
}

/// The length of the string that `text` starts with, quotes included.
fn string_length(text: &[u8]) -> usize {
    let mut length = 1;
    while let Some(found) = text.get(length..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        length += found + 1;
        if text[length - 1] == b'"' {
            break;
        }
        // Skip the character that the backslash escapes.
        length += 1;
    }
    length
}

/// The length of the value that `text` starts with; 0 at the end of an array or an object.
fn value_length(text: &[u8]) -> usize {
    let mut length = 0;
    let mut depth = 0usize;
    while let Some(byte) = text.get(length) {
        match byte {
            b'"' => length += string_length(&text[length..]) - 1,
            b'[' | b'{' => depth += 1,
            b']' | b'}' | b',' | b':' | b' ' | b'\t' | b'\n' | b'\r' if depth == 0 => break,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
        length += 1;
    }
    length
}
