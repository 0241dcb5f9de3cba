//! The ADBC driver object, and the databases that it opens.

use std::collections::BTreeMap;

use adbc_core::Optionable;
use adbc_core::error::{Result, Status};
use adbc_core::options::{OptionConnection, OptionDatabase, OptionValue};

use super::connection::AdbcConnection;
use super::errors::{adbc_error, invalid, invalid_state, unknown_option};
use super::options::{getters_from_text, text};
use crate::{OpenOptions, arrow59};

const OPTIONS: [&str; 6] =
    ["path", "uri", "read_only", "file_access", "nanoseconds", "string_views"];

#[derive(Default)]
pub struct Driver;

impl adbc_core::Driver for Driver {
    type DatabaseType = AdbcDatabase;

    fn new_database(&mut self) -> Result<AdbcDatabase> {
        self.new_database_with_opts([])
    }

    fn new_database_with_opts(
        &mut self,
        options: impl IntoIterator<Item = (OptionDatabase, OptionValue)>,
    ) -> Result<AdbcDatabase> {
        let mut open = OpenOptions::new();
        let mut arrow = arrow59::Options::new();
        let mut path = None;
        let mut given = BTreeMap::new();
        for (key, value) in options {
            match key.as_ref() {
                "path" => path = Some(text(&value)?),
                "uri" => path = Some(path_in(&text(&value)?)?),
                "read_only" => {
                    open.read_only((&value).try_into()?);
                }
                "file_access" => {
                    open.file_access((&value).try_into()?);
                }
                "nanoseconds" => arrow = arrow.nanoseconds((&value).try_into()?),
                "string_views" => arrow = arrow.string_views((&value).try_into()?),
                key => return Err(unknown_option(key, Status::NotImplemented)),
            }
            given.insert(key.as_ref().to_owned(), text(&value)?);
        }
        // An empty path is what an unset variable gives, and a database in memory would lose every
        // commit.
        if path.as_deref() == Some("") {
            return Err(invalid(
                "the path is empty; for a database in memory, leave it out or give :memory:",
            ));
        }
        let opened = match path.as_deref() {
            None | Some(":memory:") => open.open_in_memory(),
            Some(path) => open.open(path),
        };
        let database = opened.map_err(adbc_error)?;
        Ok(AdbcDatabase { database, arrow, given })
    }
}

/// A plain path, or one after `file:`. Any other URI is refused, so that giving it a meaning later
/// breaks no program.
fn path_in(uri: &str) -> Result<String> {
    match uri.strip_prefix("file://").or(uri.strip_prefix("file:")) {
        Some(path) if !path.contains(['?', '#', '%']) => Ok(path.into()),
        None if !uri.contains("://") => Ok(uri.into()),
        _ => Err(invalid(&format!("{uri} is not a plain file: URI; give the option path"))),
    }
}

pub struct AdbcDatabase {
    database: crate::Database,
    arrow: arrow59::Options,
    /// The options that it was opened with, to be read back.
    given: BTreeMap<String, String>,
}

impl adbc_core::Database for AdbcDatabase {
    type ConnectionType = AdbcConnection;

    fn new_connection(&self) -> Result<AdbcConnection> {
        Ok(AdbcConnection::new(self.database.connect(), self.arrow))
    }

    fn new_connection_with_opts(
        &self,
        options: impl IntoIterator<Item = (OptionConnection, OptionValue)>,
    ) -> Result<AdbcConnection> {
        let mut connection = self.new_connection()?;
        for (key, value) in options {
            connection.set_option(key, value)?;
        }
        Ok(connection)
    }
}

impl Optionable for AdbcDatabase {
    type Option = OptionDatabase;

    fn set_option(&mut self, key: OptionDatabase, _: OptionValue) -> Result<()> {
        if !OPTIONS.contains(&key.as_ref()) {
            return Err(unknown_option(key.as_ref(), Status::NotImplemented));
        }
        Err(invalid_state(&format!("{} cannot be set once the database is open", key.as_ref())))
    }

    fn get_option_string(&self, key: OptionDatabase) -> Result<String> {
        self.given
            .get(key.as_ref())
            .cloned()
            .ok_or_else(|| unknown_option(key.as_ref(), Status::NotFound))
    }

    getters_from_text!();
}
