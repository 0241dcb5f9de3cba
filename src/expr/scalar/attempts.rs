//! The `try_` family. The binder gives `try` its meaning, since it has to bind the argument anew.

use super::{Builtin, defined};

pub const FUNCTIONS: &[Builtin] = &[
    defined(
        &["try"],
        "try(x)",
        "`x`, or NULL in the rows for which it would fail or lose a value.",
        &[],
    ),
    defined(
        &["try_add"],
        "try_add(a, b)",
        "`a + b`, or NULL where that would fail.",
        &["a, b => try(a + b)"],
    ),
    defined(
        &["try_subtract"],
        "try_subtract(a, b)",
        "`a - b`, or NULL where that would fail.",
        &["a, b => try(a - b)"],
    ),
    defined(
        &["try_multiply"],
        "try_multiply(a, b)",
        "`a * b`, or NULL where that would fail.",
        &["a, b => try(a * b)"],
    ),
    defined(
        &["try_divide"],
        "try_divide(a, b)",
        "`a / b`, or NULL where that would fail.",
        &["a, b:number => try(a / nullif(b, 0Y))", "a, b => try(a / b)"],
    ),
    defined(
        &["try_mod"],
        "try_mod(a, b)",
        "`a % b`, or NULL where that would fail.",
        &["a, b:number => try(a % nullif(b, 0Y))", "a, b => try(a % b)"],
    ),
    defined(
        &["try_element_at"],
        "try_element_at(collection, key)",
        "`element_at`, which is NULL outside the array in every dialect.",
        &[
            "m:map, key => m[key]",
            "a, n => fail_if(n = 0 AND a IS NOT NULL, 'positions count from 1', list_extract(a, n))",
        ],
    ),
    defined(
        &["try_to_timestamp"],
        "try_to_timestamp(s[, pattern])",
        "`to_timestamp`, or NULL where that would fail.",
        &["a => try(to_timestamp(a))", "a, b => try(to_timestamp(a, b))"],
    ),
    defined(
        &["try_to_date"],
        "try_to_date(s[, pattern])",
        "`to_date`, or NULL where that would fail.",
        &["a => try(to_date(a))", "a, b => try(to_date(a, b))"],
    ),
    defined(
        &["try_strptime"],
        "try_strptime(s, pattern)",
        "`strptime`, or NULL where that would fail.",
        &["a, b => try(strptime(a, b))"],
    ),
    defined(
        &["try_make_timestamp", "try_make_timestamp_ntz", "try_make_timestamp_ltz"],
        "try_make_timestamp(year, month, day, hour, minute, second[, zone])",
        "`make_timestamp`, or NULL where that would fail.",
        &[
            "a => try(make_timestamp(a))",
            "a, b, c, d, e, f => try(make_timestamp(a, b, c, d, e, f))",
            "a, b, c, d, e, f, g => try(make_timestamp(a, b, c, d, e, f, g))",
        ],
    ),
    defined(
        &["try_to_number"],
        "try_to_number(s, template)",
        "`to_number`, or NULL where that would fail.",
        &["a, b => try(to_number(a, b))"],
    ),
    defined(
        &["try_to_binary"],
        "try_to_binary(s[, format])",
        "`to_binary`, or NULL where that would fail.",
        &["a => try(to_binary(a))", "a, b => try(to_binary(a, b))"],
    ),
    defined(
        &["try_url_decode"],
        "try_url_decode(s)",
        "`url_decode`, or NULL where that would fail.",
        &["a => try(url_decode(a))"],
    ),
    defined(
        &["try_parse_url"],
        "try_parse_url(url, part[, key])",
        "`parse_url`, or NULL where that would fail.",
        &["a, b => try(parse_url(a, b))", "a, b, c => try(parse_url(a, b, c))"],
    ),
    defined(
        &["try_aes_decrypt"],
        "try_aes_decrypt(bytes, key)",
        "`aes_decrypt`, or NULL where that would fail.",
        &[
            "a, b => try(aes_decrypt(a, b))",
            "a, b, c => try(aes_decrypt(a, b, c))",
            "a, b, c, d => try(aes_decrypt(a, b, c, d))",
            "a, b, c, d, e => try(aes_decrypt(a, b, c, d, e))",
        ],
    ),
    defined(
        &["try_validate_utf8"],
        "try_validate_utf8(bytes)",
        "`validate_utf8`, or NULL where that would fail.",
        &["a => try(validate_utf8(a))"],
    ),
];
