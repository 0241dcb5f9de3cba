//! `ADD JAR` and its kin, `dfs` and `!command`, whose arguments are plain text.

use super::setting::bare_value;
use crate::base::error::{Position, Result, error};
use crate::sql::script::{after_keyword, without_comments};
use crate::sql::{ResourceAction, ResourceKind, Statement, command_words};

const ACTIONS: [(&str, ResourceAction); 3] = [
    ("add", ResourceAction::Add),
    ("delete", ResourceAction::Delete),
    ("list", ResourceAction::List),
];

const KINDS: [(&str, ResourceKind); 6] = [
    ("file", ResourceKind::File),
    ("files", ResourceKind::File),
    ("jar", ResourceKind::Jar),
    ("jars", ResourceKind::Jar),
    ("archive", ResourceKind::Archive),
    ("archives", ResourceKind::Archive),
];

/// Parses `text` if it is one of these statements.
pub(super) fn parse_command_line(text: &str, origin: Position) -> Result<Option<Statement>> {
    let statement = without_comments(text);
    if let Some(command) = statement.strip_prefix('!') {
        return Ok(Some(Statement::Program(bare_value(command))));
    }
    if let Some(rest) = after_keyword(statement, "dfs") {
        return Ok(Some(Statement::Dfs(command_words(&bare_value(rest)))));
    }
    let Some((action, rest)) = first_word(statement, &ACTIONS) else { return Ok(None) };
    let Some((kind, rest)) = first_word(rest.trim_start(), &KINDS) else { return Ok(None) };
    let paths = command_words(&bare_value(rest));
    if action == ResourceAction::Add && paths.is_empty() {
        return Err(error!(Syntax, "expected a path to add").at(origin));
    }
    Ok(Some(Statement::Resource { action, kind, paths }))
}

/// The meaning of the word that `text` begins with, and the text after it.
fn first_word<'t, T: Copy>(text: &'t str, words: &[(&str, T)]) -> Option<(T, &'t str)> {
    words.iter().find_map(|(word, meaning)| Some((*meaning, after_keyword(text, word)?)))
}
