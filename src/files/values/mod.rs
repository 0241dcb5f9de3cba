//! Values in text files: the ways people spell them, and what a column's spellings say about its
//! type.
//!
//! Invariant: a value is read exactly or not at all. Only Hive's rules, for LOAD DATA and external
//! tables, round, and only to the column's scale.

mod cells;
mod dates;
mod declared;
mod escapes;
mod evidence;
mod misfit;
mod numbers;
mod read;
mod span;
mod spelling;

pub use cells::{ColumnSpec, ReportCell, Rules, TextCells};
pub use dates::{date_pattern, timestamp_formats};
pub use escapes::{Escapes, code_unit};
pub use evidence::Evidence;
pub use misfit::Misfit;
pub use read::{read_value, with_distinct_keys};
pub use span::Span;
pub use spelling::{DateOrder, DecimalMark, MissingMarkers, Spelling};
