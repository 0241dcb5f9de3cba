//! The native part of the Python package: skep's public API, as a few classes. What users see is
//! built on these in `skepdb/`, and `skepdb/_native.pyi` gives their types.
//!
//! Invariant: no thread waits for the engine while it holds the GIL, since the engine's threads may
//! need that to call a Python function.

mod arrow;
mod connection;
mod errors;
mod functions;
mod link;
mod rows;
mod sources;
mod values;
mod waiting;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::arrow::ArrowStream;
    #[pymodule_export]
    use crate::connection::{Connection, Database};
    #[pymodule_export]
    use crate::rows::Rows;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `skep` program, and returns its exit status.
    #[pyfunction]
    fn run_program(py: Python, command_line: Vec<OsString>) -> u8 {
        py.detach(|| skep::shell::main(command_line))
    }

    /// The statements of a script.
    #[pyfunction]
    fn split(text: &str) -> Vec<String> {
        let mut script = skep::Script::new();
        let mut statements = script.push(text);
        statements.extend(script.finish());
        statements.into_iter().map(|(sql, _)| sql).collect()
    }

    /// Pieces that add up to the text, each with its kind: `Word`, `String`, `Comment` and so on.
    #[pyfunction]
    fn lexemes(text: &str) -> Vec<(String, &str)> {
        skep::lexemes(text).map(|(kind, piece)| (format!("{kind:?}"), piece)).collect()
    }

    /// A name as SQL: in backticks, unless it reads the same without them.
    #[pyfunction]
    fn quote_name(name: &str) -> String {
        skep::quote_name(name)
    }

    /// A string as SQL. Prefer a parameter wherever one may stand.
    #[pyfunction]
    fn quote_string(text: &str) -> String {
        skep::quote_string(text)
    }
}
