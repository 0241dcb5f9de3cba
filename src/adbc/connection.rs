//! An ADBC connection: its options and its transaction.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use adbc_core::Optionable;
use adbc_core::error::{Result, Status};
use adbc_core::options::{InfoCode, IsolationLevel, ObjectDepth, OptionConnection, OptionValue};
use arrow_schema::Schema;

use super::catalog::{self, CATALOG, ObjectFilter};
use super::errors::{adbc_error, invalid, unknown_option, unsupported};
use super::options::{getters_from_text, text};
use super::shared::{BatchReader, Canceller, SharedConnection};
use super::statement::AdbcStatement;
use crate::{arrow59, quote_name};

pub struct AdbcConnection {
    shared: Arc<SharedConnection>,
}

impl AdbcConnection {
    pub fn new(connection: crate::Connection, arrow: arrow59::Options) -> Self {
        Self { shared: Arc::new(SharedConnection::new(connection, arrow)) }
    }
}

/// A statement that outlives its connection must not keep the transaction's locks.
impl Drop for AdbcConnection {
    fn drop(&mut self) {
        let _ = self.shared.end("ROLLBACK");
    }
}

/// Whether an option is one of skep's settings, a key of Hive or its cluster, or a variable such as
/// `hivevar:day`.
fn is_setting(connection: &crate::Connection, name: &str) -> bool {
    const FAMILIES: [&str; 8] =
        ["hive", "mapred", "mapreduce", "tez", "spark", "yarn", "dfs", "fs"];
    let is_listed = || {
        let listed =
            connection.query_row("SELECT 1 FROM sys.settings WHERE name = lower(?)", [name]);
        listed.is_ok() || connection.setting(name).is_some()
    };
    name.contains(':')
        || name.split_once('.').is_some_and(|(family, _)| FAMILIES.contains(&family))
        || is_listed()
}

impl Optionable for AdbcConnection {
    type Option = OptionConnection;

    fn set_option(&mut self, key: OptionConnection, value: OptionValue) -> Result<()> {
        let connection = &self.shared.connection;
        match key {
            OptionConnection::AutoCommit => {
                let autocommit = bool::try_from(value)?;
                // Turning autocommit on commits the open transaction.
                if autocommit && !self.shared.autocommit.load(Relaxed) {
                    self.shared.end("COMMIT")?;
                }
                self.shared.autocommit.store(autocommit, Relaxed);
                Ok(())
            }
            OptionConnection::CurrentSchema => connection
                .execute(&format!("USE {}", quote_name(&text(&value)?)), ())
                .map(drop)
                .map_err(adbc_error),
            OptionConnection::CurrentCatalog => catalog::check_name(&text(&value)?),
            OptionConnection::ReadOnly if !bool::try_from(&value)? => Ok(()),
            OptionConnection::IsolationLevel => {
                use IsolationLevel::*;
                let level = text(&value)?;
                if [Serializable, Linearizable].map(String::from).contains(&level) {
                    return unsupported("isolation stricter than snapshot");
                }
                let met = [Default, ReadUncommitted, ReadCommitted, RepeatableRead, Snapshot];
                if !met.map(String::from).contains(&level) {
                    return Err(invalid(&format!("{level} is not an isolation level")));
                }
                Ok(())
            }
            OptionConnection::Other(name) if is_setting(connection, &name) => {
                connection.set(&name, &text(&value)?).map_err(adbc_error)
            }
            OptionConnection::Other(name) => Err(unknown_option(&name, Status::NotImplemented)),
            key => unsupported(&format!("this value of {}", key.as_ref())),
        }
    }

    fn get_option_string(&self, key: OptionConnection) -> Result<String> {
        let connection = &self.shared.connection;
        match &key {
            OptionConnection::AutoCommit => Ok(self.shared.autocommit.load(Relaxed).to_string()),
            OptionConnection::ReadOnly => Ok(false.to_string()),
            OptionConnection::CurrentCatalog => Ok(CATALOG.into()),
            OptionConnection::CurrentSchema => connection
                .query_row("SELECT current_database()", ())
                .and_then(|row| row.get(0))
                .map_err(adbc_error),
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

impl adbc_core::Connection for AdbcConnection {
    type StatementType = AdbcStatement;

    fn new_statement(&mut self) -> Result<AdbcStatement> {
        Ok(AdbcStatement::new(self.shared.clone()))
    }

    fn get_cancel_handle(&self) -> Box<dyn adbc_core::CancelHandle> {
        Box::new(Canceller(self.shared.connection.cancel_handle()))
    }

    fn get_info(&self, codes: Option<HashSet<InfoCode>>) -> Result<BatchReader> {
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
    ) -> Result<BatchReader> {
        catalog::objects(
            &self.shared.connection,
            depth,
            &ObjectFilter { catalog, database, table, table_types, column },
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
            .shared
            .connection
            .prepare(&query)
            .and_then(|statement| statement.columns(()))
            .map_err(adbc_error)?;
        Ok(Arc::unwrap_or_clone(arrow59::schema_of(&columns, self.shared.arrow)))
    }

    fn get_table_types(&self) -> Result<BatchReader> {
        catalog::table_types()
    }

    fn get_statistic_names(&self) -> Result<BatchReader> {
        unsupported("statistics through ADBC: query sys.columns")
    }

    fn get_statistics(
        &self,
        _: Option<&str>,
        _: Option<&str>,
        _: Option<&str>,
        _: bool,
    ) -> Result<BatchReader> {
        self.get_statistic_names()
    }

    fn commit(&mut self) -> Result<()> {
        self.shared.end("COMMIT")
    }

    fn rollback(&mut self) -> Result<()> {
        self.shared.end("ROLLBACK")
    }

    fn read_partition(&self, _: impl AsRef<[u8]>) -> Result<BatchReader> {
        unsupported("partitioned results")
    }
}
