//! Numbers as text for people: Java's `DecimalFormat` and `String.format`.

mod digits;
mod number_pattern;
mod printf;

use self::number_pattern::format_number;
use self::printf::printf;
use super::{Builtin, function};

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["format_number"],
        "format_number(x, digits), format_number(x, pattern)",
        "`x` with commas and that many digits after the point, or by a pattern such as `'#,##0.0#'`.",
        format_number,
    ),
    function(
        &["printf", "format_string"],
        "printf(format, a, ...)",
        "Java's `String.format`: `%s %d %x %o %f %e %g %b %c`, with position, flags, width and precision.",
        printf,
    ),
];
