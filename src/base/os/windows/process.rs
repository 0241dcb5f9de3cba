//! Ending a program together with all that it has started.

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::process::{Child, Command};
use std::ptr::null;

use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, TerminateJobObject,
};

use super::status::checked;

/// A program and its descendants: a job object.
pub struct ProcessGroup {
    job: OwnedHandle,
}

impl ProcessGroup {
    /// Starts a program in a group of its own.
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Self)> {
        // SAFETY: both pointers may be null, for a job with default rights and no name.
        let job = unsafe { CreateJobObjectW(null(), null()) };
        if job.is_null() {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the handle is new, and nothing else owns it.
        let job = unsafe { OwnedHandle::from_raw_handle(job) };
        let mut child = command.spawn()?;
        // SAFETY: both handles are open.
        let joined =
            unsafe { AssignProcessToJobObject(job.as_raw_handle(), child.as_raw_handle()) };
        // A program that has ended already cannot join, and need not.
        if let Err(error) = checked(joined)
            && child.try_wait()?.is_none()
        {
            child.kill()?;
            return Err(error);
        }
        Ok((child, Self { job }))
    }

    /// Kills the processes of the group, if there are any.
    pub fn kill(&self) {
        // SAFETY: the handle is open, and the call takes no pointer.
        unsafe { TerminateJobObject(self.job.as_raw_handle(), 1) };
    }
}
