//! Spark's functions on arrays and maps.

use super::entry::{bound_by, differing, own};
use crate::base::dialect::values::{BadArguments, MapKeys};
use crate::base::error::{Result, bail};
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Array, Map};
use crate::expr::binding::ScalarCall;
use crate::expr::scalar::items::Items;
use crate::expr::scalar::maps::checked_maps;
use crate::expr::scalar::{Builtin, collection};
use crate::types::DataType;

pub const FUNCTIONS: &[Builtin] = &[
    bound_by(&["size", "cardinality"], "NULL for NULL in ANSI mode.", size),
    bound_by(&["map"], "A NULL key, or one that is given twice, is an error.", map),
    differing(
        &["array_contains"],
        "NULL if an argument is, or if a NULL element might have matched.",
        &[
            "a, x => if(x IS NULL, NULL, array_contains(a, x) OR exists(a, e -> if(e IS NULL, NULL, false)))",
        ],
    ),
    differing(&["array_position"], "A BIGINT.", &["a, x => bigint(array_position(a, x))"]),
];

fn size(call: ScalarCall) -> Result<Expr> {
    let keeps_null = call.dialect.values.bad_arguments == BadArguments::Fail;
    let parameter = if let DataType::Map(..) = call.type_of(0) { Map } else { Array };
    if !keeps_null {
        return own(collection::FUNCTIONS, "size", call);
    }
    call.takes(&[parameter])?.columns(DataType::Int, |args| {
        let lists = args.columns[0].lists();
        Ok((0..args.rows).map(|row| lists.range(row).len() as i64).collect::<Vec<_>>().into())
    })
}

fn map(call: ScalarCall) -> Result<Expr> {
    let pairs = call.args.len() / 2;
    let dialect = call.dialect;
    let merged = own(collection::FUNCTIONS, "map", call)?;
    let result = merged.data_type.clone();
    let args = vec![merged, Expr::literal(pairs as i64, DataType::Int)];
    ScalarCall::operator("with_distinct_keys", args, dialect).fallible().columns(
        result,
        move |args| {
            if Items::of(&args.columns[0]).values.len() < pairs * args.rows {
                bail!(Data, "a map cannot have two equal keys");
            }
            checked_maps(args.columns[0].clone(), MapKeys::Distinct)
        },
    )
}
