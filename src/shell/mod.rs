//! The command line: scripts, the REPL, and `skep hive`, `advise`, `check`, `salvage`, `serve` and `test`.
//!
//! Invariants:
//! - Standard output holds results only, and is flushed after every statement and dot command.
//! - On standard error, an error's first line begins `Error: `, and a warning is one line that
//!   begins `Warning: `.

mod advise;
mod allocator;
mod arguments;
mod chart;
mod commands;
mod console;
mod data_file;
mod dump;
mod edit;
mod editor;
mod failure;
mod formats;
mod hive;
mod layout;
mod options;
mod pager;
mod printer;
mod repl;
mod runner;
#[cfg(feature = "server")]
mod serve;
mod signals;
mod slt;
mod state;
mod system;
mod table;
mod text;
mod words;

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use arguments::Command;
use failure::{Failure, ShellResult};
use options::{ScriptInput, ShellOptions};
use state::Shell;
use text::{counted, escape_controls};

/// The exit status of a process that SIGPIPE has ended: 128 + 13.
const CLOSED_PIPE_STATUS: u8 = 141;

/// Runs the program, and returns its exit status. It is public only for the binary and for the
/// Python package, and is no part of the API.
pub fn main(command_line: Vec<OsString>) -> u8 {
    failure::capture_panics();
    let run = || match arguments::parse(command_line)? {
        Command::Shell(options) => run_shell(options),
        Command::Advise(arguments) => advise::run(&arguments),
        Command::Check(path) => check(&path),
        Command::Salvage { damaged, new } => salvage(&damaged, &new),
        #[cfg(feature = "server")]
        Command::Serve(arguments) => serve::run(&arguments),
        Command::Test(options) => slt::run(&options),
    };
    let outcome = std::panic::catch_unwind(run).unwrap_or_else(|_| {
        Err(crate::Error::new(crate::ErrorKind::Internal, "internal error").into())
    });
    match outcome {
        Ok(()) | Err(Failure::Quit) => 0,
        Err(Failure::ClosedPipe) => CLOSED_PIPE_STATUS,
        Err(failure) => {
            failure.report(None);
            1
        }
    }
}

fn run_shell(options: ShellOptions) -> ShellResult {
    let mut shell = Shell::open(&options)?;
    shell.interrupt.listen()?;
    let outcome = options.inputs.iter().try_for_each(|input| match input {
        ScriptInput::Text(sql) => runner::run_script(&mut shell, &mut sql.as_bytes(), None),
        ScriptInput::File(path) => runner::run_file(&mut shell, path),
        ScriptInput::Standard if io::stdin().is_terminal() => repl::run(&mut shell),
        ScriptInput::Standard => {
            runner::run_script(&mut shell, &mut io::BufReader::new(io::stdin()), None)
        }
    });
    shell.interrupt.yield_to_signal();
    match outcome {
        Ok(()) | Err(Failure::Quit) => shell.close(),
        failure => failure,
    }
}

fn check(path: &Path) -> ShellResult {
    let report = crate::OpenOptions::new().read_only(true).open(path)?.check()?;
    if report.problems.is_empty() {
        return Ok(writeln!(io::stdout(), "ok")?);
    }
    for problem in report.problems {
        Failure::Message(problem).report(None);
    }
    failure::say("Hint: skep salvage DAMAGED NEW copies all that can be read into a new database");
    Err(Failure::Reported)
}

/// Fails if anything was lost, so that a script does not go on to replace the old file without
/// anyone noticing.
fn salvage(damaged: &Path, new: &Path) -> ShellResult {
    let report = crate::Database::salvage(damaged, new)?;
    let mut output = io::stdout().lock();
    for (label, lines) in [("Repaired", &report.repairs), ("Lost", &report.losses)] {
        for line in lines {
            writeln!(output, "{label}: {}", escape_controls(line))?;
        }
    }
    writeln!(
        output,
        "Saved: {} and {}",
        counted(report.tables, "table"),
        counted(report.rows, "row")
    )?;
    if report.losses.is_empty() {
        return Ok(());
    }
    Err(Failure::Message(format!(
        "not everything could be saved; {} holds the rest",
        new.display()
    )))
}
