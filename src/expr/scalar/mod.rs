//! The built-in scalar functions, a family to a file.
//!
//! Each is an entry in its family's table: names, usage, summary, and a function that binds a call.
//! That function states the parameters and gives the kernel, with the tools in
//! [`binding`](super::binding). To add a scalar function, add an entry to a table.
//! `docs/functions.md` is generated from the tables.

mod array;
mod attempts;
mod builtin;
mod clock;
mod collection;
mod conditional;
mod conversion;
mod date;
mod derived_aggregates;
mod elements;
mod encoding;
pub(super) mod families;
mod formatting;
mod hashing;
mod interval;
mod items;
mod joining;
mod json;
mod lambda;
mod list;
mod maps;
mod masking;
mod matching;
mod math;
mod number_template;
mod numbers;
mod pattern_slips;
mod reflect;
mod rounding;
mod search;
mod series;
pub(super) mod spark;
mod strftime;
mod string;
mod text;
mod time_parts;
mod time_pattern;
mod time_template;
mod union;
mod url;
mod words;
mod xpath;
mod zone;

pub use self::builtin::Builtin;
use self::builtin::{defined, function};
pub use collection::{field_access, subscript};
pub use conversion::cast_with_format;
pub use families::{builtin, builtins, sparks_own};
pub use json::{MAX_SHARED_PATHS, json_field};
pub use url::parse_url_column;
