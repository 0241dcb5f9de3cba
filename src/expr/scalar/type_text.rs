//! Reads a type from a string, as `from_json` is given one.
//!
//! Invariant: it gives only types that a table can be declared with, so a dump of any column of one loads again.

use crate::error::{Result, bail, error};
use crate::types::{DataType, StructField};

/// The depth of types within each other, as in SQL.
const MAX_DEPTH: usize = 32;
const MAX_VARCHAR_LENGTH: u32 = 65535;
const MAX_CHAR_LENGTH: u32 = 255;

/// The type that `text` spells as DESCRIBE prints it. The name of a field may be in backticks.
pub fn parse_type(text: &str) -> Result<DataType> {
    let lower_case = text.to_lowercase();
    let mut reader = Reader { rest: &lower_case };
    let parsed = reader.data_type(MAX_DEPTH).and_then(|data_type| match reader.rest.trim() {
        "" => Ok(data_type),
        rest => Err(error!(Invalid, "there is more after it: {rest}")),
    });
    parsed.map_err(|error| error.context(format_args!("'{text}' is not a type")))
}

struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn data_type(&mut self, depth: usize) -> Result<DataType> {
        use DataType::{BigInt, Binary, Boolean, Date, Double, Float, Int, SmallInt, String, Timestamp, TinyInt};
        let Some(depth) = depth.checked_sub(1) else { bail!(Limit, "types are nested more than {MAX_DEPTH} deep") };
        let (data_type, end) = match self.until(&['<', '>', '(', ',']) {
            "array" => (DataType::Array(self.type_after('<', depth)?.into()), '>'),
            "map" => {
                let key = self.type_after('<', depth)?;
                if key.is_nested() {
                    bail!(Invalid, "the key of a map cannot be of type {key}");
                }
                (DataType::Map(key.into(), self.type_after(',', depth)?.into()), '>')
            }
            "struct" => (DataType::Struct(self.fields(depth)?.into()), '>'),
            "varchar" => (DataType::Varchar(self.number_after('(', 1, MAX_VARCHAR_LENGTH)?), ')'),
            "char" => (DataType::Char(self.number_after('(', 1, MAX_CHAR_LENGTH)?), ')'),
            "decimal" => {
                let precision = self.number_after('(', 1, DataType::MAX_PRECISION.into())?;
                let scale = self.number_after(',', 0, precision)?;
                (DataType::Decimal { precision: precision as u8, scale: scale as u8 }, ')')
            }
            name => {
                let simple = [Boolean, TinyInt, SmallInt, Int, BigInt, Float, Double, String, Binary, Date, Timestamp];
                let found = simple.into_iter().find(|simple| simple.to_string() == name);
                return found.ok_or_else(|| error!(Invalid, "there is no type '{name}'"));
            }
        };
        self.expect(end)?;
        Ok(data_type)
    }

    fn fields(&mut self, depth: usize) -> Result<Vec<StructField>> {
        self.expect('<')?;
        let mut fields: Vec<StructField> = Vec::new();
        while fields.is_empty() || self.eat(',') {
            let name = self.field_name()?;
            if name.is_empty() {
                bail!(Invalid, "a field needs a name");
            }
            if fields.iter().any(|field| field.name == name) {
                bail!(Invalid, "the struct has two fields named {name}");
            }
            fields.push(StructField { name, data_type: self.type_after(':', depth)? });
        }
        Ok(fields)
    }

    fn field_name(&mut self) -> Result<String> {
        if !self.eat('`') {
            return Ok(self.until(&[':']).into());
        }
        let mut name = String::new();
        loop {
            let Some((part, rest)) = self.rest.split_once('`') else { bail!(Invalid, "a backtick is not closed") };
            name.push_str(part);
            // Two backticks stand for one.
            let Some(after_second) = rest.strip_prefix('`') else {
                self.rest = rest;
                return Ok(name);
            };
            name.push('`');
            self.rest = after_second;
        }
    }

    fn type_after(&mut self, mark: char, depth: usize) -> Result<DataType> {
        self.expect(mark)?;
        self.data_type(depth)
    }

    fn number_after(&mut self, mark: char, least: u32, most: u32) -> Result<u32> {
        self.expect(mark)?;
        let number = self.until(&[',', ')']).parse().ok().filter(|number| (least..=most).contains(number));
        number.ok_or_else(|| error!(Invalid, "expected a number from {least} to {most}"))
    }

    /// Takes the text up to the first of `ends`, and gives it without the space around it.
    fn until(&mut self, ends: &[char]) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(ends).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken.trim()
    }

    fn eat(&mut self, mark: char) -> bool {
        self.rest.trim_start().strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, mark: char) -> Result<()> {
        if self.eat(mark) { Ok(()) } else { Err(error!(Invalid, "expected '{mark}'")) }
    }
}
