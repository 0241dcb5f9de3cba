//! The arguments that Hive's functions accept, wherever that is less than skep's do.

use super::type_set::{
    ANY, ARRAY, AS_BIGINT, AS_DOUBLE, AS_INT, AS_STRING, BIGINT, BINARY, BOOLEAN, CONSTANT,
    DECIMAL, FLOATING, INT, INTEGER, INTERVAL, MAP, NUMBER, PRIMITIVE, SHORT, STRING, TEXT,
    TEXT_ARRAY, TIME, TIMESTAMP, TypeSet, UP_TO_INT, VOID, accepts, accepts_type,
};
use crate::base::dialect::{Dialect, Feature};
use crate::base::error::Result;
use crate::expr::Expr;
use crate::types::DataType;

const UNLIMITED: usize = usize::MAX;

/// The names, with spaces between them; the least and the most arguments; and what each parameter
/// accepts. The last parameter repeats.
type Signature = (&'static str, usize, usize, &'static [TypeSet]);

/// These hold in Hive 4 as they do in 2.3.
#[rustfmt::skip]
const OF_EVERY_HIVE: &[Signature] = &[
    ("& | ^", 2, 2, &[AS_BIGINT]),
    ("~ bin", 1, 1, &[AS_BIGINT]),
    ("shiftleft shiftright shiftrightunsigned", 2, 2, &[AS_BIGINT, AS_INT]),
    ("concat_ws", 2, UNLIMITED, &[VOID | TEXT, VOID | TEXT | TEXT_ARRAY]),
    ("date_add date_sub", 2, 2, &[VOID | TEXT | TIME, AS_INT]),
    ("conv", 3, 3, &[AS_STRING, AS_INT]),
    ("space", 1, 1, &[AS_INT]),
    ("repeat", 2, 2, &[AS_STRING, AS_INT]),
    ("ascii reverse unhex unbase64", 1, 1, &[AS_STRING]),
    ("find_in_set get_json_object", 2, 2, &[AS_STRING]),
    ("parse_url", 2, 3, &[AS_STRING]),
    ("replace regexp_replace", 3, 3, &[AS_STRING]),
    ("regexp_extract", 2, 3, &[AS_STRING, AS_STRING, AS_INT]),
    ("base64", 1, 1, &[VOID | BINARY]),
    ("split", 2, 2, &[PRIMITIVE]),
    ("months_between", 2, 3, &[ANY]),
    ("percentile", 2, 2, &[AS_BIGINT, ANY]),
];

#[rustfmt::skip]
const OF_HIVE_2: &[Signature] = &[
    // Conditions
    ("if", 3, 3, &[VOID | BOOLEAN, ANY]),
    ("boolean", 1, 1, &[PRIMITIVE & !BOOLEAN]),
    ("nvl", 2, 2, &[ANY]),
    ("greatest least field", 2, UNLIMITED, &[PRIMITIVE]),
    ("nullif", 2, 2, &[PRIMITIVE]),
    ("assert_true", 1, 1, &[BOOLEAN | VOID]),
    // Numbers
    ("abs", 1, 1, &[NUMBER | STRING]),
    ("positive negative", 1, 1, &[AS_DOUBLE | INTERVAL]),
    ("round bround", 1, 2, &[AS_DOUBLE, AS_BIGINT | CONSTANT]),
    ("cbrt", 1, 1, &[VOID | NUMBER]),
    ("rand", 0, 1, &[AS_BIGINT]),
    ("factorial", 1, 1, &[AS_INT]),
    ("hex", 1, 1, &[AS_STRING | BINARY]),
    ("chr", 1, 1, &[AS_DOUBLE]),
    ("format_number", 2, 2, &[VOID | NUMBER & !SHORT, VOID | INT | STRING]),
    // Strings
    ("length char_length character_length octet_length", 1, 1, &[TEXT | BINARY]),
    ("trim ltrim rtrim initcap", 1, 1, &[TEXT]),
    ("soundex", 1, 1, &[VOID | TEXT]),
    ("substr substring", 2, 3, &[AS_STRING | BINARY, AS_INT]),
    ("substring_index", 3, 3, &[TEXT, TEXT, UP_TO_INT]),
    ("lpad rpad", 3, 3, &[PRIMITIVE, UP_TO_INT, PRIMITIVE]),
    ("translate", 3, 3, &[VOID | TEXT]),
    ("levenshtein", 2, 2, &[VOID | TEXT]),
    ("like", 2, 2, &[AS_STRING]),
    ("rlike regexp", 2, 2, &[TEXT]),
    ("str_to_map", 1, 3, &[TEXT]),
    ("printf", 1, UNLIMITED, &[VOID | TEXT, PRIMITIVE]),
    ("mask mask_hash", 1, UNLIMITED, &[PRIMITIVE, ANY]),
    ("mask_first_n mask_last_n mask_show_first_n mask_show_last_n", 1, UNLIMITED, &[PRIMITIVE, AS_BIGINT | TEXT, ANY]),
    ("md5 sha sha1 crc32", 1, 1, &[AS_STRING | BINARY]),
    ("sha2", 2, 2, &[TEXT | BINARY, UP_TO_INT | CONSTANT]),
    ("aes_encrypt aes_decrypt", 2, 2, &[TEXT | BINARY]),
    ("encode", 2, 2, &[TEXT]),
    ("decode", 2, 2, &[VOID | BINARY, TEXT]),
    ("xpath", 2, 2, &[PRIMITIVE & !VOID, TEXT | BINARY | BOOLEAN]),
    ("xpath_string xpath_boolean xpath_double xpath_number xpath_float xpath_long xpath_int xpath_short", 2, 2, &[AS_STRING]),
    // Dates
    ("year month day dayofmonth hour minute second", 1, 1, &[AS_STRING | INTERVAL]),
    ("dayofweek weekofyear", 1, 1, &[AS_STRING]),
    ("quarter to_date last_day", 1, 1, &[VOID | TEXT | TIME]),
    ("date_add date_sub", 2, 2, &[TEXT | TIME, UP_TO_INT]),
    ("datediff", 2, 2, &[TEXT | TIME]),
    ("months_between", 2, 2, &[TEXT | TIME]),
    ("add_months", 2, 2, &[VOID | TEXT | TIME, AS_INT]),
    ("next_day", 2, 2, &[VOID | TEXT | TIME, VOID | TEXT]),
    ("trunc", 1, 2, &[NUMBER | TEXT | TIME, INTEGER | TEXT]),
    ("date_format", 2, 2, &[TEXT | TIME, TEXT | CONSTANT]),
    ("from_unixtime", 1, 2, &[AS_BIGINT, AS_STRING]),
    ("unix_timestamp to_unix_timestamp", 0, 2, &[TEXT | TIME, ANY]),
    ("floor_year floor_quarter floor_month floor_week floor_day floor_hour floor_minute floor_second", 1, 1, &[VOID | TIMESTAMP]),
    // Collections
    ("index", 2, 2, &[ARRAY | MAP, PRIMITIVE]),
    ("size", 1, 1, &[VOID | ARRAY | MAP]),
    ("map_keys map_values", 1, 1, &[MAP]),
    ("sort_array posexplode", 1, 1, &[ARRAY]),
    ("array_contains", 2, 2, &[ARRAY, ANY]),
    ("json_tuple parse_url_tuple", 2, UNLIMITED, &[STRING]),
    // Aggregates
    ("sum avg", 1, 1, &[NUMBER | TEXT | TIMESTAMP]),
    ("variance var_pop", 1, 1, &[NUMBER | TEXT | TIMESTAMP]),
    ("var_samp stddev_samp", 1, 1, &[NUMBER | STRING | TIMESTAMP]),
    ("corr covar_pop covar_samp regr_count regr_avgx regr_avgy regr_slope regr_intercept regr_r2 regr_sxx regr_syy regr_sxy", 2, 2, &[NUMBER | TIMESTAMP]),
    ("histogram_numeric", 2, 2, &[NUMBER | TIMESTAMP, INT]),
    ("percentile_approx", 2, 3, &[NUMBER | TIMESTAMP, FLOATING | DECIMAL | ARRAY, INT | BIGINT]),
];

/// Fails if the imitated engine's function of this name does not take such arguments.
pub fn check_arguments(name: &str, args: &[Expr], dialect: Dialect) -> Result<()> {
    const WHAT: &str = "these arguments";
    let has_misfit = |table: &[Signature]| {
        let mut own = table.iter().filter(|(names, ..)| names.split(' ').any(|it| it == name));
        own.any(|signature| !fits(signature, args))
    };
    let everywhere = Feature::Extension(WHAT);
    let in_hive_2 = Feature::SinceHive4(WHAT);
    let feature = if dialect.refusals.refuses(everywhere) && has_misfit(OF_EVERY_HIVE) {
        everywhere
    } else if dialect.refusals.refuses(in_hive_2) && (has_misfit(OF_HIVE_2) || !agree(name, args)) {
        in_hive_2
    } else {
        return Ok(());
    };
    let types: Vec<_> = args.iter().map(|arg| arg.data_type.to_string()).collect();
    let call = format!("{name}({})", types.join(", "));
    dialect.refusals.check(feature).map_err(|error| error.context(call))
}

fn fits(&(_, least, most, parameters): &Signature, args: &[Expr]) -> bool {
    let parameter = |index: usize| parameters[index.min(parameters.len() - 1)];
    (least..=most).contains(&args.len())
        && args.iter().enumerate().all(|(index, arg)| accepts(parameter(index), arg))
}

/// Whether the arguments suit each other, for the functions that ask that in Hive 2.3.
fn agree(name: &str, args: &[Expr]) -> bool {
    let types: Vec<&DataType> = args.iter().map(|arg| &arg.data_type).collect();
    let are_both = |set: TypeSet| types.iter().all(|it| accepts_type(set, it));
    match (name, &types[..]) {
        ("array_contains", [DataType::Array(element), sought]) => **element == **sought,
        ("format_number", [_, DataType::String]) => accepts(STRING | CONSTANT, &args[1]),
        ("trunc", [value, unit]) => value.is_numeric() == unit.is_numeric(),
        ("nullif", [first, second]) => {
            first == second
                || **second == DataType::Null
                || [NUMBER, TEXT, TIME].into_iter().any(are_both)
        }
        ("unix_timestamp" | "to_unix_timestamp", [time, pattern]) => {
            !time.is_string() || pattern.is_string()
        }
        // A narrower integer suits two of its methods equally well.
        ("from_unixtime", [seconds, _]) => accepts_type(VOID | INT | BIGINT, seconds),
        ("aes_decrypt", [data, _]) => **data == DataType::Binary,
        ("stack", [_, values @ ..]) => {
            // The values of one column must have one type, apart from bare NULLs.
            let rows = args[0].as_literal().and_then(|rows| rows.as_int()).unwrap_or(1).max(1);
            let width = values.len().div_ceil(rows as usize).max(1);
            (0..width).all(|column| {
                let cells = values.iter().skip(column).step_by(width);
                let mut typed = cells.filter(|it| ***it != DataType::Null);
                typed.next().is_none_or(|first| typed.all(|it| it == first))
            })
        }
        _ => true,
    }
}
