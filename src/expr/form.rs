//! Functions that are defined in SQL, in terms of others.
//!
//! A function may have several *forms*, each written `parameters => body`. The first whose parameters
//! take the arguments is used, and the binder puts its body in place of the call:
//!
//! ```text
//! x => coalesce(x, 0)             any one argument
//! a:array => array_reverse(a)     only an array; the kinds are those of `is_of_kind`
//! x double => ln(1 + x)           any that converts to DOUBLE
//! ```

use std::sync::Arc;

use super::Expr;
use crate::base::error::{Result, bail};
use crate::sql::{self, Macro, RoutineChange, Statement};
use crate::types::DataType;

/// The first of `forms` that takes these arguments, as a macro of this name.
pub fn choose_form(name: &str, forms: &[&str], args: &[Expr]) -> Result<Option<Arc<Macro>>> {
    for (parameters, body) in forms.iter().filter_map(|form| form.split_once("=>")) {
        let parameters = parameters.split(", ").map(str::trim).filter(|it| !it.is_empty());
        let (names, kinds): (Vec<_>, Vec<_>) =
            parameters.map(|it| it.split_once(':').unwrap_or((it, "any"))).unzip();
        let mut given = args.iter().map(|arg| &arg.data_type).zip(&kinds);
        if names.len() != args.len() || !given.all(|(given, kind)| is_of_kind(given, kind)) {
            continue;
        }
        let text = format!("CREATE TEMPORARY MACRO {name}({}) {body}", names.join(", "));
        let Statement::Routine(RoutineChange::CreateMacro(form)) =
            sql::parse(&text, sql::START)?.statement
        else {
            bail!(Internal, "a form of {name} is no macro");
        };
        return Ok(Some(form));
    }
    Ok(None)
}

fn is_of_kind(given: &DataType, kind: &str) -> bool {
    match kind {
        "array" => matches!(given, DataType::Array(_)),
        "map" => matches!(given, DataType::Map(..)),
        "text" => given.is_string(),
        "binary" => *given == DataType::Binary,
        "boolean" => *given == DataType::Boolean,
        "integer" => given.is_integer(),
        "decimal" => matches!(given, DataType::Decimal { .. }),
        "floating" => given.is_floating(),
        "number" => given.is_numeric(),
        "date" => *given == DataType::Date,
        "time" => matches!(given, DataType::Date | DataType::Timestamp),
        "months" => *given == DataType::IntervalYearMonth,
        "duration" => *given == DataType::IntervalDayTime,
        "null" => *given == DataType::Null,
        _ => {
            debug_assert_eq!(kind, "any");
            true
        }
    }
}
