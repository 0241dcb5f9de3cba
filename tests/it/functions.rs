//! Built-in functions over many rows, each checked against another way to the same answer.

use crate::common::{memory, rows};

/// The rows of `source` for which `check` is true must be all of its `count` rows.
fn assert_holds(source: &str, count: usize, check: &str) {
    let found = rows(&memory(&format!("CREATE TABLE t AS {source}")), &format!("SELECT count(*) FROM t WHERE {check}"));
    assert_eq!(found, [count.to_string()], "{check}");
}

const NUMBERS: &str = "(SELECT explode(sequence(1, 5000)) AS n) numbers";

#[test]
fn like_agrees_with_the_same_regular_expression() {
    let source = format!("SELECT translate(bin(n * n), '01', 'aé') AS s FROM {NUMBERS}");
    let agrees = |pattern: &str| {
        format!("(s LIKE '{pattern}') = (s RLIKE '^{}$')", pattern.replace('%', ".*").replace('_', "."))
    };
    let patterns = ["éa%", "éaaéé%", "%éaaé", "%ééééé%", "%aaaa%ééé%", "é%aéa%aé", "%a_a_a%", "é__", "%é_%_aaa_"];
    assert_holds(&source, 5000, &patterns.map(agrees).join(" AND "));
}

#[test]
fn a_value_reads_back_from_its_text() {
    let source = format!(
        "SELECT sin(n) * pow(10, n % 600 - 300) AS d, CAST(xxhash64(n) AS DECIMAL(19,0)) / 7 AS m,
                CAST(pmod(xxhash64(n), 315000000000000) - 62000000000000 AS TIMESTAMP) AS time FROM {NUMBERS}"
    );
    let checks = [
        "double(string(d)) = d",
        "CAST(string(m) AS DECIMAL(25,6)) = m",
        "timestamp(string(time)) = time",
        "to_timestamp(date_format(time, 'd MMM yyyy h:m:s.SSS a'), 'd MMM yyyy h:m:s.SSS a') = time",
    ];
    assert_holds(&source, 5000, &checks.join(" AND "));
}
