//! The ADBC driver, through which other languages use skep. It stands on the public API alone.

mod catalog;
mod connection;
mod statement;

use std::collections::BTreeMap;

use adbc_core::Optionable;
use adbc_core::error::{Error, Result, Status};
use adbc_core::options::{OptionConnection, OptionDatabase, OptionValue};

use crate::{ErrorKind, OpenOptions, arrow59};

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

/// Every option's value is text. This gives an `Optionable` its other getters, in terms of that one.
macro_rules! getters_from_text {
    () => {
        fn get_option_bytes(&self, key: Self::Option) -> Result<Vec<u8>> {
            self.get_option_string(key).map(String::into_bytes)
        }

        fn get_option_int(&self, key: Self::Option) -> Result<i64> {
            self.get_option_string(key)?
                .parse()
                .map_err(|_| $crate::adbc::invalid("the option is not a whole number"))
        }

        fn get_option_double(&self, key: Self::Option) -> Result<f64> {
            self.get_option_string(key)?
                .parse()
                .map_err(|_| $crate::adbc::invalid("the option is not a number"))
        }
    };
}

use getters_from_text;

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

fn text(value: &OptionValue) -> Result<String> {
    match value {
        OptionValue::String(text) => Ok(text.clone()),
        OptionValue::Int(number) => Ok(number.to_string()),
        _ => Err(invalid("the option's value must be text")),
    }
}

fn unknown_option(key: &str, status: Status) -> Error {
    Error::with_message_and_status(format!("there is no option {key}"), status)
}

fn invalid(message: &str) -> Error {
    Error::with_message_and_status(message, Status::InvalidArguments)
}

fn unsupported<T>(what: &str) -> Result<T> {
    Err(Error::with_message_and_status(
        format!("skep does not support {what}"),
        Status::NotImplemented,
    ))
}

/// The error in ADBC's terms. An SQLSTATE that begins with 40 says that the transaction is worth trying again.
fn failed(error: crate::Error) -> Error {
    let (status, state) = match error.kind() {
        ErrorKind::Syntax => (Status::InvalidArguments, b"42601"),
        ErrorKind::Invalid | ErrorKind::Misuse => (Status::InvalidArguments, b"42000"),
        ErrorKind::NotFound => (Status::NotFound, b"42704"),
        ErrorKind::AlreadyExists => (Status::AlreadyExists, b"42710"),
        ErrorKind::Unsupported => (Status::NotImplemented, b"0A000"),
        ErrorKind::Data => (Status::InvalidData, b"22000"),
        ErrorKind::Limit => (Status::InvalidArguments, b"54000"),
        ErrorKind::Io
        | ErrorKind::ClosedPipe
        | ErrorKind::NotADatabase
        | ErrorKind::NewerFormat => (Status::IO, b"58030"),
        ErrorKind::DiskFull => (Status::IO, b"53100"),
        ErrorKind::OutOfMemory => (Status::IO, b"53200"),
        ErrorKind::Corrupt => (Status::IO, b"XX001"),
        ErrorKind::ReadOnly => (Status::InvalidState, b"25006"),
        ErrorKind::Forbidden => (Status::Unauthorized, b"42501"),
        ErrorKind::Conflict => (Status::IO, b"40001"),
        ErrorKind::Deadlock => (Status::IO, b"40P01"),
        ErrorKind::LockTimeout => (Status::Timeout, b"40000"),
        ErrorKind::Cancelled => (Status::Cancelled, b"57014"),
        ErrorKind::Internal => (Status::Internal, b"XX000"),
    };
    Error {
        sqlstate: state.map(|byte| byte as _),
        ..Error::with_message_and_status(c_text(&error), status)
    }
}

/// A message crosses to C, where a zero byte would end it.
fn c_text(error: &crate::Error) -> String {
    error.to_string().replace('\0', "\\0")
}
