//! How each operating system asks a process to stop, and runs a command line.

pub use this_system::{DEFAULT_EDITOR, Signal, command_line, command_line_on, on_signal};

#[cfg(unix)]
mod this_system {
    use std::io::{self, IsTerminal};
    use std::path::Path;
    use std::process::Command;

    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    use signal_hook::iterator::Signals;

    pub const DEFAULT_EDITOR: &str = "vi";

    /// A program with its arguments, as a person would type them.
    pub fn command_line(line: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", line]);
        command
    }

    /// The same with a path after them, which is not read as part of the line.
    pub fn command_line_on(line: &str, path: &Path) -> Command {
        let mut command = command_line(&format!("{line} \"$1\""));
        command.arg("sh").arg(path);
        command
    }

    /// SIGINT, SIGTERM or SIGHUP.
    #[derive(Clone, Copy)]
    pub struct Signal(i32);

    impl Signal {
        pub fn is_ctrl_c(self) -> bool {
            self.0 == SIGINT
        }

        /// Ends the process so that its parent sees that this signal did.
        pub fn end_process(self) {
            let _ = signal_hook::low_level::emulate_default_handler(self.0);
        }
    }

    /// Has `handler` called, on a thread of its own, for each signal.
    pub fn on_signal(handler: impl Fn(Signal) + Send + 'static) -> io::Result<()> {
        // What the parent set to be ignored, as `nohup` does, stays so. A person can always press
        // Ctrl-C.
        let is_wanted =
            |&signal: &i32| !is_ignored(signal) || (signal == SIGINT && io::stdin().is_terminal());
        let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP].into_iter().filter(is_wanted))?;
        let watch = move || signals.forever().map(Signal).for_each(handler);
        std::thread::Builder::new().name("skep-signals".into()).spawn(watch).map(drop)
    }

    #[allow(unsafe_code)]
    fn is_ignored(signal: i32) -> bool {
        // SAFETY: zero is valid for every field of `sigaction`. With no new action, the call only
        // fills in the old one.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
                && action.sa_sigaction == libc::SIG_IGN
        }
    }
}

#[cfg(windows)]
mod this_system {
    use std::io;
    use std::os::windows::process::CommandExt;
    use std::path::Path;
    use std::process::Command;

    pub const DEFAULT_EDITOR: &str = "notepad";

    /// A program with its arguments, as a person would type them.
    pub fn command_line(line: &str) -> Command {
        let mut command = Command::new("cmd");
        command.raw_arg(format!("/S /C \"{line}\""));
        command
    }

    /// The same with a path after them, which is not read as part of the line.
    pub fn command_line_on(line: &str, path: &Path) -> Command {
        let mut command = command_line(&format!("{line} \"%SKEP_FILE%\""));
        command.env("SKEP_FILE", path);
        command
    }

    /// `STATUS_CONTROL_C_EXIT`, with which Windows itself would end the process.
    const INTERRUPTED_STATUS: u32 = 0xC000_013A;

    /// Ctrl-C or Ctrl-Break.
    #[derive(Clone, Copy)]
    pub struct Signal;

    impl Signal {
        pub fn is_ctrl_c(self) -> bool {
            true
        }

        pub fn end_process(self) {
            std::process::exit(INTERRUPTED_STATUS as i32);
        }
    }

    /// Has `handler` called, on a thread of its own, for each signal.
    pub fn on_signal(handler: impl Fn(Signal) + Send + 'static) -> io::Result<()> {
        ctrlc::set_handler(move || handler(Signal)).map_err(io::Error::other)
    }
}
