//! Compression, as the file formats use it. The algorithms are those of other crates.
//!
//! Invariant: no size that a file states is trusted. Every decoder has a limit, and fails at it.

// ORC and Avro use all of this, and a build may leave either out.
#![cfg_attr(
    not(all(feature = "orc", feature = "avro")),
    allow(dead_code, unused_imports, reason = "used only by formats that are left out")
)]

mod block;
mod hadoop;
mod lzop;
mod stream;

pub use block::{BlockCodec, read_at_most};
pub use stream::{ByteStream, StreamCodec};
