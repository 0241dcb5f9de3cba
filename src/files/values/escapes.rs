//! Undoes the escapes in a cell of CSV, Hive text or JSON.

use std::borrow::Cow;

use super::span::Span;
use crate::files::input::UNDECODABLE;

/// What an escaped cell needs undone.
#[derive(Clone, Copy, Debug)]
pub enum Escapes {
    /// A quote is doubled, or it or the escape character follows the escape character.
    Csv {
        quote: u8,
        escape: Option<u8>,
    },
    /// The escape character makes the next byte ordinary. With `line_ends`, it makes `n` and `r`
    /// stand for those.
    Hive {
        escape: u8,
        line_ends: bool,
    },
    Json,
}

impl Escapes {
    /// A cell's text, which is copied only if it has escapes.
    #[inline]
    pub fn text(self, block: &[u8], span: Span) -> Cow<'_, [u8]> {
        let raw = &block[span.range()];
        if span.is_escaped() { self.undo(raw).into() } else { raw.into() }
    }

    fn undo(self, raw: &[u8]) -> Vec<u8> {
        let mut text = Vec::with_capacity(raw.len());
        let mut rest = raw;
        while let [first, after @ ..] = rest {
            // The byte that this one and the next stand for, if together they are an escape.
            let meant = match (self, after.first().copied()) {
                (Self::Json, _) => return unescape_json(raw),
                (Self::Csv { quote, escape }, Some(next))
                    if *first == quote || Some(*first) == escape =>
                {
                    (next == quote || next == *first).then_some(next)
                }
                (Self::Hive { escape, line_ends }, Some(next)) if *first == escape => {
                    Some(match next {
                        b'n' if line_ends => b'\n',
                        b'r' if line_ends => b'\r',
                        _ => next,
                    })
                }
                _ => None,
            };
            text.push(meant.unwrap_or(*first));
            rest = &after[usize::from(meant.is_some())..];
        }
        text
    }
}

/// The UTF-16 code unit that the four hexadecimal digits at the start of `text` spell.
pub fn code_unit(text: &[u8]) -> Option<u16> {
    text.first_chunk::<4>()?
        .iter()
        .try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}

/// The text of a string that has been parsed. Half of a surrogate pair becomes [`UNDECODABLE`].
fn unescape_json(mut raw: &[u8]) -> Vec<u8> {
    let mut text = Vec::with_capacity(raw.len());
    loop {
        // A run of `\u` escapes is decoded as a whole, since one character may take two.
        let units = std::iter::from_fn(|| {
            let unit = code_unit(raw.strip_prefix(b"\\u")?)?;
            raw = &raw[6..];
            Some(unit)
        });
        for character in char::decode_utf16(units) {
            match character {
                Ok(character) => {
                    text.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes())
                }
                Err(_) => text.push(UNDECODABLE),
            }
        }
        let (byte, rest) = match raw {
            [] => return text,
            [b'\\', letter, rest @ ..] => {
                let byte = match letter {
                    b'b' => 0x08,
                    b'f' => 0x0c,
                    b'n' => b'\n',
                    b'r' => b'\r',
                    b't' => b'\t',
                    other => *other,
                };
                (byte, rest)
            }
            [byte, rest @ ..] => (*byte, rest),
        };
        text.push(byte);
        raw = rest;
    }
}
