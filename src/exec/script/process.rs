//! One running program.
//!
//! Invariant: dropping a [`Process`] ends the program and all that it has started.

use std::process::{Child, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;

use super::command;
use super::pipes::{PipeEvent, Pipes};
use crate::base::cancel::PendingCleanup;
use crate::base::error::{Error, Result, error};
use crate::base::os::ProcessGroup;
use crate::base::settings::keys::TASK_TIMEOUT;
use crate::exec::Execution;
use crate::plan::ScriptProgram;

/// The longest that one exchange waits.
const PAUSE: Duration = Duration::from_millis(20);

/// The same once every pipe has ended, when the program is about to exit.
const LAST_PAUSE: Duration = Duration::from_millis(1);

/// How much of the end of standard error is kept, for a message.
const ERROR_BYTES: usize = 4 << 10;

/// What came of one exchange.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// The program read or wrote something.
    Busy,
    Paused,
    /// It has succeeded, and all its output has been read.
    Ended,
}

pub struct Process {
    program: Arc<ScriptProgram>,
    child: Child,
    group: ProcessGroup,
    pipes: Pipes,
    output: Vec<u8>,
    errors: Vec<u8>,
    status: Option<ExitStatus>,
    /// How long it has been waited for since it last read or wrote, and the limit on that.
    silence: Duration,
    timeout: Option<Duration>,
    _folder: Option<TempDir>,
    _cleanup: PendingCleanup,
}

impl Process {
    pub fn start(program: &Arc<ScriptProgram>, execution: &Execution) -> Result<Self> {
        let cleanup = execution.cancel.pending_cleanup()?;
        let (mut command, folder) = command::prepare(program, &execution.settings)?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, group) = ProcessGroup::spawn(&mut command).map_err(|error| {
            Error::from(error)
                .context(format_args!("cannot start {program}"))
                .with_hint("it must be on the PATH, or be a file of ADD FILE that begins with #!")
        })?;
        let milliseconds = u64::try_from(execution.settings.value(TASK_TIMEOUT)).ok();
        let pipes = Pipes::of(&mut child).inspect_err(|_| group.kill())?;
        Ok(Self {
            program: program.clone(),
            child,
            group,
            pipes,
            output: Vec::new(),
            errors: Vec::new(),
            status: None,
            silence: Duration::ZERO,
            timeout: milliseconds.filter(|&limit| limit > 0).map(Duration::from_millis),
            _folder: folder,
            _cleanup: cleanup,
        })
    }

    /// Whether all that was given to `send` has been sent, and the program still reads.
    pub fn wants_input(&self) -> bool {
        self.pipes.wants_input()
    }

    pub fn send(&mut self, text: Vec<u8>) {
        self.pipes.send(text);
    }

    pub fn close_input(&mut self) {
        self.pipes.close_input();
    }

    /// What the program has written. The caller removes what it has used.
    pub fn output(&mut self) -> &mut Vec<u8> {
        &mut self.output
    }

    /// Waits briefly for the program, and moves what bytes can be moved. It fails if the program
    /// has failed, or has been silent for too long.
    pub fn exchange(&mut self) -> Result<Progress> {
        let pause = if self.pipes.has_output() { PAUSE } else { LAST_PAUSE };
        if let Some(event) = self.pipes.next_event(pause)? {
            match event {
                PipeEvent::Output(bytes) => self.output.extend(bytes),
                PipeEvent::Errors(bytes) => {
                    self.errors.extend(bytes);
                    self.errors.drain(..self.errors.len().saturating_sub(ERROR_BYTES));
                }
                _ => {}
            }
            self.silence = Duration::ZERO;
            return Ok(Progress::Busy);
        }

        if self.status.is_none() {
            self.status = self.child.try_wait()?;
            // What it has left running would keep the pipes open.
            if self.status.is_some() {
                self.group.kill();
            }
        }
        if let Some(status) = self.status.filter(|_| !self.pipes.has_output()) {
            if !status.success() {
                return Err(self.failure(&format!("failed ({status})")));
            }
            return Ok(Progress::Ended);
        }
        self.silence += pause;
        if let Some(timeout) = self.timeout.filter(|&timeout| self.silence > timeout) {
            let error = self.failure(&format!("neither read nor wrote for {timeout:?}"));
            return Err(error.with_hint(format!("{TASK_TIMEOUT} is the limit, in milliseconds")));
        }
        Ok(Progress::Paused)
    }

    /// The error that says what the program did, with the end of its standard error.
    fn failure(&self, what: &str) -> Error {
        let program = &self.program;
        match String::from_utf8_lossy(&self.errors).trim() {
            "" => error!(Io, "{program} {what}"),
            errors => error!(Io, "{program} {what}, and said: {errors}"),
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.status.is_none() {
            self.group.kill();
            // It has been killed, so there is no status worth reporting.
            let _ = self.child.wait();
        }
    }
}
