//! What a command needs of its connection if it is made of other statements.

use crate::base::error::Result;
use crate::transaction::{StatementRequest, Transactor};

/// A connection that can run SQL on behalf of a command, in whatever transaction it has open.
pub trait SqlRunner: AsMut<Transactor> {
    /// Runs one statement, in which no variable is substituted. It is cancelled with `parent`, and
    /// adds to that one's report.
    fn run_sql(&mut self, sql: &str, parent: &StatementRequest) -> Result<()>;

    /// The database in which unqualified names are looked up.
    fn current_database(&mut self) -> &mut String;
}
