//! What the tests share.

#![allow(dead_code)]

use std::process::Command;

use skep::{Connection, Database, Error};

/// The path of the `skep` binary.
#[cfg(feature = "shell")]
pub const SKEP: &str = env!("CARGO_BIN_EXE_skep");

/// A command for a program of this build. Under an emulator, `SKEP_TEST_RUNNER` names that.
pub fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let Some(runner) = std::env::var_os("SKEP_TEST_RUNNER") else { return Command::new(program) };
    let mut command = Command::new(runner);
    command.arg(program);
    command
}

/// A connection to a new database in memory, on which `setup` has run.
#[track_caller]
pub fn memory(setup: &str) -> Connection {
    let connection = Database::open_in_memory().unwrap().connect();
    run(&connection, setup);
    connection
}

/// Runs statements that must succeed.
#[track_caller]
pub fn run(connection: &Connection, sql: &str) {
    if let Err(error) = connection.execute_batch(sql) {
        panic!("{error}\nin: {sql}");
    }
}

/// A query's rows as Hive prints them, with a space between values.
#[track_caller]
pub fn rows(connection: &Connection, sql: &str) -> Vec<String> {
    match try_rows(connection, sql) {
        Ok(rows) => rows,
        Err(error) => panic!("{error}\nin: {sql}"),
    }
}

/// Like [`rows`], for a query that may fail.
pub fn try_rows(connection: &Connection, sql: &str) -> skep::Result<Vec<String>> {
    let line = |row: skep::Row| {
        (0..row.columns().len()).map(|column| row.text(column)).collect::<Result<Vec<_>, _>>()
    };
    connection.query(sql, ())?.map(|row| Ok(line(row?)?.join(" "))).collect()
}

/// The error of a statement that must fail.
#[track_caller]
pub fn failure(connection: &Connection, sql: &str) -> Error {
    match connection.execute_batch(sql) {
        Ok(()) => panic!("this succeeded: {sql}"),
        Err(error) => error,
    }
}

/// For a test that changes its process. Unless this is that process, it runs the test in a new one
/// and returns false.
#[track_caller]
pub fn is_in_own_process() -> bool {
    const IN_CHILD: &str = "SKEP_TEST_IS_ALONE";
    if std::env::var_os(IN_CHILD).is_some() {
        return true;
    }
    let name = std::thread::current().name().unwrap().to_owned();
    let mut child = command(std::env::current_exe().unwrap());
    let output = child.args(["--exact", &name, "--nocapture"]).env(IN_CHILD, "1").output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(
        stdout.contains(" 1 passed"),
        "{}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    false
}

/// What a run of the binary came to.
#[derive(Debug)]
pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Runs the binary in `folder`, with `input` as its standard input.
#[cfg(feature = "shell")]
pub fn shell(folder: &std::path::Path, arguments: &[&str], input: &str) -> Run {
    use std::io::{Seek, Write};

    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).unwrap();
    let output = command(SKEP).args(arguments).current_dir(folder).stdin(stdin).output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Run { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}
