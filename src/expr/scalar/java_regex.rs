//! Java's regular expressions, translated for the `regex` crate.
//!
//! That crate matches in linear time, and so has no look-around, back-references or possessive
//! matching. A pattern that needs them is refused, and never matched in some other way.

use regex::{Match, Regex, RegexBuilder};

use crate::base::error::{Result, bail, error};

pub fn compile(pattern: &str) -> Result<Regex> {
    let translated = translate(pattern)
        .map_err(|error| error.context(format_args!("regular expression '{pattern}'")))?;
    RegexBuilder::new(&translated).crlf(true).build().map_err(|error| {
        let explanation = error.to_string();
        let reason = explanation.lines().last().unwrap_or_default().trim_start_matches("error: ");
        error!(Invalid, "regular expression '{pattern}': {reason}")
    })
}

/// Unlike the crate's own iterator, and as in Java, this gives an empty match that directly follows
/// another match.
pub fn matches<'a>(regex: &'a Regex, text: &'a str) -> impl Iterator<Item = Match<'a>> {
    std::iter::successors(regex.find(text), move |last| {
        let step = if last.is_empty() { text[last.end()..].chars().next()?.len_utf8() } else { 0 };
        regex.find_at(text, last.end() + step)
    })
}

/// The same pattern in the crate's syntax.
fn translate(pattern: &str) -> Result<String> {
    let mut out = String::new();
    let mut rest = pattern;
    let mut class_depth = 0;
    let mut after_quantifier = false;
    while let Some(character) = rest.chars().next() {
        rest = &rest[character.len_utf8()..];
        let follows_quantifier = after_quantifier;
        after_quantifier = false;
        match character {
            '\\' => escape(&mut rest, &mut out)?,
            '[' => {
                // To Java `[:alpha:]` is a class of six characters, and a `]` that comes first is
                // ordinary.
                class_depth += 1;
                let negation = if rest.starts_with('^') { "^" } else { "" };
                rest = &rest[negation.len()..];
                out.extend(["[", negation]);
                if rest.starts_with([':', ']']) {
                    out.extend(["\\", &rest[..1]]);
                    rest = &rest[1..];
                }
            }
            ']' if class_depth > 0 => {
                class_depth -= 1;
                out.push(']');
            }
            // The crate reads `~~` and `--` in a class as set operators.
            '~' | '-' if class_depth > 0 && (character == '~' || out.ends_with('-')) => {
                out.extend(['\\', character])
            }
            _ if class_depth > 0 => out.push(character),
            '(' if ["?=", "?!", "?<=", "?<!"].iter().any(|start| rest.starts_with(start)) => {
                bail!(Unsupported, "look-ahead and look-behind are not supported")
            }
            '(' if rest.starts_with("?>") => bail!(Unsupported, "atomic groups are not supported"),
            // In Java the flag U turns on Unicode classes. To the crate it would mean "not greedy".
            '(' if sets_flag_u(rest) => {
                bail!(Unsupported, "the flag U is not supported")
            }
            '+' if follows_quantifier => {
                bail!(Unsupported, "possessive quantifiers are not supported")
            }
            _ => {
                after_quantifier = matches!(character, '*' | '+' | '?' | '}');
                out.push(character);
            }
        }
    }
    Ok(out)
}

/// Whether the text after a `(` is a group of flags that has `U`.
fn sets_flag_u(group: &str) -> bool {
    let Some(flags) = group.strip_prefix('?') else { return false };
    flags.chars().take_while(char::is_ascii_alphabetic).any(|flag| flag == 'U')
}

/// Translates what follows a backslash. Java's predefined classes are ASCII, where the crate's are
/// Unicode.
fn escape(rest: &mut &str, out: &mut String) -> Result<()> {
    let letter = rest.chars().next().ok_or_else(|| error!(Invalid, "it ends in a backslash"))?;
    *rest = &rest[letter.len_utf8()..];
    let negation = if letter.is_ascii_uppercase() { "^" } else { "" };
    let literally = |character: char| format!("\\x{{{:x}}}", u32::from(character));
    let translated = match letter {
        'd' | 'D' => format!("[{negation}0-9]"),
        'w' | 'W' => format!("[{negation}0-9A-Za-z_]"),
        's' | 'S' => format!("[{negation}\\x20\\t-\\r]"),
        'h' | 'H' => format!("[{negation}\\t\\p{{Zs}}]"),
        'v' | 'V' => format!("[{negation}\\n-\\r\\x85\\u2028\\u2029]"),
        'R' => "(?:\\r\\n|[\\n-\\r\\x85\\u2028\\u2029])".into(),
        'Z' => "(?:\\n?\\z)".into(),
        'e' => literally('\x1b'),
        'Q' => {
            let (quoted, after) = rest.split_once("\\E").unwrap_or((rest, ""));
            *rest = after;
            quoted.chars().map(literally).collect()
        }
        '0' => {
            let digits =
                rest.bytes().take(3).take_while(|digit| (b'0'..=b'7').contains(digit)).count();
            let code = u8::from_str_radix(&rest[..digits], 8)
                .map_err(|_| error!(Invalid, "bad octal escape"))?;
            *rest = &rest[digits..];
            literally(code.into())
        }
        'c' if rest.starts_with(|next: char| next.is_ascii()) => {
            let control = rest.as_bytes()[0] ^ 64;
            *rest = &rest[1..];
            literally(control.into())
        }
        'p' | 'P'
            if let Some((name, after)) =
                rest.strip_prefix('{').and_then(|braced| braced.split_once('}')) =>
        {
            *rest = after;
            let posix =
                "Lower Upper ASCII Alpha Digit Alnum Punct Graph Print Blank Cntrl XDigit Space";
            if posix.split(' ').any(|class| class == name) {
                format!("[{negation}[:{}:]]", name.to_lowercase())
            } else {
                format!("\\{letter}{{{}}}", name.strip_prefix("Is").unwrap_or(name))
            }
        }
        'x' if let Some((digits, after)) =
            rest.strip_prefix('{').and_then(|braced| braced.split_once('}')) =>
        {
            *rest = after;
            format!("\\x{{{digits}}}")
        }
        '1'..='9' | 'k' => bail!(Unsupported, "back-references are not supported"),
        _ if letter.is_ascii_alphabetic() => format!("\\{letter}"),
        _ => literally(letter),
    };
    out.push_str(&translated);
    Ok(())
}
