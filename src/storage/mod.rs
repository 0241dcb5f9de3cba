//! The file: device, commit, free space, segments and encodings.

pub mod columnar;
mod interface;
pub mod record;

pub use interface::*;
