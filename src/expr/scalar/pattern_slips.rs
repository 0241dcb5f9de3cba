//! Patterns that are valid, but that whoever wrote them very likely meant otherwise.

use crate::base::error::{Error, Result, error};
use crate::expr::or_emulate;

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

fn two_meanings(problem: String, hint: String) -> Error {
    or_emulate(error!(Invalid, "{problem}").with_hint(hint))
}

/// Refuses a Java date pattern that is written in another language's letters.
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
    let (written, its_meaning, likely, likely_meaning) =
        if has_any("Y") && has_any("MLdD") && !has_any("w") {
            ("YYYY", "the year that a week belongs to", "yyyy", "the year")
        } else if has("DD") && !has("DDD") && has_any("ML") && !has_any("d") {
            ("DD", "the day of the year", "dd", "the day of the month")
        } else if has_any("m")
            && !has_any("ML")
            && (has("ymm") || has("y-m") || (has_any("yd") && !has_any("HhKks")))
        {
            ("mm", "the minute", "MM", "the month")
        } else if !has_any("m") && (has("H:M") || has("h:M")) {
            ("MM", "the month", "mm", "the minute")
        } else {
            return Ok(());
        };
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
