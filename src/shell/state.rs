//! The shell's state: its database, connections and output options. It runs one statement at a time.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::sync::Arc;

use skep::{Connection, Database, OpenOptions};

use super::arguments::Options;
use super::console::Console;
use super::failure::{self, Failure, Outcome};
use super::formats::{self, Format};
use super::signals::Interrupt;
use super::table;
use super::text::counted;

pub struct Shell<'a> {
    pub options: &'a Options,
    pub database: Database,
    connections: BTreeMap<u32, Connection>,
    /// The number of the connection in use, which is always open.
    pub current: u32,
    pub console: Console,
    /// `None` leaves it to where the output goes.
    pub format: Option<Format>,
    pub max_rows: Option<usize>,
    pub timer: bool,
    pub keep_going: bool,
    /// Whether a person is typing.
    pub interactive: bool,
    pub interrupt: Arc<Interrupt>,
    pub has_failed: bool,
    /// How many script files are being run, one from within another.
    pub script_depth: usize,
}

fn open_database(path: Option<&Path>, options: &Options) -> skep::Result<Database> {
    let mut open = OpenOptions::new();
    open.read_only(options.read_only).file_access(options.file_access);
    path.filter(|path| *path != ":memory:")
        .map_or_else(|| open.open_in_memory(), |path| open.open(path))
}

impl<'a> Shell<'a> {
    pub fn open(options: &'a Options) -> Outcome<Self> {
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
    pub fn reopen(&mut self, path: Option<&Path>) -> Outcome {
        if self.has_open_transaction() {
            return Err(Failure::Message("a transaction is open; COMMIT or ROLLBACK first".into()));
        }
        self.database = open_database(path, self.options)?;
        self.connections.clear();
        self.switch_to(0)
    }

    pub fn close(mut self) -> Outcome {
        self.console.settle()?;
        if self.has_open_transaction() {
            let message = "a transaction was not committed, and has been rolled back";
            // A person who leaves has seen the prompt say so. A script that ends here has not done its work.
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

    pub fn current_database(&self) -> skep::Result<String> {
        self.connection().query_row("SELECT current_database()", ())?.get(0)
    }

    pub fn format(&self) -> Format {
        self.format.unwrap_or(if self.console.is_terminal { Format::Table } else { Format::Tsv })
    }

    pub fn connection_numbers(&self) -> Vec<u32> {
        self.connections.keys().copied().collect()
    }

    pub fn switch_to(&mut self, number: u32) -> Outcome {
        if !self.connections.contains_key(&number) {
            let connection = self.database.connect();
            self.options.settings.iter().try_for_each(|(key, value)| connection.set(key, value))?;
            self.connections.insert(number, connection);
        }
        self.current = number;
        self.interrupt.aim_at(self.connection().cancel_handle());
        if self.console.is_terminal && io::stderr().is_terminal() {
            let bar = self.console.progress.clone();
            self.connection().set_progress_handler(move |progress| bar.draw(progress));
        }
        Ok(())
    }

    /// Runs one statement and prints its rows.
    pub fn execute(&mut self, sql: &str) -> Outcome {
        self.interrupt.check()?;
        self.console.progress.allow();
        super::allocator::suit(self.connection().memory_limit());
        let rows = self.connection().query(sql, ())?;
        if rows.columns().is_empty() {
            if self.interactive && self.script_depth == 0 && rows.rows_changed() > 0 {
                self.console.settle()?;
                failure::say(&counted(rows.rows_changed(), "row"));
            }
            return Ok(());
        }
        let format = self.format();
        let begins = |keyword: &str| {
            sql.get(..keyword.len()).is_some_and(|head| head.eq_ignore_ascii_case(keyword))
        };
        let is_definition = begins("show") && rows.columns()[0].name() == "createtab_stmt";
        if begins("explain") || (is_definition && format == Format::Table) {
            return rows
                .into_iter()
                .try_for_each(|row| Ok(self.console.print_text(&row?.text(0)?)?));
        }
        match format {
            Format::Table => table::print(
                rows,
                self.max_rows.filter(|_| self.console.is_terminal),
                &mut self.console,
            ),
            Format::Tsv => {
                let header = self.connection().setting("hive.cli.print.header");
                formats::tsv(
                    rows,
                    header.is_some_and(|value| value.eq_ignore_ascii_case("true")),
                    &mut self.console,
                )
            }
            Format::Csv => formats::csv(rows, &mut self.console),
            Format::Json => formats::json(rows, &mut self.console),
            Format::Markdown => formats::markdown(rows, &mut self.console),
        }
    }
}
