//! The integration tests, in one binary so that they link once.

mod columnar;
mod common;
mod files;
mod functions;
mod joins;
mod library;
mod plans;
#[cfg(feature = "shell")]
mod shell;
mod sorting;
mod storage;
mod syntax;
mod transactions;
