//! `skep test`: runs sqllogictest files.
//!
//! The sqllogictest crate parses a file. Running it is done here, since its runner ignores the blanks that
//! give a plan its shape, and would reformat a whole file to bless one record.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use skep::{Connection, Database};
use sqllogictest::{
    Condition, ExpectedError, Location, QueryExpect, Record, SortMode, StatementExpect,
};

use super::arguments::TestOptions;
use super::failure::{Failure, Outcome};
use super::text::{Style, counted, escape_controls};

/// A difference shows at most this many lines of each side.
const DIFF_LINES: usize = 40;

/// A letter of a `query` line's first word. That may also be `rowsort` or `warnings`, with no types before it.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Letter(char);

impl sqllogictest::ColumnType for Letter {
    fn from_char(letter: char) -> Option<Self> {
        Some(Self(letter))
    }

    fn to_char(&self) -> char {
        self.0
    }
}

pub fn run(options: &TestOptions) -> Outcome {
    let mut files = Vec::new();
    options
        .paths
        .iter()
        .try_for_each(|path| find_files(path, &mut files).map_err(|e| Failure::in_file(path, e)))?;
    let mut failed = 0;
    for file in &files {
        match run_file(file, options) {
            Ok(true) => continue,
            Ok(false) => {}
            Err(Failure::Database(error)) => Failure::in_file(file, error).report(None),
            Err(Failure::ClosedPipe) => return Err(Failure::ClosedPipe),
            Err(failure) => failure.report(None),
        }
        failed += 1;
    }
    match (failed, counted(files.len() as u64, "file")) {
        _ if files.is_empty() => Err(Failure::Message("there are no .slt files to run".into())),
        (0, all) => Ok(writeln!(io::stdout(), "{all} passed")?),
        (_, all) => Err(Failure::Message(format!("{failed} of {all} failed"))),
    }
}

fn find_files(path: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if !path.metadata()?.is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    let mut entries =
        path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| {
        entry.extension().is_some_and(|ext| ext == "slt") || (entry.is_dir() && !entry.is_symlink())
    });
    entries.sort();
    entries.iter().try_for_each(|entry| find_files(entry, files))
}

/// Whether the file passes. A wrong answer is reported and passed over; an unexpected error ends the file.
fn run_file(path: &Path, options: &TestOptions) -> Outcome<bool> {
    let text = std::fs::read_to_string(path).map_err(|error| Failure::in_file(path, error))?;
    let name = path.to_str().ok_or_else(|| Failure::in_file(path, "the name is not UTF-8"))?;
    let records = sqllogictest::parse_file::<Letter>(name);
    let records = records
        .map_err(|error| Failure::Message(format!("{}: {}", error.location(), error.kind())))?;
    if let Some(flaw) = misleading(&text, &records) {
        return Err(Failure::in_file(path, flaw));
    }
    let mut subject = Subject::open(path, options)?;
    let (mut passed, mut blessings, mut default_sort) = (true, Vec::new(), None);
    for record in records {
        let (at, sql, verdict) = match record {
            Record::Statement { loc, conditions, connection, sql, expected, .. } => {
                let Some(answer) = subject.ask(&loc, &conditions, &connection, &sql)? else {
                    continue;
                };
                (loc, sql, judge_statement(&expected, answer))
            }
            Record::Query { loc, conditions, connection, sql, expected, .. } => {
                let Some(answer) = subject.ask(&loc, &conditions, &connection, &sql)? else {
                    continue;
                };
                (loc, sql, judge_query(&expected, default_sort, answer))
            }
            Record::Control(sqllogictest::Control::SortMode(mode)) => {
                default_sort = Some(mode);
                continue;
            }
            Record::Halt { .. } => break,
            Record::System { .. }
            | Record::Sleep { .. }
            | Record::Let { .. }
            | Record::HashThreshold { .. }
            | Record::Control(_) => {
                return Err(Failure::in_file(
                    path,
                    format!("this record is not supported: {}", record.to_string().trim()),
                ));
            }
            _ => continue,
        };
        let explain = |what: &str| {
            let heading = Style::of(&io::stdout()).red(&format!("{}:{}:", at.file(), at.line()));
            writeln!(io::stdout(), "{heading}\n    {}\n{what}\n", sql.replace('\n', "\n    "))
        };
        match verdict {
            Verdict::Right => {}
            Verdict::WrongRows { actual, .. } if options.bless && at.file() == name => {
                blessings.push((at.line(), actual))
            }
            Verdict::WrongRows { expected, actual } => {
                passed = false;
                explain(&difference(&expected, &actual))?;
            }
            Verdict::Wrong(what) => {
                passed = false;
                explain(&what)?;
                break;
            }
        }
    }
    if !blessings.is_empty() {
        writeln!(io::stdout(), "{name}: blessed {}", counted(blessings.len() as u64, "record"))?;
        std::fs::write(path, bless(&text, blessings))
            .map_err(|error| Failure::in_file(path, error))?;
    }
    subject.check()?;
    Ok(passed)
}

/// What the parser accepts, but reads otherwise than it looks.
fn misleading(text: &str, records: &[Record<Letter>]) -> Option<String> {
    if let Some(line) = text.lines().position(|line| !line.is_empty() && line.trim().is_empty()) {
        return Some(format!("line {} has only blanks, and so does not end a record", line + 1));
    }
    let mut has_condition = false;
    records.iter().find_map(|record| {
        match record {
            Record::Query {
                loc,
                expected: QueryExpect::Results { label: Some(label), .. },
                ..
            } => {
                return Some(format!("line {}: {label} is not a way to sort", loc.line()));
            }
            Record::Halt { loc } | Record::Include { loc, .. } if has_condition => {
                return Some(format!(
                    "line {}: only a statement or a query can have skipif or onlyif",
                    loc.line()
                ));
            }
            Record::Condition(_) => has_condition = true,
            Record::Statement { .. } | Record::Query { .. } => has_condition = false,
            _ => {}
        }
        None
    })
}

/// The database under test.
struct Subject<'a> {
    options: &'a TestOptions,
    /// `None` while the file is closed.
    database: Option<Database>,
    connections: BTreeMap<String, Connection>,
    folder: PathBuf,
    /// The statements that bring a new connection to the state of the last, or `None` once none can.
    history: Option<Vec<String>>,
    /// The file and line of the latest record to be run.
    location: String,
    scratch: tempfile::TempDir,
}

struct Answer {
    rows: Vec<Vec<String>>,
    columns: usize,
    rows_changed: u64,
    warnings: Vec<String>,
}

impl<'a> Subject<'a> {
    fn open(test: &Path, options: &'a TestOptions) -> Outcome<Self> {
        let folder = std::path::absolute(test)?.parent().map(Path::to_owned).unwrap_or_default();
        let (connections, history, scratch) =
            (BTreeMap::new(), Some(Vec::new()), tempfile::tempdir()?);
        std::fs::create_dir(scratch.path().join("scratch"))?;
        let mut subject = Self {
            options,
            database: None,
            connections,
            folder,
            history,
            location: String::new(),
            scratch,
        };
        match (&options.fixture, options.reopen) {
            (None, false) => subject.database = Some(Database::open_in_memory()?),
            (Some(fixture), false) => subject.database = Some(Database::open_copy(fixture)?),
            (Some(fixture), true) => {
                std::fs::write(
                    subject.file(),
                    std::fs::read(fixture).map_err(|e| Failure::in_file(fixture, e))?,
                )?;
            }
            (None, true) => {}
        }
        Ok(subject)
    }

    fn file(&self) -> PathBuf {
        self.scratch.path().join("test.skep")
    }

    fn database(&mut self) -> skep::Result<Database> {
        let database = self.database.take().map_or_else(|| Database::open(self.file()), Ok)?;
        Ok(self.database.insert(database).clone())
    }

    fn connect(&mut self) -> skep::Result<Connection> {
        let connection = self.database()?.connect();
        connection.set("hivevar:here", &self.folder.to_string_lossy())?;
        connection
            .set("hivevar:scratch", &self.scratch.path().join("scratch").to_string_lossy())?;
        self.options.settings.iter().try_for_each(|(key, value)| connection.set(key, value))?;
        self.history.iter().flatten().try_for_each(|sql| connection.execute_batch(sql))?;
        Ok(connection)
    }

    /// What the SQL gives, unless the record is to be skipped.
    fn ask(
        &mut self,
        location: &Location,
        conditions: &[Condition],
        on: &sqllogictest::Connection,
        sql: &str,
    ) -> Outcome<Option<skep::Result<Answer>>> {
        let is_replay = self.options.reopen || !self.options.settings.is_empty();
        let holds = |label: &str| label == "skep" || (label == "replay" && is_replay);
        let excluded = conditions.iter().any(|condition| match condition {
            Condition::OnlyIf { label } => !holds(label),
            Condition::SkipIf { label } => holds(label),
        });
        let mut script = skep::Script::new();
        let mut statements = script.push(sql);
        statements.extend(script.finish());
        let skipped_plan = statements
            .pop_if(|(sql, _)| keywords(sql)[0] == "explain" && !self.options.settings.is_empty());
        if excluded || (skipped_plan.is_some() && statements.is_empty()) {
            return Ok(None);
        }
        self.location = format!("{}:{}", location.file(), location.line());
        let name = if let sqllogictest::Connection::Named(name) = on { name.as_str() } else { "" };
        if !name.is_empty() && self.history.is_some() {
            // The file stays open from here on, so the first connection gets its state back while it still can.
            let first = self.connections.remove("").map_or_else(|| self.connect(), Ok)?;
            self.connections.insert(String::new(), first);
            self.stop_reopening("a second connection is open");
        }
        let connection = self.connections.remove(name).map_or_else(|| self.connect(), Ok)?;
        let mut answer =
            Answer { rows: Vec::new(), columns: 0, rows_changed: 0, warnings: Vec::new() };
        let mut rest = statements.iter();
        let outcome = rest.try_for_each(|(sql, _)| self.execute(&connection, sql, &mut answer));
        // Only the last statement may give the error that a record expects.
        let outcome = outcome.map_err(|error| match rest.next() {
            Some((next, _)) => {
                skep::Error::new(skep::ErrorKind::Internal, format!("{error}, before {next}"))
            }
            None => error,
        });
        answer.warnings = connection.take_warnings();
        if self.options.reopen && self.history.is_some() && !connection.in_transaction() {
            self.database = None;
        } else {
            self.connections.insert(name.to_owned(), connection);
        }
        Ok((skipped_plan.is_none() || outcome.is_err()).then(|| outcome.map(|()| answer)))
    }

    fn execute(
        &mut self,
        connection: &Connection,
        sql: &str,
        answer: &mut Answer,
    ) -> skep::Result<()> {
        let rows = connection.query(sql, ())?;
        (answer.columns, answer.rows_changed) = (rows.columns().len(), rows.rows_changed());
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
        let words = keywords(sql);
        match words[0].as_str() {
            "set" | "reset" | "use" => {
                self.history.iter_mut().for_each(|history| history.push(sql.to_owned()))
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
        Ok(())
    }

    /// Keeps the database open for the rest of the file, because a new connection could not be brought to the state
    /// of this one. Under `--reopen` that weakens the test, so it is reported.
    fn stop_reopening(&mut self, reason: &str) {
        let was_reopening = self.options.reopen && self.history.is_some();
        self.history = None;
        if was_reopening {
            // A warning that cannot be written is no reason to fail the test.
            let _ =
                writeln!(io::stderr(), "Warning: {}: --reopen stops here: {reason}", self.location);
        }
    }

    fn check(&mut self) -> skep::Result<()> {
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
            Err(skep::Error::new(skep::ErrorKind::Corrupt, problems.join("; ")))
        }
    }
}

/// A statement's first words, in lower case.
fn keywords(sql: &str) -> [String; 4] {
    let mut words = sql.split_whitespace();
    std::array::from_fn(|_| words.next().unwrap_or_default().to_lowercase())
}

/// Whether the first words of a CREATE statement say TEMPORARY. After the kind of object, that would be a name.
fn creates_temporary_object(words: &[String]) -> bool {
    let mut modifiers = words
        .iter()
        .take_while(|word| !["table", "view", "database", "schema"].contains(&word.as_str()));
    modifiers.any(|word| word == "temp" || word == "temporary")
}

enum Verdict {
    Right,
    WrongRows { expected: Vec<String>, actual: Vec<String> },
    Wrong(String),
}

fn judge_statement(expected: &StatementExpect, answer: skep::Result<Answer>) -> Verdict {
    match (expected, answer) {
        (StatementExpect::Error(expected), answer) => judge_error(expected, answer),
        (_, Err(error)) => Verdict::Wrong(format!("failed: {error}")),
        (StatementExpect::Count(count), Ok(answer)) if *count != answer.rows_changed => {
            Verdict::Wrong(format!("changed {}, not {count}", counted(answer.rows_changed, "row")))
        }
        _ => Verdict::Right,
    }
}

fn judge_error(expected: &ExpectedError, answer: skep::Result<Answer>) -> Verdict {
    match answer {
        Ok(_) => Verdict::Wrong(format!("succeeded, but must fail with: {expected}")),
        Err(error)
            if error.kind() != skep::ErrorKind::Internal
                && expected.is_match(&error.to_string(), None) =>
        {
            Verdict::Right
        }
        Err(error) => {
            Verdict::Wrong(format!("failed with: {error}\nbut must fail with: {expected}"))
        }
    }
}

fn judge_query(
    expected: &QueryExpect<Letter>,
    default_sort: Option<SortMode>,
    answer: skep::Result<Answer>,
) -> Verdict {
    let (types, sort_mode, expected, answer) = match (expected, answer) {
        (QueryExpect::Error(expected), answer) => return judge_error(expected, answer),
        (_, Err(error)) => return Verdict::Wrong(format!("failed: {error}")),
        (QueryExpect::Results { types, sort_mode, results, .. }, Ok(answer)) => {
            (types, sort_mode, results, answer)
        }
    };
    let types: String = types.iter().map(|letter| letter.0).collect();
    let (rows, sort_mode) = match types.as_str() {
        "warnings" => {
            (answer.warnings.into_iter().map(|warning| vec![warning]).collect(), *sort_mode)
        }
        "rowsort" => (answer.rows, Some(SortMode::RowSort)),
        "valuesort" => (answer.rows, Some(SortMode::ValueSort)),
        "nosort" => (answer.rows, None),
        _ if types.is_empty() || types.len() == answer.columns => {
            (answer.rows, sort_mode.or(default_sort))
        }
        _ => {
            return Verdict::Wrong(format!(
                "gave {}, not {}",
                counted(answer.columns as u64, "column"),
                types.len()
            ));
        }
    };
    let lines = if sort_mode == Some(SortMode::ValueSort) {
        rows.concat()
    } else {
        rows.iter().map(|row| row.join(" ")).collect()
    };
    let comparable = |lines: &[String]| {
        let mut lines: Vec<_> =
            lines.iter().map(|line| line.replace('\t', " ").trim_end().to_owned()).collect();
        lines.iter_mut().filter(|line| line.is_empty()).for_each(|line| *line = "(blank)".into());
        if matches!(sort_mode, Some(SortMode::RowSort | SortMode::ValueSort)) {
            lines.sort();
        }
        lines
    };
    let (expected, actual) = (comparable(expected), comparable(&lines));
    if expected == actual { Verdict::Right } else { Verdict::WrongRows { expected, actual } }
}

/// The lines that differ, between a few that do not.
fn difference(expected: &[String], actual: &[String]) -> String {
    const CONTEXT: usize = 2;
    let style = Style::of(&io::stdout());
    let start = expected.iter().zip(actual).take_while(|(a, b)| a == b).count();
    let same_end = expected[start..]
        .iter()
        .rev()
        .zip(actual[start..].iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let end = expected.len() - same_end;
    let mut lines = vec![format!(
        "gave other rows (- expected {}, + actual {}):",
        expected.len(),
        actual.len()
    )];
    let mut show = |mark: &str, part: &[String], paint: fn(Style, &str) -> String| {
        lines.extend(
            part.iter()
                .take(DIFF_LINES)
                .map(|line| paint(style, &format!("{mark} {}", escape_controls(line)))),
        );
        lines.extend(
            (part.len() > DIFF_LINES)
                .then(|| format!("{mark} ... and {} more", part.len() - DIFF_LINES)),
        );
    };
    show(" ", &expected[start.saturating_sub(CONTEXT)..start], Style::dim);
    show("-", &expected[start..end], Style::red);
    show("+", &actual[start..actual.len() - same_end], Style::green);
    show(" ", &expected[end..expected.len().min(end + CONTEXT)], Style::dim);
    lines.join("\n")
}

/// The file's text with new results under the queries that begin on the given lines, and nothing else changed.
fn bless(text: &str, blessings: Vec<(u32, Vec<String>)>) -> String {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    for (line, results) in blessings.into_iter().rev() {
        let record = line as usize
            ..(line as usize..lines.len()).find(|at| lines[*at].is_empty()).unwrap_or(lines.len());
        let old: Range<usize> =
            record.clone().find(|at| lines[*at] == "----").unwrap_or(record.end)..record.end;
        lines.splice(old, ["----".to_owned()].into_iter().chain(results));
    }
    lines.join(if text.contains("\r\n") { "\r\n" } else { "\n" }) + "\n"
}
