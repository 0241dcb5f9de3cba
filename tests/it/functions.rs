//! Built-in functions: that each has a test, and some over many rows, against another way to the
//! same answer.

use std::collections::HashSet;

use regex::Regex;

use crate::common::{memory, rows};

/// The rows of `source` for which `check` is true must be all of its `count` rows.
fn assert_holds(source: &str, count: usize, check: &str) {
    let found = rows(
        &memory(&format!("CREATE TABLE t AS {source}")),
        &format!("SELECT count(*) FROM t WHERE {check}"),
    );
    assert_eq!(found, [count.to_string()], "{check}");
}

const NUMBERS: &str = "(SELECT explode(sequence(1, 5000)) AS n) numbers";

#[test]
fn like_agrees_with_the_same_regular_expression() {
    let source = format!("SELECT translate(bin(n * n), '01', 'aé') AS s FROM {NUMBERS}");
    let agrees = |pattern: &str| {
        format!(
            "(s LIKE '{pattern}') = (s RLIKE '^{}$')",
            pattern.replace('%', ".*").replace('_', ".")
        )
    };
    let patterns = [
        "éa%",
        "éaaéé%",
        "%éaaé",
        "%ééééé%",
        "%aaaa%ééé%",
        "é%aéa%aé",
        "%a_a_a%",
        "é__",
        "%é_%_aaa_",
    ];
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

/// The functions and operators that a script calls in queries whose rows it checks.
fn functions_tested_by(script: &str) -> HashSet<String> {
    let checked_query = Regex::new(r"(?m)^query\b(.*)\n((?:.+\n)+?)----\n.").unwrap();
    let string_or_comment = Regex::new(r#"'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|--.*"#).unwrap();
    let call = Regex::new(r"(\w+)\(|\b(like|ilike|rlike|regexp)\b|(\|\||[|&^~])").unwrap();
    let mut names = HashSet::new();
    for query in checked_query.captures_iter(&script.to_lowercase()) {
        let (_, [header, sql]) = query.extract();
        if header.contains("error") || header.contains("warnings") || sql.starts_with("explain") {
            continue;
        }
        for found in call.captures_iter(&string_or_comment.replace_all(sql, " ")) {
            let (_, [name]) = found.extract();
            names.insert(name.to_owned());
        }
    }
    names
}

#[test]
fn every_function_is_tested_under_each_of_its_names() {
    let mut tested = HashSet::new();
    for path in glob::glob("tests/sql/**/*.slt").unwrap() {
        let script = std::fs::read_to_string(path.unwrap()).unwrap();
        tested.extend(functions_tested_by(&script));
    }
    let mut untested = rows(&memory(""), "SHOW FUNCTIONS");
    assert!(!untested.is_empty());
    untested.retain(|name| !tested.contains(name));
    assert!(untested.is_empty(), "no query under tests/sql checks a value of {untested:?}");
}

#[test]
fn a_function_is_not_tested_by_being_mentioned() {
    let script = "# sin(0)\nstatement ok\nSELECT cos(0)\n\n\
                  query error no\nSELECT tan()\n\n\
                  query\nEXPLAIN SELECT exp(0)\n----\nValues\n\n\
                  query\nSELECT ln(1) WHERE false\n----\n\n\
                  query\nSELECT abs(1) & 1, 'sqrt(4)' -- cbrt(8)\n----\n1 sqrt(4)\n";
    assert_eq!(functions_tested_by(script), HashSet::from(["abs".to_owned(), "&".to_owned()]));
}
