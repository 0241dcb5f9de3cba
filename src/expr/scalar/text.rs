//! Further functions on strings, which Hive lacks.

use super::{Builtin, defined, function};
use crate::base::error::{Result, error};
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Bytes, Integer, Text};
use crate::expr::binding::ScalarCall;
use crate::types::DataType;

pub const FUNCTIONS: &[Builtin] = &[
    defined(&["bit_length"], "bit_length(s)", "The number of bits.", &["s => 8 * octet_length(s)"]),
    defined(
        &["overlay"],
        "overlay(s PLACING part FROM start [FOR length])",
        "`s` with `part` in place of as many characters, or of `length`.",
        &[
            "s, part, start => concat(substr(s, 1, start - 1), part, substr(s, start + length(part)))",
            "s, part, start, n => concat(substr(s, 1, start - 1), part, substr(s, start + if(n < 0, length(part), n)))",
        ],
    ),
    function(
        &["string_split", "str_split", "string_to_array"],
        "string_split(s, separator)",
        "The strings between separators, which are plain text.",
        string_split,
    ),
    function(
        &["unicode", "ord"],
        "unicode(s)",
        "The code point of the first character, or -1 for an empty string.",
        |call| {
            call.takes(&[Text])?.ints(DataType::Int, |row| {
                Some(row.text(0).chars().next().map_or(-1, |first| u32::from(first).into()))
            })
        },
    ),
    function(
        &["jaro_winkler_similarity"],
        "jaro_winkler_similarity(a, b)",
        "How alike two strings are, from 0 to 1.",
        |call| {
            call.takes(&[Text; 2])?.floats(DataType::Double, |row| {
                Some(strsim::jaro_winkler(row.text(0), row.text(1)))
            })
        },
    ),
    function(
        &["luhn_check"],
        "luhn_check(digits)",
        "Whether the digits pass the check that card numbers do.",
        luhn_check,
    ),
    function(&["is_valid_utf8"], "is_valid_utf8(bytes)", "Whether the bytes are UTF-8.", |call| {
        call.takes(&[Bytes])?.bools(|row| Some(str::from_utf8(row.bytes(0)).is_ok()))
    }),
    function(
        &["make_valid_utf8"],
        "make_valid_utf8(bytes)",
        "A string, with U+FFFD for whatever is not UTF-8.",
        |call| {
            call.takes(&[Bytes])?.strings(|row, out| {
                out.extend(String::from_utf8_lossy(row.bytes(0)).bytes());
                Some(())
            })
        },
    ),
    defined(
        &["validate_utf8"],
        "validate_utf8(bytes)",
        "The bytes as a string; an error unless they are UTF-8.",
        &["b => fail_if(NOT is_valid_utf8(b), 'the bytes are not UTF-8', make_valid_utf8(b))"],
    ),
    defined(
        &["to_binary"],
        "to_binary(s[, format])",
        "The bytes that `s` spells in `'hex'`, the default, in `'base64'` or in `'utf-8'`.",
        &[
            "s => to_binary(s, 'hex')",
            "s string, format => fail_if(CASE lower(format) WHEN 'hex' THEN s RLIKE '[^0-9a-fA-F]' WHEN 'base64' THEN NOT regexp_full_match(regexp_replace(s, '\\\\s', ''), '([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}(==)?|[A-Za-z0-9+/]{3}=?)?') ELSE lower(format) NOT IN ('utf-8', 'utf8') END, concat('cannot read ', quote(s), ' as ', format), CASE WHEN lower(format) = 'hex' THEN unhex(s) WHEN lower(format) = 'base64' THEN unbase64(s) WHEN format IS NOT NULL THEN binary(s) END)",
        ],
    ),
    function(&["randstr"], "randstr(n)", "`n` random letters and digits.", random_string),
];

fn string_split(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Text; 2])?.string_arrays(|row, items| {
        let text = row.text(0);
        match row.text(1) {
            "" if !text.is_empty() => {
                text.split_inclusive(|_| true).for_each(|piece| items.push(piece.as_bytes()))
            }
            "" => items.push(b""),
            separator => text.split(separator).for_each(|piece| items.push(piece.as_bytes())),
        }
        Some(())
    })
}

fn luhn_check(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Text])?.bools(|row| {
        let digits = row.bytes(0);
        // From the end, every second digit is doubled, and the digits of the results are added.
        let term = |(place, digit): (usize, &u8)| {
            let value = u64::from(digit - b'0') << (place % 2);
            value / 10 + value % 10
        };
        let is_number = !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
        Some(is_number && digits.iter().rev().enumerate().map(term).sum::<u64>() % 10 == 0)
    })
}

fn random_string(call: ScalarCall) -> Result<Expr> {
    const MAX_LENGTH: i64 = 1 << 16;
    call.takes(&[Integer])?.volatile().fallible().strings(|row, out| {
        if !(0..=MAX_LENGTH).contains(&row.int(0)) {
            return row.fail(error!(Data, "randstr makes 0 to {MAX_LENGTH} characters"));
        }
        out.extend((0..row.int(0)).map(|_| fastrand::alphanumeric() as u8));
        Some(())
    })
}
