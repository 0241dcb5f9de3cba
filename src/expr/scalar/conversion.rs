//! Casts written as functions, and casts that take a format.

use super::time_template::TimeTemplate;
use super::{Builtin, defined, function, number_template};
use crate::base::dialect::Dialect;
use crate::base::error::{Result, bail};
use crate::expr::binding::Parameter::{Any, Text, Timestamp};
use crate::expr::binding::{PreparedArg, ScalarCall};
use crate::expr::casting::{cast, convert};
use crate::expr::{CallContext, CastKind, Expr, refusals};
use crate::types::DataType;
use crate::types::parse::{civil_from_days, split_timestamp};

pub const FUNCTIONS: &[Builtin] = &[
    function(&["boolean"], "boolean(x)", "`CAST(x AS BOOLEAN)`.", |call| {
        to(call, DataType::Boolean)
    }),
    function(&["tinyint"], "tinyint(x)", "`CAST(x AS TINYINT)`.", |call| {
        to(call, DataType::TinyInt)
    }),
    function(&["smallint"], "smallint(x)", "`CAST(x AS SMALLINT)`.", |call| {
        to(call, DataType::SmallInt)
    }),
    function(&["int"], "int(x)", "`CAST(x AS INT)`.", |call| to(call, DataType::Int)),
    function(&["bigint"], "bigint(x)", "`CAST(x AS BIGINT)`.", |call| to(call, DataType::BigInt)),
    function(&["float"], "float(x)", "`CAST(x AS FLOAT)`.", |call| to(call, DataType::Float)),
    function(&["double"], "double(x)", "`CAST(x AS DOUBLE)`.", |call| to(call, DataType::Double)),
    function(&["string"], "string(x)", "`CAST(x AS STRING)`.", |call| to(call, DataType::String)),
    function(&["binary"], "binary(x)", "`CAST(x AS BINARY)`.", |call| to(call, DataType::Binary)),
    function(&["date"], "date(x)", "`CAST(x AS DATE)`.", |call| to(call, DataType::Date)),
    function(&["timestamp"], "timestamp(x)", "`CAST(x AS TIMESTAMP)`.", |call| {
        to(call, DataType::Timestamp)
    }),
    function(
        &["to_char", "to_varchar"],
        "to_char(time, template)",
        "`CAST(time AS STRING FORMAT template)`, with the standard's fields, such as `'YYYY-MM-DD HH24:MI:SS.FF3'`. A number takes a template of `to_number`.",
        |call| {
            if call.type_of(0).is_numeric() { number_template::write(call) } else { to_char(call) }
        },
    ),
    defined(&["decimal"], "decimal(x)", "`CAST(x AS DECIMAL)`.", &["x => cast(x AS decimal)"]),
    function(
        &["to_number"],
        "to_number(s, template)",
        "The decimal that `s` spells by a template of `0`, `9`, `,`, `.`, `$`, and `S`, `MI` or `PR` for the sign.",
        number_template::read,
    ),
];

fn to(call: ScalarCall, data_type: DataType) -> Result<Expr> {
    let mut call = call.takes(&[Any])?;
    refusals::check_cast(call.type_of(0), &data_type, call.dialect)?;
    cast(call.args.remove(0), &data_type, CastKind::Written, call.dialect)
}

fn to_char(call: ScalarCall) -> Result<Expr> {
    let mut call = call.takes(&[Timestamp, Text])?;
    let template = PreparedArg::new(&mut call, 1, TimeTemplate::new)?;
    call.strings(move |row, out| {
        template.with(row, |template| {
            template.write(out, row.wide(0));
            Some(())
        })
    })
}

/// `CAST(value AS to FORMAT template)`, between a string and a date or a timestamp.
pub fn cast_with_format(
    [value, template]: [Expr; 2],
    to: &DataType,
    kind: CastKind,
    context: &CallContext,
    dialect: Dialect,
) -> Result<Expr> {
    let is_time = |data_type: &DataType| matches!(data_type, DataType::Date | DataType::Timestamp);
    let converted = match &value.data_type {
        DataType::Null => value,
        from if is_time(from) && to.is_string() => {
            to_char(ScalarCall::new("to_char", vec![value, template], context, dialect))?
        }
        from if from.is_string() && is_time(to) => {
            let mut call = ScalarCall::new("cast_format", vec![value, template], context, dialect)
                .takes(&[Text; 2])?;
            let template = PreparedArg::new(&mut call, 1, TimeTemplate::for_reading)?;
            let this_year =
                civil_from_days(split_timestamp(context.mark_context_dependent().now).0).0;
            call.wides(DataType::Timestamp, move |row| {
                template.with(row, |template| template.read(row.bytes(0), this_year))
            })?
        }
        from => bail!(
            Invalid,
            "FORMAT is for casts between strings and dates or timestamps, not from {from} to {to}"
        ),
    };
    Ok(convert(converted.folded(), to, kind, dialect))
}
