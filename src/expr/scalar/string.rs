//! Functions on strings. Positions and lengths count characters, but bytes in a BINARY value.

use super::list;
use std::ops::Range;

use memchr::memmem;

use super::joining::{PadSide, concat, join_with_separator, pad, repeat};
use super::words::{sentences, soundex};
use super::{Builtin, function};
use crate::base::dialect::values::{EmptyStrings, NullStrings};
use crate::base::error::Result;
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Bytes, Integer, Text};
use crate::expr::binding::{ArgRow, ScalarCall};
use crate::expr::java::characters::is_whitespace;
use crate::expr::kernels::cast::part_of;
use crate::expr::kernels::lanes;
use crate::types::parse::{character_count, character_offset, fit_string, starts_character};
use crate::types::{Column, DataType, StringView, Texts, TextsBuilder};

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["length", "character_length", "char_length", "len"],
        "length(s)",
        "The number of characters.",
        |call| {
            let unit = LengthUnit::of(call.type_of(0));
            call.takes(&[Bytes])?
                .columns(DataType::Int, move |args| Ok(lengths(&args.columns[0].texts(), unit)))
        },
    )
    .or_defined(&["a:array => if(a IS NULL, NULL, size(a))"]),
    function(&["octet_length", "strlen"], "octet_length(s)", "The number of bytes.", |call| {
        call.takes(&[Bytes])?
            .columns(DataType::Int, |args| Ok(lengths(&args.columns[0].texts(), LengthUnit::Bytes)))
    }),
    function(
        &["substr", "substring", "mid"],
        "substr(s, start[, length])",
        "Part of a string. The first character is 1, and the last is -1.",
        substring,
    ),
    function(&["left"], "left(s, n)", "The first `n` characters.", left),
    function(&["right"], "right(s, n)", "The last `n` characters.", right),
    function(
        &["substring_index"],
        "substring_index(s, delimiter, n)",
        "What precedes the `n`th delimiter, or for a negative `n` what follows the `n`th from the end.",
        substring_index,
    ),
    function(
        &["split_part"],
        "split_part(s, delimiter, n)",
        "The `n`th field, from the end if `n` is negative.",
        split_part,
    ),
    function(
        &["trim", "btrim"],
        "trim(s[, characters])",
        "Without spaces, or these characters, at either end.",
        |call| trim(call, Ends::Both),
    ),
    function(
        &["ltrim", "trim_leading"],
        "ltrim(s[, characters])",
        "Like `trim`, at the start only.",
        |call| trim(call, Ends::Start),
    ),
    function(
        &["rtrim", "trim_trailing"],
        "rtrim(s[, characters])",
        "Like `trim`, at the end only.",
        |call| trim(call, Ends::End),
    ),
    function(&["upper", "ucase"], "upper(s)", "In upper case.", |call| {
        change_case(call, <[u8]>::make_ascii_uppercase, str::to_uppercase)
    }),
    function(&["lower", "lcase"], "lower(s)", "In lower case.", |call| {
        change_case(call, <[u8]>::make_ascii_lowercase, str::to_lowercase)
    }),
    function(
        &["initcap"],
        "initcap(s)",
        "Each word with a capital, and the rest in lower case.",
        initcap,
    ),
    function(
        &["concat", "||"],
        "concat(a, ...)",
        "The strings, or the arrays, joined; NULL if any is NULL.",
        |call| {
            if call.args.iter().any(|arg| matches!(arg.data_type, DataType::Array(_))) {
                list::concat(call)
            } else {
                concat(call)
            }
        },
    ),
    function(
        &["concat_ws"],
        "concat_ws(separator, a, ...)",
        "The strings, and the elements of arrays, joined by a separator. NULLs are skipped.",
        join_with_separator,
    ),
    function(&["repeat"], "repeat(s, n)", "`s`, `n` times.", |call| {
        call.takes(&[Text, Integer])?
            .fallible()
            .strings(|row, out| repeat(row, out, row.bytes(0), count(row, 1)))
    }),
    function(&["space"], "space(n)", "`n` spaces.", |call| {
        call.takes(&[Integer])?.fallible().strings(|row, out| repeat(row, out, b" ", count(row, 0)))
    }),
    function(
        &["lpad"],
        "lpad(s, n[, padding])",
        "`s` cut, or padded on the left, to `n` characters, or a BINARY to `n` bytes.",
        |call| pad(call, PadSide::Left),
    ),
    function(
        &["rpad"],
        "rpad(s, n[, padding])",
        "`s` cut, or padded on the right, to `n` characters, or a BINARY to `n` bytes.",
        |call| pad(call, PadSide::Right),
    ),
    function(&["reverse"], "reverse(s)", "The characters in reverse order.", reverse)
        .or_defined(&["a:array => array_reverse(a)"]),
    function(&["replace"], "replace(s, old, new)", "With every `old` replaced by `new`.", replace),
    function(
        &["translate"],
        "translate(s, from, to)",
        "With each character of `from` replaced by the one at its position in `to`, or dropped if there is none.",
        translate,
    ),
    function(
        &["instr", "strpos"],
        "instr(s, part)",
        "The position of the first `part` in `s`, or 0.",
        |call| {
            call.takes(&[Text; 2])?
                .ints(DataType::Int, |row| Some(position_of(row.bytes(1), row.bytes(0), 1)))
        },
    ),
    function(
        &["locate", "position"],
        "locate(part, s[, start])",
        "The position of `part` in `s` from `start` on, or 0.",
        locate,
    ),
    function(
        &["find_in_set"],
        "find_in_set(s, list)",
        "The position of `s` in a list separated by commas, or 0.",
        find_in_set,
    ),
    function(&["elt"], "elt(n, a, ...)", "The `n`th of the other arguments, as a string.", elt),
    function(
        &["ascii"],
        "ascii(s)",
        "The first byte, signed as in Hive, or 0 for an empty string.",
        |call| {
            call.takes(&[Text])?.ints(DataType::Int, |row| {
                Some(row.bytes(0).first().map_or(0, |&byte| (byte as i8).into()))
            })
        },
    ),
    function(
        &["chr", "char"],
        "chr(n)",
        "The character whose code is `n` modulo 256; empty if `n` is negative.",
        chr,
    ),
    function(
        &["quote"],
        "quote(s)",
        "In single quotes, with a backslash before each one inside.",
        quote,
    ),
    function(
        &["levenshtein", "editdist3"],
        "levenshtein(a, b)",
        "The fewest one-character edits that turn `a` into `b`.",
        |call| {
            call.takes(&[Text; 2])?.ints(DataType::Int, |row| {
                Some(strsim::levenshtein(row.text(0), row.text(1)) as i64)
            })
        },
    )
    .or_defined(&[
        "a, b, most => if(levenshtein(a, b) > most, -1, levenshtein(a, b) + 0 * int(most))",
    ]),
    function(
        &["soundex"],
        "soundex(s)",
        "The Soundex code; NULL if a letter is not in the English alphabet.",
        |call| call.takes(&[Text])?.strings(|row, out| soundex(row.text(0), out)),
    ),
    function(
        &["sentences"],
        "sentences(s[, language, country])",
        "The words of each sentence, by English rules.",
        |call| {
            let result = DataType::Array(DataType::Array(DataType::String.into()).into());
            call.takes_some(1, &[Text; 3])?.scalars(result, |row| Some(sentences(row.text(0))))
        },
    ),
];

fn left(call: ScalarCall) -> Result<Expr> {
    let mut call = call.takes(&[Bytes, Integer])?;
    // `left(s, n)` is `substr(s, 1, n)`.
    call.args.insert(1, Expr::literal(1, DataType::Int));
    call.name = "substr";
    substring(call)
}

fn right(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Text, Integer])?.parts(|row| {
        let skipped = character_count(row.bytes(0)).saturating_sub(count(row, 1));
        Some(&row.bytes(0)[character_offset(row.bytes(0), skipped)..])
    })
}

fn substring_index(mut call: ScalarCall) -> Result<Expr> {
    // Hive returns at the first empty argument, before it looks at the next.
    if call.rules().null_strings == NullStrings::AsInJava {
        call = call.seeing_nulls();
    }
    call.takes(&[Text, Text, Integer])?.parts(|row| {
        let text = row.with(0)?.bytes(0);
        if text.is_empty() || row.with(1)?.bytes(1).is_empty() {
            return Some(&[]);
        }
        let delimiter = row.bytes(1);
        let n = row.with(2)?.int(2);
        let skipped = (n.unsigned_abs() as usize).saturating_sub(1);
        Some(match n {
            0 => &[],
            1.. => memmem::find_iter(text, delimiter).nth(skipped).map_or(text, |at| &text[..at]),
            _ => memmem::rfind_iter(text, delimiter)
                .nth(skipped)
                .map_or(text, |at| &text[at + delimiter.len()..]),
        })
    })
}

fn split_part(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Text, Text, Integer])?.parts(|row| {
        let text = row.text(0);
        let delimiter = row.text(1);
        let n = row.int(2);
        let skipped = (n.unsigned_abs() as usize).checked_sub(1)?;
        let field = match n {
            _ if delimiter.is_empty() => Some(text).filter(|_| skipped == 0),
            1.. => text.split(delimiter).nth(skipped),
            _ => text.rsplit(delimiter).nth(skipped),
        };
        Some(field.unwrap_or_default().as_bytes())
    })
}

fn initcap(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Text])?.strings(|row, out| {
        for word in row.text(0).to_lowercase().split_inclusive(is_whitespace) {
            let (first, rest) = word.split_at(character_offset(word.as_bytes(), 1));
            out.extend(first.to_uppercase().bytes().chain(rest.bytes()));
        }
        Some(())
    })
}

fn reverse(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Text])?.strings(|row, out| {
        for character in row.text(0).chars().rev() {
            push_character(out, character);
        }
        Some(())
    })
}

fn replace(mut call: ScalarCall) -> Result<Expr> {
    let finds_empty = call.rules().empty_strings == EmptyStrings::Irregular;
    call.takes(&[Text; 3])?.strings(move |row, out| {
        let text = row.bytes(0);
        let old = row.bytes(1);
        let mut copied = 0;
        let places = memmem::find_iter(text, old).take_while(|_| finds_empty || !old.is_empty());
        // The empty string is found between any two bytes, which may be within a character.
        for found in places.filter(|&at| text.get(at).is_none_or(|&byte| starts_character(byte))) {
            out.extend_from_slice(&text[copied..found]);
            out.extend_from_slice(row.bytes(2));
            row.allow(out.len())?;
            copied = found + old.len();
        }
        out.extend_from_slice(&text[copied..]);
        Some(())
    })
}

fn translate(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Text; 3])?.strings(|row, out| {
        let from = row.text(1);
        let to = row.text(2);
        let translated = |character| match from.chars().position(|candidate| candidate == character)
        {
            Some(position) => to.chars().nth(position),
            None => Some(character),
        };
        for character in row.text(0).chars().filter_map(translated) {
            push_character(out, character);
        }
        Some(())
    })
}

fn locate(mut call: ScalarCall) -> Result<Expr> {
    let finds_empty_first = call.rules().empty_strings == EmptyStrings::Irregular;
    call.takes_some(2, &[Text, Text, Integer])?.seeing_nulls().ints(DataType::Int, move |row| {
        let start = if row.count() == 2 { 1 } else { row.int_or(2, 0) };
        let part = row.with(0)?.bytes(0);
        let position = position_of(part, row.with(1)?.bytes(1), start);
        Some(if finds_empty_first && part.is_empty() { position.min(1) } else { position })
    })
}

fn find_in_set(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Text; 2])?.ints(DataType::Int, |row| {
        let position =
            row.bytes(1).split(|&byte| byte == b',').position(|item| item == row.bytes(0));
        Some(position.map_or(0, |position| position as i64 + 1))
    })
}

fn elt(call: ScalarCall) -> Result<Expr> {
    call.takes_many(2, &[Integer, Text])?.seeing_nulls().strings(|row, out| {
        let chosen = usize::try_from(row.with(0)?.int(0)).ok().filter(|&chosen| chosen > 0)?;
        out.extend_from_slice(row.with(chosen)?.bytes(chosen));
        Some(())
    })
}

fn chr(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Integer])?.strings(|row, out| {
        if row.int(0) >= 0 {
            push_character(out, char::from(row.int(0) as u8));
        }
        Some(())
    })
}

fn quote(call: ScalarCall) -> Result<Expr> {
    call.takes(&[Text])?.strings(|row, out| {
        out.extend(format!("'{}'", row.text(0).replace('\'', "\\'")).bytes());
        Some(())
    })
}

/// What lengths and positions count.
#[derive(Clone, Copy, PartialEq)]
enum LengthUnit {
    Bytes,
    Characters,
}

impl LengthUnit {
    fn of(data_type: &DataType) -> Self {
        if *data_type == DataType::Binary { Self::Bytes } else { Self::Characters }
    }
}

/// The ends of a string that are trimmed.
#[derive(Clone, Copy, PartialEq)]
enum Ends {
    Start,
    End,
    Both,
}

pub fn push_character(out: &mut Vec<u8>, character: char) {
    out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
}

/// An argument that counts something, with a negative number taken as 0.
fn count(row: ArgRow, arg: usize) -> usize {
    row.int(arg).max(0) as usize
}

/// An inline view's length is below 128, so one mask tests all its bytes.
#[inline(always)]
fn is_ascii(view: &StringView, texts: &Texts) -> bool {
    if view.is_inline() {
        view.0 & u128::from_le_bytes([0x80; 16]) == 0
    } else {
        view.bytes(texts.buffers()).is_ascii()
    }
}

fn lengths(texts: &Texts, unit: LengthUnit) -> Column {
    // If the buffers hold little but these strings, it is quicker to check them whole.
    let buffer_bytes: usize = texts.buffers().iter().map(|buffer| buffer.len()).sum();
    let buffers_are_ascii = unit == LengthUnit::Characters
        && buffer_bytes <= 2 * texts.outside_bytes()
        && texts.buffers().iter().all(|buffer| buffer.is_ascii());
    let length = |view: &StringView| {
        let is_known_ascii = buffers_are_ascii && !view.is_inline();
        if unit == LengthUnit::Bytes || is_known_ascii || is_ascii(view, texts) {
            view.len()
        } else {
            character_count(view.bytes(texts.buffers()))
        }
    };
    texts.views().iter().map(|view| length(view) as i64).collect::<Vec<_>>().into()
}

/// The characters that `substr` takes from a string that has `available`.
#[inline(always)]
fn span(available: usize, start: i64, length: i64) -> Range<usize> {
    let first = if start < 0 {
        available.checked_sub(start.unsigned_abs() as usize)
    } else {
        Some((start.max(1) - 1) as usize)
    };
    let first = first.map_or(available, |first| first.min(available));
    first..first + (length.max(0) as usize).min(available - first)
}

fn substring(call: ScalarCall) -> Result<Expr> {
    let call = call.takes_some(2, &[Bytes, Integer, Integer])?;
    let result = call.text_result();
    let unit = LengthUnit::of(call.type_of(0));
    call.columns(result, move |args| {
        let texts = args.columns[0].texts();
        // A length that is left out is unlimited.
        let number = |arg: usize| {
            args.columns.get(arg).and_then(lanes::ints).unwrap_or(lanes::Lanes::Same(i64::MAX))
        };
        let starts = number(1);
        let lengths = number(2);
        let part = |(row, view): (usize, &StringView)| {
            let start = starts.get(row);
            let length = lengths.get(row);
            let mut bytes = span(view.len(), start, length);
            // In ASCII, characters are bytes. Counting from the front, only the bytes up to the end
            // of the part need be ASCII.
            let text = view.bytes(texts.buffers());
            let counted = if start < 0 { text } else { &text[..bytes.end] };
            if unit == LengthUnit::Characters && !counted.is_ascii() {
                let characters = span(character_count(text), start, length);
                bytes = character_offset(text, characters.start)
                    ..character_offset(text, characters.end);
            }
            part_of(view, &texts, bytes.start, bytes.len())
        };
        Ok(texts.with_views(texts.views().iter().enumerate().map(part).collect()).into())
    })
}

fn trim(call: ScalarCall, ends: Ends) -> Result<Expr> {
    let start = ends != Ends::End;
    let end = ends != Ends::Start;
    call.takes_some(1, &[Text; 2])?.parts(move |row| {
        // Spaces, the usual case, are trimmed without decoding the text.
        if row.count() == 1 {
            let text = row.bytes(0);
            let leading = text.iter().take_while(|&&byte| start && byte == b' ').count();
            let text = &text[leading..];
            let trailing = text.iter().rev().take_while(|&&byte| end && byte == b' ').count();
            return Some(&text[..text.len() - trailing]);
        }
        let dropped = row.text(1);
        let text = row.text(0).trim_start_matches(|character| start && dropped.contains(character));
        Some(text.trim_end_matches(|character| end && dropped.contains(character)).as_bytes())
    })
}

/// The position of `part` in `text`, from 1, at or after position `start`. It is 0 if there is
/// none.
fn position_of(part: &[u8], text: &[u8], start: i64) -> i64 {
    if start < 1 || start > 1 && start as usize - 1 > character_count(text) {
        return 0;
    }
    let rest = &text[character_offset(text, start as usize - 1)..];
    memmem::find(rest, part).map_or(0, |found| start + character_count(&rest[..found]) as i64)
}

/// The result keeps the argument's type. Outside ASCII a string may grow, so it is cut to that
/// type's length again.
fn change_case(
    call: ScalarCall,
    change_ascii: fn(&mut [u8]),
    change_unicode: fn(&str) -> String,
) -> Result<Expr> {
    let call = call.takes(&[Text])?;
    let result = call.type_of(0).clone();
    call.columns(result.clone(), move |args| {
        let mut changed = TextsBuilder::with_capacity(args.rows);
        for text in args.columns[0].texts().iter() {
            if text.is_ascii() {
                changed.push_with(|out| {
                    let start = out.len();
                    out.extend_from_slice(text);
                    change_ascii(&mut out[start..]);
                });
            } else {
                changed.push(fit_string(
                    change_unicode(&String::from_utf8_lossy(text)).as_bytes(),
                    &result,
                ));
            }
        }
        Ok(changed.finish().into())
    })
}
