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

pub fn adbc_error(error: crate::Error) -> Error {
    let status = match error.kind() {
        _ if error.sqlstate().starts_with("23") => Status::Integrity,
        ErrorKind::Syntax | ErrorKind::Invalid | ErrorKind::Misuse | ErrorKind::Limit => {
            Status::InvalidArguments
        }
        ErrorKind::NotFound => Status::NotFound,
        ErrorKind::AlreadyExists => Status::AlreadyExists,
        ErrorKind::Unsupported => Status::NotImplemented,
        ErrorKind::Data => Status::InvalidData,
        ErrorKind::Io
        | ErrorKind::ClosedPipe
        | ErrorKind::NotADatabase
        | ErrorKind::NewerFormat
        | ErrorKind::DiskFull
        | ErrorKind::OutOfMemory
        | ErrorKind::Corrupt
        | ErrorKind::Conflict
        | ErrorKind::Deadlock => Status::IO,
        ErrorKind::ReadOnly => Status::InvalidState,
        ErrorKind::Forbidden => Status::Unauthorized,
        ErrorKind::LockTimeout => Status::Timeout,
        ErrorKind::Cancelled => Status::Cancelled,
        ErrorKind::Internal => Status::Internal,
    };
    let sqlstate = std::array::from_fn(|index| error.sqlstate().as_bytes()[index] as _);
    Error { sqlstate, ..Error::with_message_and_status(c_text(&error), status) }
}

/// A message crosses to C, where a zero byte would end it.
pub fn c_text(error: &crate::Error) -> String {
    error.to_string().replace('\0', "\\0")
}
