//! The parser's state, and the steps that the whole grammar is written in.

use std::collections::HashMap;

use crate::base::error::{Error, Position, Result, error};
use crate::sql::keywords::{is_reserved, may_be_bare_alias};
use crate::sql::tokens::{Kind, Token, tokenize};
use crate::sql::{FilePath, Name, ObjectName, limits};

pub(super) struct Parser<'a> {
    pub(super) text: &'a str,
    /// The last is of kind `End`, and is never passed.
    pub(super) tokens: Vec<Token<'a>>,
    next: usize,
    /// The keywords that were looked for at the next token, one of which it may be a misspelling of.
    pub(super) tried: Vec<&'static str>,
    /// The depth of the node being read.
    pub(super) depth: usize,
    /// The greatest depth within the expression being read. It grows when an operator puts its left operand lower.
    pub(super) deepest: usize,
    /// The unqualified tables of every FROM clause so far.
    pub(super) tables: Vec<String>,
    pub(super) parameters: Vec<Option<String>>,
    /// The place of each `:name` among them.
    pub(super) parameter_places: HashMap<String, usize>,
    /// The first character of the parameters so far.
    pub(super) parameter_style: Option<char>,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a str, origin: Position) -> Result<Self> {
        let (tokens, (tried, tables, parameters, parameter_places)) =
            (tokenize(text, origin)?, Default::default());
        Ok(Self {
            text,
            tokens,
            next: 0,
            tried,
            depth: 0,
            deepest: 0,
            tables,
            parameters,
            parameter_places,
            parameter_style: None,
        })
    }

    pub(super) fn whole<T>(&mut self, read: fn(&mut Self) -> Result<T>) -> Result<T> {
        let tree = read(self)?;
        while self.eat(";") {}
        if self.kind() == Kind::End {
            Ok(tree)
        } else {
            Err(self.expected("the end of the statement"))
        }
    }

    pub(super) fn peek(&self, ahead: usize) -> &Token<'a> {
        &self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    pub(super) fn kind(&self) -> Kind {
        self.peek(0).kind
    }

    pub(super) fn position(&self) -> Position {
        self.peek(0).position
    }

    /// The token so far ahead if it is a word or a symbol, and otherwise nothing.
    pub(super) fn word(&self, ahead: usize) -> &str {
        let token = self.peek(ahead);
        if matches!(token.kind, Kind::Word | Kind::Symbol) { &token.value } else { "" }
    }

    pub(super) fn skip(&mut self, tokens: usize) {
        self.next = (self.next + tokens).min(self.tokens.len() - 1);
        self.tried.clear();
    }

    /// Passes the next token, and returns its value.
    pub(super) fn take(&mut self) -> String {
        let value = self.peek(0).value.to_string();
        self.skip(1);
        value
    }

    /// Whether the next tokens are `words`, which are separated by spaces.
    pub(super) fn is(&self, words: &str) -> bool {
        words.as_bytes().first() == self.word(0).as_bytes().first()
            && words.split(' ').enumerate().all(|(ahead, word)| self.word(ahead) == word)
    }

    /// Passes `words` if they come next.
    pub(super) fn eat(&mut self, words: &'static str) -> bool {
        let found = self.is(words);
        if found {
            self.skip(words.split(' ').count());
        } else {
            self.tried.push(words);
        }
        found
    }

    pub(super) fn eat_any(&mut self, choices: &[&'static str]) -> bool {
        choices.iter().any(|words| self.eat(words))
    }

    pub(super) fn expect(&mut self, words: &'static str) -> Result<()> {
        match words.split(' ').find(|word| !self.eat(word)) {
            Some(word) if word.starts_with(char::is_alphabetic) => {
                Err(self.expected(&word.to_uppercase()))
            }
            Some(symbol) => Err(self.expected(&format!("\"{symbol}\""))),
            None => Ok(()),
        }
    }

    /// Reads what follows `words`, if they come next.
    pub(super) fn after<T>(
        &mut self,
        words: &'static str,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<T>> {
        if self.eat(words) { read(self).map(Some) } else { Ok(None) }
    }

    /// One or more items, separated by commas.
    pub(super) fn list<T>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        loop {
            items.push(item(self)?);
            if !self.eat(",") {
                return Ok(items);
            }
        }
    }

    pub(super) fn enclosed<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let tree = read(self)?;
        self.expect(")")?;
        Ok(tree)
    }

    pub(super) fn enclosed_list<T>(
        &mut self,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.enclosed(|parser| parser.list(item))
    }

    /// Goes `levels` down the tree. The caller comes back up, unless it fails.
    pub(super) fn descend(&mut self, levels: usize) -> Result<()> {
        self.depth += levels;
        self.deepest = self.deepest.max(self.depth);
        limits::check_depth(self.deepest).map_err(|error| error.at(self.position()))
    }

    /// Reads something whose text the catalog will keep.
    pub(super) fn with_text<T>(&mut self, read: fn(&mut Self) -> Result<T>) -> Result<(T, String)> {
        let (start, position) = (self.peek(0).start, self.position());
        let style = self.parameter_style.take();
        let tree = read(self)?;
        if std::mem::replace(&mut self.parameter_style, style).is_some() {
            return Err(error!(Invalid, "a view or a default cannot have parameters").at(position));
        }
        Ok((tree, self.text[start..self.tokens[self.next - 1].end].into()))
    }

    /// The bytes of the statement from `start` to the end of the last token read.
    pub(super) fn span_from(&self, start: usize) -> std::ops::Range<usize> {
        start..self.tokens[self.next - 1].end
    }

    #[cold]
    pub(super) fn expected(&self, what: &str) -> Error {
        let token = self.peek(0);
        let source = &self.text[token.start..token.end];
        let found = match token.kind {
            Kind::End => "the end of the statement".into(),
            Kind::String | Kind::DoubleQuoted => "a string".into(),
            _ => format!("\"{}\"", source.chars().take(60).collect::<String>()),
        };
        let error = error!(Syntax, "expected {what}, found {found}").at(token.position);
        if self.tokens[self.next.saturating_sub(1)..]
            .iter()
            .take(2)
            .any(|t| self.text[t.start..].starts_with("${"))
        {
            return error.with_hint("this variable has no value");
        }
        let firsts = self.tried.iter().filter_map(|words| words.split(' ').next());
        let others = firsts.filter(|word| *word != token.value).map(str::to_uppercase);
        let error = if token.kind == Kind::Word { error.suggesting(source, others) } else { error };
        // A misspelt keyword is often taken for an alias, so that the token after it is the first that cannot fit.
        match self.tokens[..self.next].last() {
            Some(last)
                if error.hint().is_none()
                    && last.kind == Kind::Word
                    && may_be_bare_alias(&last.value) =>
            {
                let clauses = [
                    "FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "UNION", "JOIN", "SELECT",
                ];
                let near = clauses
                    .iter()
                    .find(|word| strsim::osa_distance(word, &last.value.to_uppercase()) == 1);
                near.into_iter().fold(error, |error, word| {
                    error.with_hint(format!("did you mean \"{word}\" before it?"))
                })
            }
            _ => error,
        }
    }

    #[cold]
    pub(super) fn unsupported(&self, what: &str) -> Error {
        error!(Unsupported, "{what} is not supported").at(self.position())
    }

    /// Fails if one of these features comes next.
    pub(super) fn refuse(&self, features: &[&str]) -> Result<()> {
        features
            .iter()
            .find(|words| self.is(words))
            .map_or(Ok(()), |words| Err(self.unsupported(&words.to_uppercase())))
    }

    pub(super) fn is_name(&self) -> bool {
        match self.kind() {
            Kind::Word => !is_reserved(self.word(0)),
            kind => matches!(kind, Kind::QuotedName | Kind::DoubleQuoted),
        }
    }

    pub(super) fn name(&mut self) -> Result<Name> {
        if self.kind() == Kind::Word && !self.is_name() {
            return Err(self
                .expected("a name")
                .with_hint("a name that is a keyword needs `backticks`"));
        }
        self.any_name()
    }

    /// A name where nothing else could stand, so that it may be a keyword.
    pub(super) fn any_name(&mut self) -> Result<Name> {
        if !matches!(self.kind(), Kind::Word | Kind::QuotedName | Kind::DoubleQuoted)
            || self.peek(0).value.is_empty()
        {
            return Err(self.expected("a name"));
        }
        Ok(Name { position: self.position(), text: self.take().to_lowercase() })
    }

    pub(super) fn names(&mut self) -> Result<Vec<Name>> {
        self.enclosed_list(Self::any_name)
    }

    pub(super) fn optional_names(&mut self) -> Result<Vec<Name>> {
        if self.is("(") { self.names() } else { Ok(Vec::new()) }
    }

    pub(super) fn object_name(&mut self) -> Result<ObjectName> {
        let Name { text, position } = self.name()?;
        let (database, name) = match (self.after(".", Self::any_name)?, text.split_once('.')) {
            (Some(name), _) => (Some(text), name.text),
            // Hive's own SHOW CREATE TABLE writes `database.table` in one pair of backticks.
            (None, Some((database, name))) if !database.is_empty() && !name.is_empty() => {
                (Some(database.into()), name.into())
            }
            (None, _) => (None, text),
        };
        Ok(ObjectName { database, name, position })
    }

    pub(super) fn is_bare_alias(&self) -> bool {
        self.is_name() && may_be_bare_alias(self.word(0))
    }

    pub(super) fn alias(&mut self) -> Result<Option<Name>> {
        if self.eat("as") || self.is_bare_alias() { self.any_name().map(Some) } else { Ok(None) }
    }

    pub(super) fn is_string(&self) -> bool {
        matches!(self.kind(), Kind::String | Kind::DoubleQuoted)
    }

    /// Strings side by side are one string.
    pub(super) fn string(&mut self) -> Result<String> {
        if !self.is_string() {
            return Err(self.expected("a string"));
        }
        let mut text = self.take();
        while self.is_string() {
            text += &self.take();
        }
        Ok(text)
    }

    pub(super) fn path(&mut self) -> Result<FilePath> {
        Ok(FilePath { position: self.position(), text: self.string()? })
    }

    /// A whole number from `least` to `most`.
    pub(super) fn count(&mut self, least: usize, most: usize) -> Result<usize> {
        match self.peek(0).value.parse() {
            Ok(count) if self.kind() == Kind::Number && (least..=most).contains(&count) => {
                self.skip(1);
                Ok(count)
            }
            _ if most == usize::MAX => Err(self.expected("a whole number")),
            _ => Err(self.expected(&format!("a whole number from {least} to {most}"))),
        }
    }
}
