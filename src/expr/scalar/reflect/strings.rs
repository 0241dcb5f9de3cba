//! Stand-ins for `String`, and for `StringUtils` of Apache Commons Lang.
//!
//! As in Java, positions and lengths count UTF-16 units.

use super::method::JavaType::{Boolean, Int, Object, Text};
use super::method::{Arguments, Method, method, returning, returning_text};
use crate::expr::JavaRegex;
use crate::expr::java::characters::{is_digit, is_letter, is_whitespace};
use crate::expr::java::time_text::trimmed;
use crate::types::Scalar;

/// The static methods of `String`. An `Object` reaches the body as its text.
pub const STRING: &[Method] =
    &[method(&["valueOf"], &[Object], Text, |it| returning(it.text(0).unwrap_or("null")))];

#[rustfmt::skip]
pub const STRING_OBJECT: &[Method] = &[
    method(&["length"], &[Text], Int, |it| returning(length(it.text(0)?))),
    method(&["isEmpty"], &[Text], Boolean, |it| returning(it.text(0)?.is_empty())),
    method(&["toString", "intern"], &[Text], Text, |it| returning(it.text(0)?)),
    method(&["trim"], &[Text], Text, |it| returning(trimmed(it.text(0)?))),
    method(&["toUpperCase"], &[Text], Text, |it| returning_text(it.text(0)?.to_uppercase())),
    method(&["toLowerCase"], &[Text], Text, |it| returning_text(it.text(0)?.to_lowercase())),
    method(&["concat"], &[Text, Text], Text, |it| returning_text([it.text(0)?, it.text(1)?].concat())),
    method(&["contains"], &[Text, Text], Boolean, |it| returning(it.text(0)?.contains(it.text(1)?))),
    method(&["startsWith"], &[Text, Text], Boolean, |it| returning(it.text(0)?.starts_with(it.text(1)?))),
    method(&["endsWith"], &[Text, Text], Boolean, |it| returning(it.text(0)?.ends_with(it.text(1)?))),
    method(&["equals"], &[Text, Text], Boolean, |it| returning(it.text(0) == it.text(1))),
    method(&["equalsIgnoreCase"], &[Text, Text], Boolean, equals_ignoring_case),
    method(&["compareTo"], &[Text, Text], Int, |it| returning(compare(it.text(0)?, it.text(1)?))),
    method(&["indexOf"], &[Text, Text], Int, |it| position(it.text(0)?, it.text(0)?.find(it.text(1)?))),
    method(&["lastIndexOf"], &[Text, Text], Int, |it| position(it.text(0)?, it.text(0)?.rfind(it.text(1)?))),
    method(&["charAt"], &[Text, Int], Text, |it| substring(it.text(0)?, it.int(1)?, it.int(1)? + 1)),
    method(&["substring"], &[Text, Int], Text, |it| substring(it.text(0)?, it.int(1)?, length(it.text(0)?))),
    method(&["substring"], &[Text, Int, Int], Text, |it| substring(it.text(0)?, it.int(1)?, it.int(2)?)),
    method(&["replace"], &[Text, Text, Text], Text, replace),
    method(&["replaceAll"], &[Text, Text, Text], Text, |it| replace_matches(it, usize::MAX)),
    method(&["replaceFirst"], &[Text, Text, Text], Text, |it| replace_matches(it, 1)),
    method(&["matches"], &[Text, Text], Boolean, |it| {
        returning(it.row.check(it.regex(1, JavaRegex::whole)?.is_match(it.text(0)?))?)
    }),
];

/// None of these throws for a `null`.
#[rustfmt::skip]
pub const STRING_UTILS: &[Method] = &[
    method(&["isEmpty"], &[Text], Boolean, |it| returning(it.text(0).is_none_or(str::is_empty))),
    method(&["isNotEmpty"], &[Text], Boolean, |it| returning(!it.text(0).is_none_or(str::is_empty))),
    method(&["isBlank"], &[Text], Boolean, |it| returning(is_blank(it))),
    method(&["isNotBlank"], &[Text], Boolean, |it| returning(!is_blank(it))),
    method(&["length"], &[Text], Int, |it| returning(it.text(0).map_or(0, length))),
    method(&["defaultString"], &[Text], Text, |it| returning(it.text(0).unwrap_or_default())),
    method(&["defaultString"], &[Text, Text], Text, |it| returning(it.text(0).or(it.text(1)))),
    method(&["defaultIfEmpty"], &[Text, Text], Text, |it| returning(it.text(0).filter(|text| !text.is_empty()).or(it.text(1)))),
    method(&["defaultIfBlank"], &[Text, Text], Text, |it| returning(it.text(usize::from(is_blank(it))))),
    method(&["trim"], &[Text], Text, |it| returning(it.text(0).map(trimmed))),
    method(&["trimToEmpty"], &[Text], Text, |it| returning(it.text(0).map_or("", trimmed))),
    method(&["trimToNull"], &[Text], Text, |it| returning(it.text(0).map(trimmed).filter(|text| !text.is_empty()))),
    method(&["strip"], &[Text], Text, |it| returning(it.text(0).map(|text| text.trim_matches(is_whitespace)))),
    method(&["strip"], &[Text, Text], Text, |it| returning(it.text(0).map(|text| text.trim_matches(is_stripped(it))))),
    method(&["stripStart"], &[Text, Text], Text, |it| returning(it.text(0).map(|text| text.trim_start_matches(is_stripped(it))))),
    method(&["stripEnd"], &[Text, Text], Text, |it| returning(it.text(0).map(|text| text.trim_end_matches(is_stripped(it))))),
    method(&["deleteWhitespace"], &[Text], Text, |it| changed(it, |text| text.replace(is_whitespace, ""))),
    method(&["upperCase"], &[Text], Text, |it| changed(it, str::to_uppercase)),
    method(&["lowerCase"], &[Text], Text, |it| changed(it, str::to_lowercase)),
    method(&["capitalize"], &[Text], Text, |it| changed(it, |text| with_first(text, to_upper))),
    method(&["uncapitalize"], &[Text], Text, |it| changed(it, |text| with_first(text, to_lower))),
    method(&["swapCase"], &[Text], Text, |it| changed(it, |text| text.chars().map(swap_case).collect())),
    method(&["reverse"], &[Text], Text, |it| changed(it, |text| text.chars().rev().collect())),
    method(&["equals"], &[Text, Text], Boolean, |it| returning(it.text(0) == it.text(1))),
    method(&["equalsIgnoreCase"], &[Text, Text], Boolean, equals_ignoring_case),
    method(&["contains"], &[Text, Text], Boolean, |it| holds(it, |text, part| text.contains(part))),
    method(&["startsWith"], &[Text, Text], Boolean, |it| holds(it, |text, part| text.starts_with(part))),
    method(&["endsWith"], &[Text, Text], Boolean, |it| holds(it, |text, part| text.ends_with(part))),
    method(&["countMatches"], &[Text, Text], Int, count_matches),
    method(&["removeStart"], &[Text, Text], Text, |it| cut(it, |text, part| text.strip_prefix(part?))),
    method(&["removeEnd"], &[Text, Text], Text, |it| cut(it, |text, part| text.strip_suffix(part?))),
    method(&["substringBefore"], &[Text, Text], Text, |it| cut(it, |text, part| Some(text.split_once(part?)?.0))),
    method(&["substringBeforeLast"], &[Text, Text], Text, |it| cut(it, |text, part| Some(text.rsplit_once(part?)?.0))),
    method(&["substringAfter"], &[Text, Text], Text, |it| {
        cut(it, |text, part| Some(part.and_then(|part| text.split_once(part)).unwrap_or_default().1))
    }),
    method(&["substringAfterLast"], &[Text, Text], Text, |it| {
        cut(it, |text, part| Some(part.and_then(|part| text.rsplit_once(part)).unwrap_or_default().1))
    }),
    method(&["substringBetween"], &[Text, Text, Text], Text, |it| returning(between(it))),
    method(&["left"], &[Text, Int], Text, |it| clamped_substring(it, |_, count| (0, count))),
    method(&["right"], &[Text, Int], Text, |it| clamped_substring(it, |all, count| (all - count, all))),
    method(&["leftPad"], &[Text, Int, Text], Text, |it| padded(it, |text, padding| padding + text)),
    method(&["rightPad"], &[Text, Int, Text], Text, |it| padded(it, |text, padding| text.to_owned() + &padding)),
];

/// In version 2 of the library, the empty string passes these tests.
#[rustfmt::skip]
pub const STRING_UTILS_2: &[Method] = &[
    method(&["isNumeric"], &[Text], Boolean, |it| returning(consists_of(it.text(0), is_digit))),
    method(&["isAlpha"], &[Text], Boolean, |it| returning(consists_of(it.text(0), is_letter))),
    method(&["isAlphanumeric"], &[Text], Boolean, |it| returning(consists_of(it.text(0), is_letter_or_digit))),
];

#[rustfmt::skip]
pub const STRING_UTILS_3: &[Method] = &[
    method(&["isNumeric"], &[Text], Boolean, |it| returning(consists_of(filled(it), is_digit))),
    method(&["isAlpha"], &[Text], Boolean, |it| returning(consists_of(filled(it), is_letter))),
    method(&["isAlphanumeric"], &[Text], Boolean, |it| returning(consists_of(filled(it), is_letter_or_digit))),
];

fn length(text: &str) -> i64 {
    text.encode_utf16().count() as i64
}

/// The difference of the first units that differ, or else of the lengths.
fn compare(a: &str, b: &str) -> i64 {
    match a.encode_utf16().zip(b.encode_utf16()).find(|(a, b)| a != b) {
        Some((a, b)) => i64::from(a) - i64::from(b),
        None => length(a) - length(b),
    }
}

/// The position of a byte offset, or -1 for none.
fn position(text: &str, offset: Option<usize>) -> Option<Scalar> {
    returning(offset.map_or(-1, |offset| length(&text[..offset])))
}

fn substring(text: &str, start: i64, end: i64) -> Option<Scalar> {
    let units: Vec<u16> = text.encode_utf16().collect();
    let part = units.get(usize::try_from(start).ok()?..usize::try_from(end).ok()?)?;
    // Java writes half of a surrogate pair as a question mark.
    let characters = char::decode_utf16(part.iter().copied()).map(|it| it.unwrap_or('?'));
    returning_text(characters.collect::<String>())
}

/// `range` gives the ends from the text's length and the count, which is at most that length.
fn clamped_substring(arguments: Arguments, range: fn(i64, i64) -> (i64, i64)) -> Option<Scalar> {
    let count = arguments.int(1)?;
    let Some(text) = arguments.text(0) else { return Some(Scalar::Null) };
    let (start, end) = range(length(text), count.clamp(0, length(text)));
    substring(text, start, end)
}

fn replace(arguments: Arguments) -> Option<Scalar> {
    let text = arguments.text(0)?;
    let old = arguments.text(1)?;
    let new = arguments.text(2)?;
    arguments.row.allow(text.len() + text.matches(old).count().saturating_mul(new.len()))?;
    returning_text(text.replace(old, new))
}

fn replace_matches(arguments: Arguments, count: usize) -> Option<Scalar> {
    let regex = arguments.regex(1, JavaRegex::new)?;
    let check_length = |length| arguments.row.allowance.check_string(length);
    let mut replaced = Vec::new();
    let outcome =
        regex.replace(arguments.text(0)?, arguments.text(2)?, count, &mut replaced, check_length);
    arguments.row.check(outcome)?;
    returning_text(replaced)
}

/// The character in the other case, if that is one character.
fn only(mut converted: impl ExactSizeIterator<Item = char>) -> Option<char> {
    if converted.len() == 1 { converted.next() } else { None }
}

fn to_upper(character: char) -> char {
    only(character.to_uppercase()).unwrap_or(character)
}

fn to_lower(character: char) -> char {
    character.to_lowercase().next().unwrap_or(character)
}

fn swap_case(character: char) -> char {
    if character.is_uppercase() { to_lower(character) } else { to_upper(character) }
}

fn with_first(text: &str, change: fn(char) -> char) -> String {
    let mut characters = text.chars();
    characters.next().map(change).into_iter().chain(characters).collect()
}

fn equals_ignoring_case(arguments: Arguments) -> Option<Scalar> {
    let folded = |text: &str| text.chars().map(to_upper).map(to_lower).collect::<String>();
    returning(arguments.text(0).map(folded) == arguments.text(1).map(folded))
}

fn is_blank(arguments: Arguments) -> bool {
    arguments.text(0).is_none_or(|text| text.chars().all(is_whitespace))
}

fn is_letter_or_digit(character: char) -> bool {
    is_letter(character) || is_digit(character)
}

/// The first argument, unless it is empty.
fn filled<'a>(arguments: Arguments<'a>) -> Option<&'a str> {
    arguments.text(0).filter(|text| !text.is_empty())
}

fn consists_of(text: Option<&str>, test: fn(char) -> bool) -> bool {
    text.is_some_and(|text| text.chars().all(test))
}

/// Whether a character is among those of the second argument. A `null` there means white space.
fn is_stripped(arguments: Arguments) -> impl Fn(char) -> bool {
    move |character| arguments.text(1).map_or(is_whitespace(character), |it| it.contains(character))
}

fn changed(arguments: Arguments, change: fn(&str) -> String) -> Option<Scalar> {
    returning(arguments.text(0).map(change).as_deref())
}

fn holds(arguments: Arguments, test: fn(&str, &str) -> bool) -> Option<Scalar> {
    returning(arguments.text(0).zip(arguments.text(1)).is_some_and(|(text, part)| test(text, part)))
}

fn count_matches(arguments: Arguments) -> Option<Scalar> {
    let text = arguments.text(0).unwrap_or_default();
    let part = arguments.text(1).filter(|part| !part.is_empty());
    returning(part.map_or(0, |part| text.matches(part).count() as i64))
}

/// The part of the first argument that `pick` finds by the second, or else all of it.
fn cut(
    arguments: Arguments,
    pick: for<'t> fn(&'t str, Option<&str>) -> Option<&'t str>,
) -> Option<Scalar> {
    returning(arguments.text(0).map(|text| pick(text, arguments.text(1)).unwrap_or(text)))
}

fn between<'a>(arguments: Arguments<'a>) -> Option<&'a str> {
    let (_, after_opening) = arguments.text(0)?.split_once(arguments.text(1)?)?;
    Some(after_opening.split_once(arguments.text(2)?)?.0)
}

fn padded(arguments: Arguments, join: fn(&str, String) -> String) -> Option<Scalar> {
    let wanted = arguments.int(1)?;
    let Some(text) = arguments.text(0) else { return Some(Scalar::Null) };
    let filler = arguments.text(2).filter(|filler| !filler.is_empty()).unwrap_or(" ");
    let missing = (wanted - length(text)).max(0) as usize;
    arguments.row.allow(missing)?;
    returning_text(join(text, filler.chars().cycle().take(missing).collect()))
}
