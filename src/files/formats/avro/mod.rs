//! Avro's container files.
//!
//! Values are decoded here, and not by the `apache-avro` crate, which loses the order of a map's
//! entries and has one limit on memory for the whole process.

#[cfg(feature = "avro")]
mod container;
mod declared;
#[cfg(feature = "avro")]
mod decode;
#[cfg(feature = "avro")]
mod encode;
#[cfg(feature = "avro")]
mod evolution;
#[cfg(feature = "avro")]
mod generate;
#[cfg(feature = "avro")]
mod read;
#[cfg(feature = "avro")]
mod schema;
#[cfg(feature = "avro")]
mod types;
#[cfg(feature = "avro")]
mod write;

pub use self::declared::{format_with_avro_schema, with_avro_schema};
use crate::base::error::Result;
use crate::files::format::{Format, Signature};
use crate::types::DataType;
#[cfg(feature = "avro")]
use crate::{
    catalog::Table,
    files::content::{OpenedFile, Opening},
    files::encoder::FileEncoder,
    files::format::Probe,
    files::input::InputFile,
    sql::FileFormat,
};

/// Without the cargo feature `avro` its files are still recognized, in order to be refused.
#[derive(Debug)]
pub struct Avro;

impl Format for Avro {
    fn names(&self) -> &'static [&'static str] {
        &["avro"]
    }

    fn serdes(&self) -> &'static [&'static str] {
        &["AvroSerDe"]
    }

    fn is_binary(&self) -> bool {
        true
    }

    fn has_signature(&self, file: &Signature) -> bool {
        // Hive text too can begin with `Obj` and Ctrl-A. In Avro a small count follows.
        matches!(file.start, [b'O', b'b', b'j', 1, 1..0x20, ..])
            || file.start.starts_with(b"Obj\x01") && file.is_expected(self)
    }

    #[cfg(feature = "avro")]
    fn open(&self, file: &Probe, _opening: Opening) -> Result<Option<OpenedFile>> {
        read::open(file.input, None).map(Some)
    }

    #[cfg(feature = "avro")]
    fn open_declared(
        &self,
        input: &InputFile,
        table: &Table,
        _opening: Opening,
    ) -> Result<Option<OpenedFile>> {
        read::open(input, Some(table)).map(Some)
    }

    #[cfg(feature = "avro")]
    fn encoder(&self, declared: Option<&FileFormat>) -> Result<Box<dyn FileEncoder>> {
        Ok(Box::new(write::AvroEncoder::new(declared)?))
    }
}

/// The columns that Hive gives a table with this schema, which is JSON.
#[cfg(feature = "avro")]
pub fn avro_columns(schema_json: &str) -> Result<Vec<(String, DataType)>> {
    let schema = schema::parse(schema_json, schema::Lengths::Kept)?;
    let columns = schema.columns().into_iter();
    Ok(columns.map(|(name, data_type)| (name.to_lowercase(), data_type)).collect())
}

#[cfg(not(feature = "avro"))]
pub fn avro_columns(_schema_json: &str) -> Result<Vec<(String, DataType)>> {
    crate::base::error::bail!(Unsupported, "this build of skep leaves out Avro")
}
