//! The integration tests, in one binary so that they link once. Those under `cfg(unix)` use links,
//! modes, signals or `sh`.

mod columnar;
mod common;
#[cfg(feature = "shell")]
mod docs;
mod files;
mod functions;
#[cfg(unix)]
mod jobs;
mod joins;
mod layers;
mod library;
#[cfg(target_os = "linux")]
mod limits;
mod plans;
mod platforms;
#[cfg(feature = "shell")]
mod scripts;
#[cfg(feature = "shell")]
mod shell;
mod shortcuts;
mod sorting;
#[cfg(unix)]
mod storage;
mod syntax;
#[cfg(all(unix, feature = "shell"))]
mod terminal;
mod transactions;
mod untrusted;
mod values;
#[cfg(feature = "shell")]
mod views;
