//! The loops behind the operators: each takes whole columns, of any form, and gives a column.
//!
//! Invariant: whatever lies in the slot under a NULL causes no error and no panic.

pub mod arithmetic;
pub mod cast;
pub mod compare;
pub mod conversion;
pub mod java_cast;
pub mod lanes;
pub mod like;
pub mod membership;
pub mod merge;
pub mod number_text;
pub mod spark_cast;
