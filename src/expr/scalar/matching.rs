//! Matching strings against LIKE patterns and regular expressions.

use super::collection::map_of;
use super::pattern_slips::{check_replacement, check_separator};
use super::string::push_character;
use super::{Builtin, defined, function};
use crate::base::dialect::Dialect;
use crate::base::dialect::values::{EmptyStrings, LikeWildcards, MapOrder, NullStrings};
use crate::base::error::{Result, bail, error};
use crate::expr::binding::Parameter::{Integer, Text};
use crate::expr::binding::{ArgRow, PreparedArg, ScalarCall};
use crate::expr::java::hashing::sort_as_hash_map;
use crate::expr::kernels::cast::part_of;
use crate::expr::kernels::like::Pattern;
use crate::expr::{Expr, JavaRegex, Op};
use crate::types::parse::character_count;
use crate::types::{Column, ColumnData, DataType, Lists, Scalar};

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["like"],
        "s LIKE pattern [ESCAPE c]",
        "Whether all of `s` matches: `%` is any string, `_` any character.",
        like,
    ),
    function(&["ilike"], "s ILIKE pattern [ESCAPE c]", "Like LIKE, ignoring case.", ilike),
    function(
        &["starts_with", "startswith", "prefix"],
        "starts_with(s, prefix)",
        "Whether `s` starts with `prefix`.",
        |call| has_part(call, |part| Pattern::pieces(part, &[], &[])),
    ),
    function(
        &["ends_with", "endswith", "suffix"],
        "ends_with(s, suffix)",
        "Whether `s` ends with `suffix`.",
        |call| has_part(call, |part| Pattern::pieces(&[], &[], part)),
    ),
    function(&["contains"], "contains(s, part)", "Whether `part` occurs in `s`.", |call| {
        has_part(call, |part| Pattern::pieces(&[], &[part.to_vec()], &[]))
    }).or_defined(&["a:array, x => array_contains(a, x)", "m:map, key => map_contains_key(m, key)"]),
    function(
        &["rlike", "regexp", "regexp_like", "regexp_matches"],
        "s RLIKE regex",
        "Whether some part of `s` matches.",
        rlike,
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
            call.strings(move |row, out| {
                let check_length = |length| row.allowance.check_string(length);
                regex.with(row, |regex| {
                    row.check(regex.replace(
                        row.text(0),
                        row.text(2),
                        usize::MAX,
                        out,
                        check_length,
                    ))
                })
            })
        },
    ).or_defined(&["s, regex, new, flags:text => fail_if(flags <> 'g', 'regexp_replace always replaces every match; for other flags write (?i) or the like in the pattern', regexp_replace(s, regex, new))", "s, regex, new, start => fail_if(start < 1, 'the position must be positive', concat(left(s, start - 1), if(start > length(s) AND s <> '', '', regexp_replace(substr(s, start), regex, new))))"]),
    function(
        &["split", "regexp_split_to_array", "string_split_regex"],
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
    defined(&["regexp_count"], "regexp_count(s, regex)", "The number of matches.", &["s, regex => length(regexp_extract_all(s, regex, 0))"]),
    defined(&["regexp_substr"], "regexp_substr(s, regex)", "The first match, or NULL if there is none or it is empty.", &["s, regex => nullif(regexp_extract(s, regex, 0), '')"]),
    function(&["regexp_instr"], "regexp_instr(s, regex)", "The position of the first match, or 0.", regexp_instr),
    defined(&["regexp_full_match"], "regexp_full_match(s, regex)", "Whether all of `s` matches.", &["s, regex => s RLIKE concat('\\\\A(?:', regex, ')\\\\z')"]),
];

fn rlike(mut call: ScalarCall) -> Result<Expr> {
    let needs_pattern = call.rules().empty_strings == EmptyStrings::Irregular;
    let (call, regex) = with_regex(call.takes(&[Text; 2])?)?;
    call.bools(move |row| {
        if needs_pattern && row.bytes(1).is_empty() {
            return Some(false);
        }
        regex.with(row, |regex| row.check(regex.is_match(row.text(0))))
    })
}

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
        regex.with(row, |regex| match row.check(regex.groups(row.text(0)))? {
            Some(groups) => Some(groups.get(group_number(row, regex)?)?.as_bytes()),
            None => Some(&[][..]),
        })
    })
}

fn regexp_instr(call: ScalarCall) -> Result<Expr> {
    let (call, regex) = with_regex(call.takes_some(2, &[Text, Text, Integer])?.fallible())?;
    call.ints(DataType::Int, move |row| {
        let first =
            regex.with(row, |regex| row.check(regex.matches(row.text(0)).next().transpose()))?;
        Some(first.map_or(0, |found| 1 + character_count(&row.bytes(0)[..found.start]) as i64))
    })
}

fn regexp_extract_all(call: ScalarCall) -> Result<Expr> {
    let (call, regex) = with_regex(call.takes_some(2, &[Text, Text, Integer])?.fallible())?;
    call.string_arrays(move |row, items| {
        regex.with(row, |regex| {
            let group = group_number(row, regex)?;
            for found in regex.matches(row.text(0)) {
                let start = row.check(found)?.start;
                let groups = row.check(regex.groups_from(row.text(0), start))??;
                items.push(groups.get(group).unwrap_or_default().as_bytes());
            }
            Some(())
        })
    })
}

fn split(call: ScalarCall) -> Result<Expr> {
    call.refuse_ambiguous(1, check_separator)?;
    let call = call.takes_some(2, &[Text, Text, Integer])?;
    let separator = call.literal(1).and_then(Scalar::as_bytes).and_then(only_byte);
    if let Some(separator) = separator.filter(|_| call.args.len() == 2) {
        let strings = DataType::Array(DataType::String.into());
        return call
            .allocating()
            .columns(strings, move |args| Ok(split_at_byte(&args.columns[0], separator)));
    }
    let (call, regex) = with_regex(call)?;
    call.string_arrays(move |row, items| {
        let limit =
            usize::try_from(row.int_or(2, 0)).ok().filter(|&limit| limit > 0).unwrap_or(usize::MAX);
        regex.with(row, |regex| {
            row.check(regex.split(row.text(0), limit, |piece| items.push(piece.as_bytes())))
        })
    })
}

/// The one ASCII character that a regular expression matches, if it is that simple.
fn only_byte(pattern: &[u8]) -> Option<u8> {
    match *pattern {
        [byte] if !br"\^$.|?*+()[]{}".contains(&byte) => Some(byte),
        [b'\\', byte] if byte.is_ascii_punctuation() => Some(byte),
        [b'\\', b't'] => Some(b'\t'),
        _ => None,
    }
}

/// The pieces share the bytes of the strings.
fn split_at_byte(strings: &Column, separator: u8) -> Column {
    let texts = strings.texts();
    let mut pieces = Vec::with_capacity(2 * texts.len());
    let mut offsets = Vec::with_capacity(texts.len() + 1);
    offsets.push(0);
    for (row, view) in texts.views().iter().enumerate() {
        if !strings.is_null(row) {
            let mut start = 0;
            for end in memchr::memchr_iter(separator, texts.get(row)) {
                pieces.push(part_of(view, &texts, start, end - start));
                start = end + 1;
            }
            pieces.push(part_of(view, &texts, start, view.len() - start));
        }
        offsets.push(pieces.len() as u32);
    }
    let items = Column::from(texts.with_views(pieces)).into();
    Column::new(ColumnData::List(Lists { offsets: offsets.into(), items }), None)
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
    let mut call = call.takes_some(2, &[Text; 3])?;
    let is_simple = call.literal(1).and_then(Scalar::as_str).is_some_and(has_only_outer_wildcards);
    if !is_simple
        && call.args.len() == 2
        && call.rules().like_wildcards == LikeWildcards::WithinLine
    {
        return like_within_line(call);
    }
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

/// Whether a LIKE pattern has no wildcard but a `%` at its start or its end.
fn has_only_outer_wildcards(pattern: &str) -> bool {
    let unescaped = pattern.replace(r"\%", "x").replace(r"\_", "x");
    let inner = unescaped.strip_prefix('%').unwrap_or(&unescaped);
    !inner.strip_suffix('%').unwrap_or(inner).contains(['%', '_'])
}

/// No wildcard matches a line end, so each line end of the text must be one of the pattern's own.
fn like_within_line(mut call: ScalarCall) -> Result<Expr> {
    let line_ends =
        |text: &str| text.matches(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}']).count();
    let pattern = PreparedArg::new(&mut call, 1, move |pattern| {
        let own_line_ends = (!has_only_outer_wildcards(pattern)).then(|| line_ends(pattern));
        Ok((Pattern::new(pattern, None), own_line_ends))
    })?;
    call.bools(move |row| {
        pattern.with(row, |(pattern, own_line_ends)| {
            Some(
                pattern.matches(row.bytes(0))
                    && own_line_ends.is_none_or(|count| count == line_ends(row.text(0))),
            )
        })
    })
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

fn with_regex(mut call: ScalarCall) -> Result<(ScalarCall, PreparedArg<JavaRegex>)> {
    let regex = PreparedArg::new(&mut call, 1, JavaRegex::new)?;
    Ok((call, regex))
}

fn group_number(row: ArgRow, regex: &JavaRegex) -> Option<usize> {
    let group = row.int_or(2, 1);
    let existing = usize::try_from(group).ok().filter(|&group| group <= regex.group_count());
    existing.or_else(|| row.fail(error!(Data, "the regular expression has no group {group}")))
}

fn string_to_map(call: ScalarCall) -> Result<Expr> {
    let mut call = call.takes_some(1, &[Text; 3])?;
    call.refuse_ambiguous(1, check_separator)?;
    call.refuse_ambiguous(2, check_separator)?;
    let is_constant = call.args.iter().all(|arg| arg.as_literal().is_some());
    let order = if is_constant { call.rules().map_order } else { MapOrder::AsWritten };
    let is_lenient = call.rules().null_strings == NullStrings::AsInJava;
    for (index, default) in [(1, ","), (2, ":")] {
        let default = Expr::literal(default, DataType::String);
        if index == call.args.len() {
            call.args.push(default);
        } else if is_lenient {
            let given = call.args[index].clone().cast(&DataType::String).folded();
            call.args[index] =
                Expr::new(Op::Coalesce, vec![given, default], DataType::String).folded();
        }
    }
    if is_lenient {
        call = call.seeing_nulls();
    }
    let between = PreparedArg::new(&mut call, 1, JavaRegex::new)?;
    let within = PreparedArg::new(&mut call, 2, JavaRegex::new)?;
    call.scalars(DataType::Map(DataType::String.into(), DataType::String.into()), move |row| {
        if row.with(0).is_none() {
            return Some(map_of(std::iter::empty()));
        }
        between.with(row, |between| {
            within.with(row, |within| {
                let mut pairs = Vec::new();
                row.check(between.split(row.text(0), usize::MAX, |pair| pairs.push(pair)))?;
                // As in Java, empty pieces at the end are dropped.
                while !row.text(0).is_empty() && pairs.last() == Some(&"") {
                    pairs.pop();
                }
                let mut entries = Vec::new();
                for pair in pairs {
                    let mut halves = Vec::new();
                    row.check(within.split(pair, 2, |half| halves.push(half)))?;
                    entries.push((halves[0], halves.get(1).copied()));
                }
                if order == MapOrder::JavaHash {
                    sort_as_hash_map(&mut entries);
                }
                Some(map_of(entries.into_iter().map(|(key, value)| (key.into(), value.into()))))
            })
        })
    })
}
