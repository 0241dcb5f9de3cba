//! Hadoop's file commands.

use super::Cluster;
use crate::common::{failure, rows, run};

#[test]
fn the_commands_work_below_the_root() {
    let cluster = Cluster::with_scripts("");
    std::fs::write(cluster.outside.path().join("a.txt"), "one\n").unwrap();
    run(
        &cluster.connection,
        "dfs -mkdir -p /in/day /gone;
         dfs -put ${outside}/a.txt /in/day;
         dfs -put -f ${outside}/a.txt hdfs://host/in/day/a.txt;
         dfs -cp /in/day /copy;
         dfs -mv /copy/a.txt /in/day/b.txt;
         dfs -touchz /in/day/_SUCCESS;
         dfs -chmod -R 777 /in;
         dfs -test -d /in;
         dfs -getmerge /in/day ${outside}/merged;
         dfs -rmdir /gone; dfs -rm -r -f -skipTrash /copy /never/*",
    );
    assert_eq!(cluster.files(), ["in/day/_SUCCESS", "in/day/a.txt", "in/day/b.txt"]);
    assert_eq!(
        std::fs::read_to_string(cluster.outside.path().join("merged")).unwrap(),
        "one\none\n"
    );
    assert_eq!(rows(&cluster.connection, "dfs -cat /in/*/*.txt"), ["one", "one"]);
    assert_eq!(rows(&cluster.connection, "dfs -du -s /in"), ["8  /in"]);
    let listing = rows(&cluster.connection, "dfs -ls /in/day");
    assert_eq!(listing[0], "Found 3 items");
    assert!(listing[2].starts_with("-rw") && listing[2].ends_with(" /in/day/a.txt"), "{listing:?}");
}

#[test]
fn nothing_is_harmed_that_should_not_be() {
    let cluster = Cluster::with_scripts("");
    cluster.write("in/a.txt", "a");
    cluster.write("in/b.txt", "b");
    skep::Database::open(cluster.path("in/w.skep"))
        .unwrap()
        .connect()
        .execute("CREATE TABLE t (n INT)", ())
        .unwrap();
    std::fs::write(cluster.outside.path().join("mine"), "mine").unwrap();
    std::os::unix::fs::symlink(cluster.outside.path(), cluster.path("link")).unwrap();
    let refusals = [
        ("dfs -rm -r /", "root cannot be deleted"),
        ("dfs -rm -r /../mine", "leads out of fs_root"),
        ("dfs -rm /li*/mine", "leads out of fs_root"),
        ("dfs -cat /link/mine", "leads out of fs_root"),
        ("dfs -rm file://${outside}/mine", "outside fs_root"),
        ("dfs -rm -r /in", "is a skep database"),
        ("dfs -rm /in", "is a folder"),
        ("dfs -rm /nothing", "no such file"),
        ("dfs -cp /in/a.txt /in/b.txt", "exists already"),
        ("dfs -mv /in/a.txt /in/b.txt", "exists already"),
        ("dfs -get -f /in/a.txt ${outside}/mine", "exists already"),
        ("dfs -test -e /nothing", "does not hold"),
        ("dfs -frobnicate /", "no such command"),
    ];
    for (sql, message) in refusals {
        let error = failure(&cluster.connection, sql);
        assert!(error.message().contains(message), "{sql}: {error}");
    }
    assert_eq!(
        [cluster.read("in/a.txt"), cluster.read("in/b.txt"), cluster.read("../mine")],
        ["a", "b", "mine"]
    );
}

#[test]
fn sql_alone_deletes_only_data_files() {
    let cluster = Cluster::new("INSERT OVERWRITE DIRECTORY '/out' SELECT 1; dfs -rm -r /out");
    cluster.write("docs/notes.txt", "mine");
    for sql in ["dfs -rm -r /docs", "dfs -rm /docs/*", "dfs -mv /docs /other"] {
        assert!(failure(&cluster.connection, sql).message().contains("not a data file"), "{sql}");
    }
    assert_eq!(cluster.files(), ["docs/notes.txt"]);
}
