//! The interactive loop: prompt, history and Ctrl-C.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use rustyline::config::{Behavior, CompletionType, Config};
use rustyline::error::ReadlineError;

use super::editor::SqlHelper;
use super::failure::{self, Failure, ShellResult};
use super::runner;
use super::state::Shell;
use super::text::{Palette, escape_controls};

const HISTORY_ENTRIES: usize = 5000;

pub fn run(shell: &mut Shell) -> ShellResult {
    // With results going elsewhere, the prompt must not go with them.
    let behavior = if io::stdout().is_terminal() { Behavior::Stdio } else { Behavior::PreferTerm };
    let config = Config::builder().behavior(behavior).completion_type(CompletionType::List);
    let mut editor =
        rustyline::Editor::with_config(config.max_history_size(HISTORY_ENTRIES)?.build())?;
    editor.set_helper(Some(SqlHelper::new(shell.connection(), Palette::of(&io::stderr()))?));
    // History is a convenience: a file that cannot be read or written is no reason to stop.
    let history = history_file();
    if let Some(path) = &history {
        let _ = editor.load_history(path);
    }
    shell.interrupt.return_to_prompt();
    greet(shell);
    shell.interactive = true;
    let outcome = loop {
        // The last entry may have switched to another connection.
        if let Some(assistant) = editor.helper_mut() {
            assistant.follow(shell.connection())?;
        }
        let entry = match editor.readline(&prompt(shell)) {
            Ok(entry) => entry,
            Err(ReadlineError::Interrupted | ReadlineError::Signal(_)) => continue,
            Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                Failure::Message("the input is not UTF-8".into()).report(None);
                continue;
            }
            Err(ReadlineError::Eof) => break Ok(()),
            Err(error) => break Err(error.into()),
        };
        let mut remember = |entry: &str| -> ShellResult {
            let is_new = editor.add_history_entry(entry.trim_end())?;
            if is_new && let Some(path) = &history {
                let _ = editor.append_history(path);
            }
            Ok(())
        };
        remember(&entry)?;
        shell.interrupt.clear();
        match runner::run_script(shell, &mut entry.as_bytes(), None) {
            Err(failure @ (Failure::Quit | Failure::ClosedPipe)) => break Err(failure),
            Err(failure) => failure.report(None),
            Ok(()) => {}
        }
        shell.edited.take().as_deref().map(remember).transpose()?;
    };
    // The person saw each error as it came, so none of them sets the exit status.
    shell.has_failed = false;
    outcome
}

impl From<ReadlineError> for Failure {
    fn from(error: ReadlineError) -> Self {
        Self::Message(format!("the terminal: {error}"))
    }
}

/// `SKEP_HISTORY`, or else `~/.skep_history`. An empty `SKEP_HISTORY` turns the history file off.
fn history_file() -> Option<PathBuf> {
    let chosen = std::env::var_os("SKEP_HISTORY").map(PathBuf::from);
    chosen
        .or_else(|| Some(std::env::home_dir()?.join(".skep_history")))
        .filter(|path| !path.as_os_str().is_empty())
}

fn greet(shell: &Shell) {
    let place = match shell.options.database.as_deref().filter(|path| *path != ":memory:") {
        Some(path) if let Some(file) = &shell.data_file => {
            let path = path.to_string_lossy();
            format!(
                "in memory, with {} as the table {}",
                escape_controls(&path),
                crate::quote_name(&file.table)
            )
        }
        Some(path) => format!("on {}", escape_controls(&path.to_string_lossy())),
        None => "in memory (.open FILE to keep your tables)".into(),
    };
    let greeting = format!(
        "skep {}, {place}\nEnd a statement with ; and type .help for commands.",
        env!("CARGO_PKG_VERSION")
    );
    failure::say(&Palette::of(&io::stderr()).dim(&greeting));
}

/// `skep> `, with the connection, the database and an open transaction where they are not the
/// usual: `skep[1]:sales*> `.
fn prompt(shell: &Shell) -> String {
    let connection =
        if shell.current == 0 { String::new() } else { format!("[{}]", shell.current) };
    let database = shell.current_database().ok().filter(|name| name != "default");
    let database = database.map(|name| format!(":{}", escape_controls(&name))).unwrap_or_default();
    let transaction = if shell.connection().in_transaction() { "*" } else { "" };
    format!("skep{connection}{database}{transaction}> ")
}
