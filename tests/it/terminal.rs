//! The REPL, through a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::ptr::null_mut;

use crate::common::SKEP;

const COLUMNS: u16 = 60;

/// Only a test that has failed waits this long.
const PATIENCE_MILLIS: i32 = 120_000;

/// The editor asks for this mode each time that it starts to read.
const READY: &str = "\x1b[?2004h";

struct Terminal {
    keyboard_and_screen: File,
    child: Child,
    unread: Vec<u8>,
}

impl Terminal {
    fn start(environment: &[(&str, &str)]) -> Self {
        let mut size = libc::winsize { ws_row: 50, ws_col: COLUMNS, ws_xpixel: 0, ws_ypixel: 0 };
        let (mut ours, mut theirs) = (0, 0);
        // SAFETY: the pointers are valid for the call, which on success gives two descriptors that
        // nothing else owns.
        let (ours, theirs) = unsafe {
            assert_eq!(
                libc::openpty(&mut ours, &mut theirs, null_mut(), null_mut(), &raw mut size),
                0
            );
            for descriptor in [ours, theirs] {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            (File::from_raw_fd(ours), File::from_raw_fd(theirs))
        };
        let mut command = Command::new(SKEP);
        command
            .env("TERM", "xterm")
            .env("SKEP_HISTORY", "")
            .env("NO_COLOR", "1")
            .envs(environment.iter().copied());
        command
            .stdin(theirs.try_clone().unwrap())
            .stdout(theirs.try_clone().unwrap())
            .stderr(theirs);
        // SAFETY: both calls are safe between fork and exec. They make the terminal the child's
        // own, so that Ctrl-C reaches it.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY as _, 0);
                Ok(())
            });
        }
        let mut terminal =
            Self { keyboard_and_screen: ours, child: command.spawn().unwrap(), unread: Vec::new() };
        terminal.expect(READY);
        terminal
    }

    fn press(&mut self, keys: &str) {
        self.keyboard_and_screen.write_all(keys.as_bytes()).unwrap();
    }

    /// All that is shown up to and including `text`.
    #[track_caller]
    fn expect(&mut self, text: &str) -> String {
        loop {
            if let Some(at) =
                self.unread.windows(text.len()).position(|window| window == text.as_bytes())
            {
                return String::from_utf8(self.unread.drain(..at + text.len()).collect()).unwrap();
            }
            let mut wait = libc::pollfd {
                fd: self.keyboard_and_screen.as_raw_fd(),
                events: libc::POLLIN,
                revents: 0,
            };
            // SAFETY: the pointer is to one valid entry.
            let is_ready = unsafe { libc::poll(&mut wait, 1, PATIENCE_MILLIS) } > 0;
            let mut bytes = [0; 4096];
            let count =
                if is_ready { self.keyboard_and_screen.read(&mut bytes).unwrap_or(0) } else { 0 };
            assert!(count > 0, "no {text:?} in {:?}", String::from_utf8_lossy(&self.unread));
            self.unread.extend(&bytes[..count]);
        }
    }

    /// Types an entry, and returns all that is shown until the next prompt.
    #[track_caller]
    fn enter(&mut self, keys: &str) -> String {
        self.press(&format!("{keys}\r"));
        self.expect(READY)
    }

    fn leave(mut self) {
        self.press("\x04");
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn history_recalls_a_whole_statement_even_in_the_next_session() {
    let folder = tempfile::tempdir().unwrap();
    let history = folder.path().join("history");
    let environment = [("SKEP_HISTORY", history.to_str().unwrap())];
    let mut terminal = Terminal::start(&environment);
    assert!(terminal.enter("SELECT 6 -- not yet;\r* 7 AS answer;").contains("│     42 │"));
    terminal.leave();
    assert!(Terminal::start(&environment).enter("\x1b[A").contains("│     42 │"));
}

#[test]
fn an_error_keeps_the_prompt_which_shows_where_one_is() {
    let mut terminal = Terminal::start(&[]);
    assert!(terminal.enter("SELEC 1;").contains("Error: "));
    terminal.enter("CREATE DATABASE sales; USE sales; BEGIN;");
    terminal.expect("skep:sales*> ");
    terminal.enter(".connection 2");
    terminal.expect("skep[2]> ");
    terminal.leave();
}

#[test]
fn tab_completes_keywords_tables_columns_functions_settings_and_commands() {
    let mut terminal = Terminal::start(&[]);
    terminal.enter("CREATE TABLE honeycombs AS SELECT 5 AS hexagon_count;");
    assert!(terminal.enter("SELE\t greate\thexagon_\t, 77) AS n FROM hon\t;").contains("│  77 │"));
    assert!(terminal.enter("SET join_s\t;").contains("join_strategy=auto"));
    assert!(terminal.enter(".sche\t hon\t").contains("CREATE TABLE `honeycombs`"));
}

#[test]
fn a_large_result_is_fitted_to_the_screen() {
    let mut terminal = Terminal::start(&[]);
    let wide = (0..12).map(|number| format!("n AS column_{number}")).collect::<Vec<_>>().join(", ");
    let screen =
        terminal.enter(&format!("SELECT repeat('蜂', 99) AS bees, {wide} FROM range(1000) r(n);"));
    let rows: Vec<_> = screen.lines().filter(|line| line.starts_with('│')).collect();
    let width = |line: &str| line.chars().count() + line.matches('蜂').count();
    assert!(
        rows.len() == 2 + 40 + 1 && rows.iter().all(|row| width(row) == width(rows[0])),
        "{screen}"
    );
    assert!(
        width(rows[0]) <= COLUMNS.into()
            && rows[42].contains("999")
            && screen.contains("1,000 rows (40 shown"),
        "{screen}"
    );
}

#[test]
fn long_work_shows_progress_and_ctrl_c_cancels_it() {
    let mut terminal = Terminal::start(&[]);
    terminal.press("SELECT max(a.n ^ b.n) FROM range(10000000) a(n), range(100000) b(n); SELECT 'never' || 'run';\r");
    terminal.expect(" s\x1b[K");
    terminal.press("\x03");
    let screen = terminal.expect(READY);
    assert!(
        screen.contains("Error: the statement was cancelled") && !screen.contains("neverrun"),
        "{screen}"
    );
    terminal.press("SELECT 'abandoned\x03");
    terminal.expect(READY);
    assert!(terminal.enter("SELECT 6 * 7;").contains("42"));
}

#[test]
fn keywords_are_coloured_unless_that_is_refused() {
    let colored = "\x1b[36mSELECT\x1b[0m \x1b[32m'a'\x1b[0m";
    assert!(Terminal::start(&[("NO_COLOR", "")]).enter("SELECT 'a';").contains(colored));
    assert!(!Terminal::start(&[]).enter("SELECT 'a';").contains("\x1b[0m"));
}

#[test]
fn lines_typed_ahead_are_not_lost() {
    let mut terminal = Terminal::start(&[]);
    terminal.press("SELECT 1;\rSELECT 6 * 7 AS n;\r");
    terminal.expect("│  42 │");
}

#[test]
fn an_unnamed_column_is_headed_by_its_expression() {
    let mut terminal = Terminal::start(&[]);
    let shown = terminal.enter("SELECT 1 +\r2, *, max(n) OVER () FROM (SELECT 7 AS n, 8) t;");
    assert!(shown.contains("│ 1 + 2 │   n │ _c1 │ max(n) OVER () │"), "{shown}");
    terminal.enter(".mode csv");
    assert!(terminal.enter("SELECT 1 + 2;").contains("_c0"));
    terminal.leave();
}

#[test]
fn the_pager_gets_all_of_what_does_not_fit() {
    const LONG: &str = "SELECT n FROM range(100) r(n);";
    let mut terminal = Terminal::start(&[("SKEP_PAGER", "sed 's/^/paged:/'")]);
    let shortened = terminal.enter(LONG);
    assert!(shortened.contains(".pager shows all") && !shortened.contains("paged:"));
    assert!(terminal.enter(".pager").contains("paged:│     50 │"));
    terminal.enter(".pager on");
    assert!(terminal.enter(LONG).contains("paged:│     50 │"));
    assert!(
        terminal
            .enter("SELECT repeat('w', 100);")
            .contains(&format!("paged:│ {} │", "w".repeat(100)))
    );
    assert!(!terminal.enter("SELECT 1;").contains("paged:"));
    terminal.leave();

    // Leaving the pager early ends the statement, and not the shell.
    let mut terminal = Terminal::start(&[("SKEP_PAGER", "head -n 1")]);
    terminal.enter(".mode line");
    assert!(!terminal.enter("SELECT n FROM range(1000000000000) r(n);").contains("Error"));
    terminal.leave();
}

#[test]
fn an_edited_statement_runs_only_if_it_was_saved() {
    let mut terminal = Terminal::start(&[("VISUAL", "sed -i.old s/6/7/")]);
    terminal.enter("SELECT 6 * 8 AS n;");
    assert!(terminal.enter(".edit").contains("│  56 │"));
    assert!(terminal.enter("\x1b[A").contains("SELECT 7 * 8"));
    terminal.leave();

    let mut terminal = Terminal::start(&[("VISUAL", "true")]);
    terminal.enter("SELECT 6 * 8 AS n;");
    assert!(terminal.enter(".edit").contains("Nothing was saved"));
    terminal.leave();
}
