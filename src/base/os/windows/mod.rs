//! Windows.

mod access;
mod files;
mod locks;
mod machine;
mod process;
mod status;

pub use access::*;
pub use files::*;
pub use locks::*;
pub use machine::*;
pub use process::*;
