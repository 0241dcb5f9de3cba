//! Compression, as the file formats use it. The algorithms are those of other crates.
//!
//! Invariant: no size that a file states is trusted. Every decoder has a limit, and fails at it.

mod block;
mod hadoop;
mod lzop;
mod stream;

pub use block::{BlockCodec, read_at_most};
pub use stream::{ByteStream, StreamCodec};
