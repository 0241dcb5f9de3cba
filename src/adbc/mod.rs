//! The ADBC driver, through which other languages use skep. It stands on the public API alone.

mod catalog;
mod connection;
mod errors;
mod options;
mod shared;
mod statement;

use std::collections::BTreeMap;

use adbc_core::Optionable;
use adbc_core::error::{Error, Result, Status};
use adbc_core::options::{OptionConnection, OptionDatabase, OptionValue};

use crate::{OpenOptions, arrow59};
use errors::{failed, invalid, unknown_option};
use options::{getters_from_text, text};

#[allow(missing_docs, unsafe_code, clippy::missing_safety_doc, clippy::undocumented_unsafe_blocks)]
mod entry_points {
    adbc_ffi::export_driver!(AdbcDriverSkepInit, super::Driver);
}

#[derive(Default)]
struct Driver;

impl adbc_core::Driver for Driver {
    type DatabaseType = Database;

    fn new_database(&mut self) -> Result<Database> {
        self.new_database_with_opts([])
    }

    fn new_database_with_opts(
        &mut self,
        options: impl IntoIterator<Item = (OptionDatabase, OptionValue)>,
    ) -> Result<Database> {
        let (mut open, mut arrow, mut path) = (OpenOptions::new(), arrow59::Options::new(), None);
        let mut given = BTreeMap::new();
        for (key, value) in options {
            match key.as_ref() {
                "path" => path = Some(text(&value)?),
                "uri" => path = Some(path_in(&text(&value)?)?),
                "read_only" => _ = open.read_only((&value).try_into()?),
                "file_access" => _ = open.file_access((&value).try_into()?),
                "nanoseconds" => arrow = arrow.nanoseconds((&value).try_into()?),
                "string_views" => arrow = arrow.string_views((&value).try_into()?),
                key => return Err(unknown_option(key, Status::NotImplemented)),
            }
            given.insert(key.as_ref().to_owned(), text(&value)?);
        }
        // An empty path is what an unset variable gives, and a database in memory would lose every commit.
        if path.as_deref() == Some("") {
            return Err(invalid(
                "the path is empty; for a database in memory, leave it out or give :memory:",
            ));
        }
        let path = path.filter(|path| path != ":memory:");
        let database =
            path.map_or_else(|| open.open_in_memory(), |path| open.open(path)).map_err(failed)?;
        Ok(Database { database, arrow, given })
    }
}

/// A plain path, or one after `file:`. Any other URI is refused, so that it is free to mean something one day.
fn path_in(uri: &str) -> Result<String> {
    match uri.strip_prefix("file://").or(uri.strip_prefix("file:")) {
        Some(path) if !path.contains(['?', '#', '%']) => Ok(path.into()),
        None if !uri.contains("://") => Ok(uri.into()),
        _ => Err(invalid(&format!("{uri} is not a plain file: URI; give the option path"))),
    }
}

struct Database {
    database: crate::Database,
    arrow: arrow59::Options,
    given: BTreeMap<String, String>,
}

impl adbc_core::Database for Database {
    type ConnectionType = connection::Connection;

    fn new_connection(&self) -> Result<connection::Connection> {
        Ok(connection::Connection::new(self.database.connect(), self.arrow))
    }

    fn new_connection_with_opts(
        &self,
        options: impl IntoIterator<Item = (OptionConnection, OptionValue)>,
    ) -> Result<connection::Connection> {
        let mut connection = self.new_connection()?;
        options.into_iter().try_for_each(|(key, value)| connection.set_option(key, value))?;
        Ok(connection)
    }
}

impl Optionable for Database {
    type Option = OptionDatabase;

    fn set_option(&mut self, key: OptionDatabase, _: OptionValue) -> Result<()> {
        Err(Error::with_message_and_status(
            format!("{} cannot be set once the database is open", key.as_ref()),
            Status::InvalidState,
        ))
    }

    fn get_option_string(&self, key: OptionDatabase) -> Result<String> {
        self.given
            .get(key.as_ref())
            .cloned()
            .ok_or_else(|| unknown_option(key.as_ref(), Status::NotFound))
    }

    getters_from_text!();
}
