//! The shell's state: its database, connections and output options. It runs one statement at a
//! time.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::Arc;

use crate::{Connection, Database, OpenOptions, Rows};

use super::console::Console;
use super::failure::{self, Failure, ShellResult};
use super::formats::{self, Header, OutputFormat};
use super::options::ShellOptions;
use super::signals::Interrupt;
use super::table;
use super::text::counted;

pub struct Shell<'a> {
    pub options: &'a ShellOptions,
    pub database: Database,
    connections: BTreeMap<u32, Connection>,
    /// The number of the connection in use, which is always open.
    pub current: u32,
    pub console: Console,
    /// `None` leaves it to where the output goes.
    pub format: Option<OutputFormat>,
    /// The most rows of a table to show on a terminal. `None` shows them all.
    pub max_rows: Option<usize>,
    pub timer: bool,
    /// Whether a script goes on after an error.
    pub keep_going: bool,
    /// Whether a person is typing.
    pub interactive: bool,
    pub interrupt: Arc<Interrupt>,
    /// Whether an error has been reported, which makes the exit status 1.
    pub has_failed: bool,
    /// How many script files are being run, one from within another.
    pub script_depth: usize,
}

fn open_database(path: Option<&Path>, options: &ShellOptions) -> crate::Result<Database> {
    let mut open = OpenOptions::new();
    open.read_only(options.read_only)
        .file_access(options.file_access)
        .allow_scripts(options.allows_scripts);
    match path {
        Some(path) if path != ":memory:" => open.open(path),
        _ => open.open_in_memory(),
    }
}

impl<'a> Shell<'a> {
    pub fn open(options: &'a ShellOptions) -> ShellResult<Self> {
        let mut shell = Self {
            options,
            database: open_database(options.database.as_deref(), options)?,
            connections: BTreeMap::new(),
            current: 0,
            console: Console::new(),
            format: options.format,
            max_rows: Some(40),
            timer: false,
            keep_going: options.keep_going,
            interactive: false,
            interrupt: Arc::default(),
            has_failed: false,
            script_depth: 0,
        };
        shell.switch_to(0)?;
        Ok(shell)
    }

    /// Moves to another database, unless it cannot be opened.
    pub fn reopen(&mut self, path: Option<&Path>) -> ShellResult {
        if self.has_open_transaction() {
            return Err(Failure::Message("a transaction is open; COMMIT or ROLLBACK first".into()));
        }
        self.database = open_database(path, self.options)?;
        self.connections.clear();
        self.switch_to(0)
    }

    pub fn close(mut self) -> ShellResult {
        self.console.flush_for_message()?;
        if self.has_open_transaction() {
            let message = "a transaction was not committed, and has been rolled back";
            // A person who leaves has seen the prompt say so. A script that ends here has not done
            // its work.
            if !self.interactive {
                return Err(Failure::Message(format!("{message}; end it with COMMIT or ROLLBACK")));
            }
            failure::warn(message);
        }
        if self.has_failed { Err(Failure::Reported) } else { Ok(()) }
    }

    fn has_open_transaction(&self) -> bool {
        self.connections.values().any(Connection::in_transaction)
    }

    pub fn connection(&self) -> &Connection {
        &self.connections[&self.current]
    }

    pub fn connection_and_console(&mut self) -> (&Connection, &mut Console) {
        (&self.connections[&self.current], &mut self.console)
    }

    pub fn current_database(&self) -> crate::Result<String> {
        self.connection().query_row("SELECT current_database()", ())?.get(0)
    }

    /// Whether one of Hive's flags is set to true.
    pub fn is_set(&self, flag: &str) -> bool {
        self.connection().setting(flag).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn format(&self) -> OutputFormat {
        self.format.unwrap_or(if self.console.is_terminal {
            OutputFormat::Table
        } else {
            OutputFormat::Tsv
        })
    }

    pub fn connection_numbers(&self) -> Vec<u32> {
        self.connections.keys().copied().collect()
    }

    /// Uses the connection with this number from now on, and opens it if need be.
    pub fn switch_to(&mut self, number: u32) -> ShellResult {
        if !self.connections.contains_key(&number) {
            let connection = self.database.connect();
            for (key, value) in &self.options.settings {
                connection.set(key, value)?;
            }
            self.connections.insert(number, connection);
        }
        self.current = number;
        self.interrupt.set_target(self.connection().cancel_handle());
        if self.console.is_terminal && io::stderr().is_terminal() {
            let bar = self.console.progress.clone();
            self.connection().set_progress_handler(move |progress| bar.draw(progress));
        }
        Ok(())
    }

    /// Runs one statement and prints its rows.
    pub fn execute(&mut self, sql: &str) -> ShellResult {
        self.interrupt.check()?;
        self.console.progress.allow();
        super::allocator::tune_for(self.connection().memory_limit());
        if self.options.chatter.statements {
            self.console.print_text(sql)?;
        }
        let rows = self.connection().query(sql, ())?;
        if rows.columns().is_empty() {
            if self.interactive && self.script_depth == 0 && rows.rows_changed() > 0 {
                self.console.flush_for_message()?;
                failure::say(&counted(rows.rows_changed(), "row"));
            }
            return Ok(());
        }
        self.print_rows(sql, rows)
    }

    fn print_rows(&mut self, sql: &str, rows: Rows) -> ShellResult {
        let format = self.format();
        let begins = |keyword: &str| {
            sql.get(..keyword.len()).is_some_and(|head| head.eq_ignore_ascii_case(keyword))
        };
        // A plan or a CREATE statement is text to be read, and not a table of values.
        let is_definition = begins("show") && rows.columns()[0].name() == "createtab_stmt";
        if begins("explain") || (is_definition && format == OutputFormat::Table) {
            for row in rows {
                self.console.print_text(&row?.text(0)?)?;
            }
            return Ok(());
        }
        match format {
            OutputFormat::Table => table::print(
                rows,
                self.max_rows.filter(|_| self.console.is_terminal),
                &mut self.console,
            ),
            OutputFormat::Tsv => {
                let has_header = self.is_set("hive.cli.print.header");
                let header = if has_header { Header::Names } else { Header::Omitted };
                formats::tsv(rows, header, &mut self.console)
            }
            OutputFormat::Csv => formats::csv(rows, &mut self.console),
            OutputFormat::Json => formats::json(rows, &mut self.console),
            OutputFormat::Markdown => formats::markdown(rows, &mut self.console),
        }
    }
}
