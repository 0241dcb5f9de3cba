//! The functions, arguments and casts that an imitated engine refuses although skep could run them.
//!
//! Those of Hive 2.3 are checked against that Hive by `tests/function_differential`. Of Hive 4's, only
//! the ones that are certain are listed.

mod names;
mod signatures;
mod type_set;

pub use names::check_name;
pub use signatures::check_arguments;

use self::type_set::{AS_BIGINT, AS_DOUBLE, AS_STRING, INTERVAL, TIME, accepts_type};
use crate::base::dialect::{Dialect, Feature};
use crate::base::error::Result;
use crate::sql::Arithmetic;
use crate::types::DataType;

/// Checks a written CAST.
pub fn check_cast(from: &DataType, to: &DataType, dialect: Dialect) -> Result<()> {
    let what = match (from, to) {
        _ if from.is_nested() || to.is_nested() => "a CAST from or to an array, a map or a struct",
        (_, DataType::String) if accepts_type(INTERVAL, from) => "a CAST of an interval to STRING",
        (DataType::Date, DataType::Decimal { .. }) => "a CAST of a DATE to DECIMAL",
        _ => return Ok(()),
    };
    dialect.refusals.check(Feature::SinceHive4(what))
}

pub fn check_arithmetic(op: Arithmetic, operands: [&DataType; 2], dialect: Dialect) -> Result<()> {
    let count_of = |set| operands.iter().filter(|operand| accepts_type(set, operand)).count();
    let feature = if op == Arithmetic::IntegerDivide && count_of(AS_BIGINT) < 2 {
        Feature::Extension("DIV of anything but integers")
    } else if count_of(TIME | INTERVAL) == 1 {
        Feature::SinceHive4("arithmetic between a time or an interval and another type")
    } else {
        return Ok(());
    };
    dialect.refusals.check(feature)
}

/// Checks two types that are to have a common one, as the branches of a CASE are.
pub fn check_common_type(a: &DataType, b: &DataType, dialect: Dialect) -> Result<()> {
    let is_bounded = |it: &DataType| matches!(it, DataType::Char(_) | DataType::Varchar(_));
    let what = match (a, b) {
        _ if is_bounded(a) && b.is_numeric() || is_bounded(b) && a.is_numeric() => {
            "a CHAR or a VARCHAR beside a number"
        }
        (DataType::Date, DataType::Timestamp) | (DataType::Timestamp, DataType::Date) => {
            "a DATE beside a TIMESTAMP"
        }
        _ => return Ok(()),
    };
    dialect.refusals.check(Feature::SinceHive4(what))
}

pub fn check_comparison(a: &DataType, b: &DataType, dialect: Dialect) -> Result<()> {
    let what = match (a, b) {
        _ if a.is_nested() || b.is_nested() => "a comparison of arrays, maps or structs",
        _ if a == b || [a, b].contains(&&DataType::Null) => return Ok(()),
        _ if accepts_type(INTERVAL, a) || accepts_type(INTERVAL, b) => {
            "a comparison of an interval with another type"
        }
        (DataType::Binary, _) | (_, DataType::Binary) => "a comparison of BINARY with another type",
        (DataType::Date, DataType::Boolean) | (DataType::Boolean, DataType::Date) => {
            "a comparison of a DATE with a BOOLEAN"
        }
        _ => return Ok(()),
    };
    dialect.refusals.check(Feature::SinceHive4(what))
}

/// Checks what is between the brackets after an array, whose keys count as INTs, or after a map.
pub fn check_subscript(collection: &DataType, given: &DataType, dialect: Dialect) -> Result<()> {
    let key = match collection {
        DataType::Array(_) => &DataType::Int,
        DataType::Map(key, _) => key,
        _ => return Ok(()),
    };
    let converts = match key {
        _ if key == given || *given == DataType::Null => true,
        _ if key.is_string() => {
            given.is_string() || *key == DataType::String && accepts_type(AS_STRING, given)
        }
        DataType::Double | DataType::Decimal { .. } => accepts_type(AS_DOUBLE, given),
        DataType::Float => given.is_numeric() && *given != DataType::Double,
        _ => given.is_integer() && given.widens_in_place_to(key),
    };
    if converts {
        return Ok(());
    }
    let feature = Feature::SinceHive4("a subscript that does not widen to the type of the keys");
    dialect.refusals.check(feature)
}

/// Checks a value that is used as a condition.
pub fn check_condition(given: &DataType, dialect: Dialect) -> Result<()> {
    if matches!(given, DataType::Boolean | DataType::Null) {
        return Ok(());
    }
    dialect.refusals.check(Feature::SinceHive4("a condition that is not a BOOLEAN"))
}
