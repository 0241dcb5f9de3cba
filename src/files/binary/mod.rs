//! What the binary formats share.

// Each format uses some of this, and a build may leave any of them out.
#![cfg_attr(
    not(all(feature = "parquet", feature = "orc", feature = "avro")),
    allow(dead_code, reason = "used only by formats that are left out")
)]

pub mod allowance;
pub mod bytes;
pub mod calendar;
pub mod guard;
pub mod lost_days;
pub mod pieces;
pub mod scalars;
pub mod sparse;
pub mod stored_time;
pub mod typed;
pub mod varint;
pub mod zone;
