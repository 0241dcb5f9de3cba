//! Matching strings against LIKE patterns and regular expressions.

use regex::{Captures, Regex};

use super::collection::map_of;
use super::java_regex::{compile, matches};
use super::pattern_slips::{check_replacement, check_separator};
use super::string::push_character;
use super::{Builtin, function};
use crate::base::dialect::Dialect;
use crate::base::error::{Result, bail, error};
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Integer, Text};
use crate::expr::binding::{ArgRow, PreparedArg, ScalarCall};
use crate::expr::kernels::like::Pattern;
use crate::types::{DataType, Scalar};

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["like"],
        "s LIKE pattern [ESCAPE c]",
        "Whether all of `s` matches: `%` is any string, `_` any character.",
        like,
    ),
    function(&["ilike"], "s ILIKE pattern [ESCAPE c]", "Like LIKE, ignoring case.", ilike),
    function(
        &["starts_with", "startswith"],
        "starts_with(s, prefix)",
        "Whether `s` starts with `prefix`.",
        |call| has_part(call, |part| Pattern::pieces(part, &[], &[])),
    ),
    function(
        &["ends_with", "endswith"],
        "ends_with(s, suffix)",
        "Whether `s` ends with `suffix`.",
        |call| has_part(call, |part| Pattern::pieces(&[], &[], part)),
    ),
    function(&["contains"], "contains(s, part)", "Whether `part` occurs in `s`.", |call| {
        has_part(call, |part| Pattern::pieces(&[], &[part.to_vec()], &[]))
    }),
    function(
        &["rlike", "regexp", "regexp_like", "regexp_matches"],
        "s RLIKE regex",
        "Whether some part of `s` matches.",
        |call| {
            let (call, regex) = with_regex(call.takes(&[Text; 2])?)?;
            call.bools(move |row| regex.with(row, |regex| Some(regex.is_match(row.text(0)))))
        },
    ),
    function(
        &["regexp_extract"],
        "regexp_extract(s, regex[, group])",
        "A group of the first match, by default group 1; empty if there is no match.",
        regexp_extract,
    ),
    function(
        &["regexp_extract_all"],
        "regexp_extract_all(s, regex[, group])",
        "That group of every match.",
        regexp_extract_all,
    ),
    function(
        &["regexp_replace"],
        "regexp_replace(s, regex, replacement)",
        "With every match replaced. `$1` and `${name}` stand for groups, and a backslash escapes.",
        |call| {
            call.refuse_ambiguous(2, check_replacement)?;
            let (call, regex) = with_regex(call.takes(&[Text; 3])?.fallible())?;
            call.strings(move |row, out| regex.with(row, |regex| replace_all(row, regex, out)))
        },
    ),
    function(
        &["split"],
        "split(s, regex[, limit])",
        "The strings between matches; at most `limit` if that is positive.",
        split,
    ),
    function(
        &["str_to_map"],
        "str_to_map(s[, between_pairs[, within_pair]])",
        "A map from text such as `a:1,b:2`. Both delimiters are regular expressions.",
        string_to_map,
    ),
];

fn ilike(call: ScalarCall) -> Result<Expr> {
    let mut call = call.takes_some(2, &[Text; 3])?;
    if call.constant(2)?.as_str().is_some_and(|escape| escape.contains(char::is_alphabetic)) {
        bail!(Invalid, "the ESCAPE of ILIKE cannot be a letter");
    }
    call.args = call.args.into_iter().map(without_case).collect::<Result<_>>()?;
    call.name = "like";
    like(call)
}

fn regexp_extract(call: ScalarCall) -> Result<Expr> {
    let (call, regex) = with_regex(call.takes_some(2, &[Text, Text, Integer])?.fallible())?;
    call.parts(move |row| {
        regex.with(row, |regex| match regex.captures(row.text(0)) {
            Some(groups) => Some(groups.get(group_number(row, regex)?)?.as_str().as_bytes()),
            None => Some(&[][..]),
        })
    })
}

fn regexp_extract_all(call: ScalarCall) -> Result<Expr> {
    let (call, regex) = with_regex(call.takes_some(2, &[Text, Text, Integer])?.fallible())?;
    call.string_arrays(move |row, items| {
        regex.with(row, |regex| {
            let group = group_number(row, regex)?;
            let found = matches(regex, row.text(0))
                .filter_map(|found| regex.captures_at(row.text(0), found.start()));
            let found = found.map(|groups| groups.get(group).map_or("", |m| m.as_str()));
            for text in found {
                items.push(text.as_bytes());
            }
            Some(())
        })
    })
}

fn split(call: ScalarCall) -> Result<Expr> {
    call.refuse_ambiguous(1, check_separator)?;
    let (call, regex) = with_regex(call.takes_some(2, &[Text, Text, Integer])?)?;
    call.string_arrays(move |row, items| {
        let limit =
            usize::try_from(row.int_or(2, 0)).ok().filter(|&limit| limit > 0).unwrap_or(usize::MAX);
        regex.with(row, |regex| {
            for piece in split_at_matches(row.text(0), regex, limit) {
                items.push(piece.as_bytes());
            }
            Some(())
        })
    })
}

/// Folds the case of each character by itself, to one character. `lower` will not do: it may
/// lengthen a string, and its sigma depends on the neighbours.
fn without_case(text: Expr) -> Result<Expr> {
    let folded =
        ScalarCall::operator("fold_case", vec![text], Dialect::default()).strings(|row, out| {
            if row.bytes(0).is_ascii() {
                out.extend(row.bytes(0).iter().map(u8::to_ascii_lowercase));
            } else {
                let fold =
                    |c: char| if c == 'ς' { 'σ' } else { c.to_lowercase().next().unwrap_or(c) };
                for c in row.text(0).chars() {
                    push_character(out, fold(c));
                }
            }
            Some(())
        });
    Ok(folded?.folded())
}

fn like(call: ScalarCall) -> Result<Expr> {
    let call = call.takes_some(2, &[Text; 3])?;
    let escape = call.constant(2)?.as_str().map(String::from);
    if escape.as_ref().is_some_and(|escape| escape.chars().count() > 1) {
        bail!(Invalid, "the ESCAPE of LIKE must be one character");
    }
    if let Some(pattern) = call
        .literal(1)
        .and_then(Scalar::as_str)
        .map(|pattern| Pattern::new(pattern, escape.as_deref()))
    {
        return test_all(call, pattern);
    }
    call.bools(move |row| Some(Pattern::new(row.text(1), escape.as_deref()).matches(row.bytes(0))))
}

fn test_all(call: ScalarCall, pattern: Pattern) -> Result<Expr> {
    call.columns(DataType::Boolean, move |args| Ok(pattern.test(&args.columns[0].texts()).into()))
}

fn has_part(call: ScalarCall, pattern: fn(&[u8]) -> Pattern) -> Result<Expr> {
    let call = call.takes(&[Text; 2])?;
    match call.literal(1).and_then(Scalar::as_bytes).map(pattern) {
        Some(pattern) => test_all(call, pattern),
        None => call.bools(move |row| Some(pattern(row.bytes(1)).matches(row.bytes(0)))),
    }
}

fn with_regex(mut call: ScalarCall) -> Result<(ScalarCall, PreparedArg<Regex>)> {
    let regex = PreparedArg::new(&mut call, 1, compile)?;
    Ok((call, regex))
}

fn group_number(row: ArgRow, regex: &Regex) -> Option<usize> {
    let group = row.int_or(2, 1);
    let existing = usize::try_from(group).ok().filter(|&group| group < regex.captures_len());
    existing.or_else(|| row.fail(error!(Data, "the regular expression has no group {group}")))
}

fn replace_all(row: ArgRow, regex: &Regex, out: &mut Vec<u8>) -> Option<()> {
    let text = row.text(0);
    let replacement = row.text(2);
    let mut copied = 0;
    let is_plain = !replacement.contains(['$', '\\']);
    for found in matches(regex, text) {
        out.extend_from_slice(&text.as_bytes()[copied..found.start()]);
        if is_plain {
            out.extend_from_slice(replacement.as_bytes());
        } else {
            row.check(expand(row, regex, &regex.captures_at(text, found.start())?, out))?;
        }
        row.allow(out.len())?;
        copied = found.end();
    }
    out.extend_from_slice(&text.as_bytes()[copied..]);
    Some(())
}

/// Writes the replacement for one match. In Java's syntax, `$12` is group 12 if there is one, and
/// otherwise group 1 and then a `2`.
fn expand(row: ArgRow, regex: &Regex, groups: &Captures, out: &mut Vec<u8>) -> Result<()> {
    let replacement = row.text(2);
    let malformed =
        || error!(Data, "the replacement '{replacement}' has a stray $ or \\, or names no group");
    let mut rest = replacement;
    while let Some(special) = rest.find(['$', '\\']) {
        out.extend_from_slice(&rest.as_bytes()[..special]);
        let after = &rest[special + 1..];
        let (text, length_after) = if rest[special..].starts_with('\\') {
            let length = after.chars().next().ok_or_else(malformed)?.len_utf8();
            (Some(&after[..length]), length)
        } else if let Some((name, _)) =
            after.strip_prefix('{').and_then(|braced| braced.split_once('}'))
        {
            regex.capture_names().find(|known| *known == Some(name)).ok_or_else(malformed)?;
            (groups.name(name).map(|group| group.as_str()), name.len() + 2)
        } else {
            let number = |digits| {
                after.get(..digits)?.parse().ok().filter(|&group: &usize| group < groups.len())
            };
            let (digits, group) = (1..)
                .map_while(|digits| Some((digits, number(digits)?)))
                .last()
                .ok_or_else(malformed)?;
            (groups.get(group).map(|group| group.as_str()), digits)
        };
        out.extend_from_slice(text.unwrap_or_default().as_bytes());
        row.allowance.check_string(out.len())?;
        rest = &after[length_after..];
    }
    out.extend_from_slice(rest.as_bytes());
    Ok(())
}

/// As Java splits: an empty match at the very start makes no empty piece.
fn split_at_matches<'a>(
    text: &'a str,
    regex: &'a Regex,
    limit: usize,
) -> impl Iterator<Item = &'a str> {
    let gaps = matches(regex, text)
        .filter(|found| found.end() > 0)
        .take(limit - 1)
        .map(|found| found.range());
    // The last piece ends at the end of the text, as if an empty separator were there.
    let mut start = 0;
    gaps.chain(std::iter::once(text.len()..text.len())).map(move |gap| {
        let piece = &text[start..gap.start];
        start = gap.end;
        piece
    })
}

fn string_to_map(call: ScalarCall) -> Result<Expr> {
    let mut call = call.takes_some(1, &[Text; 3])?;
    call.refuse_ambiguous(1, check_separator)?;
    call.refuse_ambiguous(2, check_separator)?;
    let defaults = ["", ",", ":"][call.args.len()..]
        .iter()
        .map(|&default| Expr::literal(default, DataType::String));
    call.args.extend(defaults);
    let between = PreparedArg::new(&mut call, 1, compile)?;
    let within = PreparedArg::new(&mut call, 2, compile)?;
    call.scalars(DataType::Map(DataType::String.into(), DataType::String.into()), move |row| {
        between.with(row, |between| {
            within.with(row, |within| {
                let mut pairs: Vec<_> =
                    split_at_matches(row.text(0), between, usize::MAX).collect();
                // As in Java, empty pieces at the end are dropped.
                while pairs.len() > 1 && pairs.last() == Some(&"") {
                    pairs.pop();
                }
                Some(map_of(pairs.into_iter().map(|pair| {
                    let mut halves = split_at_matches(pair, within, 2);
                    (halves.next().into(), halves.next().into())
                })))
            })
        })
    })
}
