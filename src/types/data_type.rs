//! SQL types.

use std::fmt;
use std::sync::Arc;

use super::calendar::{DATE_RANGE, TIMESTAMP_RANGE};

/// A SQL type. The table in [the module above](super) says how the values of each are held.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum DataType {
    /// The type of a bare `NULL`, which Hive calls `void`.
    Null,
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    String,
    Varchar(u32),
    Char(u32),
    Binary,
    Date,
    Timestamp,
    IntervalYearMonth,
    IntervalDayTime,
    Array(Arc<DataType>),
    Map(Arc<DataType>, Arc<DataType>),
    Struct(Arc<[StructField]>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StructField {
    pub name: String,
    pub data_type: DataType,
}

impl DataType {
    /// The most digits of a DECIMAL.
    pub const MAX_PRECISION: u8 = 38;

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::TinyInt | Self::SmallInt | Self::Int | Self::BigInt)
    }

    pub fn is_floating(&self) -> bool {
        matches!(self, Self::Float | Self::Double)
    }

    pub fn is_numeric(&self) -> bool {
        self.is_integer() || self.is_floating() || matches!(self, Self::Decimal { .. })
    }

    /// STRING, VARCHAR or CHAR.
    pub fn is_string(&self) -> bool {
        matches!(self, Self::String | Self::Varchar(_) | Self::Char(_))
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(..) | Self::Struct(_))
    }

    /// Whether values have the `Text` form.
    pub fn is_text(&self) -> bool {
        self.is_string() || *self == Self::Binary
    }

    /// Whether values always have the `Int` form.
    pub fn is_always_int(&self) -> bool {
        match self {
            // Eighteen digits always fit 64 bits.
            Self::Decimal { precision, .. } => *precision <= 18,
            other => other.is_integer() || matches!(other, Self::Date | Self::IntervalYearMonth),
        }
    }

    /// Whether a column may be `Int` in one batch and `Wide` in the next.
    pub fn may_be_wide(&self) -> bool {
        matches!(
            self,
            Self::Decimal { precision: 19.., .. } | Self::Timestamp | Self::IntervalDayTime
        )
    }

    /// The least and greatest value of an integer type.
    pub fn integer_range(&self) -> Option<(i64, i64)> {
        match self {
            Self::TinyInt => Some((i8::MIN.into(), i8::MAX.into())),
            Self::SmallInt => Some((i16::MIN.into(), i16::MAX.into())),
            Self::Int => Some((i32::MIN.into(), i32::MAX.into())),
            Self::BigInt => Some((i64::MIN, i64::MAX)),
            _ => None,
        }
    }

    /// The least and greatest value of an integer, decimal, date or timestamp type, as they are
    /// held.
    pub fn value_range(&self) -> Option<(i128, i128)> {
        match self {
            Self::Decimal { precision, .. } => {
                let greatest = 10i128.pow((*precision).into()) - 1;
                Some((-greatest, greatest))
            }
            Self::Date => Some(((*DATE_RANGE.start()).into(), (*DATE_RANGE.end()).into())),
            Self::Timestamp => Some(TIMESTAMP_RANGE.into_inner()),
            other => other.integer_range().map(|(least, greatest)| (least.into(), greatest.into())),
        }
    }

    /// Whether a column that a file stores as this type may be read as the `wider` type, with no
    /// cast and with its statistics intact. Every type widens to itself.
    pub fn widens_in_storage_to(&self, wider: &Self) -> bool {
        match (self, wider) {
            (
                Self::Decimal { precision, scale },
                Self::Decimal { precision: wider_precision, scale: wider_scale },
            ) => scale == wider_scale && precision <= wider_precision,
            (Self::Varchar(length), Self::Varchar(wider_length)) => length <= wider_length,
            (_, Self::String) => self.is_string(),
            _ => match (self.integer_range(), wider.integer_range()) {
                (Some((_, greatest)), Some((_, wider_greatest))) => greatest <= wider_greatest,
                _ => self == wider,
            },
        }
    }

    /// Whether every value of this type is, as it stands in a batch, the same value of the `wider`
    /// type.
    pub fn widens_in_place_to(&self, wider: &Self) -> bool {
        match (self, wider) {
            // A batch holds a CHAR without its padding, and a FLOAT in 64 bits.
            (Self::Char(length), Self::Char(wider_length) | Self::Varchar(wider_length)) => {
                length <= wider_length
            }
            (Self::Float, Self::Double) => true,
            _ => self.widens_in_storage_to(wider),
        }
    }

    /// The type of the items in the `List` form: an array's element, or a map's (key, value)
    /// struct.
    pub fn list_item(&self) -> Option<DataType> {
        let field = |name: &str, data_type: &DataType| StructField {
            name: name.into(),
            data_type: data_type.clone(),
        };
        match self {
            Self::Array(element) => Some(DataType::clone(element)),
            Self::Map(key, value) => {
                Some(Self::Struct([field("key", key), field("value", value)].into()))
            }
            _ => None,
        }
    }
}

const UNION_TAG_FIELD: &str = "union_tag";

fn union_member_field(tag: usize) -> String {
    format!("union_{tag}")
}

/// UNIONTYPE is held as a struct, so that storage and operators need not know of it.
impl DataType {
    /// The most members of a union. Hive keeps the tag in a signed byte.
    pub const MAX_UNION_MEMBERS: usize = 128;

    /// `UNIONTYPE<members...>`, which is `STRUCT<union_tag:TINYINT, union_0:..., union_1:...>`.
    ///
    /// In a value that is not NULL, field 0 is the tag, which is never NULL and counts from 0. Field
    /// `tag + 1` holds the member's value, which may be NULL. Every other field is NULL.
    pub fn union_of(members: impl IntoIterator<Item = DataType>) -> Self {
        let tag = StructField { name: UNION_TAG_FIELD.into(), data_type: Self::TinyInt };
        let member = |(tag, data_type)| StructField { name: union_member_field(tag), data_type };
        let members = members.into_iter().enumerate().map(member);
        Self::Struct(std::iter::once(tag).chain(members).collect())
    }

    /// The members in the order of their tags, if this is a [union](Self::union_of).
    pub fn union_members(&self) -> Option<Vec<DataType>> {
        let Self::Struct(fields) = self else { return None };
        let (tag, members) = fields.split_first()?;
        let is_union = tag.name == UNION_TAG_FIELD
            && tag.data_type == Self::TinyInt
            && !members.is_empty()
            && members
                .iter()
                .enumerate()
                .all(|(tag, member)| member.name == union_member_field(tag));
        is_union.then(|| members.iter().map(|member| member.data_type.clone()).collect())
    }
}

/// Hive's spelling, as `DESCRIBE` prints it.
impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Null => "void",
            Self::Boolean => "boolean",
            Self::TinyInt => "tinyint",
            Self::SmallInt => "smallint",
            Self::Int => "int",
            Self::BigInt => "bigint",
            Self::Float => "float",
            Self::Double => "double",
            Self::String => "string",
            Self::Binary => "binary",
            Self::Date => "date",
            Self::Timestamp => "timestamp",
            Self::IntervalYearMonth => "interval_year_month",
            Self::IntervalDayTime => "interval_day_time",
            Self::Decimal { precision, scale } => return write!(f, "decimal({precision},{scale})"),
            Self::Varchar(length) => return write!(f, "varchar({length})"),
            Self::Char(length) => return write!(f, "char({length})"),
            Self::Array(element) => return write!(f, "array<{element}>"),
            Self::Map(key, value) => return write!(f, "map<{key},{value}>"),
            Self::Struct(_) if let Some(members) = self.union_members() => {
                let members: Vec<_> = members.iter().map(Self::to_string).collect();
                return write!(f, "uniontype<{}>", members.join(","));
            }
            Self::Struct(fields) => {
                let fields: Vec<_> = fields
                    .iter()
                    .map(|field| format!("{}:{}", field.name, field.data_type))
                    .collect();
                return write!(f, "struct<{}>", fields.join(","));
            }
        })
    }
}

/// The direction of one sort key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SortOrder {
    pub descending: bool,
    pub nulls_first: bool,
}

impl SortOrder {
    /// With NULL as the least value, as in [`Self::stored`].
    pub const ASCENDING: Self = Self { descending: false, nulls_first: true };
    pub const DESCENDING: Self = Self { descending: true, nulls_first: false };

    /// How `SORTED BY` stores rows: NULL is the least value, as in Spark's bucket files.
    pub const fn stored(descending: bool) -> Self {
        if descending { Self::DESCENDING } else { Self::ASCENDING }
    }

    /// What `ORDER BY` means without a NULLS clause: NULL is the greatest value, as in Hive 4.
    pub const fn of_query(descending: bool) -> Self {
        Self { descending, nulls_first: descending }
    }
}

/// Whether a floating-point value is a FLOAT or a DOUBLE. In memory both are `f64`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FloatWidth {
    Single,
    Double,
}

impl FloatWidth {
    pub fn of(data_type: &DataType) -> Self {
        if *data_type == DataType::Float { Self::Single } else { Self::Double }
    }
}
