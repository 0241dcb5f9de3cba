//! `skep test`: runs sqllogictest files.
//!
//! The sqllogictest crate parses a file. Running it is done here, since its runner ignores the
//! blanks that give a plan its shape, and would reformat a whole file to bless one record.

mod judge;
mod subject;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sqllogictest::{QueryExpect, Record};

use super::arguments::TestOptions;
use super::failure::{Failure, ShellResult};
use super::text::{Palette, counted};
use judge::{TypeLetter, Verdict, difference, judge_query, judge_statement};
use subject::TestDatabase;

pub fn run(options: &TestOptions) -> ShellResult {
    let mut files = Vec::new();
    for path in &options.paths {
        find_files(path, &mut files).map_err(|error| Failure::in_file(path, error))?;
    }
    let mut failed = 0;
    for file in &files {
        match run_file(file, options) {
            Ok(true) => continue,
            Ok(false) => {}
            Err(Failure::Database(error)) => Failure::in_file(file, error).report(None),
            Err(Failure::ClosedPipe) => return Err(Failure::ClosedPipe),
            Err(failure) => failure.report(None),
        }
        failed += 1;
    }
    if files.is_empty() {
        return Err(Failure::Message("there are no .slt files to run".into()));
    }
    let all = counted(files.len() as u64, "file");
    if failed > 0 {
        return Err(Failure::Message(format!("{failed} of {all} failed")));
    }
    Ok(writeln!(io::stdout(), "{all} passed")?)
}

fn find_files(path: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if !path.metadata()?.is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    let mut entries =
        path.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| {
        entry.extension().is_some_and(|ext| ext == "slt") || (entry.is_dir() && !entry.is_symlink())
    });
    entries.sort();
    for entry in &entries {
        find_files(entry, files)?;
    }
    Ok(())
}

/// Whether the file passes. A wrong answer is reported and passed over; an unexpected error ends
/// the file.
fn run_file(path: &Path, options: &TestOptions) -> ShellResult<bool> {
    let text = std::fs::read_to_string(path).map_err(|error| Failure::in_file(path, error))?;
    let name = path.to_str().ok_or_else(|| Failure::in_file(path, "the name is not UTF-8"))?;
    let records = sqllogictest::parse_file::<TypeLetter>(name);
    let records = records
        .map_err(|error| Failure::Message(format!("{}: {}", error.location(), error.kind())))?;
    if let Some(flaw) = misleading(&text, &records) {
        return Err(Failure::in_file(path, flaw));
    }
    let mut subject = TestDatabase::open(path, options)?;
    let mut passed = true;
    let mut blessings = Vec::new();
    let mut default_sort = None;
    for record in records {
        let (at, sql, verdict) = match record {
            Record::Statement { loc, conditions, connection, sql, expected, .. } => {
                let Some(answer) = subject.ask(&loc, &conditions, &connection, &sql)? else {
                    continue;
                };
                (loc, sql, judge_statement(&expected, answer))
            }
            Record::Query { loc, conditions, connection, sql, expected, .. } => {
                let Some(answer) = subject.ask(&loc, &conditions, &connection, &sql)? else {
                    continue;
                };
                (loc, sql, judge_query(&expected, default_sort, answer))
            }
            Record::Control(sqllogictest::Control::SortMode(mode)) => {
                default_sort = Some(mode);
                continue;
            }
            Record::Halt { .. } => break,
            Record::System { .. }
            | Record::Sleep { .. }
            | Record::Let { .. }
            | Record::HashThreshold { .. }
            | Record::Control(_) => {
                return Err(Failure::in_file(
                    path,
                    format!("this record is not supported: {}", record.to_string().trim()),
                ));
            }
            _ => continue,
        };
        let explain = |what: &str| {
            let heading = Palette::of(&io::stdout()).red(&format!("{}:{}:", at.file(), at.line()));
            writeln!(io::stdout(), "{heading}\n    {}\n{what}\n", sql.replace('\n', "\n    "))
        };
        match verdict {
            Verdict::Right => {}
            // A record from an included file cannot be blessed in this one.
            Verdict::WrongRows { actual, .. } if options.bless && at.file() == name => {
                blessings.push(Blessing { line: at.line() as usize, results: actual })
            }
            Verdict::WrongRows { expected, actual } => {
                passed = false;
                explain(&difference(&expected, &actual))?;
            }
            Verdict::Wrong(what) => {
                passed = false;
                explain(&what)?;
                break;
            }
        }
    }
    if !blessings.is_empty() {
        writeln!(io::stdout(), "{name}: blessed {}", counted(blessings.len() as u64, "record"))?;
        std::fs::write(path, bless(&text, blessings))
            .map_err(|error| Failure::in_file(path, error))?;
    }
    subject.check()?;
    Ok(passed)
}

/// Describes anything that the parser accepts, but reads differently from how it looks.
fn misleading(text: &str, records: &[Record<TypeLetter>]) -> Option<String> {
    if let Some(line) = text.lines().position(|line| !line.is_empty() && line.trim().is_empty()) {
        return Some(format!("line {} has only blanks, and so does not end a record", line + 1));
    }
    let mut has_condition = false;
    records.iter().find_map(|record| {
        match record {
            Record::Query {
                loc,
                expected: QueryExpect::Results { label: Some(label), .. },
                ..
            } => {
                return Some(format!("line {}: {label} is not a way to sort", loc.line()));
            }
            Record::Halt { loc } | Record::Include { loc, .. } if has_condition => {
                return Some(format!(
                    "line {}: only a statement or a query can have skipif or onlyif",
                    loc.line()
                ));
            }
            Record::Condition(_) => has_condition = true,
            Record::Statement { .. } | Record::Query { .. } => has_condition = false,
            _ => {}
        }
        None
    })
}

/// New results for one query.
struct Blessing {
    /// The line, from 1, on which its record begins.
    line: usize,
    results: Vec<String>,
}

/// The file's text with new results under some queries, and nothing else changed.
fn bless(text: &str, blessings: Vec<Blessing>) -> String {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    // The last comes first, so that the line numbers of the others stay right.
    for Blessing { line, results } in blessings.into_iter().rev() {
        let record_end =
            (line..lines.len()).find(|at| lines[*at].is_empty()).unwrap_or(lines.len());
        let results_start =
            (line..record_end).find(|at| lines[*at] == "----").unwrap_or(record_end);
        lines.splice(results_start..record_end, ["----".to_owned()].into_iter().chain(results));
    }
    lines.join(if text.contains("\r\n") { "\r\n" } else { "\n" }) + "\n"
}
