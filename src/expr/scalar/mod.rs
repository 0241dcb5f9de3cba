//! The built-in scalar functions, a family to a file.
//!
//! Each is an entry in its family's table: names, usage, summary, and a closure that binds a [`Call`]. The closure
//! states the parameters and gives the kernel, which works on whole columns or, through `rows`, on one row at a time.

mod array;
mod call;
mod clock;
mod collection;
mod conditional;
mod conversion;
mod date;
mod encoding;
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
mod rows;
mod search;
mod string;
mod time_pattern;
mod time_template;
mod url;
mod xpath;
mod zone;

pub use call::Call;
pub use collection::{field_access, interleave, subscript};
pub use conversion::cast_with_format;
pub use interval::temporal_arithmetic;

use super::{Expr, FunctionInfo, FunctionKind};
use crate::base::error::Result;

pub struct Builtin {
    pub info: FunctionInfo,
    pub bind: fn(Call) -> Result<Expr>,
}

const fn function(
    names: &'static [&'static str],
    usage: &'static str,
    summary: &'static str,
    bind: fn(Call) -> Result<Expr>,
) -> Builtin {
    Builtin { info: FunctionInfo { names, kind: FunctionKind::Scalar, usage, summary }, bind }
}

/// Each family, under its heading in the reference page.
pub static FAMILIES: &[(&str, &[Builtin])] = &[
    ("Conditions", conditional::FUNCTIONS),
    ("Conversions", conversion::FUNCTIONS),
    ("Mathematics", math::FUNCTIONS),
    ("Rounding", rounding::FUNCTIONS),
    ("Strings", string::FUNCTIONS),
    ("Matching", matching::FUNCTIONS),
    ("Dates and timestamps", date::FUNCTIONS),
    ("Clocks, zones and date patterns", clock::FUNCTIONS),
    ("Intervals", interval::FUNCTIONS),
    ("Arrays, maps and structs", collection::FUNCTIONS),
    ("More on arrays", array::FUNCTIONS),
    ("Formatting", formatting::FUNCTIONS),
    ("JSON", json::FUNCTIONS),
    ("XML", xpath::FUNCTIONS),
    ("URLs", url::FUNCTIONS),
    ("Encodings", encoding::FUNCTIONS),
    ("Hashes", hashing::FUNCTIONS),
    ("Masking", masking::FUNCTIONS),
];
