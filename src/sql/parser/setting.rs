//! SET and RESET, whose keys and values are plain text and not tokens.

use crate::base::error::{Position, Result, error};
use crate::base::settings::has_meaning;
use crate::sql::Statement;
use crate::sql::position::advance;
use crate::sql::script::{after_keyword, opens_comment_in_value, without_comments};
use crate::sql::tokens::{Kind, tokenize};

/// Reads `SET` and `RESET`, whose keys and values are plain text and not tokens.
pub(super) fn parse_setting(text: &str, origin: Position) -> Result<Option<Statement>> {
    let statement = without_comments(text);
    if let Some(rest) = after_keyword(statement, "reset") {
        let keys = bare_value(rest);
        let keys = keys.split_whitespace().filter(|key| *key != "-d").map(String::from);
        return Ok(Some(Statement::Reset(keys.collect())));
    }
    let Some(rest) = after_keyword(statement, "set") else { return Ok(None) };
    let rest = without_comments(rest);
    let position = |rest: &str| advance(origin, &text[..text.len() - rest.len()]);
    let (key, after) = rest.split_at(
        rest.find(|c: char| c == '=' || c == ';' || c.is_whitespace()).unwrap_or(rest.len()),
    );
    let after = after.trim_start();
    let value = match after.strip_prefix('=').or_else(|| after_keyword(after, "to")) {
        Some(value) if !key.is_empty() => value,
        None if bare_value(&format!(" {after}")).is_empty() => {
            return Ok(Some(Statement::ShowSetting(
                (!matches!(key, "" | "-v")).then(|| key.into()),
            )));
        }
        _ => return Err(error!(Syntax, "expected SET name=value").at(position(rest))),
    };
    let (bare, value) = (value, value.trim_start());
    let is_quoted = value.starts_with(['\'', '"']);
    if !is_quoted && swallows_statement(key, bare) {
        return Err(error!(Syntax, "the value of {key} runs on into another statement")
            .at(position(value))
            .with_hint("end each statement with a semicolon"));
    }
    let tokens = if is_quoted { tokenize(value, position(value))? } else { Vec::new() };
    let mut tokens = tokens
        .iter()
        .filter(|token| token.kind != Kind::End && &value[token.start..token.end] != ";");
    let (value, written) = match (tokens.next(), tokens.next_back()) {
        (Some(only), None) => (only.value.to_string(), value[..only.end].to_string()),
        (Some(_), Some(last)) => (value[..last.end].to_string(), value[..last.end].to_string()),
        _ => (bare_value(bare), bare_value(bare)),
    };
    // What skep does not act on is a variable, and keeps its quotes, since `ds = ${day}` needs them.
    Ok(Some(Statement::Set {
        key: key.into(),
        value: if has_meaning(key) { value } else { written },
    }))
}

/// Whether a setting's bare value has a semicolon within it, or a later line that begins a statement. A variable's may.
fn swallows_statement(key: &str, value: &str) -> bool {
    const FIRST_WORDS: &str = "alter begin commit copy create delete drop from insert load merge select set truncate update use with";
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

/// The text of a value without quotes, less comments and any closing semicolon.
fn bare_text(text: &str) -> String {
    let (mut value, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices("--") {
        if at >= copied && opens_comment_in_value(&text[..at], &text[at..]) {
            value += &text[copied..at];
            copied = text[at..].find('\n').map_or(text.len(), |end| at + end);
        }
    }
    value += &text[copied..];
    let end = value.match_indices(';').map(|(at, _)| at).find(|&at| !value[..at].ends_with('\\'));
    let end = end.filter(|end| without_comments(&value[end + 1..]).is_empty());
    let value = value[..end.unwrap_or(value.len())].trim();
    value
        .strip_suffix(';')
        .filter(|value| !value.ends_with('\\'))
        .unwrap_or(value)
        .trim_end()
        .into()
}

fn bare_value(text: &str) -> String {
    bare_text(text).replace("\\;", ";")
}
