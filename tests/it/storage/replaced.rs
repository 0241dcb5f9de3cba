//! A database file that is deleted, moved or written over while it is open.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use skep::Database;

use super::{file, noise};
use crate::common::{failure, rows, run};
use crate::transactions::assert_sound;

const SETUP: &str = "CREATE TABLE t AS SELECT n AS k FROM range(10) r(n)";

fn count(path: &Path) -> Vec<String> {
    let database = Database::open(path).unwrap();
    assert_sound(&database);
    rows(&database.connect(), "SELECT count(*) FROM t")
}

#[test]
fn no_write_is_acknowledged_once_the_path_leads_elsewhere() {
    type Mishap = fn(&Path);
    let mishaps: [(Mishap, &str); 5] = [
        (|path| fs::remove_file(path).unwrap(), "deleted or moved"),
        (|path| fs::remove_dir_all(path.parent().unwrap()).unwrap(), "deleted or moved"),
        (|path| fs::rename(path, path.with_extension("old")).unwrap(), "deleted or moved"),
        (|path| fs::rename(file(SETUP).1, path).unwrap(), "replaced"),
        (
            |path| {
                fs::hard_link(path, path.with_extension("old")).unwrap();
                fs::remove_file(path).unwrap();
                Database::open(path).unwrap();
            },
            "replaced",
        ),
    ];
    for (mishap, expected) in mishaps {
        let (_folder, path) = file(SETUP);
        let database = Database::open(&path).unwrap();
        let (pending, other) = (database.connect(), database.connect());
        run(&pending, "BEGIN; INSERT INTO t VALUES (10)");
        mishap(&path);
        assert!(failure(&pending, "COMMIT").message().contains(expected));
        for sql in ["INSERT INTO t VALUES (11)", "DROP TABLE t", "CREATE DATABASE d", "VACUUM"] {
            assert!(failure(&other, sql).message().contains(expected), "{sql}");
        }

        // What was committed before can still be saved.
        let rescue = tempfile::tempdir().unwrap();
        run(&other, &format!("VACUUM INTO '{}/saved.skep'", rescue.path().display()));
        assert_eq!(count(&rescue.path().join("saved.skep")), ["10"]);
    }
}

#[test]
fn a_moved_file_can_be_opened_by_its_new_name() {
    let (_folder, path) = file(SETUP);
    let stale = Database::open(&path).unwrap().connect();
    let moved = path.with_extension("moved");
    fs::rename(&path, &moved).unwrap();
    run(&Database::open(&moved).unwrap().connect(), "INSERT INTO t VALUES (10)");
    failure(&stale, "INSERT INTO t VALUES (11)");
    assert_eq!(count(&moved), ["11"]);
}

#[test]
fn a_symbolic_link_works_until_it_points_elsewhere() {
    let ((folder, path), (_other_folder, other)) = (file(SETUP), file(SETUP));
    let link = folder.path().join("link.skep");
    symlink(&path, &link).unwrap();
    let connection = Database::open(&link).unwrap().connect();
    run(&connection, "INSERT INTO t VALUES (10)");
    fs::remove_file(&link).unwrap();
    symlink(&other, &link).unwrap();
    assert!(failure(&connection, "INSERT INTO t VALUES (11)").message().contains("replaced"));
    assert_eq!([count(&path), count(&link)], [["11"], ["10"]]);
}

#[test]
fn a_file_that_is_copied_over_is_neither_committed_to_nor_damaged() {
    let longer_history =
        format!("CREATE TABLE u AS {}; DROP TABLE u; CREATE DATABASE d; {SETUP}", noise(9000, 0));
    let cases = [
        ("INSERT INTO t VALUES (10)", "INSERT INTO t VALUES (11)"),
        ("BEGIN; INSERT INTO t VALUES (10)", "COMMIT"),
        ("BEGIN; INSERT INTO t VALUES (10)", "INSERT INTO t VALUES (11); COMMIT"),
        ("BEGIN; DELETE FROM t WHERE k = 1", "COMMIT"),
    ];
    for (before, after) in cases {
        for other_setup in [SETUP, &longer_history] {
            let ((_folder, path), (_other_folder, other)) = (file(SETUP), file(other_setup));
            let connection = Database::open(&path).unwrap().connect();
            run(&connection, before);
            fs::copy(&other, &path).unwrap();
            match connection.execute_batch(after) {
                // Between transactions, a later commit of another database looks like another
                // process's.
                Ok(()) if !before.starts_with("BEGIN") => assert_eq!(count(&path), ["11"]),
                outcome => {
                    assert!(
                        outcome.unwrap_err().message().contains("replaced"),
                        "{before}; {after}"
                    );
                    drop(connection);
                    assert!(
                        fs::read(&path).unwrap() == fs::read(&other).unwrap(),
                        "{before}; {after}"
                    );
                }
            }
        }
    }
}

#[test]
fn a_restored_backup_can_be_opened_while_the_old_handle_lives() {
    let (_folder, path) = file(SETUP);
    let backup = fs::read(&path).unwrap();
    let stale = Database::open(&path).unwrap().connect();
    run(&stale, "INSERT INTO t VALUES (10), (11)");
    fs::write(&path, backup).unwrap();
    run(&Database::open(&path).unwrap().connect(), "INSERT INTO t VALUES (12)");
    assert_eq!(count(&path), ["11"]);
    failure(&stale, "INSERT INTO t VALUES (13)");
}
