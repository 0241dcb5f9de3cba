//! Runs scripts: reads lines, tells statements from dot commands, and prints what comes of each.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use skep::{Connection, Database, ErrorKind, OpenOptions, Position, Script};

use super::arguments::Options;
use super::console::{Console, counted};
use super::failure::{self, Failure, Outcome, Source};
use super::formats::{self, Format};
use super::signals::Interrupt;
use super::{commands, table};

/// Scripts may `.read` each other to this depth.
const MAX_SCRIPT_DEPTH: usize = 32;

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
    script_depth: usize,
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

    pub fn run_file(&mut self, path: &Path) -> Outcome {
        if self.script_depth == MAX_SCRIPT_DEPTH {
            return Err(Failure::in_file(
                path,
                format!("scripts read each other more than {MAX_SCRIPT_DEPTH} deep"),
            ));
        }
        let file = File::open(path).map_err(|error| Failure::in_file(path, error))?;
        self.script_depth += 1;
        let outcome = self.run_script(&mut BufReader::new(file), Some(path));
        self.script_depth -= 1;
        outcome
    }

    /// Runs each statement as soon as its line has been read.
    pub fn run_script(&mut self, input: &mut dyn BufRead, file: Option<&Path>) -> Outcome {
        let (mut script, mut bytes) = (Script::new(), Vec::new());
        for number in 1.. {
            bytes.clear();
            let name = file.unwrap_or("standard input".as_ref());
            if input.read_until(b'\n', &mut bytes).map_err(|error| Failure::in_file(name, error))?
                == 0
            {
                break;
            }
            // Without this line there is no telling where statements end, so not even --continue goes on.
            let Ok(line) = str::from_utf8(&bytes) else {
                let advice = "convert the script, for example with iconv -f windows-1252 -t utf-8";
                return Err(Failure::in_file(
                    name,
                    format!("line {number} is not valid UTF-8; {advice}"),
                ));
            };
            let text = line.trim_start_matches('\u{feff}').trim();
            if script.is_between_statements() && text.starts_with('.') {
                script.push("\n");
                let outcome = commands::run(self, text);
                self.conclude(outcome, &Source { file, text, line: number, column: 1 })?;
            } else {
                script
                    .push(line)
                    .into_iter()
                    .try_for_each(|statement| self.run_statement(statement, file))?;
            }
        }
        script.finish().map_or(Ok(()), |statement| self.run_statement(statement, file))
    }

    fn run_statement(&mut self, (sql, start): (String, Position), file: Option<&Path>) -> Outcome {
        let source = Source { file, text: &sql, line: start.line, column: start.column };
        // Hive's command line has these of its own.
        let (keyword, rest) =
            sql.trim_end().split_once(char::is_whitespace).unwrap_or((sql.trim_end(), ""));
        match keyword.to_ascii_lowercase().as_str() {
            "quit" | "exit" if rest.is_empty() => return Err(Failure::Quit),
            "source" => {
                let outcome = commands::source(self, rest.trim());
                return self.conclude(outcome, &source);
            }
            _ => {}
        }
        let began = Instant::now();
        let outcome = self.execute(&sql);
        let concluded = self.conclude(outcome, &source);
        if self.timer {
            failure::say(&format!("Run Time: real {:.6}", began.elapsed().as_secs_f64()));
        }
        concluded
    }

    /// Flushes the output and reports warnings and any error. It fails if the script must stop.
    fn conclude(&mut self, outcome: Outcome, source: &Source) -> Outcome {
        let outcome = outcome.and(self.console.settle().map_err(Failure::from));
        self.connection().take_warnings().iter().for_each(|warning| failure::warn(warning));
        match outcome {
            Ok(()) | Err(Failure::Quit | Failure::ClosedPipe) => outcome,
            Err(Failure::Database(error))
                if error.kind() == ErrorKind::ClosedPipe && !self.interactive =>
            {
                Err(Failure::ClosedPipe)
            }
            Err(failure) => {
                failure.report(Some(source));
                self.has_failed = true;
                if self.keep_going && self.interrupt.check().is_ok() {
                    Ok(())
                } else {
                    Err(Failure::Reported)
                }
            }
        }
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
