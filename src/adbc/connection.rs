//! An ADBC connection: its options and its transaction.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use adbc_core::Optionable;
use adbc_core::error::{Error, Result, Status};
use adbc_core::options::{InfoCode, IsolationLevel, ObjectDepth, OptionConnection, OptionValue};
use arrow_array::RecordBatchReader;
use arrow_schema::Schema;

use super::catalog::{self, CATALOG, Filter};
use super::statement::Statement;
use super::{failed, getters_from_text, text, unknown_option, unsupported};
use crate::{arrow59, quote_name};

pub type Reader = Box<dyn RecordBatchReader + Send>;

pub struct Connection(Arc<Link>);

/// What a connection shares with its statements.
pub struct Link {
    pub connection: crate::Connection,
    pub arrow: arrow59::Options,
    autocommit: AtomicBool,
}

impl Link {
    /// The connection, in a transaction unless it commits by itself. One begins only when it is needed,
    /// so that an idle connection holds no old snapshot.
    pub fn begun(&self) -> crate::Result<&crate::Connection> {
        if !self.autocommit.load(Relaxed) && !self.connection.in_transaction() {
            self.connection.execute("BEGIN", ())?;
        }
        Ok(&self.connection)
    }

    /// Does work of several statements in the open transaction, or else in one of its own.
    pub fn atomically<T>(
        &self,
        work: impl FnOnce(&crate::Connection) -> crate::Result<T>,
    ) -> crate::Result<T> {
        self.begun()?.atomically(work)
    }

    fn end(&self, statement: &str) -> Result<()> {
        if self.connection.in_transaction() {
            self.connection.execute(statement, ()).map_err(failed)?;
        } else if self.autocommit.load(Relaxed) {
            return Err(Error::with_message_and_status(
                "there is no transaction: autocommit is on",
                Status::InvalidState,
            ));
        }
        Ok(())
    }
}

pub struct Canceller(pub crate::CancelHandle);

impl adbc_core::CancelHandle for Canceller {
    fn try_cancel(&self) -> Result<()> {
        self.0.cancel();
        Ok(())
    }
}

impl Connection {
    pub fn new(connection: crate::Connection, arrow: arrow59::Options) -> Self {
        Self(Arc::new(Link { connection, arrow, autocommit: AtomicBool::new(true) }))
    }
}

/// A statement that outlives its connection must not keep the transaction's locks.
impl Drop for Connection {
    fn drop(&mut self) {
        let _ = self.0.end("ROLLBACK");
    }
}

impl Optionable for Connection {
    type Option = OptionConnection;

    fn set_option(&mut self, key: OptionConnection, value: OptionValue) -> Result<()> {
        let connection = &self.0.connection;
        match key {
            OptionConnection::AutoCommit => {
                let autocommit = bool::try_from(value)?;
                if autocommit && !self.0.autocommit.load(Relaxed) {
                    self.0.end("COMMIT")?;
                }
                self.0.autocommit.store(autocommit, Relaxed);
                Ok(())
            }
            OptionConnection::CurrentSchema => connection
                .execute(&format!("USE {}", quote_name(&text(&value)?)), ())
                .map(drop)
                .map_err(failed),
            OptionConnection::CurrentCatalog if text(&value)? == CATALOG => Ok(()),
            OptionConnection::ReadOnly if !bool::try_from(&value)? => Ok(()),
            OptionConnection::IsolationLevel => {
                let stricter =
                    [IsolationLevel::Serializable, IsolationLevel::Linearizable].map(String::from);
                if stricter.contains(&text(&value)?) {
                    unsupported("isolation stricter than snapshot")
                } else {
                    Ok(())
                }
            }
            OptionConnection::Other(name) if !name.starts_with("adbc.") => {
                connection.set(&name, &text(&value)?).map_err(failed)
            }
            key => unsupported(&format!("this value of {}", key.as_ref())),
        }
    }

    fn get_option_string(&self, key: OptionConnection) -> Result<String> {
        let connection = &self.0.connection;
        match &key {
            OptionConnection::AutoCommit => Ok(self.0.autocommit.load(Relaxed).to_string()),
            OptionConnection::CurrentCatalog => Ok(CATALOG.into()),
            OptionConnection::CurrentSchema => connection
                .query_row("SELECT current_database()", ())
                .and_then(|row| row.get(0))
                .map_err(failed),
            OptionConnection::IsolationLevel => Ok(IsolationLevel::Snapshot.into()),
            OptionConnection::Other(name) if name == "warnings" => {
                Ok(connection.take_warnings().join("\n"))
            }
            _ => connection
                .setting(key.as_ref())
                .ok_or_else(|| unknown_option(key.as_ref(), Status::NotFound)),
        }
    }

    getters_from_text!();
}

impl adbc_core::Connection for Connection {
    type StatementType = Statement;

    fn new_statement(&mut self) -> Result<Statement> {
        Ok(Statement::new(self.0.clone()))
    }

    fn get_cancel_handle(&self) -> Box<dyn adbc_core::CancelHandle> {
        Box::new(Canceller(self.0.connection.cancel_handle()))
    }

    fn get_info(&self, codes: Option<HashSet<InfoCode>>) -> Result<Reader> {
        catalog::info(codes)
    }

    fn get_objects(
        &self,
        depth: ObjectDepth,
        catalog: Option<&str>,
        database: Option<&str>,
        table: Option<&str>,
        table_types: Option<Vec<&str>>,
        column: Option<&str>,
    ) -> Result<Reader> {
        catalog::objects(
            &self.0.connection,
            depth,
            &Filter { catalog, database, table, table_types, column },
        )
    }

    fn get_table_schema(
        &self,
        catalog: Option<&str>,
        database: Option<&str>,
        table: &str,
    ) -> Result<Schema> {
        let query = format!("SELECT * FROM {}", catalog::table_name(catalog, database, table)?);
        let columns = self
            .0
            .connection
            .prepare(&query)
            .and_then(|statement| statement.columns(()))
            .map_err(failed)?;
        Ok(Arc::unwrap_or_clone(arrow59::schema_of(&columns, self.0.arrow)))
    }

    fn get_table_types(&self) -> Result<Reader> {
        catalog::table_types()
    }

    fn get_statistic_names(&self) -> Result<Reader> {
        unsupported("statistics through ADBC: query sys.columns")
    }

    fn get_statistics(
        &self,
        _: Option<&str>,
        _: Option<&str>,
        _: Option<&str>,
        _: bool,
    ) -> Result<Reader> {
        self.get_statistic_names()
    }

    fn commit(&mut self) -> Result<()> {
        self.0.end("COMMIT")
    }

    fn rollback(&mut self) -> Result<()> {
        self.0.end("ROLLBACK")
    }

    fn read_partition(&self, _: impl AsRef<[u8]>) -> Result<Reader> {
        unsupported("partitioned results")
    }
}
