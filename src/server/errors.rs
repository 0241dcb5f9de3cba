//! Errors as HiveServer2 reports them. Clients match on Hive's wording, so a message begins with
//! that, and then has skep's own.

use super::wire::Record;
use crate::{Error, ErrorKind};

// TStatusCode
const SUCCESS: i32 = 0;
const ERROR: i32 = 3;

const COMPILING: &str = "Error while compiling statement: FAILED:";
const PROCESSING: &str =
    "Error while processing statement: FAILED: Execution Error, return code 1.";

/// For each thing that may be missing: how skep's message begins, and Hive's code, SQLSTATE and
/// words before the name.
const MISSING: [(&str, i32, &str, &str); 5] = [
    ("there is no table function ", 10011, "42000", "Invalid function"),
    ("there is no table ", 10001, "42S02", "Table not found"),
    ("there is no database ", 10072, "42000", "Database does not exist:"),
    ("there is no column ", 10004, "42000", "Invalid table alias or column reference"),
    ("there is no function ", 10011, "42000", "Invalid function"),
];

#[derive(Clone, Debug)]
pub struct Failure {
    pub message: String,
    pub sqlstate: &'static str,
    pub code: i32,
}

impl Failure {
    /// A call that the server itself does not carry out.
    pub fn refused(reason: impl ToString) -> Self {
        Self { message: reason.to_string(), sqlstate: "HY000", code: 0 }
    }

    pub fn with_sqlstate(self, sqlstate: &'static str) -> Self {
        Self { sqlstate, ..self }
    }

    /// As a `TStatus`.
    pub fn status(&self) -> Record {
        let status = Record::new().with(1, ERROR).with(3, self.sqlstate).with(4, self.code);
        status.with(5, self.message.as_str())
    }
}

/// A `TStatus`.
pub fn success() -> Record {
    Record::new().with(1, SUCCESS)
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let failure = |code, sqlstate, message| Self { message, sqlstate, code };
        let missing = MISSING.into_iter().find_map(|(start, code, sqlstate, words)| {
            let name = error.message().strip_prefix(start)?;
            let hive = format!("SemanticException [Error {code}]: {words} {name}");
            Some(failure(code, sqlstate, format!("{COMPILING} {hive}: {error}")))
        });
        match error.kind() {
            ErrorKind::NotFound if let Some(missing) = missing => missing,
            ErrorKind::Syntax => {
                // Hive counts a line's characters from 0.
                let place =
                    error.position().map(|at| format!("line {}:{} ", at.line, at.column - 1));
                let place = place.unwrap_or_default();
                failure(40000, "42000", format!("{COMPILING} ParseException {place}{error}"))
            }
            ErrorKind::NotFound
            | ErrorKind::Invalid
            | ErrorKind::Unsupported
            | ErrorKind::Misuse => {
                failure(40000, "42000", format!("{COMPILING} SemanticException {error}"))
            }
            ErrorKind::AlreadyExists => {
                // "the table t exists already" is "Table t already exists".
                let subject = error.message().strip_suffix(" exists already");
                let hive = match subject
                    .and_then(|subject| subject.strip_prefix("the ")?.split_once(' '))
                {
                    Some(("database", name)) => format!("Database {name} already exists"),
                    Some(("table" | "view", name)) => format!("Table {name} already exists"),
                    _ => "It already exists".into(),
                };
                let message =
                    format!("{PROCESSING} AlreadyExistsException(message:{hive}): {error}");
                failure(1, "08S01", message)
            }
            ErrorKind::Forbidden | ErrorKind::ReadOnly => {
                let hive = "HiveAccessControlException Permission denied:";
                failure(40000, "42000", format!("{COMPILING} {hive} {error}"))
            }
            // Hive says 08S01 of everything else, which pools take for a broken connection.
            _ => failure(1, error.sqlstate(), format!("{PROCESSING} {error}")),
        }
    }
}
