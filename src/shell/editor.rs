//! What the line editor knows of SQL: when a statement is whole, how to colour it, and how to complete a word.

use std::borrow::Cow;
use std::collections::BTreeSet;

use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::Hinter;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use skep::{Connection, Lexeme, Script, Statement, lexemes, quote_name};

use super::commands::COMMANDS;
use super::formats::Format;
use super::text::{Style, escape_controls};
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

pub struct Assistant {
    keywords: BTreeSet<String>,
    style: Style,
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

impl Assistant {
    pub fn new(connection: &Connection, style: Style) -> skep::Result<Self> {
        let keywords =
            connection.query("SELECT keyword FROM sys.keywords", ())?.map(|row| row?.get(0));
        Ok(Self { keywords: keywords.collect::<skep::Result<_>>()?, style, lookups: None })
    }

    /// Takes names from this connection from now on.
    pub fn follow(&mut self, connection: &Connection) -> skep::Result<()> {
        self.lookups = Some(Lookups {
            databases: connection.prepare("SHOW DATABASES")?,
            tables: connection.prepare(
                "SELECT table_name FROM information_schema.tables WHERE table_schema = nvl(?, current_database())",
            )?,
            columns: connection.prepare("SELECT column_name, table_name FROM information_schema.columns")?,
            functions: connection.prepare("SHOW FUNCTIONS")?,
            settings: connection.prepare("SELECT name FROM sys.settings")?,
        });
        Ok(())
    }

    /// What could stand at the end of `before`, in the statement `line`.
    fn candidates(&self, lookups: &Lookups, line: &str, before: &str, word: &str) -> Vec<String> {
        let names = |rows: skep::Result<skep::Rows>| {
            rows.into_iter().flatten().flatten().filter_map(|row| row.text(0).ok())
        };
        let tables = |database: Option<&str>| {
            names(lookups.tables.query([database])).map(|name| quote_name(&name))
        };
        let databases = || names(lookups.databases.query(())).map(|name| quote_name(&name));
        let earlier: Vec<_> = words(before).collect();
        let previous = earlier.last().map_or("", String::as_str);
        let is_qualified = before.ends_with('.');
        match before.split_whitespace().collect::<Vec<_>>()[..] {
            [".mode"] => return Format::NAMES.map(|(name, _)| name.to_owned()).into(),
            [".timer" | ".bail"] => return vec!["on".into(), "off".into()],
            [command, ..] if command.starts_with('.') && !is_qualified => {
                return tables(None).collect();
            }
            _ if is_qualified && databases().any(|name| name == previous) => {
                return tables(Some(previous)).collect();
            }
            _ if previous == "use" => return databases().collect(),
            _ if BEFORE_TABLE.contains(&previous)
                && !is_qualified
                && before.trim_end().ends_with(is_in_word) =>
            {
                let tables: Vec<_> =
                    tables(None).chain(databases().map(|name| name + ".")).collect();
                if word.is_empty()
                    || tables.iter().any(|name| name.starts_with(&word.to_lowercase()))
                {
                    return tables;
                }
            }
            _ => {}
        }
        // The columns of the tables that the statement names or, until it names one, of them all.
        let named: BTreeSet<_> = words(line).collect();
        let columns = lookups.columns.query(()).into_iter().flatten().flatten();
        let (near, far): (Vec<_>, Vec<_>) =
            columns.partition(|row| row.text(1).is_ok_and(|table| named.contains(&table)));
        let columns = if near.is_empty() { far } else { near };
        let mut candidates: Vec<_> = columns
            .iter()
            .filter_map(|row| row.text(0).ok())
            .map(|name| quote_name(&name))
            .collect();
        if !is_qualified && !word.is_empty() {
            let is_shouted = word.starts_with(char::is_uppercase);
            let cased = |name: &str| if is_shouted { name.to_uppercase() } else { name.to_owned() };
            candidates.extend(self.keywords.iter().map(|keyword| cased(keyword)));
            if !earlier.is_empty() {
                let functions =
                    names(lookups.functions.query(())).filter(|name| !self.keywords.contains(name));
                candidates.extend(functions.map(|name| cased(&name) + "(").chain(tables(None)));
            }
        }
        candidates
    }
}

impl rustyline::Helper for Assistant {}

impl Hinter for Assistant {
    type Hint = String;
}

impl Validator for Assistant {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        let mut script = Script::new();
        for line in context.input().split_inclusive('\n') {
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

impl Completer for Assistant {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        at: usize,
        _: &rustyline::Context,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let typed = &line[..at];
        let names_file = [".read ", ".open ", ".output "]
            .iter()
            .any(|command| typed.starts_with(command))
            || typed.strip_prefix(".import ").is_some_and(|rest| !rest.trim_start().contains(' '));
        if names_file || lexemes(typed).last().is_some_and(|(kind, _)| kind == Lexeme::OpenString) {
            return FilenameCompleter::new().complete_path(line, at);
        }
        let Some(lookups) = &self.lookups else { return Ok((at, Vec::new())) };
        let dotted = typed.trim_end_matches(|c| is_in_word(c) || c == '.');
        let (before, candidates) =
            match dotted.rsplit(';').next().unwrap_or_default().trim().to_lowercase().as_str() {
                "" if typed[dotted.len()..].starts_with('.') => {
                    (dotted, COMMANDS.iter().map(|c| c.name.to_owned()).collect())
                }
                "set" | "reset" => {
                    let settings = lookups.settings.query(()).into_iter().flatten().flatten();
                    (dotted, settings.filter_map(|row| row.text(0).ok()).collect())
                }
                _ => {
                    let before = typed.trim_end_matches(is_in_word);
                    (before, self.candidates(lookups, line, before, &typed[before.len()..]))
                }
            };
        let word = typed[before.len()..].to_lowercase();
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

impl Highlighter for Assistant {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        if self.style == Style::PLAIN || line.starts_with('.') || line.len() > MAX_COLORED_BYTES {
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
        kind != CmdKind::MoveCursor && self.style != Style::PLAIN && line.len() <= MAX_COLORED_BYTES
    }
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
