//! `skep advise`: its SQL runs, keeps to its budget, and serves other constants than those it saw.

use std::fs;

use skep::Connection;

use crate::common::{memory, rows, run, shell};

const STAR: &str = "
    CREATE DATABASE `my shop`; USE `my shop`;
    CREATE TABLE towns AS SELECT n AS id, concat('town ', n) AS name FROM range(20) r(n);
    CREATE TABLE shops AS SELECT n AS id, n % 20 AS town, concat('shop ', n) AS name FROM range(500) r(n);
    CREATE TABLE sales AS
    SELECT pmod(xxhash64(n), 500) AS shop, pmod(xxhash64(n, 1), 20) AS `from`, DATE '2025-01-01' + int(pmod(xxhash64(n, 2), 90)) AS day,
      CAST(pmod(xxhash64(n, 3), 9000) / 100 AS DECIMAL(9,2)) AS `unit price`, xxhash64(n) AS noise
    FROM range(200000) r(n);
    USE default";

/// `$1` is a day and `$2` a town.
const QUERIES: [&str; 3] = [
    "SELECT t.name, sum(`unit price` * 2), avg(`unit price`) FROM sales, shops s, towns t
     WHERE shop = s.id AND town = t.id AND day >= '$1' GROUP BY t.name",
    "SELECT count(*), sum(CASE WHEN b.name = '$2' THEN `unit price` ELSE 0 END)
     FROM sales JOIN shops s ON shop = s.id JOIN towns a ON town = a.id JOIN towns b ON `from` = b.id
     WHERE a.name <> '$2'",
    "SELECT date_format(day, 'yyyy-MM'), max(`unit price`) FROM sales LEFT JOIN towns ON `from` = id
     WHERE name IN ('$2', 'town 0') GROUP BY 1",
];

fn queries(day: &str, town: &str) -> [String; 3] {
    QUERIES.map(|query| query.replace("$1", day).replace("$2", town))
}

fn workload() -> String {
    format!("USE `my shop`;\n{};", queries("2025-02-03", "town 17").join(";\n"))
}

fn sorted(connection: &Connection, sql: &str) -> Vec<String> {
    let mut rows = rows(connection, sql);
    rows.sort();
    rows
}

#[test]
fn advice_serves_other_constants_and_is_not_given_twice() {
    let connection = memory(STAR);
    let advice = connection.advise(&workload()).unwrap();
    assert_eq!(connection.take_warnings(), [""; 0]);
    assert!(!advice.contains("2025-02-03") && !advice.contains("town 17"), "{advice}");
    assert_eq!(rows(&connection, "SELECT current_database()"), ["default"]);

    let others = queries("2025-03-01", "town 4");
    run(&connection, "USE `my shop`");
    let answers = others.clone().map(|sql| sorted(&connection, &sql));
    run(&connection, &advice);
    for (sql, answer) in others.iter().zip(answers) {
        assert_eq!(sorted(&connection, sql), answer, "{advice}");
        let plan = rows(&connection, &format!("EXPLAIN {sql}")).join("\n");
        assert!(plan.contains("uses the materialized view"), "{advice}\n{plan}");
    }
    let again = connection.advise(&workload()).unwrap();
    assert!(again.starts_with("-- No layout or view"), "{again}");
}

#[test]
fn the_views_fit_the_budget() {
    let connection = memory(STAR);
    let mut counts = Vec::new();
    for budget in [0, 20_000, 100_000] {
        run(&connection, &format!("BEGIN; SET skep.advise.budget={budget}"));
        run(&connection, &connection.advise(&workload()).unwrap().replace("VACUUM;", ""));
        let sql = "SELECT count(*), coalesce(sum(bytes), 0) FROM sys.materialized_views";
        let row = connection.query_row(sql, ()).unwrap();
        assert!(row.get::<i64>(1).unwrap() <= budget, "{row:?}");
        counts.push(row.get::<i64>(0).unwrap());
        run(&connection, "ROLLBACK");
    }
    assert!(counts[0] == 0 && counts[1] > 0 && counts[2] > counts[1], "{counts:?}");
}

#[test]
fn a_table_is_sorted_by_what_is_sought_unless_its_order_is_of_use() {
    let connection = memory(
        "CREATE TABLE log AS SELECT n AS id, pmod(xxhash64(n), 50000) AS visitor, xxhash64(n) AS noise
         FROM range(2000000) r(n); SET skep.advise.budget=8MB",
    );
    let by_visitor = "SELECT * FROM log WHERE visitor = 7;";
    let advice = connection.advise(by_visitor).unwrap();
    assert!(advice.contains("ALTER TABLE log SORTED BY (visitor);"), "{advice}");
    let both = connection.advise(&format!("{by_visitor} SELECT * FROM log WHERE id < 9")).unwrap();
    assert!(!both.contains("ALTER TABLE"), "{both}");
}

#[test]
fn nothing_is_advised_for_what_partitions_or_the_order_of_writing_already_skip() {
    let connection = memory(
        "CREATE TABLE log PARTITIONED BY (day) AS SELECT n AS id, pmod(xxhash64(n), 9000) AS visitor, n DIV 20000 AS day
         FROM range(1000000) r(n); SET skep.advise.budget=1GB",
    );
    let workload =
        "SELECT * FROM log WHERE day = 3 AND visitor > 9; SELECT id FROM log WHERE id > 990000";
    let advice = connection.advise(workload).unwrap();
    assert!(advice.starts_with("-- No layout or view"), "{advice}");
}

#[test]
fn the_command_changes_nothing_and_names_what_it_leaves_out() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    shell(folder, &["a.skep"], &format!("{STAR};"));
    let script = "\u{feff}.timer on\r\nUSE `my shop`;\r\nDROP TABLE sales;\r\nSELECT nothing FROM sales;\r\n\
        CREATE VIEW recent AS SELECT * FROM sales WHERE day > '${day}';\r\n\
        INSERT INTO towns SELECT count(*), 'x' FROM recent GROUP BY `from`";
    fs::write(folder.join("work.sql"), script).unwrap();
    let before = fs::read(folder.join("a.skep")).unwrap();
    let advised = shell(folder, &["advise", "a.skep", "work.sql", "-d", "day=2025-01-09"], "");
    assert_eq!(advised.status, Some(0), "{advised:?}");
    assert!(
        advised.stderr.starts_with("Warning: the statement on line 4 is left out"),
        "{advised:?}"
    );
    assert!(advised.stdout.contains("for line 6.\n-- Space: "), "{advised:?}");
    assert!(fs::read(folder.join("a.skep")).unwrap() == before);
    assert_eq!(shell(folder, &["a.skep"], &advised.stdout).status, Some(0));

    fs::write(folder.join("empty.sql"), "-- nothing yet").unwrap();
    for (arguments, cause) in [
        (["a.skep", "empty.sql", "--budget=1GB"], "has no query"),
        (["a.skep", "missing.sql", "--budget=1GB"], "missing.sql"),
        (["missing.skep", "work.sql", "--budget=1GB"], "missing.skep"),
        (["a.skep", "work.sql", "--budget=lots"], "a number"),
    ] {
        let refused = shell(folder, &[&["advise"], &arguments[..]].concat(), "");
        assert!(refused.status == Some(1) && refused.stderr.contains(cause), "{refused:?}");
    }
}
