//! Linux and macOS.

mod access;
mod files;
mod locks;
mod machine;
mod process;

pub use access::*;
pub use files::*;
pub use locks::*;
pub use machine::*;
pub use process::*;
