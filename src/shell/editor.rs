//! What the line editor knows of SQL: when a statement is whole, how to colour it, and how to
//! complete a word.

use std::borrow::Cow;
use std::collections::BTreeSet;

use crate::{Connection, Lexeme, Row, Rows, Script, Statement, lexemes, quote_name};
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};

use super::commands::COMMANDS;
use super::formats::OutputFormat;
use super::text::{Palette, escape_controls};
use super::words::words;

/// A longer entry is not coloured, since that is done again at every key.
const MAX_COLORED_BYTES: usize = 16 << 10;

/// The words after which a table is named.
const BEFORE_TABLE: [&str; 10] = [
    "from",
    "join",
    "table",
    "into",
    "update",
    "describe",
    "desc",
    "summarize",
    "partitions",
    "view",
];

/// The line editor's helper.
pub struct SqlHelper {
    keywords: BTreeSet<String>,
    style: Palette,
    /// Queries on the connection in use, which run only when a word is completed.
    lookups: Option<Lookups>,
}

struct Lookups {
    databases: Statement,
    /// Given a database, or NULL for the current one.
    tables: Statement,
    /// With the name of the table that each is in.
    columns: Statement,
    functions: Statement,
    settings: Statement,
}

impl SqlHelper {
    pub fn new(connection: &Connection, style: Palette) -> crate::Result<Self> {
        let keywords =
            connection.query("SELECT keyword FROM sys.keywords", ())?.map(|row| row?.get(0));
        Ok(Self { keywords: keywords.collect::<crate::Result<_>>()?, style, lookups: None })
    }

    /// Takes names from this connection from now on.
    pub fn follow(&mut self, connection: &Connection) -> crate::Result<()> {
        let tables = "SELECT table_name FROM information_schema.tables \
                      WHERE table_schema = nvl(?, current_database())";
        let columns = "SELECT column_name, table_name FROM information_schema.columns";
        self.lookups = Some(Lookups {
            databases: connection.prepare("SHOW DATABASES")?,
            tables: connection.prepare(tables)?,
            columns: connection.prepare(columns)?,
            functions: connection.prepare("SHOW FUNCTIONS")?,
            settings: connection.prepare("SELECT name FROM sys.settings")?,
        });
        Ok(())
    }

    /// What could complete `word`, which follows `before` in the statement `line`. The caller keeps
    /// those that begin with the word.
    fn candidates(&self, lookups: &Lookups, line: &str, before: &str, word: &str) -> Vec<String> {
        if let Some(required) = required_by_context(lookups, before, word) {
            return required;
        }
        let mut candidates = lookups.columns_for(line);
        let is_qualified = before.ends_with('.');
        if is_qualified || word.is_empty() {
            return candidates;
        }
        // Keywords and functions follow the case in which the word was begun.
        let is_upper_case = word.starts_with(char::is_uppercase);
        let cased = |name: &str| if is_upper_case { name.to_uppercase() } else { name.to_owned() };
        candidates.extend(self.keywords.iter().map(|keyword| cased(keyword)));
        // No function or table can begin a statement.
        if words(before).next().is_some() {
            let functions =
                names(lookups.functions.query(())).filter(|name| !self.keywords.contains(name));
            candidates.extend(functions.map(|name| cased(&name) + "("));
            candidates.extend(lookups.table_names(None));
        }
        candidates
    }
}

/// The candidates where `before` calls for one kind of word, such as a table after FROM.
fn required_by_context(lookups: &Lookups, before: &str, word: &str) -> Option<Vec<String>> {
    let is_qualified = before.ends_with('.');
    match before.split_whitespace().collect::<Vec<_>>()[..] {
        [".mode"] => return Some(OutputFormat::NAMES.map(|(name, _)| name.to_owned()).into()),
        [".chart"] => return Some(vec!["bar".into(), "line".into()]),
        [".timer" | ".bail" | ".pager"] => return Some(vec!["on".into(), "off".into()]),
        [command, ..] if command.starts_with('.') && !is_qualified => {
            return Some(lookups.table_names(None));
        }
        _ => {}
    }
    let previous = words(before).last().unwrap_or_default();
    if is_qualified && lookups.database_names().contains(&previous) {
        return Some(lookups.table_names(Some(&previous)));
    }
    if previous == "use" {
        return Some(lookups.database_names());
    }
    let expects_table = BEFORE_TABLE.contains(&previous.as_str())
        && !is_qualified
        && before.trim_end().ends_with(is_in_word);
    if !expects_table {
        return None;
    }
    let mut tables = lookups.table_names(None);
    tables.extend(lookups.database_names().into_iter().map(|name| name + "."));
    // A word that begins no table's name may be a keyword, as in INSERT INTO TABLE.
    let fits = word.is_empty() || tables.iter().any(|name| name.starts_with(&word.to_lowercase()));
    fits.then_some(tables)
}

impl Lookups {
    fn database_names(&self) -> Vec<String> {
        names(self.databases.query(())).map(|name| quote_name(&name)).collect()
    }

    fn table_names(&self, database: Option<&str>) -> Vec<String> {
        names(self.tables.query([database])).map(|name| quote_name(&name)).collect()
    }

    /// The columns of the tables that the statement names or, until it names one, of them all.
    fn columns_for(&self, statement: &str) -> Vec<String> {
        let named: BTreeSet<_> = words(statement).collect();
        let is_in_named_table = |row: &Row| row.text(1).is_ok_and(|table| named.contains(&table));
        let (of_named, of_others): (Vec<_>, Vec<_>) =
            rows(self.columns.query(())).partition(is_in_named_table);
        let columns = if of_named.is_empty() { of_others } else { of_named };
        columns.iter().filter_map(|row| row.text(0).ok()).map(|name| quote_name(&name)).collect()
    }
}

/// The rows of a lookup. An error only means fewer candidates.
fn rows(result: crate::Result<Rows>) -> impl Iterator<Item = Row> {
    result.into_iter().flatten().flatten()
}

/// The first column of a lookup.
fn names(result: crate::Result<Rows>) -> impl Iterator<Item = String> {
    rows(result).filter_map(|row| row.text(0).ok())
}

impl rustyline::Helper for SqlHelper {}

impl Hinter for SqlHelper {
    type Hint = String;
}

impl Validator for SqlHelper {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let mut script = Script::new();
        for line in context.input().split_inclusive('\n') {
            // A dot command needs no semicolon.
            if !(script.is_between_statements() && line.trim_start().starts_with('.')) {
                script.push(line);
            }
        }
        Ok(if script.is_between_statements() {
            ValidationResult::Valid(None)
        } else {
            ValidationResult::Incomplete
        })
    }
}

impl Completer for SqlHelper {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        at: usize,
        _: &rustyline::Context,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let typed = &line[..at];
        let names_file = [".read ", ".open ", ".output ", ".once ", ".edit "]
            .iter()
            .any(|command| typed.starts_with(command))
            || typed.strip_prefix(".import ").is_some_and(|rest| !rest.trim_start().contains(' '));
        if names_file || lexemes(typed).last().is_some_and(|(kind, _)| kind == Lexeme::OpenString) {
            return FilenameCompleter::new().complete_path(line, at);
        }
        let Some(lookups) = &self.lookups else { return Ok((at, Vec::new())) };
        // A dot is part of the name of a dot command or a setting. Elsewhere it ends a qualifier.
        let before_dotted_name = typed.trim_end_matches(|c| is_in_word(c) || c == '.');
        let statement_so_far =
            before_dotted_name.rsplit(';').next().unwrap_or_default().trim().to_lowercase();
        let (before, candidates) = match statement_so_far.as_str() {
            "" if typed[before_dotted_name.len()..].starts_with('.') => {
                (before_dotted_name, COMMANDS.iter().map(|c| c.name.to_owned()).collect())
            }
            "set" | "reset" => (before_dotted_name, names(lookups.settings.query(())).collect()),
            _ => {
                let before = typed.trim_end_matches(is_in_word);
                (before, self.candidates(lookups, line, before, &typed[before.len()..]))
            }
        };
        let word = typed[before.len()..].to_lowercase();
        // A name with control characters is never offered, since it would act on the terminal.
        let fits = |name: &String| {
            name.trim_start_matches('`').to_lowercase().starts_with(&word)
                && escape_controls(name) == *name
        };
        let fitting: BTreeSet<_> = candidates.into_iter().filter(fits).collect();
        Ok((
            before.len(),
            fitting
                .into_iter()
                .map(|name| Pair { display: name.clone(), replacement: name })
                .collect(),
        ))
    }
}

impl Highlighter for SqlHelper {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        if self.style == Palette::PLAIN || line.starts_with('.') || line.len() > MAX_COLORED_BYTES {
            return line.into();
        }
        let paint = |(kind, text): (Lexeme, &str)| match kind {
            Lexeme::Word if text.starts_with(|c: char| c.is_ascii_digit()) => {
                self.style.yellow(text)
            }
            Lexeme::Word if self.keywords.contains(&text.to_lowercase()) => self.style.cyan(text),
            Lexeme::String | Lexeme::OpenString => self.style.green(text),
            Lexeme::Comment => self.style.dim(text),
            _ => text.to_owned(),
        };
        lexemes(line).map(paint).collect()
    }

    fn highlight_char(&self, line: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
            && self.style != Palette::PLAIN
            && line.len() <= MAX_COLORED_BYTES
    }
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
