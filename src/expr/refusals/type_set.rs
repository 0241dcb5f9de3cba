//! Sets of types, by which a signature says what a parameter accepts.

use crate::expr::Expr;
use crate::types::DataType;

/// A bit for each kind of type, and one that asks for a constant.
pub type TypeSet = u32;

/// A bare NULL.
pub const VOID: TypeSet = 1;
pub const BOOLEAN: TypeSet = 1 << 1;
/// TINYINT and SMALLINT.
pub const SHORT: TypeSet = 1 << 2;
pub const INT: TypeSet = 1 << 3;
pub const BIGINT: TypeSet = 1 << 4;
pub const FLOATING: TypeSet = 1 << 5;
pub const DECIMAL: TypeSet = 1 << 6;
pub const STRING: TypeSet = 1 << 7;
/// CHAR and VARCHAR.
pub const BOUNDED: TypeSet = 1 << 8;
pub const BINARY: TypeSet = 1 << 9;
pub const DATE: TypeSet = 1 << 10;
pub const TIMESTAMP: TypeSet = 1 << 11;
pub const INTERVAL: TypeSet = 1 << 12;
pub const TEXT_ARRAY: TypeSet = 1 << 13;
const OTHER_ARRAY: TypeSet = 1 << 14;
pub const MAP: TypeSet = 1 << 15;
const STRUCT: TypeSet = 1 << 16;
pub const CONSTANT: TypeSet = 1 << 17;

pub const UP_TO_INT: TypeSet = SHORT | INT;
pub const INTEGER: TypeSet = UP_TO_INT | BIGINT;
pub const NUMBER: TypeSet = INTEGER | FLOATING | DECIMAL;
pub const TEXT: TypeSet = STRING | BOUNDED;
pub const TIME: TypeSet = DATE | TIMESTAMP;
pub const ARRAY: TypeSet = TEXT_ARRAY | OTHER_ARRAY;
pub const PRIMITIVE: TypeSet = VOID | BOOLEAN | NUMBER | TEXT | BINARY | TIME | INTERVAL;
pub const ANY: TypeSet = PRIMITIVE | ARRAY | MAP | STRUCT;

// What Hive converts to a parameter of each type, for the functions that leave that to it.
pub const AS_INT: TypeSet = VOID | UP_TO_INT;
pub const AS_BIGINT: TypeSet = VOID | INTEGER;
pub const AS_DOUBLE: TypeSet = VOID | NUMBER | TEXT;
pub const AS_STRING: TypeSet = VOID | NUMBER | TEXT | TIME;

pub fn accepts(set: TypeSet, arg: &Expr) -> bool {
    let is_constant = || arg.fields().next().is_none();
    accepts_type(set, &arg.data_type) && (set & CONSTANT == 0 || is_constant())
}

pub fn accepts_type(set: TypeSet, data_type: &DataType) -> bool {
    set & kind_of(data_type) != 0
}

fn kind_of(data_type: &DataType) -> TypeSet {
    match data_type {
        DataType::Null => VOID,
        DataType::Boolean => BOOLEAN,
        DataType::TinyInt | DataType::SmallInt => SHORT,
        DataType::Int => INT,
        DataType::BigInt => BIGINT,
        DataType::Float | DataType::Double => FLOATING,
        DataType::Decimal { .. } => DECIMAL,
        DataType::String => STRING,
        DataType::Varchar(_) | DataType::Char(_) => BOUNDED,
        DataType::Binary => BINARY,
        DataType::Date => DATE,
        DataType::Timestamp => TIMESTAMP,
        DataType::IntervalYearMonth | DataType::IntervalDayTime => INTERVAL,
        DataType::Array(element) if element.is_string() || **element == DataType::Null => {
            TEXT_ARRAY
        }
        DataType::Array(_) => OTHER_ARRAY,
        DataType::Map(..) => MAP,
        DataType::Struct(_) => STRUCT,
    }
}
