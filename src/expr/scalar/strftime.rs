//! Times by the `%` patterns of C, Python and DuckDB.

use std::io::Write;

use chrono::DateTime;
use chrono::format::{Item, ParseErrorKind, Parsed, StrftimeItems};

use super::{Builtin, function};
use crate::base::error::{Result, error};
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Text, Timestamp};
use crate::expr::binding::{PreparedArg, ScalarCall};
use crate::types::DataType;
use crate::types::parse::{NANOS_PER_SECOND, TIMESTAMP_RANGE};

pub const FUNCTIONS: &[Builtin] = &[
    function(&["strftime"], "strftime(time, pattern)", "A time as a string, by a pattern such as `'%Y-%m-%d %H:%M:%S'`. `%g` is milliseconds, `%f` microseconds, and `%-d` has no padding.", strftime).or_defined(&["pattern:text, t:time => strftime(t, pattern)"]),
    function(&["strptime"], "strptime(s, pattern)", "The timestamp that a string spells by such a pattern; an error if it spells none.", strptime),
];

fn parse_pattern(pattern: &str) -> Result<Vec<Item<'static>>> {
    // The crate has other letters for the fractions of a second.
    let respelt = |part: &str| part.replace("%f", "%6f").replace("%g", "%3f").replace("%n", "%9f");
    let translated = pattern.split("%%").map(respelt).collect::<Vec<_>>().join("%%");
    let invalid = |_| {
        error!(Invalid, "'{pattern}' is not a valid pattern")
            .with_hint("write letters such as %Y, %m and %d")
    };
    let items = StrftimeItems::new(&translated).parse_to_owned().map_err(invalid)?;
    if !pattern.contains('%')
        && ["yy", "YY", "MM", "dd", "HH"].iter().any(|field| pattern.contains(field))
    {
        let error = error!(Invalid, "'{pattern}' has no field that begins with %");
        return Err(
            error.with_hint("date_format and to_timestamp take patterns such as 'yyyy-MM-dd'")
        );
    }
    Ok(items)
}

fn strftime(call: ScalarCall) -> Result<Expr> {
    let mut call = call.takes(&[Timestamp, Text])?;
    let pattern = PreparedArg::new(&mut call, 1, parse_pattern)?;
    call.strings(move |row, out| {
        let second = i128::from(NANOS_PER_SECOND);
        let time = DateTime::from_timestamp(
            row.wide(0).div_euclid(second) as i64,
            row.wide(0).rem_euclid(second) as u32,
        )?;
        pattern.with(row, |items| write!(out, "{}", time.format_with_items(items.iter())).ok())
    })
}

fn strptime(call: ScalarCall) -> Result<Expr> {
    let mut call = call.takes(&[Text; 2])?.fallible();
    let pattern = PreparedArg::new(&mut call, 1, parse_pattern)?;
    call.wides(DataType::Timestamp, move |row| {
        pattern.with(row, |items| {
            let mismatch = || {
                error!(Data, "'{}' does not match '{}'", row.text(0), row.text(1))
                    .with_hint("try_strptime makes it NULL")
            };
            read(row.text(0).trim(), items).or_else(|| row.fail(mismatch()))
        })
    })
}

/// The fields that the text lacks are those of the midnight that begins 1900.
fn read(text: &str, items: &[Item]) -> Option<i128> {
    let mut parsed = Parsed::new();
    chrono::format::parse(&mut parsed, text, items.iter()).ok()?;
    if parsed.timestamp().is_none() {
        if parsed.to_naive_date().is_err_and(|error| error.kind() == ParseErrorKind::NotEnough) {
            if parsed.year().or(parsed.year_mod_100()).is_none() {
                parsed.set_year(1900).ok()?;
            }
            parsed.set_month(parsed.month().unwrap_or(1).into()).ok()?;
            parsed.set_day(parsed.day().unwrap_or(1).into()).ok()?;
        }
        let hour = 12 * parsed.hour_div_12().unwrap_or(0) + parsed.hour_mod_12().unwrap_or(0);
        parsed.set_hour(hour.into()).ok()?;
        parsed.set_minute(parsed.minute().unwrap_or(0).into()).ok()?;
    }
    let offset = parsed.offset().unwrap_or(0);
    let local = parsed.to_naive_datetime_with_offset(offset).ok()?.and_utc();
    let seconds = i128::from(local.timestamp() - i64::from(offset));
    let time = seconds * i128::from(NANOS_PER_SECOND) + i128::from(local.timestamp_subsec_nanos());
    TIMESTAMP_RANGE.contains(&time).then_some(time)
}
