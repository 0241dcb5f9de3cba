//! The shell's state: its database, connections and output options. It runs one statement at a
//! time.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::Arc;

use crate::{Connection, Database, OpenOptions};

use super::console::Console;
use super::data_file::DataFile;
use super::failure::{self, Failure, ShellResult};
use super::formats::Header;
use super::options::ShellOptions;
use super::printer::{Occasion, Printer};
use super::signals::Interrupt;
use super::text::counted;

pub struct Shell<'a> {
    pub options: &'a ShellOptions,
    pub database: Database,
    connections: BTreeMap<u32, Connection>,
    /// The number of the connection in use, which is always open.
    pub current: u32,
    pub console: Console,
    pub printer: Printer,
    /// The file that was named in the database's place.
    pub data_file: Option<DataFile>,
    /// The last statement, for `.edit`.
    pub last_statement: String,
    /// What `.edit` has run, until the prompt has added it to its history.
    pub edited: Option<String>,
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

fn open_database(
    path: Option<&Path>,
    options: &ShellOptions,
) -> ShellResult<(Database, Option<DataFile>)> {
    let mut open = OpenOptions::new();
    open.read_only(options.read_only)
        .file_access(options.file_access)
        .allow_scripts(options.allows_scripts);
    let path = path.filter(|path| *path != ":memory:");
    let data_file = path.map(DataFile::at).transpose()?.flatten();
    let database = match path {
        Some(path) if data_file.is_none() => open.open(path)?,
        _ => open.open_in_memory()?,
    };
    // A file that cannot be read is found out before the shell has left another database.
    if let Some(file) = &data_file {
        connect(&database, Some(file), options)?;
    }
    Ok((database, data_file))
}

fn connect(
    database: &Database,
    data_file: Option<&DataFile>,
    options: &ShellOptions,
) -> ShellResult<Connection> {
    let connection = database.connect();
    for (key, value) in &options.settings {
        connection.set(key, value)?;
    }
    if let Some(file) = data_file {
        connection
            .execute(&file.create_view(), ())
            .map_err(|error| Failure::from(error).without_position())?;
    }
    Ok(connection)
}

impl<'a> Shell<'a> {
    pub fn open(options: &'a ShellOptions) -> ShellResult<Self> {
        let (database, data_file) = open_database(options.database.as_deref(), options)?;
        let mut shell = Self {
            options,
            database,
            data_file,
            connections: BTreeMap::new(),
            current: 0,
            console: Console::new(),
            printer: Printer::new(options.format),
            last_statement: String::new(),
            edited: None,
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
        (self.database, self.data_file) = open_database(path, self.options)?;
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

    pub fn connection_numbers(&self) -> Vec<u32> {
        self.connections.keys().copied().collect()
    }

    /// Uses the connection with this number from now on, and opens it if need be.
    pub fn switch_to(&mut self, number: u32) -> ShellResult {
        if !self.connections.contains_key(&number) {
            let connection = connect(&self.database, self.data_file.as_ref(), self.options)?;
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
        sql.clone_into(&mut self.last_statement);
        let rows = self.connection().query(sql, ())?;
        if rows.columns().is_empty() {
            if self.interactive && self.script_depth == 0 && rows.rows_changed() > 0 {
                self.console.flush_for_message()?;
                failure::say(&counted(rows.rows_changed(), "row"));
            }
            return Ok(());
        }
        let tsv_header =
            if self.is_set("hive.cli.print.header") { Header::Names } else { Header::Omitted };
        // A pager can open any file.
        let is_at_prompt = self.interactive && self.script_depth == 0 && self.options.file_access;
        self.printer.print(rows, Occasion { sql, tsv_header, is_at_prompt }, &mut self.console)
    }
}
