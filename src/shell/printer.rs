//! Prints results as the dot commands have asked: in a format, to a file or through a pager.

use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use super::console::{self, Console};
use super::failure::{Failure, ShellResult};
use super::formats::{self, Header, OutputFormat};
use super::pager::{Paging, page};
use super::table;
use crate::{Recording, Rows};

/// The largest result that is kept for `.chart` and `.pager`, at the prompt and in a script.
const KEPT_BYTES_AT_PROMPT: usize = 64 << 20;
const KEPT_BYTES_IN_SCRIPT: usize = 4 << 20;

pub struct Printer {
    /// `None` leaves it to where the output goes.
    pub format: Option<OutputFormat>,
    /// The most rows of a table to show on a terminal. `None` shows them all.
    pub max_rows: Option<usize>,
    pub paging: Paging,
    /// The file for the next result.
    once: Option<PathBuf>,
    last: Option<Recording>,
}

/// What printing a result depends on, besides the printer's own options.
#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    pub sql: &'a str,
    pub tsv_header: Header,
    /// Whether a person has typed the statement, and may be given a pager.
    pub is_at_prompt: bool,
}

impl Printer {
    pub fn new(format: Option<OutputFormat>) -> Self {
        Self { format, max_rows: Some(40), paging: Paging::Automatic, once: None, last: None }
    }

    pub fn format_for(&self, console: &Console) -> OutputFormat {
        self.format.unwrap_or(if console.is_terminal {
            OutputFormat::Table
        } else {
            OutputFormat::Tsv
        })
    }

    pub fn send_next_to(&mut self, path: &Path) -> ShellResult {
        console::refuse_database(path)?;
        self.once = Some(path.into());
        Ok(())
    }

    pub fn last_result(&self) -> ShellResult<Rows> {
        let last = self
            .last
            .as_ref()
            .ok_or_else(|| Failure::Message("there is no result yet; run a query first".into()))?;
        last.replay().ok_or_else(|| Failure::Message("the last result was too large to keep, or did not end; run it with a LIMIT, or after .pager on".into()))
    }

    /// Shows all of the last result in the pager.
    pub fn page_last(&self, console: &mut Console) -> ShellResult {
        let rows = self.last_result()?;
        let format = self.format_for(console);
        let print = |console: &mut Console| write(rows, format, Header::Names, None, console);
        if console.is_terminal { page(console, print) } else { print(console) }
    }

    pub fn print(
        &mut self,
        mut rows: Rows,
        occasion: Occasion,
        console: &mut Console,
    ) -> ShellResult {
        let once = self.once.take();
        let is_on_terminal = console.is_terminal && once.is_none();
        // A file's name gives its format, unless one has been chosen.
        let by_name = |path: &PathBuf| match &*path.extension()?.to_str()?.to_lowercase() {
            "md" => Some(OutputFormat::Markdown),
            extension => OutputFormat::named(extension),
        };
        let format = match &once {
            Some(path) => self.format.or_else(|| by_name(path)).unwrap_or(OutputFormat::Tsv),
            None => self.format_for(console),
        };
        // Programs that read the output keep Hive's names, such as `_c1`.
        if is_on_terminal
            && matches!(format, OutputFormat::Table | OutputFormat::Line | OutputFormat::Markdown)
        {
            rows = rows.with_headings(occasion.sql);
        }
        self.last = Some(rows.record(if occasion.is_at_prompt {
            KEPT_BYTES_AT_PROMPT
        } else {
            KEPT_BYTES_IN_SCRIPT
        }));

        let is_text = is_text(occasion.sql, &rows, format);
        let needs_pager = is_on_terminal
            && occasion.is_at_prompt
            && !is_text
            && self.needs_pager(&mut rows, format, console)?;
        let max_rows = self.max_rows.filter(|_| is_on_terminal && !needs_pager);
        let print = |console: &mut Console| {
            if is_text {
                return { rows }.try_for_each(|row| Ok(console.print_text(&row?.text(0)?)?));
            }
            write(rows, format, occasion.tsv_header, max_rows, console)
        };
        match once {
            Some(path) => print_to_file(&path, console, print),
            None if needs_pager => page(console, print),
            None => print(console),
        }
    }

    fn needs_pager(
        &self,
        rows: &mut Rows,
        format: OutputFormat,
        console: &Console,
    ) -> ShellResult<bool> {
        /// A table's borders, its heading, its summary and the prompt.
        const OTHER_LINES: usize = 7;
        let Some((width, height)) = console.size() else { return Ok(false) };
        let is_table = format == OutputFormat::Table;
        let is_shortened = is_table && self.max_rows.is_some();
        if self.paging == Paging::Off || (self.paging == Paging::Automatic && is_shortened) {
            return Ok(false);
        }
        rows.read_ahead(height)?;
        let lines_per_row = if format == OutputFormat::Line { rows.columns().len() + 1 } else { 1 };
        let is_long = rows.ready() * lines_per_row + OTHER_LINES > height;
        Ok(is_long
            || (self.paging == Paging::On && is_table && table::is_wider(rows.peek(), width)?))
    }
}

/// A plan or a CREATE statement is text to be read, and not a table of values.
fn is_text(sql: &str, rows: &Rows, format: OutputFormat) -> bool {
    let begins = |keyword: &str| {
        sql.get(..keyword.len()).is_some_and(|head| head.eq_ignore_ascii_case(keyword))
    };
    let is_definition = begins("show") && rows.columns()[0].name() == "createtab_stmt";
    begins("explain") || (is_definition && format == OutputFormat::Table)
}

fn write(
    rows: Rows,
    format: OutputFormat,
    tsv_header: Header,
    max_rows: Option<usize>,
    console: &mut Console,
) -> ShellResult {
    match format {
        OutputFormat::Table => table::print(rows, max_rows, console),
        OutputFormat::Tsv => formats::tsv(rows, tsv_header, console),
        OutputFormat::Csv => formats::csv(rows, console),
        OutputFormat::Json => formats::json(rows, console),
        OutputFormat::Markdown => formats::markdown(rows, console),
        OutputFormat::Line => formats::line(rows, console),
    }
}

/// The file is opened only once the result is whole: the query may fail, or be reading it.
fn print_to_file(
    path: &Path,
    console: &Console,
    print: impl FnOnce(&mut Console) -> ShellResult,
) -> ShellResult {
    let mut text = tempfile::tempfile()?;
    let mut spool = console.to_file(text.try_clone()?);
    print(&mut spool)?;
    spool.flush_for_message()?;
    text.rewind()?;
    io::copy(&mut text, &mut console::create(path)?)
        .map_err(|error| Failure::in_file(path, error))?;
    Ok(())
}
