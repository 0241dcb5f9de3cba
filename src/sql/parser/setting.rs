//! SET and RESET, whose keys and values are plain text and not tokens.
//!
//! A value is *bare* if it does not begin with a quote, as in `SET path=/logs/*`. A bare value runs
//! to the end of the statement, and `\;` in it stands for a semicolon.

use crate::base::error::{Position, Result, error};
use crate::base::settings::has_meaning;
use crate::base::settings::keys::TIME_ZONE;
use crate::sql::Statement;
use crate::sql::position::advance;
use crate::sql::script::{after_keyword, opens_comment_in_value, without_comments};
use crate::sql::tokens::{TokenKind, tokenize};

/// Parses `text` if it is a SET or a RESET.
pub(super) fn parse_setting(text: &str, origin: Position) -> Result<Option<Statement>> {
    let statement = without_comments(text);
    if let Some(rest) = after_keyword(statement, "reset") {
        let keys = bare_value(rest);
        let keys = keys.split_whitespace().filter(|key| *key != "-d").map(String::from);
        return Ok(Some(Statement::Reset(keys.collect())));
    }
    let Some(rest) = after_keyword(statement, "set") else { return Ok(None) };
    let rest = without_comments(rest);
    // Neither of these has an equals sign.
    if after_keyword(rest, "role")
        .is_some_and(|name| !name.trim().is_empty() && !name.contains('='))
    {
        return Ok(Some(Statement::ClusterOnly("SET ROLE".into())));
    }
    if let Some(zone) =
        after_keyword(rest, "time").and_then(|it| after_keyword(it.trim_start(), "zone"))
    {
        let key = TIME_ZONE.name.to_owned();
        let zone = bare_value(zone);
        return Ok(Some(match zone.trim_matches(['\'', '"']) {
            local if local.eq_ignore_ascii_case("local") => Statement::Reset(vec![key]),
            zone => Statement::Set { key, value: zone.into() },
        }));
    }
    let position_of = |suffix: &str| advance(origin, &text[..text.len() - suffix.len()]);

    let key_end = rest.find(|c: char| c == '=' || c == ';' || c.is_whitespace());
    let (key, after_key) = rest.split_at(key_end.unwrap_or(rest.len()));
    let after_key = after_key.trim_start();
    let value = match after_key.strip_prefix('=').or_else(|| after_keyword(after_key, "to")) {
        Some(value) if !key.is_empty() => value,
        // Only comments and a semicolon follow the key. The space lets `--` begin a comment.
        None if bare_value(&format!(" {after_key}")).is_empty() => {
            let shows_all = matches!(key, "" | "-v");
            let key = if shows_all { None } else { Some(key.into()) };
            return Ok(Some(Statement::ShowSetting(key)));
        }
        _ => return Err(error!(Syntax, "expected SET name=value").at(position_of(rest))),
    };

    let trimmed = value.trim_start();
    let position = position_of(trimmed);
    let value = if trimmed.starts_with(['\'', '"']) {
        quoted_value(key, trimmed, position)?
    } else if swallows_statement(key, value) {
        return Err(error!(Syntax, "the value of {key} runs on into another statement")
            .at(position)
            .with_hint("end each statement with a semicolon"));
    } else {
        bare_value(value)
    };
    Ok(Some(Statement::Set { key: key.into(), value }))
}

/// The value that `text`, which begins with a quote, gives to `key`.
fn quoted_value(key: &str, text: &str, position: Position) -> Result<String> {
    let mut tokens = tokenize(text, position)?;
    tokens.retain(|token| token.kind != TokenKind::End && &text[token.start..token.end] != ";");
    Ok(match &tokens[..] {
        [only] if has_meaning(key) => only.value.to_string(),
        // A variable keeps its quotes, since `ds = ${day}` needs them. So does a list of strings.
        [.., last] => text[..last.end].to_string(),
        [] => bare_value(text),
    })
}

/// Whether a setting's bare value seems to have run on past a forgotten semicolon: it holds a
/// semicolon, or a later line of it begins a statement. A variable's value may do both.
fn swallows_statement(key: &str, value: &str) -> bool {
    const FIRST_WORDS: &str = "alter begin commit copy create delete drop from insert load \
        merge select set truncate update use with";
    let is_setting = has_meaning(key)
        || ["hive.", "mapred", "tez.", "spark."].iter().any(|start| key.starts_with(start));
    let begins_statement = |line: &str| {
        FIRST_WORDS.split(' ').any(|word| {
            after_keyword(line.trim_start(), word).is_some_and(|rest| !rest.starts_with('.'))
        })
    };
    let value = bare_text(value);
    is_setting
        && (value.replace("\\;", "").contains(';') || value.lines().skip(1).any(begins_statement))
}

/// The text of a bare value, without its comments and its closing semicolon.
fn bare_text(text: &str) -> String {
    let mut value = String::new();
    let mut copied = 0;
    for (at, _) in text.match_indices("--") {
        if at >= copied && opens_comment_in_value(&text[..at], &text[at..]) {
            value += &text[copied..at];
            copied = text[at..].find('\n').map_or(text.len(), |end| at + end);
        }
    }
    value += &text[copied..];

    // The first unescaped semicolon ends the value, if nothing but comments follows it.
    let mut semicolons = value.match_indices(';').map(|(at, _)| at);
    let first_unescaped = semicolons.find(|&at| !value[..at].ends_with('\\'));
    let end = first_unescaped.filter(|end| without_comments(&value[end + 1..]).is_empty());
    let value = value[..end.unwrap_or(value.len())].trim();

    // Otherwise it is part of the value, and only an unescaped semicolon at the very end is not.
    let without_last = value.strip_suffix(';').filter(|value| !value.ends_with('\\'));
    without_last.unwrap_or(value).trim_end().into()
}

/// [`bare_text`], with its semicolons unescaped.
pub(super) fn bare_value(text: &str) -> String {
    bare_text(text).replace("\\;", ";")
}
