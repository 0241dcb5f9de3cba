//! Runs scripts: reads lines, tells statements from dot commands, and prints what comes of each.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::Instant;

use crate::{ErrorKind, Position, Script};

use super::commands::{self, FollowUp};
use super::failure::{self, Failure, ScriptLocation, ShellResult};
use super::state::Shell;

/// Scripts may `.read` each other to this depth.
const MAX_SCRIPT_DEPTH: usize = 32;

pub fn run_file(shell: &mut Shell, path: &Path) -> ShellResult {
    if shell.script_depth == MAX_SCRIPT_DEPTH {
        return Err(Failure::in_file(
            path,
            format!("scripts read each other more than {MAX_SCRIPT_DEPTH} deep"),
        ));
    }
    let file = File::open(path).map_err(|error| Failure::in_file(path, error))?;
    shell.script_depth += 1;
    let outcome = run_script(shell, &mut BufReader::new(file), Some(path));
    shell.script_depth -= 1;
    outcome
}

/// Runs each statement as soon as its line has been read.
pub fn run_script(shell: &mut Shell, input: &mut dyn BufRead, file: Option<&Path>) -> ShellResult {
    let name = file.unwrap_or("standard input".as_ref());
    let mut script = Script::new();
    let mut bytes = Vec::new();
    for number in 1.. {
        bytes.clear();
        let read =
            input.read_until(b'\n', &mut bytes).map_err(|error| Failure::in_file(name, error))?;
        if read == 0 {
            break;
        }
        // Without this line there is no telling where statements end, so not even --continue goes
        // on.
        let Ok(line) = str::from_utf8(&bytes) else {
            let advice = "convert the script, for example with iconv -f windows-1252 -t utf-8";
            return Err(Failure::in_file(
                name,
                format!("line {number} is not valid UTF-8; {advice}"),
            ));
        };
        let text = line.trim_start_matches('\u{feff}').trim();
        if script.is_between_statements() && text.starts_with('.') {
            // An empty line in the command's place keeps the line numbers of later statements
            // right.
            script.push("\n");
            let outcome = run_dot_command(shell, text);
            conclude(shell, outcome, &ScriptLocation { file, text, line: number, column: 1 })?;
        } else {
            for statement in script.push(line) {
                run_statement(shell, statement, file)?;
            }
        }
    }
    script.finish().map_or(Ok(()), |statement| run_statement(shell, statement, file))
}

fn run_dot_command(shell: &mut Shell, line: &str) -> ShellResult {
    match commands::run(shell, line)? {
        FollowUp::Nothing => Ok(()),
        FollowUp::RunScript(path) => run_file(shell, path),
        FollowUp::RunText(text) => run_script(shell, &mut text.as_bytes(), None),
    }
}

fn run_statement(
    shell: &mut Shell,
    (sql, start): (String, Position),
    file: Option<&Path>,
) -> ShellResult {
    let source = ScriptLocation { file, text: &sql, line: start.line, column: start.column };
    // QUIT, EXIT and SOURCE belong to Hive's command line, and are not SQL.
    let (keyword, rest) =
        sql.trim_end().split_once(char::is_whitespace).unwrap_or((sql.trim_end(), ""));
    match keyword.to_ascii_lowercase().as_str() {
        "quit" | "exit" if rest.is_empty() => return Err(Failure::Quit),
        "source" => {
            let outcome =
                commands::source_path(shell, rest.trim()).and_then(|path| run_file(shell, &path));
            return conclude(shell, outcome, &source);
        }
        _ => {}
    }
    let began = Instant::now();
    let outcome = shell.execute(&sql);
    let concluded = conclude(shell, outcome, &source);
    if shell.timer {
        failure::say(&format!("Run Time: real {:.6}", began.elapsed().as_secs_f64()));
    }
    concluded
}

/// Flushes the output and reports warnings and any error. It fails if the script must stop.
fn conclude(shell: &mut Shell, outcome: ShellResult, source: &ScriptLocation) -> ShellResult {
    let outcome = outcome.and(shell.console.flush_for_message().map_err(Failure::from));
    for warning in shell.connection().take_warnings() {
        if shell.options.chatter.warnings {
            failure::warn(&warning);
        }
    }
    match outcome {
        Ok(()) | Err(Failure::Quit | Failure::ClosedPipe) => outcome,
        Err(Failure::Database(error))
            if error.kind() == ErrorKind::ClosedPipe && !shell.interactive =>
        {
            Err(Failure::ClosedPipe)
        }
        Err(failure) => {
            failure.report(Some(source));
            shell.has_failed = true;
            let keeps_going = shell.keep_going || shell.is_set("hive.cli.errors.ignore");
            if keeps_going && shell.interrupt.check().is_ok() {
                Ok(())
            } else {
                Err(Failure::Reported)
            }
        }
    }
}
