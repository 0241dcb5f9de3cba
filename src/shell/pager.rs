//! Sends output through a pager.

use std::io;
use std::process::{Command, Stdio};

use super::console::Console;
use super::failure::{Failure, ShellResult};
use super::system::command_line;

/// When a result goes to the pager.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Paging {
    Off,
    /// If it is longer than the screen, and its middle is not left out.
    Automatic,
    /// If it does not fit the screen. Nothing is left out.
    On,
}

/// Has `print` write to the pager, which is `SKEP_PAGER`, `PAGER` or else `less`.
pub fn page(console: &mut Console, print: impl FnOnce(&mut Console) -> ShellResult) -> ShellResult {
    let named =
        |variable| std::env::var(variable).ok().filter(|program| !program.trim().is_empty());
    let mut command = named("SKEP_PAGER")
        .or_else(|| named("PAGER"))
        .map_or_else(|| Command::new("less"), |it| command_line(&it));
    if std::env::var_os("LESS").is_none() {
        // Long lines scroll sideways, colours show, and what fits the screen stays on it.
        command.env("LESS", "-SRFX");
    }
    console.flush_for_message()?;
    let mut pager = match command.stdin(Stdio::piped()).spawn() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return print(console),
        started => started?,
    };
    let mut piped = console.through(pager.stdin.take().expect("its input is piped"));
    let printed = print(&mut piped).and_then(|()| Ok(piped.flush_for_message()?));
    drop(piped);
    let status = pager.wait()?;
    match printed {
        Ok(()) | Err(Failure::ClosedPipe) if status.code().is_some_and(|code| code != 0) => Err(
            Failure::Message(format!("the pager failed ({status}); .pager off does without it")),
        ),
        // The person has left the pager before the end.
        Err(Failure::ClosedPipe) => Ok(()),
        printed => printed,
    }
}
