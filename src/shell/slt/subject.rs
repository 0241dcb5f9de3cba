//! The database that a test file runs on, and its connections.
//!
//! Under `--reopen` the database is a file, which is closed after each record that leaves no
//! transaction open. A new connection then replays the SET, RESET and USE statements so far.
//! Reopening stops once a record leaves state that cannot be replayed, such as a temporary table.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::{Connection, Database, OpenOptions};
use sqllogictest::{Condition, Location};

use crate::shell::arguments::TestOptions;
use crate::shell::failure::{Failure, ShellResult};

/// The database under test.
pub struct TestDatabase<'a> {
    options: &'a TestOptions,
    /// `None` while the file is closed.
    database: Option<Database>,
    /// By name. The default connection has the empty one.
    connections: BTreeMap<String, Connection>,
    /// The test file's folder, which is `${hivevar:here}`.
    folder: PathBuf,
    /// The statements that bring a new connection to the state of the last, or `None` once none
    /// can.
    history: Option<Vec<String>>,
    /// The file and line of the latest record to be run.
    location: String,
    scratch: tempfile::TempDir,
}

/// What a record's statements gave.
#[derive(Default)]
pub struct Answer {
    pub rows: Vec<Vec<String>>,
    pub columns: usize,
    pub rows_changed: u64,
    pub warnings: Vec<String>,
}

impl<'a> TestDatabase<'a> {
    pub fn open(test: &Path, options: &'a TestOptions) -> ShellResult<Self> {
        let folder = std::path::absolute(test)?.parent().map(Path::to_owned).unwrap_or_default();
        let scratch = tempfile::tempdir()?;
        std::fs::create_dir(scratch.path().join("scratch"))?;
        let mut subject = Self {
            options,
            database: None,
            connections: BTreeMap::new(),
            folder,
            history: Some(Vec::new()),
            location: String::new(),
            scratch,
        };
        match (&options.fixture, options.reopen) {
            (None, false) => subject.database = Some(subject.opening().open_in_memory()?),
            (Some(fixture), false) => {
                subject.database = Some(subject.opening().open_copy(fixture)?)
            }
            (Some(fixture), true) => {
                let bytes =
                    std::fs::read(fixture).map_err(|error| Failure::in_file(fixture, error))?;
                std::fs::write(subject.file(), bytes)?;
            }
            (None, true) => {}
        }
        Ok(subject)
    }

    fn opening(&self) -> OpenOptions {
        OpenOptions::new().allow_scripts(self.options.allows_scripts).clone()
    }

    fn file(&self) -> PathBuf {
        self.scratch.path().join("test.skep")
    }

    fn database(&mut self) -> crate::Result<Database> {
        let database = self.database.take().map_or_else(|| self.opening().open(self.file()), Ok)?;
        Ok(self.database.insert(database).clone())
    }

    fn connect(&mut self) -> crate::Result<Connection> {
        let connection = self.database()?.connect();
        connection.set("hivevar:here", &self.folder.to_string_lossy())?;
        // It goes into strings, in which Windows's backslashes would be escapes.
        let scratch = self.scratch.path().join("scratch");
        let scratch = scratch.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        connection.set("hivevar:scratch", &scratch)?;
        for (key, value) in &self.options.settings {
            connection.set(key, value)?;
        }
        for sql in self.history.iter().flatten() {
            connection.execute_batch(sql)?;
        }
        Ok(connection)
    }

    /// Takes the named connection out of `connections`, or opens it.
    fn take_connection(&mut self, name: &str) -> crate::Result<Connection> {
        match self.connections.remove(name) {
            Some(connection) => Ok(connection),
            None => self.connect(),
        }
    }

    /// Whether a record's `skipif` and `onlyif` lines leave it out.
    fn excludes(&self, conditions: &[Condition]) -> bool {
        let is_replay = self.options.reopen || !self.options.settings.is_empty();
        let holds = |label: &str| label == "skep" || (label == "replay" && is_replay);
        conditions.iter().any(|condition| match condition {
            Condition::OnlyIf { label } => !holds(label),
            Condition::SkipIf { label } => holds(label),
        })
    }

    /// What the SQL gives, unless the record is to be skipped.
    pub fn ask(
        &mut self,
        location: &Location,
        conditions: &[Condition],
        on: &sqllogictest::Connection,
        sql: &str,
    ) -> ShellResult<Option<crate::Result<Answer>>> {
        let excluded = self.excludes(conditions);
        let mut script = crate::Script::new();
        let mut statements = script.push(sql);
        statements.extend(script.finish());
        // Other settings give other plans, so a final EXPLAIN is skipped. The statements before it
        // still run.
        let skipped_plan = statements
            .pop_if(|(sql, _)| keywords(sql)[0] == "explain" && !self.options.settings.is_empty());
        if excluded || (skipped_plan.is_some() && statements.is_empty()) {
            return Ok(None);
        }
        self.location = format!("{}:{}", location.file(), location.line());
        let name = if let sqllogictest::Connection::Named(name) = on { name.as_str() } else { "" };
        if !name.is_empty() && self.history.is_some() {
            // The file stays open from here on, so the first connection gets its state back while
            // it still can.
            let first = self.take_connection("")?;
            self.connections.insert(String::new(), first);
            self.stop_reopening("a second connection is open");
        }
        let connection = self.take_connection(name)?;
        let mut answer = Answer::default();
        let mut rest = statements.iter();
        let outcome = rest.try_for_each(|(sql, _)| self.execute(&connection, sql, &mut answer));
        // Only the last statement may give the error that a record expects.
        let outcome = outcome.map_err(|error| match rest.next() {
            Some((next, _)) => {
                crate::Error::new(crate::ErrorKind::Internal, format!("{error}, before {next}"))
            }
            None => error,
        });
        answer.warnings = connection.take_warnings();
        if self.options.reopen && self.history.is_some() && !connection.in_transaction() {
            // With the connection dropped too, the file closes. The next record opens it again.
            self.database = None;
        } else {
            self.connections.insert(name.to_owned(), connection);
        }
        // Without its EXPLAIN a record has no answer to judge, unless it failed.
        if skipped_plan.is_some() && outcome.is_ok() {
            return Ok(None);
        }
        Ok(Some(outcome.map(|()| answer)))
    }

    fn execute(
        &mut self,
        connection: &Connection,
        sql: &str,
        answer: &mut Answer,
    ) -> crate::Result<()> {
        let rows = connection.query(sql, ())?;
        answer.columns = rows.columns().len();
        answer.rows_changed = rows.rows_changed();
        for row in rows {
            let row = row?;
            let shown = |text: String| {
                if text.is_empty() { "(empty)".into() } else { text.replace('\n', "\\n") }
            };
            answer.rows.push(
                (0..answer.columns)
                    .map(|column| row.text(column).map(shown))
                    .collect::<Result<_, _>>()?,
            );
        }
        self.note_session_state(sql);
        Ok(())
    }

    /// Records a statement that a new connection must replay, or stops reopening if it could not.
    fn note_session_state(&mut self, sql: &str) {
        let words = keywords(sql);
        match words[0].as_str() {
            "set" | "reset" | "use" | "add" => {
                if let Some(history) = &mut self.history {
                    history.push(sql.to_owned());
                }
            }
            "lock" => self.stop_reopening("a lock would be lost"),
            "drop" if words[1] == "database" || words[1] == "schema" => {
                self.stop_reopening("a database was dropped");
            }
            "create" if creates_temporary_object(&words) => {
                self.stop_reopening("a temporary object would be lost")
            }
            _ => {}
        }
    }

    /// Keeps the database open for the rest of the file, because a new connection could not be
    /// brought to the state of this one. Under `--reopen` that weakens the test, so it is reported.
    fn stop_reopening(&mut self, reason: &str) {
        let was_reopening = self.options.reopen && self.history.is_some();
        self.history = None;
        if was_reopening {
            // A warning that cannot be written is no reason to fail the test.
            let _ =
                writeln!(io::stderr(), "Warning: {}: --reopen stops here: {reason}", self.location);
        }
    }

    /// Ends the test: closes the connections, and under `--reopen` verifies the file.
    pub fn check(&mut self) -> crate::Result<()> {
        if self.connections.values().any(Connection::in_transaction) {
            self.stop_reopening(
                "an earlier BEGIN was never ended, and nothing since it was reopened",
            );
        }
        self.connections.clear();
        let problems =
            if self.options.reopen { self.database()?.check()?.problems } else { Vec::new() };
        if problems.is_empty() {
            Ok(())
        } else {
            Err(crate::Error::new(crate::ErrorKind::Corrupt, problems.join("; ")))
        }
    }
}

/// A statement's first words, in lower case.
fn keywords(sql: &str) -> [String; 4] {
    let mut words = sql.split_whitespace();
    std::array::from_fn(|_| words.next().unwrap_or_default().to_lowercase())
}

/// Whether the first words of a CREATE statement say TEMPORARY. After the kind of object, that
/// would be a name.
fn creates_temporary_object(words: &[String]) -> bool {
    let mut modifiers = words
        .iter()
        .take_while(|word| !["table", "view", "database", "schema"].contains(&word.as_str()));
    modifiers.any(|word| word == "temp" || word == "temporary")
}
