//! Converts between skep's columns and Arrow arrays, sharing buffers where the layouts agree.
//!
//! Invariant: an array's type follows from the SQL type and the [`ArrowStyle`] alone, never from
//! the values or from the form of the column, so every batch of a result has the same schema.

mod from;
mod to;

pub use from::{from_array, from_dictionary, from_record_batch, from_schema, from_type};
pub use to::ArrowStyle;
