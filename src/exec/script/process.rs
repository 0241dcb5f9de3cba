//! One running program, and its three pipes.
//!
//! The pipes never block, and one thread serves them all. So a program that writes before it has
//! read everything cannot deadlock with skep, and a cancel is noticed within one pause.
//!
//! Invariant: dropping a [`Process`] ends the program and all that it has started.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use tempfile::TempDir;

use super::command;
use crate::base::cancel::PendingCleanup;
use crate::base::error::{Error, Result, error};
use crate::base::os;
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
    /// Each pipe is `None` once it has ended.
    stdin: Option<ChildStdin>,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    /// The text being sent, and how much of it has been.
    input: Vec<u8>,
    sent: usize,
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
        // In a group of its own, it can be ended together with its children.
        let mut child = command.process_group(0).spawn().map_err(|error| {
            Error::from(error)
                .context(format_args!("cannot start {program}"))
                .with_hint("it must be on the PATH, or be a file of ADD FILE that begins with #!")
        })?;
        let milliseconds = u64::try_from(execution.settings.value(TASK_TIMEOUT)).ok();
        let process = Self {
            program: program.clone(),
            stdin: child.stdin.take(),
            stdout: child.stdout.take(),
            stderr: child.stderr.take(),
            child,
            input: Vec::new(),
            sent: 0,
            output: Vec::new(),
            errors: Vec::new(),
            status: None,
            silence: Duration::ZERO,
            timeout: milliseconds.filter(|&limit| limit > 0).map(Duration::from_millis),
            _folder: folder,
            _cleanup: cleanup,
        };
        for (pipe, _) in process.open_pipes() {
            os::set_nonblocking(pipe)?;
        }
        Ok(process)
    }

    /// Whether all that was given to `send` has been sent, and the program still reads.
    pub fn wants_input(&self) -> bool {
        self.stdin.is_some() && self.sent == self.input.len()
    }

    pub fn send(&mut self, text: Vec<u8>) {
        self.input = text;
        self.sent = 0;
    }

    pub fn close_input(&mut self) {
        self.stdin = None;
    }

    /// What the program has written. The caller removes what it has used.
    pub fn output(&mut self) -> &mut Vec<u8> {
        &mut self.output
    }

    /// Waits briefly for the program, and moves what bytes can be moved. It fails if the program
    /// has failed, or has been silent for too long.
    pub fn exchange(&mut self) -> Result<Progress> {
        let pipes = self.open_pipes();
        let pause = if pipes.is_empty() { LAST_PAUSE } else { PAUSE };
        os::wait_for_any(&pipes, pause)?;
        let written = self.write_input()?;
        let read = read_some(&mut self.stdout, &mut self.output)?;
        let complained = read_some(&mut self.stderr, &mut self.errors)?;
        self.errors.drain(..self.errors.len().saturating_sub(ERROR_BYTES));
        if written + read + complained > 0 {
            self.silence = Duration::ZERO;
            return Ok(Progress::Busy);
        }

        if self.status.is_none() {
            self.status = self.child.try_wait()?;
            // What it has left running would keep the pipes open.
            if self.status.is_some() {
                os::kill_group(self.child.id());
            }
        }
        if let (Some(status), None, None) = (self.status, &self.stdout, &self.stderr) {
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

    fn open_pipes(&self) -> Vec<(std::os::fd::BorrowedFd<'_>, os::Readiness)> {
        let stdin = self.stdin.as_ref().map(|pipe| (pipe.as_fd(), os::Readiness::Writable));
        let stdout = self.stdout.as_ref().map(|pipe| (pipe.as_fd(), os::Readiness::Readable));
        let stderr = self.stderr.as_ref().map(|pipe| (pipe.as_fd(), os::Readiness::Readable));
        [stdin, stdout, stderr].into_iter().flatten().collect()
    }

    /// Returns the number of bytes written.
    fn write_input(&mut self) -> io::Result<usize> {
        let Some(stdin) = &mut self.stdin else { return Ok(0) };
        match stdin.write(&self.input[self.sent..]) {
            Ok(count) => {
                self.sent += count;
                return Ok(count);
            }
            // A program may stop reading, as `head` does. Its exit status says whether that is bad.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => self.stdin = None,
            Err(error) if is_not_ready(&error) => {}
            Err(error) => return Err(error),
        }
        Ok(0)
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
            os::kill_group(self.child.id());
            // It has been killed, so there is no status worth reporting.
            let _ = self.child.wait();
        }
    }
}

/// Appends what a pipe has ready, and closes the pipe at its end. Returns the number of bytes.
fn read_some(pipe: &mut Option<impl Read>, bytes: &mut Vec<u8>) -> io::Result<usize> {
    let Some(open) = pipe else { return Ok(0) };
    let mut buffer = [0; 32 << 10];
    match open.read(&mut buffer) {
        Ok(0) => *pipe = None,
        Ok(count) => {
            bytes.extend_from_slice(&buffer[..count]);
            return Ok(count);
        }
        Err(error) if is_not_ready(&error) => {}
        Err(error) => return Err(error),
    }
    Ok(0)
}

fn is_not_ready(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}
