//! Type names, such as `DECIMAL(9, 2)` and `MAP<STRING, ARRAY<INT>>`.

use std::collections::HashSet;
use std::sync::Arc;

use super::cursor::Parser;
use crate::base::dialect::Feature::{Extension, SinceHive4};
use crate::base::error::{Result, error};
use crate::sql::{Name, limits};
use crate::types::{DataType, StructField};

impl Parser<'_> {
    pub(super) fn data_type(&mut self) -> Result<DataType> {
        self.type_within(limits::TYPE_DEPTH)
    }

    /// A type that is nested no more than `levels` deep.
    fn type_within(&mut self, levels: usize) -> Result<DataType> {
        let Some(depth) = levels.checked_sub(1) else {
            return Err(error!(Limit, "types are nested more than {} deep", limits::TYPE_DEPTH)
                .at(self.position()));
        };
        self.refuse(&["timestamp with", "timestamplocaltz", "time"])?;
        let data_type = if self.eat("array <") {
            DataType::Array(self.type_within(depth)?.into())
        } else if self.eat("map <") {
            let position = self.position();
            let key = self.type_within(depth)?;
            if key.is_nested() {
                return Err(
                    error!(Invalid, "the key of a map cannot be of type {key}").at(position)
                );
            }
            self.expect(",")?;
            DataType::Map(key.into(), self.type_within(depth)?.into())
        } else if self.eat("struct <") {
            DataType::Struct(self.struct_fields(depth)?)
        } else if self.eat("uniontype <") {
            let position = self.position();
            let members = self.list(|parser| parser.type_within(depth))?;
            if members.len() > DataType::MAX_UNION_MEMBERS {
                let most = DataType::MAX_UNION_MEMBERS;
                return Err(error!(Limit, "a union has at most {most} members").at(position));
            }
            DataType::union_of(members)
        } else {
            return self.simple_type();
        };
        self.expect(">")?;
        Ok(data_type)
    }

    fn struct_fields(&mut self, depth: usize) -> Result<Arc<[StructField]>> {
        let mut seen = HashSet::new();
        let fields = self.list(|parser| {
            let Name { text: name, position } = parser.any_name()?;
            if !seen.insert(name.clone()) {
                return Err(error!(Invalid, "the struct has two fields named {name}").at(position));
            }
            parser.eat(":");
            let data_type = parser.type_within(depth)?;
            parser.after("comment", Self::string)?;
            Ok(StructField { name, data_type })
        })?;
        Ok(fields.into())
    }

    fn simple_type(&mut self) -> Result<DataType> {
        const PLAIN: [(&[&str], DataType); 13] = [
            (&["int", "integer", "int4"], DataType::Int),
            (&["bigint", "long", "int8"], DataType::BigInt),
            (&["string", "text"], DataType::String),
            (&["double precision", "double", "float8"], DataType::Double),
            (&["boolean", "bool"], DataType::Boolean),
            (&["tinyint", "byte"], DataType::TinyInt),
            (&["smallint", "short", "int2"], DataType::SmallInt),
            (&["float", "real", "float4"], DataType::Float),
            (&["binary", "blob", "bytea"], DataType::Binary),
            (&["date"], DataType::Date),
            (
                &[
                    "timestamp without time zone",
                    "timestamp",
                    "timestamp_ntz",
                    "timestamp_ltz",
                    "datetime",
                ],
                DataType::Timestamp,
            ),
            (&["interval year to month", "interval_year_month"], DataType::IntervalYearMonth),
            (&["interval day to second", "interval_day_time"], DataType::IntervalDayTime),
        ];
        match self.word(0) {
            "numeric" | "real" | "dec" => self.note(SinceHive4("NUMERIC, DEC or REAL as a type")),
            "long" | "text" | "bool" | "blob" | "datetime" | "timestamp_ntz" | "character"
            | "timestamp_ltz" | "byte" | "short" | "bytea" | "int2" | "int4" | "int8"
            | "float4" | "float8" => {
                self.note(Extension("this name for a type"));
            }
            "varchar" => self.note_if(self.word(1) != "(", Extension("VARCHAR without a length")),
            _ => {}
        }
        if let Some((_, data_type)) = PLAIN.into_iter().find(|(names, _)| self.eat_any(names)) {
            return Ok(data_type);
        }
        let length = |parser: &mut Self, most| {
            parser.enclosed(|parser| parser.count(1, most)).map(|count| count as u32)
        };
        if self.eat_any(&["varchar", "character varying"]) {
            return Ok(if self.is("(") {
                DataType::Varchar(length(self, 65535)?)
            } else {
                DataType::String
            });
        }
        if self.eat_any(&["char", "character"]) {
            return Ok(DataType::Char(length(self, 255)?));
        }
        if !self.eat_any(&["decimal", "numeric", "dec"]) {
            return Err(self.expected("a type"));
        }
        // A bare DECIMAL is DECIMAL(10, 0), as in Hive.
        let mut precision = 10;
        let mut scale = 0;
        if self.eat("(") {
            precision = self.count(1, DataType::MAX_PRECISION.into())?;
            scale = self.after(",", |parser| parser.count(0, precision))?.unwrap_or(0);
            self.expect(")")?;
        }
        Ok(DataType::Decimal { precision: precision as u8, scale: scale as u8 })
    }
}
