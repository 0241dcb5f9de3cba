//! Errors in ADBC's terms.

use adbc_core::error::{Error, Result, Status};

use crate::ErrorKind;

pub fn unknown_option(key: &str, status: Status) -> Error {
    Error::with_message_and_status(format!("there is no option {key}"), status)
}

pub fn invalid(message: &str) -> Error {
    Error::with_message_and_status(message, Status::InvalidArguments)
}

pub fn invalid_state(message: &str) -> Error {
    Error::with_message_and_status(message, Status::InvalidState)
}

pub fn unsupported<T>(what: &str) -> Result<T> {
    Err(Error::with_message_and_status(
        format!("skep does not support {what}"),
        Status::NotImplemented,
    ))
}

/// The error in ADBC's terms. An SQLSTATE that begins with 40 says that the transaction is worth
/// trying again.
pub fn adbc_error(error: crate::Error) -> Error {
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
pub fn c_text(error: &crate::Error) -> String {
    error.to_string().replace('\0', "\\0")
}
