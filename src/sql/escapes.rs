//! The value of a string literal, by Hive's escapes.
//!
//! Hive drops a backslash that it does not know, which surprises the author of a pattern. So a
//! string is read in two ways, and the binder can refuse one whose meaning is in doubt:
//!
//! ```text
//! written    value    as_typed    doubtful
//! 'a\\d'     a\d      a\d         []
//! 'a\d'      ad       a\d         [1]
//! r'a\d'     a\d      a\d         []
//! ```

use std::borrow::Cow;

/// A string with backslashes that its author may have meant for a pattern, such as that of `'\d'`.
#[derive(Clone, Debug, Default)]
pub struct AmbiguousString {
    /// What HiveQL makes of it.
    pub value: String,
    /// The same, but with those backslashes kept.
    pub as_typed: String,
    /// Where they are in `as_typed`, ascending.
    pub doubtful: Vec<usize>,
}

/// The value of a string that is still in its quotes.
pub fn unescape(quoted: &str) -> Cow<'_, str> {
    // Most strings have nothing to unescape, and are borrowed.
    if quoted.starts_with(['\'', '"']) && !quoted[1..quoted.len() - 1].contains(['\\', '\'', '"']) {
        return quoted[1..quoted.len() - 1].into();
    }
    let mut string = AmbiguousString::default();
    add_string(&mut string, quoted);
    string.value.into()
}

/// Appends a string that is still in its quotes, and has its `r` if it is raw.
pub fn add_string(string: &mut AmbiguousString, written: &str) {
    let quoted = written.trim_start_matches(['r', 'R']);
    let quote = if quoted.starts_with('"') { '"' } else { '\'' };
    let is_raw = quoted.len() < written.len();
    let mut rest = &quoted[1..quoted.len() - 1];
    while let Some(at) = rest.find(|c| c == quote || (c == '\\' && !is_raw)) {
        string.value.push_str(&rest[..at]);
        string.as_typed.push_str(&rest[..at]);
        // A quote within the string is doubled, so the first of the two acts as a backslash would.
        rest = &rest[at + 1..];
        let Some((character, length)) = escaped_character(rest) else { break };
        match &rest[..length] {
            // These keep their backslash, for LIKE.
            "%" | "_" => {
                string.value.push('\\');
                string.as_typed.extend(['\\', character]);
            }
            // These mean the same to a pattern, or cannot have been meant for one.
            "\\" | "'" | "\"" | "n" | "r" | "t" | "0" => string.as_typed.push(character),
            // So does a character given by its number, in octal or as `\uXXXX`.
            code if code.len() > character.len_utf8() => string.as_typed.push(character),
            other => {
                string.doubtful.push(string.as_typed.len());
                string.as_typed.extend(["\\", other]);
            }
        }
        string.value.push(character);
        rest = &rest[length..];
    }
    string.value.push_str(rest);
    string.as_typed.push_str(rest);
}

/// The character that a backslash and the start of `after` stand for, and the bytes of `after` that
/// spell it.
fn escaped_character(after: &str) -> Option<(char, usize)> {
    let next = after.chars().next()?;
    if next == 'u'
        && let Some(unit) = parse_code(after.get(1..5), 16)
    {
        // `\uXXXX` spells a UTF-16 unit. Two in a row may be a surrogate pair, which is one
        // character.
        let second_digits = after.get(7..11).filter(|_| after[5..].starts_with("\\u"));
        let units = [unit].into_iter().chain(parse_code(second_digits, 16));
        let character = char::decode_utf16(units).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
        let length = if character.len_utf16() == 2 { r"uXXXX\uXXXX".len() } else { "uXXXX".len() };
        return Some((character, length));
    }
    // Three octal digits, from `\000` to `\177`.
    if matches!(next, '0' | '1')
        && let Some(code) = parse_code(after.get(..3), 8)
    {
        return Some((char::from(code as u8), 3));
    }
    let character = match next {
        '0' => '\0',
        'b' => '\x08',
        't' => '\t',
        'n' => '\n',
        'r' => '\r',
        'Z' => '\x1a',
        other => other,
    };
    Some((character, next.len_utf8()))
}

/// The number that `digits` spell, if they are there and all are digits of `radix`.
fn parse_code(digits: Option<&str>, radix: u32) -> Option<u16> {
    // `from_str_radix` alone would also take a sign.
    let digits = digits.filter(|digits| digits.chars().all(|c| c.is_digit(radix)))?;
    u16::from_str_radix(digits, radix).ok()
}
