//! What every layer needs: errors, settings, memory, cancelling, threads and the operating system.

pub mod cancel;
pub mod cold_sort;
pub mod dialect;
pub mod error;
pub mod memory;
pub mod os;
pub mod pool;
pub mod search;
pub mod settings;
#[cfg(test)]
pub mod tripwire;
