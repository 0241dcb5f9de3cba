//! The parser's state, and the steps that the whole grammar is written in.
//!
//! Most steps take keywords and symbols as one string, in lower case with spaces between them:
//!
//! | step | if the words come next | if not |
//! |---|---|---|
//! | `is("order by")` | true | false |
//! | `eat("order by")` | consumes them; true | false |
//! | `expect("order by")` | consumes them | a syntax error |
//! | `after("order by", rule)` | consumes them and runs `rule` | `None` |
//! | `refuse(&["order by"])` | an "unsupported" error | nothing |
//!
//! Invariant: every cycle of rules calls `descend`, so neither the tree nor the parser's own stack
//! grows past [`limits::DEPTH`] levels. Types have their own limit, [`limits::TYPE_DEPTH`].

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::base::dialect::Feature;
use crate::base::error::{Error, Position, Result, error};
use crate::sql::keywords::{is_reserved, may_be_bare_alias, reserved_in_hive};
use crate::sql::tokens::{Token, TokenKind, tokenize};
use crate::sql::{FilePath, Name, ObjectName, Query, limits};

/// What ends any list, and what ends a clause of a query.
const CLOSERS: [&str; 4] = [")", "]", "}", ";"];
const CLAUSE_ENDS: [&str; 10] =
    [")", ";", "from", "where", "group", "having", "order", "union", "intersect", "except"];

/// The names by which other engines know the one catalog that there is.
const CATALOGS: [&str; 5] = ["spark_catalog", "hive_metastore", "hive", "main", "skep"];

pub(super) struct Parser<'a> {
    pub(super) text: &'a str,
    /// The last is of kind `End`, and is never consumed.
    pub(super) tokens: Vec<Token<'a>>,
    /// The index of the next token.
    next: usize,
    /// The keywords that were looked for at the next token. An error suggests one if the token is a
    /// misspelling of it.
    pub(super) tried: Vec<&'static str>,
    /// The depth of the node being read.
    pub(super) depth: usize,
    /// The greatest depth within the expression being read. It can exceed any value that `depth`
    /// has had: in `a + b + c`, each operator pushes what has been read one level further down.
    pub(super) deepest: usize,
    /// The unqualified tables of every FROM clause so far.
    pub(super) tables: Vec<String>,
    /// One entry for each parameter so far, with its name if it is a `:name`.
    pub(super) parameters: Vec<Option<String>>,
    /// The index in `parameters` of each `:name`, by its name in lower case.
    pub(super) parameter_places: HashMap<String, usize>,
    /// `?`, `$` or `:`, once there has been a parameter. A statement may use only one style.
    pub(super) parameter_style: Option<char>,
    /// The syntax so far that some engine refuses, each where it was first used.
    pub(super) features: Vec<(Feature, Position)>,
    /// The macro whose body is being read, if any, and its parameters.
    pub(super) macro_name: String,
    pub(super) macro_parameters: Vec<String>,
}

impl<'a> Parser<'a> {
    pub(super) fn new(text: &'a str, origin: Position) -> Result<Self> {
        Ok(Self {
            text,
            tokens: tokenize(text, origin)?,
            next: 0,
            tried: Vec::new(),
            depth: 0,
            deepest: 0,
            tables: Vec::new(),
            parameters: Vec::new(),
            parameter_places: HashMap::new(),
            parameter_style: None,
            features: Vec::new(),
            macro_name: String::new(),
            macro_parameters: Vec::new(),
        })
    }

    /// Runs `read`, which must consume everything but closing semicolons.
    pub(super) fn whole<T>(&mut self, read: fn(&mut Self) -> Result<T>) -> Result<T> {
        let tree = read(self)?;
        while self.eat(";") {}
        if self.kind() == TokenKind::End {
            Ok(tree)
        } else {
            Err(self.expected("the end of the statement"))
        }
    }

    /// The token `ahead` tokens after the next one, or `End`.
    pub(super) fn peek(&self, ahead: usize) -> &Token<'a> {
        &self.tokens[(self.next + ahead).min(self.tokens.len() - 1)]
    }

    pub(super) fn kind(&self) -> TokenKind {
        self.peek(0).kind
    }

    pub(super) fn position(&self) -> Position {
        self.peek(0).position
    }

    /// The value of `peek(ahead)` if that is a word or a symbol, and otherwise the empty string.
    pub(super) fn word(&self, ahead: usize) -> &str {
        let token = self.peek(ahead);
        if matches!(token.kind, TokenKind::Word | TokenKind::Symbol) { &token.value } else { "" }
    }

    pub(super) fn skip(&mut self, tokens: usize) {
        self.next = (self.next + tokens).min(self.tokens.len() - 1);
        self.tried.clear();
    }

    /// Consumes all that is left of the statement.
    pub(super) fn skip_rest(&mut self) {
        self.skip(self.tokens.len());
    }

    /// Consumes the next token, and returns its value.
    pub(super) fn take(&mut self) -> String {
        let value = self.peek(0).value.to_string();
        self.skip(1);
        value
    }

    /// Whether the next tokens are `words`, which are separated by spaces.
    pub(super) fn is(&self, words: &str) -> bool {
        // Most calls fail, and the first byte settles nearly all of those.
        words.as_bytes().first() == self.word(0).as_bytes().first()
            && words.split(' ').enumerate().all(|(ahead, word)| self.word(ahead) == word)
    }

    /// Consumes `words` if they come next.
    pub(super) fn eat(&mut self, words: &'static str) -> bool {
        let found = self.is(words);
        if found {
            self.skip(words.split(' ').count());
        } else {
            self.tried.push(words);
        }
        found
    }

    /// Consumes the first of `choices` that comes next, if any does.
    pub(super) fn eat_any(&mut self, choices: &[&'static str]) -> bool {
        choices.iter().any(|words| self.eat(words))
    }

    /// Consumes `words`, or fails at the first of them that is missing.
    pub(super) fn expect(&mut self, words: &'static str) -> Result<()> {
        for word in words.split(' ') {
            if !self.eat(word) {
                let is_keyword = word.starts_with(char::is_alphabetic);
                let shown = if is_keyword { word.to_uppercase() } else { format!("\"{word}\"") };
                return Err(self.expected(&shown));
            }
        }
        Ok(())
    }

    /// Consumes `default` or else `other`, which are opposites such as ASC and DESC, if either
    /// comes next. Returns whether it was `other`.
    pub(super) fn eat_opposite(&mut self, default: &'static str, other: &'static str) -> bool {
        !self.eat(default) && self.eat(other)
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
    pub(super) fn list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.list_until(&CLOSERS, item)
    }

    /// The same for a clause of a query, whose items cannot begin with the next clause's keyword.
    pub(super) fn clause_list<T>(
        &mut self,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.list_until(&CLAUSE_ENDS, item)
    }

    fn list_until<T>(
        &mut self,
        ends: &[&str],
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        loop {
            items.push(item(self)?);
            if !self.eat_separator(ends) {
                return Ok(items);
            }
        }
    }

    /// Consumes a comma, and says whether another item follows it. The last may have one too.
    fn eat_separator(&mut self, ends: &[&str]) -> bool {
        if !self.eat(",") {
            return false;
        }
        let is_limit = self.is("limit") && self.peek(1).kind == TokenKind::Number;
        let is_last = self.kind() == TokenKind::End || is_limit || ends.contains(&self.word(0));
        self.note_if(is_last, Feature::Extension("a comma after the last item"));
        !is_last
    }

    /// Whether `symbol` comes next, with no space between the tokens that are its characters.
    pub(super) fn is_compound(&self, symbol: &str) -> bool {
        self.kind() == TokenKind::Symbol && self.text[self.peek(0).start..].starts_with(symbol)
    }

    /// Runs `read`, and gives the query a hash of its tokens.
    pub(super) fn fingerprinted(
        &mut self,
        read: fn(&mut Self) -> Result<Box<Query>>,
    ) -> Result<Box<Query>> {
        let first = self.next;
        let mut query = read(self)?;
        let mut hasher = DefaultHasher::new();
        for token in &self.tokens[first..self.next] {
            // Each `?` is a value of its own.
            let place = (token.value == "?").then_some(token.start);
            (token.kind as u8, &token.value, place).hash(&mut hasher);
        }
        query.fingerprint = Some(hasher.finish());
        Ok(query)
    }

    /// Runs `read` between parentheses.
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

    /// Goes `levels` down the tree, and fails if the tree is then too deep. The caller takes them
    /// off `depth` when it is done; after an error it need not.
    pub(super) fn descend(&mut self, levels: usize) -> Result<()> {
        self.depth += levels;
        self.deepest = self.deepest.max(self.depth);
        self.check_depth()
    }

    pub(super) fn check_depth(&self) -> Result<()> {
        limits::check_depth(self.deepest).map_err(|error| error.at(self.position()))
    }

    /// Reads something whose text the catalog will keep, and returns that text too.
    pub(super) fn with_text<T>(&mut self, read: fn(&mut Self) -> Result<T>) -> Result<(T, String)> {
        let start = self.peek(0).start;
        let position = self.position();
        // With the style cleared, any parameter that `read` meets shows by setting it again.
        let outer_style = self.parameter_style.take();
        let tree = read(self)?;
        let has_parameters = self.parameter_style.is_some();
        self.parameter_style = outer_style;
        if has_parameters {
            return Err(
                error!(Invalid, "a view, a default or a check cannot have parameters").at(position)
            );
        }
        Ok((tree, self.text[self.span_from(start)].into()))
    }

    /// The bytes of the statement from `start` to the end of the last token read.
    pub(super) fn span_from(&self, start: usize) -> std::ops::Range<usize> {
        start..self.tokens[self.next - 1].end
    }

    /// The error for a next token that is not `what`, with a hint at the likely cause.
    #[cold]
    pub(super) fn expected(&self, what: &str) -> Error {
        let token = self.peek(0);
        let source = &self.text[token.start..token.end];
        let found = match token.kind {
            TokenKind::End => "the end of the statement".into(),
            TokenKind::String | TokenKind::DoubleQuoted => "a string".into(),
            _ => format!("\"{}\"", source.chars().take(60).collect::<String>()),
        };
        let mut error = error!(Syntax, "expected {what}, found {found}").at(token.position);

        // Substitution leaves an unknown `${name}` in the text, where the parser fails at or just
        // after its dollar sign.
        let mut nearby = self.tokens[self.next.saturating_sub(1)..].iter().take(2);
        if nearby.any(|token| self.text[token.start..].starts_with("${")) {
            return error.with_hint("this variable has no value");
        }
        if let Some(advice) = self.foreign_advice() {
            return error.with_hint(advice);
        }
        if token.kind == TokenKind::Word {
            let first_words = self.tried.iter().filter_map(|words| words.split(' ').next());
            let candidates = first_words.filter(|word| *word != token.value).map(str::to_uppercase);
            error = error.suggesting(source, candidates);
        }
        if error.hint().is_none()
            && let Some(keyword) = self.keyword_taken_for_alias()
        {
            error = error.with_hint(format!("did you mean \"{keyword}\" before it?"));
        }
        error
    }

    /// What to write, if the next token is part of another engine's clause.
    fn foreign_advice(&self) -> Option<&'static str> {
        const LONGEST_PHRASE: usize = 4;
        let end = self.tokens.len().min(self.next + LONGEST_PHRASE);
        let is_text = |kind| {
            matches!(kind, TokenKind::String | TokenKind::DoubleQuoted | TokenKind::QuotedName)
        };
        let words: Vec<&str> = self.tokens[..end]
            .iter()
            .map(|token| if is_text(token.kind) { "'" } else { &*token.value })
            .collect();
        crate::sql::foreign::advice(&words, self.next.min(end - 1))
    }

    /// The keyword of a clause that the previous token is one edit away from. In `SELECT a FORM t`,
    /// `FORM` is read as an alias, so the error comes one token late.
    fn keyword_taken_for_alias(&self) -> Option<&'static str> {
        const CLAUSES: [&str; 9] =
            ["FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT", "UNION", "JOIN", "SELECT"];
        let previous = self.tokens[..self.next].last()?;
        if previous.kind != TokenKind::Word || !may_be_bare_alias(&previous.value) {
            return None;
        }
        let written = previous.value.to_uppercase();
        CLAUSES.into_iter().find(|keyword| strsim::osa_distance(keyword, &written) == 1)
    }

    #[cold]
    pub(super) fn unsupported(&self, what: &str) -> Error {
        error!(Unsupported, "{what} is not supported").at(self.position())
    }

    /// Fails if one of these features comes next.
    pub(super) fn refuse(&self, features: &[&str]) -> Result<()> {
        match features.iter().find(|words| self.is(words)) {
            Some(words) => Err(self.unsupported(&words.to_uppercase())),
            None => Ok(()),
        }
    }

    /// Records the use of a feature, at the next token.
    pub(super) fn note(&mut self, feature: Feature) {
        if self.features.iter().all(|(known, _)| *known != feature) {
            self.features.push((feature, self.position()));
        }
    }

    pub(super) fn note_if(&mut self, is_used: bool, feature: Feature) {
        if is_used {
            self.note(feature);
        }
    }

    /// Like `eat`, for words that make up a feature.
    pub(super) fn eat_feature(&mut self, words: &'static str, feature: Feature) -> bool {
        self.note_if(self.is(words), feature);
        self.eat(words)
    }

    /// Records what Hive would have against the next token as a name.
    pub(super) fn note_name(&mut self) {
        if self.kind() != TokenKind::Word {
            return;
        }
        if let Some(keyword) = reserved_in_hive(self.word(0)) {
            self.note(Feature::KeywordAsName(keyword));
        }
        let feature = Feature::Extension("a name that begins with _ without backticks");
        self.note_if(self.word(0).starts_with('_'), feature);
    }

    pub(super) fn is_name(&self) -> bool {
        match self.kind() {
            TokenKind::Word => !is_reserved(self.word(0)),
            kind => matches!(kind, TokenKind::QuotedName | TokenKind::DoubleQuoted),
        }
    }

    /// A name, which must be quoted if it is a reserved word.
    pub(super) fn name(&mut self) -> Result<Name> {
        if self.kind() == TokenKind::Word && !self.is_name() {
            return Err(self
                .expected("a name")
                .with_hint("a name that is a keyword needs `backticks`"));
        }
        self.any_name()
    }

    /// A name where nothing else could stand, so that it may be a keyword.
    pub(super) fn any_name(&mut self) -> Result<Name> {
        self.note_name();
        self.any_word()
    }

    /// A word that names no table or column, such as an option or a function.
    pub(super) fn any_word(&mut self) -> Result<Name> {
        if !matches!(self.kind(), TokenKind::Word | TokenKind::QuotedName | TokenKind::DoubleQuoted)
            || self.peek(0).value.is_empty()
        {
            return Err(self.expected("a name"));
        }
        Ok(Name { position: self.position(), text: self.take().to_lowercase() })
    }

    /// `(a, b, ...)`
    pub(super) fn names(&mut self) -> Result<Vec<Name>> {
        self.enclosed_list(Self::any_name)
    }

    pub(super) fn optional_names(&mut self) -> Result<Vec<Name>> {
        if self.is("(") { self.names() } else { Ok(Vec::new()) }
    }

    /// `[[catalog.]database.]name`
    pub(super) fn object_name(&mut self) -> Result<ObjectName> {
        if self.word(1) == "." && self.word(3) == "." && CATALOGS.contains(&&*self.peek(0).value) {
            self.note(Feature::Extension("a catalog's name"));
            self.skip(2);
        }
        let Name { text, position } = self.name()?;
        let second_part = self.after(".", Self::any_name)?;
        let (database, name) = match (second_part, text.split_once('.')) {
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
        // In a PIVOT, `FOR key IN` follows the aggregates.
        let begins_axis = self.is("for")
            && (matches!(self.word(1), "(")
                || matches!(self.word(2), "in" | "(" | "." | ")" | "group"));
        self.is_name()
            && !begins_axis
            && may_be_bare_alias(self.word(0))
            && !self.is_script()
            && !self.is_reshape()
            && !self.is_returning()
    }

    /// Whether PIVOT or UNPIVOT comes next, and not an alias of that name with its columns.
    pub(super) fn is_reshape(&self) -> bool {
        let has_body = self.word(1) == "(" && !matches!(self.word(3), "," | ")");
        match self.word(0) {
            "pivot" => has_body,
            "unpivot" => has_body || self.word(2) == "nulls",
            _ => false,
        }
    }

    /// Whether RETURNING comes next, and not an alias of that name.
    pub(super) fn is_returning(&self) -> bool {
        let is_item = match self.peek(1).kind {
            TokenKind::End => false,
            TokenKind::Symbol => self.word(1) == "*",
            _ => may_be_bare_alias(self.word(1)) || self.word(1) == "case",
        };
        self.is("returning") && is_item
    }

    pub(super) fn is_map_or_reduce(&self) -> bool {
        matches!(self.word(0), "map" | "reduce")
    }

    /// Whether MAP or REDUCE begins a query here. `map(...)` is the function, and an alias such as
    /// `map` is followed by no expression.
    pub(super) fn is_script(&self) -> bool {
        let is_name = matches!(self.peek(1).kind, TokenKind::Word | TokenKind::QuotedName);
        self.is_map_or_reduce()
            && (self.word(1) == "*" || is_name && may_be_bare_alias(self.word(1)))
    }

    /// `[AS] name`, if that comes next.
    pub(super) fn alias(&mut self) -> Result<Option<Name>> {
        if self.eat("as") || self.is_bare_alias() { self.any_name().map(Some) } else { Ok(None) }
    }

    pub(super) fn is_string(&self) -> bool {
        matches!(self.kind(), TokenKind::String | TokenKind::DoubleQuoted)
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
            Ok(count) if self.kind() == TokenKind::Number && (least..=most).contains(&count) => {
                self.skip(1);
                Ok(count)
            }
            _ if most == usize::MAX => Err(self.expected("a whole number")),
            _ => Err(self.expected(&format!("a whole number from {least} to {most}"))),
        }
    }
}
