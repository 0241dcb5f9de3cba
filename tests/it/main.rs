//! The integration tests, in one binary so that they link once.

mod columnar;
mod common;
#[cfg(feature = "shell")]
mod docs;
mod files;
mod functions;
mod jobs;
mod joins;
mod layers;
mod library;
mod limits;
mod plans;
#[cfg(feature = "shell")]
mod scripts;
#[cfg(feature = "shell")]
mod shell;
mod shortcuts;
mod sorting;
mod storage;
mod syntax;
#[cfg(feature = "shell")]
mod terminal;
mod transactions;
mod untrusted;
mod values;
#[cfg(feature = "shell")]
mod views;
