//! Runs the SQL examples in the README and the manual.
//!
//! A page's `sql` blocks run in order, on one database, in an empty folder. A `text` block that
//! directly follows one is its output, with any run of blanks standing for a TAB. A block marked
//! `sql ignore` is not run.

use std::path::{Path, PathBuf};

use crate::common::shell;

const MARK: &str = "-- end of example --\n";

/// Each example's line, SQL and expected output.
fn examples(page: &str) -> Vec<(usize, String, Option<String>)> {
    let (mut lines, mut examples) = (page.lines().enumerate(), Vec::<(_, _, _)>::new());
    let mut follows_sql = false;
    while let Some((index, line)) = lines.next() {
        let Some(language) = line.trim().strip_prefix("```") else {
            follows_sql &= line.is_empty();
            continue;
        };
        let body = lines.by_ref().map(|(_, line)| line).take_while(|line| line.trim() != "```");
        let body: String = body.flat_map(|line| [line, "\n"]).collect();
        match language {
            "sql" => examples.push((index + 1, body, None)),
            "text" if follows_sql => examples.last_mut().unwrap().2 = Some(body),
            _ => {}
        }
        follows_sql = language == "sql";
    }
    examples
}

fn words(text: &str) -> Vec<Vec<&str>> {
    text.lines().map(|line| line.split_whitespace().collect()).collect()
}

fn faults(path: &Path) -> Vec<String> {
    let examples = examples(&std::fs::read_to_string(path).unwrap());
    let script: String =
        examples.iter().map(|(_, sql, _)| format!("{sql};\n.print {MARK}")).collect();
    let run = shell(tempfile::tempdir().unwrap().path(), &["docs.skep"], &script);
    let outputs: Vec<_> = run.stdout.split(MARK).collect();
    let mut faults = Vec::new();
    for (index, ((line, _, expected), output)) in examples.iter().zip(&outputs).enumerate() {
        if index + 1 == outputs.len() {
            faults.push(format!("{}:{line}: {}", path.display(), run.stderr));
        } else if expected.as_ref().is_some_and(|expected| words(expected) != words(output)) {
            faults.push(format!("{}:{line}: the output is\n{output}", path.display()));
        }
    }
    faults
}

#[test]
fn the_examples_run_and_print_what_the_pages_say() {
    let mut pages: Vec<PathBuf> =
        std::fs::read_dir("docs").unwrap().map(|entry| entry.unwrap().path()).collect();
    pages.push("README.md".into());
    pages.retain(|page| {
        page.extension().is_some_and(|extension| extension == "md") && page.exists()
    });
    let faults: Vec<_> = pages.iter().flat_map(|page| faults(page)).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_wrong_example_is_noticed() {
    let page = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &page,
        "```sql\nSELECT 1;\n```\n\n```text\n2\n```\n```sql ignore\nno\n```\n```sql\nno;\n```\n",
    )
    .unwrap();
    let faults = faults(page.path());
    assert!(
        faults.len() == 2
            && faults[0].contains(":1: the output is\n1")
            && faults[1].contains(":11: Error"),
        "{faults:?}"
    );
}

#[test]
fn every_setting_is_documented() {
    let page = std::fs::read_to_string("docs/settings.md").unwrap();
    for name in crate::common::rows(&crate::common::memory(""), "SELECT name FROM sys.settings") {
        assert!(page.contains(&format!("`{name}`")), "{name}");
    }
}
