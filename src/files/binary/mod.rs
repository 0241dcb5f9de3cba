//! What the readers of binary formats share.

pub mod guard;
pub mod pieces;
pub mod typed;
pub mod varint;
