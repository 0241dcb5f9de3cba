//! Aggregate and window calls as SQL, for EXPLAIN and for error messages.

use std::fmt;

use super::{AggregateCall, AggregateFunction, WindowCall, WindowFunction, collect};
use crate::expr::Expr;

impl fmt::Display for AggregateCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (args, keys) = self.args.split_at(collect::first_order_argument(self));
        write_call(f, WindowFunction::Aggregate(self.function), args, self.distinct)?;
        // Each key is followed by a string literal that spells its direction.
        let keys = keys
            .chunks(2)
            .map(|key| format!("{} {}", key[0], key[1].to_string().trim_matches('\'')));
        let keys: Vec<_> = keys.collect();
        if !keys.is_empty() {
            write!(f, " WITHIN GROUP (ORDER BY {})", keys.join(", "))?;
        }
        write_filter(f, self.filter.as_ref())
    }
}

impl fmt::Display for WindowCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_call(f, self.function, &self.args, self.distinct)?;
        f.write_str(if self.ignore_nulls { " IGNORE NULLS" } else { "" })?;
        write_filter(f, self.filter.as_ref())
    }
}

fn write_call(
    f: &mut fmt::Formatter<'_>,
    function: WindowFunction,
    args: &[Expr],
    distinct: bool,
) -> fmt::Result {
    let args: Vec<_> = args.iter().map(Expr::to_string).collect();
    let counts_rows =
        args.is_empty() && function == WindowFunction::Aggregate(AggregateFunction::Count);
    let args = if counts_rows { "*".into() } else { args.join(", ") };
    write!(f, "{}({}{args})", function.name(), if distinct { "DISTINCT " } else { "" })
}

fn write_filter(f: &mut fmt::Formatter<'_>, filter: Option<&Expr>) -> fmt::Result {
    filter.map_or(Ok(()), |filter| write!(f, " FILTER (WHERE {filter})"))
}
