//! Ending a program together with all that it has started.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};

/// A program and its descendants.
pub struct ProcessGroup {
    leader: u32,
}

impl ProcessGroup {
    /// Starts a program in a group of its own.
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        let child = command.process_group(0).spawn()?;
        let group = Self { leader: child.id() };
        Ok((child, group))
    }

    /// Kills the processes of the group, if there are any.
    pub fn kill(&self) {
        // SAFETY: the call takes no pointer.
        unsafe { libc::killpg(self.leader as libc::pid_t, libc::SIGKILL) };
    }
}
