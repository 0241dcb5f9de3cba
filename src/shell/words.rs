//! The names and keywords in a piece of SQL.

use crate::{Lexeme, lexemes};

/// The words outside strings and comments, in lower case.
pub fn words(text: &str) -> impl Iterator<Item = String> {
    lexemes(text)
        .filter(|(kind, _)| *kind == Lexeme::Word)
        .map(|(_, word)| unquoted(word).to_lowercase())
}

fn unquoted(name: &str) -> String {
    name.strip_prefix('`')
        .and_then(|name| name.strip_suffix('`'))
        .unwrap_or(name)
        .replace("``", "`")
}
