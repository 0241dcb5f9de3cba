//! Keys and views under writers that run at once, whose commits share their syncs.

use std::thread;

use skep::{Database, ErrorKind};

use super::assert_sound;
use crate::common::{rows, run};

#[test]
fn each_key_has_one_winner_and_no_upsert_is_lost() {
    const WRITERS: usize = 4;
    const KEYS: i64 = 25;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.skep");
    let database = Database::open(&path).unwrap();
    run(
        &database.connect(),
        "CREATE TABLE claims (k BIGINT PRIMARY KEY); CREATE TABLE hits (k BIGINT PRIMARY KEY, n INT);
         CREATE MATERIALIZED VIEW tally AS SELECT k % 3 AS kind, count(*) AS n FROM claims GROUP BY k % 3",
    );
    let upsert = "INSERT INTO hits VALUES (? % 2, 1) ON CONFLICT DO UPDATE SET n = n + 1";
    let write = || {
        let connection = database.connect();
        let mut wins = 0;
        for key in 0..KEYS {
            match connection.execute("INSERT INTO claims VALUES (?)", [key]) {
                Ok(_) => wins += 1,
                Err(error) => assert_eq!(error.kind(), ErrorKind::Data, "{error}"),
            }
            connection.execute(upsert, [key]).unwrap();
        }
        wins
    };
    let wins: i64 = thread::scope(|scope| {
        let writers = [(); WRITERS].map(|()| scope.spawn(write));
        writers.map(|writer| writer.join().unwrap()).iter().sum()
    });
    assert_eq!(wins, KEYS);

    drop(database);
    let database = Database::open(&path).unwrap();
    let connection = database.connect();
    assert_eq!(rows(&connection, "SELECT * FROM tally ORDER BY 1"), ["0 9", "1 8", "2 8"]);
    assert_eq!(rows(&connection, "SELECT * FROM hits ORDER BY 1"), ["0 52", "1 48"]);
    assert_sound(&database);
}
