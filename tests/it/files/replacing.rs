//! What an export may replace, and what it must leave.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use skep::{ScalarFunction, Type};

use super::Desk;

const OVERWRITES: [&str; 3] = [
    "SET emulate=off; INSERT OVERWRITE DIRECTORY '@out' SELECT 1",
    "SET emulate=hive4; INSERT OVERWRITE LOCAL DIRECTORY '@out' SELECT 1",
    "COPY (SELECT 1 AS n, 2 AS p) TO '@out' (partition_by (p), overwrite)",
];

#[test]
fn what_skep_hive_and_spark_write_is_replaced() {
    let job = "3f2a9c1e-77b0-4d5e-9a41-0c6de8b7f512";
    let desk = Desk::new("");
    for name in [
        "000003_0",
        "000000_1_copy_2.gz",
        "HIVE_UNION_SUBDIR_1/000000_0",
        "part-r-00001",
        "part-00000.csv.gz",
        "day=1/h=a%2Fb/part-00000-skep_00005.c000.snappy.parquet",
        &format!("part-00007-{job}-c000.snappy.parquet"),
        &format!(".part-00007-{job}-c000.snappy.parquet.crc"),
        &format!("day=1/part-00000-{job}_00003.c000.zlib.orc"),
        "_SUCCESS",
        "._SUCCESS.crc",
    ] {
        desk.write(&format!("out/{name}"), "old");
    }
    desk.run(OVERWRITES[0]);
    assert_eq!(desk.files(""), ["out/000000_0"]);
    assert_eq!(desk.folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_folder_that_holds_anything_else_is_refused_and_kept() {
    for name in [
        "notes.txt",
        "sales.csv",
        "202401_1",
        "000001_1.jpg",
        "part-00001-notes.txt",
        "part-1.csv",
        ".gitignore",
        "_config.yml",
        ".notes.crc",
        "day=1/plan.md",
        "backup/000000_0/x",
        "_temporary/0/x",
    ] {
        let desk = Desk::new("");
        desk.write("out/000000_0", "old");
        desk.write(&format!("out/{name}"), "mine");
        let before = desk.files("");
        for sql in OVERWRITES {
            desk.assert_fails(sql, &format!("out holds {name}, which is not a data file"));
        }
        assert_eq!(desk.files(""), before);
    }
    let desk = Desk::new("");
    desk.write("out/backup/000000_0", "mine");
    desk.assert_fails(OVERWRITES[0], "out holds backup,");
}

#[test]
fn a_link_is_foreign_whatever_its_name_and_a_linked_target_is_checked() {
    let desk = Desk::new("");
    desk.write("docs/notes.txt", "mine");
    fs::create_dir(desk.path("out")).unwrap();
    for name in ["000000_0", "day=1"] {
        symlink(desk.path("docs"), desk.path("out").join(name)).unwrap();
        desk.assert_fails(OVERWRITES[0], &format!("holds {name}"));
        desk.assert_fails(
            "COPY (SELECT 1 AS n, 2 AS p) TO '@out' (partition_by (p))",
            "is not empty",
        );
        fs::remove_file(desk.path("out").join(name)).unwrap();
    }
    symlink(desk.path("docs"), desk.path("link")).unwrap();
    desk.assert_fails("INSERT OVERWRITE DIRECTORY '@link' SELECT 1", "docs holds notes.txt");
    assert_eq!(desk.read("docs/notes.txt"), "mine");
}

#[cfg(feature = "parquet")]
#[test]
fn an_export_replaces_only_an_export() {
    let desk = Desk::new(
        "CREATE TABLE t AS SELECT 1 AS n; EXPORT DATABASE '@out'; EXPORT DATABASE '@out'",
    );
    for name in ["part-of-mine.parquet", "default/t/schema.sql", "default/t/part-final.parquet"] {
        desk.write(&format!("out/{name}"), "mine");
        desk.assert_fails("EXPORT DATABASE '@out'", &format!("holds {name}"));
        fs::remove_file(desk.path("out").join(name)).unwrap();
    }
}

#[test]
fn new_output_is_as_private_as_what_it_replaces() {
    let copies = format!("{}; COPY (SELECT 1 AS n) TO '@x.csv'", OVERWRITES[2]);
    let desk = Desk::new(&copies);
    let modes =
        [("x.csv", 0o640), ("out", 0o755), ("out/p=2", 0o750), ("out/p=2/part-00000.csv", 0o600)];
    for (name, mode) in modes {
        fs::set_permissions(desk.path(name), Permissions::from_mode(mode)).unwrap();
    }
    desk.run(&copies);
    for (name, mode) in modes {
        assert_eq!(
            desk.path(name).metadata().unwrap().permissions().mode() & 0o777,
            mode,
            "{name}"
        );
    }
}

#[test]
fn a_multi_insert_whose_last_folder_cannot_be_replaced_changes_nothing() {
    let desk = Desk::new("CREATE TABLE t (n BIGINT); INSERT OVERWRITE DIRECTORY '@a' SELECT 'old'");
    desk.write("b/000000_0", "old");
    // The function stands for another program, which writes to the folder after the statement has
    // first checked it.
    let late = desk.path("b/notes.txt");
    let intrude = ScalarFunction::new("intrude", [Type::BigInt], Type::BigInt, move |args| {
        fs::write(&late, "mine").unwrap();
        Ok(args[0].clone())
    });
    desk.connection.create_function(intrude).unwrap();
    let insert = "FROM range(3) r(n) INSERT OVERWRITE DIRECTORY '@a' SELECT * INSERT OVERWRITE DIRECTORY '@new/c' SELECT * \
        INSERT OVERWRITE DIRECTORY '@b' SELECT * INSERT INTO t SELECT intrude(n)";
    for transaction in ["", "BEGIN"] {
        desk.run(transaction);
        desk.assert_fails(insert, "b holds notes.txt");
        assert_eq!(desk.rows("SELECT count(*) FROM t"), ["0"]);
        assert_eq!(desk.files(""), ["a/000000_0", "b/000000_0", "b/notes.txt"]);
        assert_eq!(desk.read("a/000000_0"), "old\n");
        assert!(!desk.path("new").exists());
        fs::remove_file(desk.path("b/notes.txt")).unwrap();
    }
}

#[test]
fn a_multi_insert_whose_tables_conflict_takes_its_folders_back() {
    let database = skep::Database::open_in_memory().unwrap();
    let desk = Desk { folder: tempfile::tempdir().unwrap(), connection: database.connect() };
    desk.run(
        "CREATE TABLE t AS SELECT 1 AS n; INSERT OVERWRITE DIRECTORY '@out' SELECT 'old'; BEGIN",
    );
    database.connect().execute_batch("INSERT OVERWRITE TABLE t SELECT 2").unwrap();
    desk.assert_fails(
        "FROM t INSERT OVERWRITE DIRECTORY '@out' SELECT n INSERT OVERWRITE TABLE t SELECT n",
        "rolled back",
    );
    assert_eq!(desk.read("out/000000_0"), "old\n");
    assert_eq!(desk.folder.path().read_dir().unwrap().count(), 1);
}
