//! A shell that a signal ends leaves no unfinished file.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use super::Desk;
use crate::common::SKEP;

/// Starts the shell with `ignored` as the only one of its signals that is ignored, whatever the
/// tests inherited.
fn start(desk: &Desk, ignored: Option<i32>, arguments: &[&str]) -> Child {
    let set_signals = move || {
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            // SAFETY: neither action runs any code of ours.
            unsafe {
                libc::signal(
                    signal,
                    if ignored == Some(signal) { libc::SIG_IGN } else { libc::SIG_DFL },
                )
            };
        }
        Ok(())
    };
    let mut command = Command::new(SKEP);
    // SAFETY: `signal` may be called between fork and exec.
    unsafe { command.pre_exec(set_signals) };
    command.args(arguments).current_dir(desk.folder.path());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
}

fn send(child: &Child, signal: i32) {
    // SAFETY: the call takes no pointer, and the child has not been waited for, so the id is still
    // its own.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
}

fn ask(child: &mut Child, number: &str) -> String {
    writeln!(child.stdin.as_mut().unwrap(), "SELECT {number};").unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap()
}

#[test]
fn a_signal_removes_the_unfinished_output_and_keeps_the_old() {
    const ENDLESS: &str =
        "SELECT * FROM range(1000000000000) r(n) WHERE md5(CAST(n AS STRING)) < '001'";
    for (signal, sql) in [
        (libc::SIGTERM, format!("COPY ({ENDLESS}) TO 'x.csv'")),
        (libc::SIGHUP, format!("INSERT OVERWRITE DIRECTORY 'out' {ENDLESS}")),
        (libc::SIGINT, format!("INSERT OVERWRITE DIRECTORY 'new/out' {ENDLESS}")),
    ] {
        let desk = Desk::new("");
        desk.write("x.csv", "old");
        desk.write("out/000000_0", "old");
        let entries = || desk.folder.path().read_dir().unwrap().count();
        let mut child = start(
            &desk,
            None,
            &["--continue", "-e", &format!("{sql}; COPY (SELECT 1) TO 'later.csv'")],
        );
        let began = Instant::now();
        while entries() == 2 && began.elapsed() < Duration::from_secs(60) {
            std::thread::sleep(Duration::from_millis(5));
        }
        send(&child, signal);
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!(entries(), 2);
        assert_eq!([desk.read("x.csv"), desk.read("out/000000_0")], ["old", "old"]);
    }
}

#[test]
fn an_ignored_signal_stays_ignored_and_an_idle_shell_ends_at_once() {
    let desk = Desk::new("");
    let mut child = start(&desk, Some(libc::SIGHUP), &[]);
    assert_eq!(ask(&mut child, "1"), "1");
    send(&child, libc::SIGHUP);
    assert_eq!(ask(&mut child, "2"), "2");
    // Waiting would close standard input, which also ends the shell.
    let _input = child.stdin.take();
    send(&child, libc::SIGTERM);
    assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGTERM));
}
