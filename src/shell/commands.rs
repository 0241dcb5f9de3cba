//! Dot commands.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::failure::{self, Failure, ShellResult};
use super::formats::OutputFormat;
use super::pager::Paging;
use super::state::Shell;
use super::{chart, dump, edit, layout};

pub struct DotCommand {
    pub name: &'static str,
    arguments: &'static str,
    purpose: &'static str,
}

const fn command(name: &'static str, arguments: &'static str, purpose: &'static str) -> DotCommand {
    DotCommand { name, arguments, purpose }
}

pub const COMMANDS: &[DotCommand] = &[
    command(".bail", "on|off", "Stop a script at its first error"),
    command(".chart", "[bar|line] [LABEL [VALUE...]]", "Draw the last result"),
    command(
        ".connection",
        "[N]",
        "Switch to connection N, opened on first use, or list the connections",
    ),
    command(".dump", "[TABLE...]", "Print SQL that recreates the database, or some tables"),
    command(".edit", "[FILE]", "Edit the last statement, or a script, and run it"),
    command(".help", "", "List these commands"),
    command(".import", "FILE TABLE", "Load a file into a table, which is created if need be"),
    command(
        ".layout",
        "TABLE",
        "Draw a table's partitions and buckets, and list its encodings and hot keys",
    ),
    command(".maxrows", "N|all", "Show at most N rows of a table on a terminal"),
    command(".mode", "[table|line|tsv|csv|json|markdown]", "Choose how results are printed"),
    command(".once", "FILE", "Send the next result to a file"),
    command(".open", "[FILE]", "Move to another database, a data file, or a new one in memory"),
    command(".output", "[FILE]", "Send results to a file, or to standard output again"),
    command(".pager", "[on|auto|off]", "Show all of the last result, or choose when to page"),
    command(".print", "TEXT", "Print the text"),
    command(".quit", "", "Leave"),
    command(".read", "FILE", "Run a script"),
    command(".schema", "[TABLE...]", "Print the statements that create the tables and views"),
    command(".tables", "[PATTERN]", "List the tables and views"),
    command(".timer", "on|off", "Print each statement's time on standard error"),
];

/// What a dot command leaves for the script runner to do.
pub enum FollowUp<'a> {
    Nothing,
    RunScript(&'a Path),
    RunText(String),
}

pub fn run<'a>(shell: &mut Shell, line: &'a str) -> ShellResult<FollowUp<'a>> {
    let (name, rest) =
        line.split_once(char::is_whitespace).map_or((line, ""), |(name, rest)| (name, rest.trim()));
    if name == ".print" {
        writeln!(shell.console, "{}", unquoted(rest))?;
        return Ok(FollowUp::Nothing);
    }
    // Out of habit, people end a dot command with a semicolon too.
    let name = name.trim_end_matches(';');
    let words = words(rest.trim_end_matches(';'))?;
    match (name, &words[..]) {
        (".bail", [switch @ ("on" | "off")]) => shell.keep_going = *switch == "off",
        (".chart", words) => chart::draw(shell.printer.last_result()?, words, &mut shell.console)?,
        (".connection", []) => {
            for number in shell.connection_numbers() {
                let mark = if number == shell.current { " (in use)" } else { "" };
                writeln!(shell.console, "{number}{mark}")?;
            }
        }
        (".connection", [number]) => shell.switch_to(number.parse().map_err(|_| misused(name))?)?,
        (".dump", names) => dump::dump(shell, names)?,
        (".edit", [] | [_]) => return edit(shell, words.first().copied()),
        (".help", []) => help(shell)?,
        (".import", [file, table]) => import(shell, file, table)?,
        (".layout", [table]) => layout::layout(shell, table)?,
        (".maxrows", ["all"]) => shell.printer.max_rows = None,
        (".maxrows", [count]) => {
            shell.printer.max_rows = Some(count.parse().map_err(|_| misused(name))?)
        }
        (".mode", []) => {
            let current = OutputFormat::NAMES
                .into_iter()
                .find(|(_, format)| *format == shell.printer.format_for(&shell.console));
            writeln!(shell.console, "{}", current.map_or("", |(name, _)| name))?;
        }
        (".mode", [format]) => {
            shell.printer.format = Some(OutputFormat::named(format).ok_or_else(|| misused(name))?)
        }
        (".once", [file]) => shell.printer.send_next_to(path(shell, file)?)?,
        (".open", [] | [":memory:"]) => shell.reopen(None)?,
        (".open", [file]) => shell.reopen(Some(path(shell, file)?))?,
        (".output", [] | ["stdout"]) => shell.console.redirect(None)?,
        (".output", [file]) => shell.console.redirect(Some(path(shell, file)?))?,
        (".pager", []) => {
            require_file_access(shell)?;
            shell.printer.page_last(&mut shell.console)?;
        }
        (".pager", ["on"]) => shell.printer.paging = Paging::On,
        (".pager", ["auto"]) => shell.printer.paging = Paging::Automatic,
        (".pager", ["off"]) => shell.printer.paging = Paging::Off,
        (".quit" | ".exit", []) => return Err(Failure::Quit),
        (".read", [file]) => return Ok(FollowUp::RunScript(path(shell, file)?)),
        (".schema", names) => dump::schema(shell, names)?,
        (".tables", []) => dump::tables(shell, "*")?,
        (".tables", [pattern]) => dump::tables(shell, pattern)?,
        (".timer", [switch @ ("on" | "off")]) => shell.timer = *switch == "on",
        _ => return Err(misused(name)),
    }
    Ok(FollowUp::Nothing)
}

fn edit<'a>(shell: &mut Shell, file: Option<&str>) -> ShellResult<FollowUp<'a>> {
    require_file_access(shell)?;
    shell.console.flush_for_message()?;
    let saved = match file {
        Some(file) => edit::edit_file(Path::new(file))?,
        None if shell.last_statement.is_empty() => edit::edit_text("")?,
        None => edit::edit_text(&format!("{};\n", shell.last_statement.trim_end()))?,
    };
    if saved.is_none() {
        failure::say("Nothing was saved, so nothing is run.");
    }
    shell.edited.clone_from(&saved);
    Ok(saved.map_or(FollowUp::Nothing, FollowUp::RunText))
}

/// The script that Hive's `SOURCE file;` names.
pub fn source_path(shell: &Shell, file: &str) -> ShellResult<PathBuf> {
    // Going through SQL fills in the variables.
    let file: String =
        shell.connection().query_row(&format!("SELECT '{}'", unquoted(file)), ())?.get(0)?;
    Ok(path(shell, &file)?.to_owned())
}

/// The usage of the command, or if there is no such command the nearest one.
fn misused(name: &str) -> Failure {
    let nearest = COMMANDS.iter().min_by_key(|command| strsim::osa_distance(command.name, name));
    Failure::Message(
        match nearest.filter(|command| strsim::osa_distance(command.name, name) <= 2) {
            Some(command) if command.name == name => format!("usage: {name} {}", command.arguments),
            Some(command) => format!("there is no command {name}; did you mean {}?", command.name),
            None => format!("there is no command {name}; .help lists them"),
        },
    )
}

/// The file's path, unless the shell may not name files.
fn path<'a>(shell: &Shell, file: &'a str) -> ShellResult<&'a Path> {
    require_file_access(shell)?;
    Ok(Path::new(file))
}

fn require_file_access(shell: &Shell) -> ShellResult {
    if !shell.options.file_access {
        return Err(Failure::Message("the database was opened without file access".into()));
    }
    Ok(())
}

fn unquoted(text: &str) -> &str {
    let within = |quote| {
        text.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote))
    };
    within('"').or_else(|| within('\'')).unwrap_or(text)
}

/// Splits at blanks, except those within quotes. Backticks stay, since they are part of a name in
/// SQL.
fn words(mut text: &str) -> ShellResult<Vec<&str>> {
    let mut words = Vec::new();
    while !text.is_empty() {
        let mut quote = None;
        let end = text.find(|c: char| {
            match quote {
                None if matches!(c, '"' | '\'' | '`') => quote = Some(c),
                Some(open) if open == c => quote = None,
                _ => {}
            }
            quote.is_none() && c.is_whitespace()
        });
        if let Some(quote) = quote {
            return Err(Failure::Message(format!("a {quote} is not closed")));
        }
        let (word, rest) = text.split_at(end.unwrap_or(text.len()));
        words.push(unquoted(word));
        text = rest.trim_start();
    }
    Ok(words)
}

fn help(shell: &mut Shell) -> ShellResult {
    const USAGE_WIDTH: usize = 20;
    for DotCommand { name, arguments, purpose } in COMMANDS {
        let usage = format!("{name} {arguments}");
        // A long usage has its purpose on the next line.
        let gap = if usage.len() < USAGE_WIDTH {
            String::new()
        } else {
            format!("\n{:USAGE_WIDTH$}", "")
        };
        writeln!(
            shell.console,
            "{}{gap}{purpose}",
            shell.console.style.bold(&format!("{usage:USAGE_WIDTH$}"))
        )?;
    }
    Ok(())
}

fn import(shell: &mut Shell, file: &str, table: &str) -> ShellResult {
    let file = crate::quote_string(file);
    // DESCRIBE succeeds if the table exists.
    let sql = match shell.connection().execute(&format!("DESCRIBE {table}"), ()) {
        Ok(_) => format!("COPY {table} FROM {file}"),
        Err(_) => format!("CREATE TABLE {table} AS SELECT * FROM {file}"),
    };
    shell.execute(&sql).map_err(Failure::without_position)
}
