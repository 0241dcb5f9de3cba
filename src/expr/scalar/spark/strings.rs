//! Spark's functions on strings.

use super::entry::{bound_by, differing, own};
use crate::base::dialect::values::BadArguments;
use crate::base::error::{Result, error};
use crate::expr::binding::Parameter::{Integer, Text};
use crate::expr::binding::ScalarCall;
use crate::expr::scalar::{Builtin, encoding, masking, matching};
use crate::expr::{Expr, coercion};
use crate::sql::Comparison;
use crate::types::DataType;
use crate::types::parse::character_offset;

pub const FUNCTIONS: &[Builtin] = &[
    differing(&["ascii"], "The first code point.", &["s => if(unicode(s) < 0, 0, unicode(s))"]),
    differing(
        &["substr", "substring"],
        "A start before the first character uses up some of the length.",
        &[
            "s, start int, n int => if(start < -length(s), substr(s, 1, bigint(n) + start + length(s)), substr(s, start, n))",
            "s, start int => substr(s, if(start < -length(s), 1, start))",
        ],
    ),
    differing(&["ltrim"], "The characters come first.", &["characters, s => ltrim(s, characters)"]),
    differing(&["rtrim"], "The characters come first.", &["characters, s => rtrim(s, characters)"]),
    differing(&["replace"], "By default with nothing.", &["s, old => replace(s, old, '')"]),
    bound_by(&["initcap"], "Only a space begins a word.", initcap),
    differing(
        &["split_part"],
        "Field 0 is an error.",
        &[
            "s, d, n => fail_if(n = 0 AND s IS NOT NULL AND d IS NOT NULL, 'fields count from 1', split_part(s, d, n))",
        ],
    ),
    differing(
        &["to_char", "to_varchar"],
        "A time takes a pattern of `date_format`, and bytes `'hex'`, `'base64'` or `'utf-8'`.",
        &[
            "t:time, pattern => date_format(t, pattern)",
            "s:text, template => to_char(cast(s AS decimal(38, 18)), template)",
            "n:null, template => string(n)",
            "b:binary, format => CASE lower(format) WHEN 'hex' THEN hex(b) WHEN 'base64' THEN base64(b) ELSE validate_utf8(b) END",
        ],
    ),
    differing(
        &["base64"],
        "In lines of 76 characters.",
        &["b => regexp_replace(base64(binary(b)), '(.{76})(?=.)', '$1\\r\\n')"],
    ),
    bound_by(&["elt"], "An index with no argument is an error in ANSI mode.", elt),
    bound_by(
        &["decode"],
        "With more than two arguments, Oracle's: a CASE in which NULL equals NULL.",
        decode,
    ),
    differing(
        &["split"],
        "An empty pattern gives the characters.",
        &[
            "s, regex => if(string(regex) = '', string_split(s, ''), split(s, regex))",
            "s string, regex, n => if(string(regex) = '' AND s <> '', if(n BETWEEN 1 AND length(s) - 1, array_append(slice(string_split(s, ''), 1, n - 1), substr(s, n)), string_split(s, '')), split(s, regex, n))",
        ],
    ),
    bound_by(&["like"], "The escape is a backslash, unless ESCAPE names another.", |call| {
        like(call, "like")
    }),
    bound_by(&["ilike"], "Likewise.", |call| like(call, "ilike")),
    differing(
        &["lpad"],
        "Empty for a negative length.",
        &["s, n int => lpad(s, if(n < 0, 0, n))", "s, n int, pad => lpad(s, if(n < 0, 0, n), pad)"],
    ),
    differing(
        &["rpad"],
        "Likewise.",
        &["s, n int => rpad(s, if(n < 0, 0, n))", "s, n int, pad => rpad(s, if(n < 0, 0, n), pad)"],
    ),
    differing(
        &["soundex"],
        "Text that begins with no letter stays as it is.",
        &[
            "s string => if(s RLIKE '\\\\A[a-zA-Z]', soundex(regexp_replace(s, '[^a-zA-Z]', 'a')), s)",
        ],
    ),
    differing(
        &["format_number"],
        "NULL for negative digits.",
        &["x, digits:integer => format_number(x, if(digits < 0, NULL, digits))"],
    ),
    differing(
        &["concat_ws"],
        "Needs only the separator.",
        &["separator => concat_ws(separator, '')"],
    ),
    differing(
        &["unbase64"],
        "Passes over `-` and `_`.",
        &["s string => unbase64(translate(s, '-_', ''))"],
    ),
    differing(
        &["overlay"],
        "A start below 1 counts from the end.",
        &[
            "s, part, start int => concat(substr(s, 1, start - 1), part, substr(s, start + length(part)))",
            "s, part, start int, n int => concat(substr(s, 1, start - 1), part, substr(s, start + if(n < 0, length(part), n)))",
        ],
    ),
    bound_by(&["mask"], "NULL keeps what is there.", mask),
];

fn initcap(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Text])?.strings(|row, out| {
        for word in row.text(0).to_lowercase().split_inclusive(' ') {
            let (first, rest) = word.split_at(character_offset(word.as_bytes(), 1));
            out.extend(first.to_uppercase().bytes().chain(rest.bytes()));
        }
        Some(())
    })
}

fn elt(call: ScalarCall) -> Result<Expr> {
    let must_exist = call.dialect.values.bad_arguments == BadArguments::Fail;
    call.takes_many(2, &[Integer, Text])?.seeing_nulls().fallible().strings(move |row, out| {
        let chosen = row.with(0)?.int(0);
        if !(1..row.count() as i64).contains(&chosen) {
            return if must_exist {
                row.fail(error!(Data, "elt has no argument {chosen}"))
            } else {
                None
            };
        }
        out.extend_from_slice(row.with(chosen as usize)?.bytes(chosen as usize));
        Some(())
    })
}

fn decode(call: ScalarCall) -> Result<Expr> {
    if call.args.len() <= 2 {
        return own(encoding::FUNCTIONS, "decode", call);
    }
    call.repeating_first(|args, dialect| {
        let (pairs, otherwise) = args[1..].as_chunks();
        let branch = |[sought, result]: &[Expr; 2]| {
            Ok((
                coercion::compare(
                    Comparison::NullSafeEqual,
                    args[0].clone(),
                    sought.clone(),
                    dialect,
                )?,
                result.clone(),
            ))
        };
        coercion::case(
            pairs.iter().map(branch).collect::<Result<_>>()?,
            otherwise.first().cloned(),
            dialect,
        )
    })
}

fn like(mut call: ScalarCall, name: &str) -> Result<Expr> {
    // A scan skips by the prefix of a pattern only if that has no ESCAPE.
    let is_plain = |pattern: &Expr| {
        pattern.as_literal().and_then(|it| it.as_str()).is_some_and(|it| !it.contains('\\'))
    };
    if matches!(&call.args[..], [_, pattern] if !is_plain(pattern)) {
        call.args.push(Expr::literal("\\", DataType::String));
    }
    own(matching::FUNCTIONS, name, call)
}

fn mask(mut call: ScalarCall) -> Result<Expr> {
    for replacement in
        call.args.iter_mut().skip(1).filter(|it| it.as_literal().is_some_and(|it| it.is_null()))
    {
        *replacement = Expr::literal(-1i64, DataType::Int);
    }
    own(masking::FUNCTIONS, "mask", call)
}
