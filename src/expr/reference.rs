//! Generates the tables of `docs/functions.md` from the registry and from the tested examples.

use std::collections::HashMap;

use super::scalar::families::FAMILIES;
use super::scalar::spark;
use super::{FunctionInfo, FunctionKind, aggregate, generator};

const MARKER: &str =
    "<!-- The rest is generated: SKEP_BLESS=1 cargo test --lib the_reference_page -->\n";

fn read(path: &str) -> String {
    std::fs::read_to_string(format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Each function's example, with its result.
fn examples() -> HashMap<String, String> {
    let example = |record: &str| {
        let (name, rest) = record.strip_prefix("# ")?.split_once("\nquery\nSELECT ")?;
        let (sql, rows) = rest.split_once("\n----\n")?;
        let sql = sql.trim_end_matches(" FROM t ORDER BY n").trim_end_matches(" FROM t");
        let rows: Vec<_> = rows.lines().map(|row| format!("`{row}`")).collect();
        Some((name.to_owned(), format!("`{sql}` → {}", rows.join(", "))))
    };
    read("tests/sql/functions/examples.slt").split("\n\n").filter_map(example).collect()
}

fn row(cells: &[&str]) -> String {
    cells.iter().map(|cell| format!("| {} ", cell.replace('|', "\\|"))).collect::<String>() + "|\n"
}

fn quoted(names: &[&str]) -> String {
    names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

fn table(heading: &str, functions: impl Iterator<Item = FunctionInfo>) -> String {
    let examples = examples();
    let entry = |FunctionInfo { names, usage, summary, .. }| {
        let also =
            if names.len() > 1 { format!(" Also {}.", quoted(&names[1..])) } else { String::new() };
        let example =
            examples.get(names[0]).unwrap_or_else(|| panic!("examples.slt lacks {}", names[0]));
        row(&[&format!("`{usage}`"), &format!("{summary}{also}"), example])
    };
    format!(
        "\n## {heading}\n\n| Function | Result | Example |\n|---|---|---|\n{}",
        functions.map(entry).collect::<String>()
    )
}

#[test]
fn the_reference_page_is_current() {
    let page = read("docs/functions.md");
    let mut current = page.split_once(MARKER).unwrap().0.to_owned() + MARKER;
    for (heading, family) in FAMILIES {
        current += &table(heading, family.iter().map(|builtin| builtin.info));
    }
    current += &table("Table functions", generator::functions());
    for (kind, heading) in [
        (FunctionKind::Aggregate, "Aggregate functions"),
        (FunctionKind::Window, "Window functions"),
    ] {
        current +=
            &table(heading, aggregate::functions().into_iter().filter(|info| info.kind == kind));
    }
    current +=
        "\n## Functions that differ in Spark\n\n| Function | Under `emulate=spark` |\n|---|---|\n";
    current.extend(
        spark::functions().map(|builtin| row(&[&quoted(builtin.info.names), builtin.info.summary])),
    );

    if std::env::var_os("SKEP_BLESS").is_some() {
        return std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/functions.md"), current)
            .unwrap();
    }
    assert!(page == current, "docs/functions.md is out of date: run this test with SKEP_BLESS=1");
}
