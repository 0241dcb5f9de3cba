//! Refuses patterns that are valid, but very likely not what their author meant.

use crate::base::error::{Error, Result, error};
use crate::expr::with_emulate_hint;

/// What each `%` field of strftime is in a Java pattern.
const STRFTIME_FIELDS: [(char, &str); 20] = [
    ('Y', "yyyy"),
    ('y', "yy"),
    ('m', "MM"),
    ('b', "MMM"),
    ('B', "MMMM"),
    ('d', "dd"),
    ('e', "d"),
    ('j', "DDD"),
    ('a', "EEE"),
    ('A', "EEEE"),
    ('H', "HH"),
    ('I', "hh"),
    ('M', "mm"),
    ('i', "mm"),
    ('S', "ss"),
    ('f', "SSSSSS"),
    ('p', "a"),
    ('z', "Z"),
    ('F', "yyyy-MM-dd"),
    ('T', "HH:mm:ss"),
];

/// A field of a Java pattern that is easily confused with another.
struct DateField {
    letters: &'static str,
    meaning: &'static str,
}

const WEEK_YEAR: DateField =
    DateField { letters: "YYYY", meaning: "the year that a week belongs to" };
const YEAR: DateField = DateField { letters: "yyyy", meaning: "the year" };
const DAY_OF_YEAR: DateField = DateField { letters: "DD", meaning: "the day of the year" };
const DAY_OF_MONTH: DateField = DateField { letters: "dd", meaning: "the day of the month" };
const MINUTE: DateField = DateField { letters: "mm", meaning: "the minute" };
const MONTH: DateField = DateField { letters: "MM", meaning: "the month" };

/// The error for text with two likely meanings. The hint shows how to write each.
fn two_meanings(problem: String, hint: String) -> Error {
    with_emulate_hint(error!(Invalid, "{problem}").with_hint(hint))
}

/// Refuses a Java date pattern that seems to follow another convention, such as strftime's `%Y` or
/// the standard's `YYYY-MM-DD`.
pub fn check_time_pattern(pattern: &str) -> Result<()> {
    // Every other piece between quotes is literal text.
    let unquoted: Vec<&str> = pattern.split('\'').step_by(2).collect();
    let is_field =
        |after: &str| after.trim_start_matches('-').starts_with(|c: char| c.is_ascii_alphabetic());
    if unquoted.iter().any(|piece| piece.split('%').skip(1).any(is_field)) {
        let problem =
            format!("'{pattern}' looks like a pattern for strftime, but here % is a percent sign");
        let hint = format!(
            "for a date write '{}', and for a percent sign put it in quotes: \"'%'\"",
            as_java(pattern)
        );
        return Err(two_meanings(problem, hint));
    }

    let has_any =
        |letters: &str| unquoted.iter().any(|piece| piece.contains(|c| letters.contains(c)));
    let has = |letters: &str| unquoted.iter().any(|piece| piece.contains(letters));
    let (written, likely) = if has_any("Y") && has_any("MLdD") && !has_any("w") {
        (WEEK_YEAR, YEAR)
    } else if has("DD") && !has("DDD") && has_any("ML") && !has_any("d") {
        (DAY_OF_YEAR, DAY_OF_MONTH)
    } else if has_any("m")
        && !has_any("ML")
        && (has("ymm") || has("y-m") || (has_any("yd") && !has_any("HhKks")))
    {
        (MINUTE, MONTH)
    } else if !has_any("m") && (has("H:M") || has("h:M")) {
        (MONTH, MINUTE)
    } else {
        return Ok(());
    };
    let DateField { letters: written, meaning: its_meaning } = written;
    let DateField { letters: likely, meaning: likely_meaning } = likely;
    let problem = format!("in the date pattern '{pattern}', {written} is {its_meaning}");
    let hint = format!(
        "for {likely_meaning} write {likely}, and for {its_meaning} format {written} by itself"
    );
    Err(two_meanings(problem, hint))
}

fn as_java(strftime: &str) -> String {
    let mut pieces = strftime.split('%');
    let mut java = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let piece = piece.trim_start_matches('-');
        match STRFTIME_FIELDS.iter().find(|(letter, _)| piece.starts_with(*letter)) {
            Some((_, field)) => java.extend([field, &piece[1..]]),
            None => java.push_str(piece),
        }
    }
    java
}

/// Refuses a separator such as `.` or `|`, which as a regular expression would split at every
/// character.
pub fn check_separator(regex: &str) -> Result<()> {
    let matches_everywhere = regex == "." || (!regex.is_empty() && regex.chars().all(|c| c == '|'));
    if !matches_everywhere {
        return Ok(());
    }
    let escaped: String = regex.chars().flat_map(|c| ['\\', c]).collect();
    let problem =
        format!("the separator '{regex}' is a regular expression that matches everywhere");
    Err(two_meanings(
        problem,
        format!("to split at {regex} write r'{escaped}', and to split into characters write ''"),
    ))
}

/// Refuses `\1` in a replacement. It names a group in most languages, and is the digit itself in
/// Java.
pub fn check_replacement(replacement: &str) -> Result<()> {
    let mut characters = replacement.chars();
    while let Some(character) = characters.next() {
        if character == '\\'
            && let Some(digit) = characters.next().filter(char::is_ascii_digit)
        {
            let problem = format!("in a replacement, \\{digit} is the digit {digit}");
            return Err(two_meanings(
                problem,
                format!("for a group write ${digit}, and for the digit write {digit}"),
            ));
        }
    }
    Ok(())
}
