//! Column chunks: one column of one row group, in the encodings that suit its values.
//!
//! A chunk is a small tree that follows the column's type, with [`integers`] at nearly every leaf.
//! Opening one reads only its headers. After that, any rows can be decoded or filtered at a cost
//! that follows their number.
//!
//! Invariant: no bytes, however malformed, cause a panic, a read out of bounds, or a column that
//! breaks the invariants of [`Column`](crate::types::Column).
//!
//! | module | job |
//! |---|---|
//! | `encode` | chooses a chunk's encodings and writes it |
//! | `chunk` | opens and decodes one |
//! | `select` | filters one without decoding it |
//! | `search` | finds keys in a sorted one |
//! | `check` | verifies one |
//! | `dictionary`, `floats`, `text`, `symbols` | reduce other values to integers and bytes |
//! | `integers`, `packed`, `bytes` | integers, their bits, and headers |

mod bytes;
mod check;
mod chunk;
mod dictionary;
mod encode;
mod floats;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod integers;
mod packed;
#[cfg(any(test, feature = "fuzzing"))]
mod samples;
mod search;
mod select;
mod symbols;
#[cfg(test)]
mod tests;
mod text;

pub use chunk::ColumnChunk;
pub use dictionary::DictionaryCoded;
pub use encode::{ChunkEncoder, DictionaryPlacement, write_flat};
pub use integers::least_and_greatest;
pub use select::ChunkFilter;
