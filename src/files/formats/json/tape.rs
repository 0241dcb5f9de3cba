//! Parses JSON into a flat list of tokens that point into the text, so that no digit is lost and
//! nothing is copied.
//!
//! ```text
//! {"a": [1, 2], "b": 3}
//!
//! index  0     1       2    3      4  5  6    7
//! token  null  object  "a"  array  1  2  "b"  3
//! next   1     8       3    6      5  6  7    8
//! ```

use memchr::memchr2;

use crate::files::limits::MAX_DEPTH;
use crate::files::values::{Span, code_unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JsonKind {
    Null,
    /// A number, `true` or `false`.
    Literal,
    String,
    /// Its items follow it.
    Array,
    /// Its keys and values follow it, in turn.
    Object,
}

#[derive(Clone, Copy, Debug)]
pub struct JsonToken {
    pub kind: JsonKind,
    pub span: Span,
    /// The token after this one and all that it contains.
    next: u32,
}

/// Token 0 is a null, which stands for every missing value.
pub struct Tape(Vec<JsonToken>);

pub const MISSING: u32 = 0;

impl Tape {
    pub fn new() -> Self {
        Self(vec![JsonToken { kind: JsonKind::Null, span: Span::ABSENT, next: 1 }])
    }

    pub fn clear(&mut self) {
        self.0.truncate(1);
    }

    pub fn token(&self, index: u32) -> JsonToken {
        self.0[index as usize]
    }

    /// The tokens directly within an array or an object.
    pub fn children(&self, index: u32) -> impl Iterator<Item = u32> {
        let end = self.token(index).next;
        let within = move |child: u32| (child < end).then_some(child);
        std::iter::successors(within(index + 1), move |&child| within(self.token(child).next))
    }

    /// An object's keys, each with its value.
    pub fn entries(&self, index: u32) -> impl Iterator<Item = (u32, u32)> {
        self.children(index).step_by(2).map(|key| (key, key + 1))
    }

    /// Parses the value at `position` and moves past it. An error says what was wrong there.
    pub fn parse(&mut self, text: &[u8], position: &mut usize) -> Result<u32, &'static str> {
        let index = self.0.len();
        if let Err(reason) = self.value(text, position, 0) {
            self.0.truncate(index);
            return Err(reason);
        }
        Ok(index as u32)
    }

    fn value(&mut self, text: &[u8], at: &mut usize, depth: usize) -> Result<(), &'static str> {
        let first = peek(text, at)?;
        let start = *at;
        let index = self.0.len();
        // The token comes before its children, but is known only after them. This holds its place.
        self.0.push(self.0[0]);
        let (kind, span) = match first {
            b'"' => (JsonKind::String, string(text, at)?),
            b'[' | b'{' if depth >= MAX_DEPTH => return Err("it is nested too deeply"),
            b'[' | b'{' => {
                let (kind, close) =
                    if first == b'[' { (JsonKind::Array, b']') } else { (JsonKind::Object, b'}') };
                *at += 1;
                while peek(text, at)? != close {
                    // A comma comes before every item but the first.
                    if self.0.len() > index + 1 {
                        expect(text, at, b',', "a comma or a closing bracket is missing")?;
                    }
                    if kind == JsonKind::Object {
                        if peek(text, at)? != b'"' {
                            return Err("a key in double quotes is missing");
                        }
                        self.value(text, at, depth + 1)?;
                        expect(text, at, b':', "a colon is missing")?;
                    }
                    self.value(text, at, depth + 1)?;
                }
                *at += 1;
                (kind, Span::new(start, *at))
            }
            _ => {
                *at += text[start..]
                    .iter()
                    .take_while(|&&byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
                    .count();
                match &text[start..*at] {
                    b"null" => (JsonKind::Null, Span::ABSENT),
                    // Python writes the last three.
                    b"true" | b"false" | b"NaN" | b"Infinity" | b"-Infinity" => {
                        (JsonKind::Literal, Span::new(start, *at))
                    }
                    number if is_number(number) => (JsonKind::Literal, Span::new(start, *at)),
                    _ => return Err("a value is missing or misspelt"),
                }
            }
        };
        self.0[index] = JsonToken { kind, span, next: self.0.len() as u32 };
        Ok(())
    }
}

fn is_number(text: &[u8]) -> bool {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let is_well_formed = || {
        digits.iter().all(u8::is_ascii_digit) || crate::types::parse::parse_double(digits).is_some()
    };
    digits.first().is_some_and(u8::is_ascii_digit) && is_well_formed()
}

/// Moves to the next byte that is not white space.
#[inline]
fn peek(text: &[u8], at: &mut usize) -> Result<u8, &'static str> {
    loop {
        match text.get(*at) {
            Some(b' ' | b'\t' | b'\n' | b'\r') => *at += 1,
            byte => return byte.copied().ok_or("it ends too soon"),
        }
    }
}

#[inline]
fn expect(
    text: &[u8],
    at: &mut usize,
    expected: u8,
    otherwise: &'static str,
) -> Result<(), &'static str> {
    if peek(text, at)? != expected {
        return Err(otherwise);
    }
    *at += 1;
    Ok(())
}

/// Moves past the string whose opening quote is at `at`, and returns its contents, still escaped.
#[inline]
pub fn string(text: &[u8], at: &mut usize) -> Result<Span, &'static str> {
    let start = *at + 1;
    let mut end = *at + 1;
    let mut is_escaped = false;
    loop {
        end += memchr2(b'"', b'\\', &text[end..]).ok_or("a string is never closed")?;
        if text[end] == b'"' {
            *at = end + 1;
            return Ok(Span::new(start, end).quoted().escaped_if(is_escaped));
        }
        is_escaped = true;
        end += match &text[end + 1..] {
            [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'u', digits @ ..] if code_unit(digits).is_some() => 6,
            _ => return Err("a backslash begins no escape"),
        };
    }
}
