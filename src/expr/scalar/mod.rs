//! The built-in scalar functions, a family to a file.
//!
//! Each is an entry in its family's table: names, usage, summary, and a closure that binds a
//! [`Call`]. The closure states the parameters and gives the kernel, which works on whole columns
//! or, through `rows`, on one row at a time.

mod array;
mod builtin;
mod clock;
mod collection;
mod conditional;
mod conversion;
mod date;
mod encoding;
pub(super) mod families;
mod formatting;
mod hashing;
mod interval;
mod java_regex;
mod json;
mod masking;
mod matching;
mod math;
mod pattern_slips;
mod rounding;
mod search;
mod string;
mod time_pattern;
mod time_template;
mod url;
mod xpath;
mod zone;

use self::builtin::{Builtin, function};
pub use collection::{field_access, subscript};
pub use conversion::cast_with_format;
pub use families::{builtin, builtins};
