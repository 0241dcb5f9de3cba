//! What every layer shares: SQL types, and the columns and batches that carry their values.
//!
//! SQL has many types and the engine has few forms. A [`Column`] or a [`Scalar`] knows only its
//! form; the [`DataType`] that gives it meaning travels with the plan.
//!
//! | SQL type | form | holds |
//! |---|---|---|
//! | BOOLEAN, and the type of a bare NULL | `Bool` | |
//! | TINYINT to BIGINT | `Int` | the value |
//! | DATE, INTERVAL YEAR TO MONTH | `Int` | days since 1970; months |
//! | DECIMAL | `Int` or `Wide` | the value times 10^scale |
//! | TIMESTAMP, INTERVAL DAY TO SECOND | `Int` or `Wide` | nanoseconds since 1970; nanoseconds |
//! | FLOAT, DOUBLE | `Float` | for FLOAT, a value that 32 bits hold exactly |
//! | STRING, VARCHAR, CHAR, BINARY | `Text` | UTF-8 but for BINARY; CHAR without its padding |
//! | ARRAY, MAP | `List` | for MAP, a list of (key, value) structs with distinct keys |
//! | STRUCT, UNIONTYPE | `Struct` | for UNIONTYPE, a tag and a field for each member |

#[cfg(test)]
pub mod arbitrary;
mod batch;
mod bits;
mod bounds;
pub mod bucket;
mod builder;
mod calendar;
mod column;
mod compact;
mod concat;
mod data_type;
mod equality;
pub mod filter;
pub mod format;
pub mod hash;
pub mod json;
mod maps;
pub mod parse;
mod scalar;
pub mod simd;
pub mod sort_key;
mod text;

pub use batch::{BATCH_ROWS, Batch};
pub use bits::{gather_bits, set_positions};
pub use bounds::int_bounds;
pub use builder::ColumnBuilder;
pub use column::{Column, ColumnData, Lists};
pub use data_type::{DataType, FloatWidth, SortOrder, StructField};
pub use equality::equal_rows;
pub use scalar::{Scalar, compare_floats, float_order};
pub use text::{StringView, Texts, TextsBuilder};
