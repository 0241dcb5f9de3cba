//! Hadoop's SequenceFile and Hive's RCFile, which grew out of it.
//!
//! Neither names its columns or their types, so only a table that declares them can read one.

mod container;
mod lazy_binary;
mod rcfile;
mod sequence;
mod write;

use super::hive_text::HiveFormat;
use crate::base::error::{Error, Result, error};
use crate::catalog::Table;
use crate::files::content::{OpenedFile, Opening};
use crate::files::encoder::FileEncoder;
use crate::files::format::{Format, Probe, Signature};
use crate::files::input::InputFile;
use crate::sql::FileFormat;

#[derive(Debug)]
pub struct SequenceFile;

#[derive(Debug)]
pub struct RcFile;

impl Format for SequenceFile {
    fn names(&self) -> &'static [&'static str] {
        &["sequencefile"]
    }

    fn extensions(&self) -> &'static [&'static str] {
        &[]
    }

    fn is_binary(&self) -> bool {
        true
    }

    fn has_signature(&self, file: &Signature) -> bool {
        matches!(file.start, [b'S', b'E', b'Q', 5 | 6, ..]) && !RcFile.has_signature(file)
    }

    fn open(&self, file: &Probe, _opening: Opening) -> Result<Option<OpenedFile>> {
        Err(needs_table(file.input, "SEQUENCEFILE"))
    }

    fn open_declared(
        &self,
        input: &InputFile,
        table: &Table,
        opening: Opening,
    ) -> Result<Option<OpenedFile>> {
        let in_file = |error: Error| {
            error.context(format_args!("cannot read {} as a SequenceFile", input.name))
        };
        sequence::open(input, table, opening).map(Some).map_err(in_file)
    }

    fn encoder(&self, declared: Option<&FileFormat>) -> Result<Box<dyn FileEncoder>> {
        let format = declared.map_or(Ok(HiveFormat::default()), HiveFormat::for_writing)?;
        Ok(Box::new(write::SequenceEncoder::new(format)?))
    }
}

impl Format for RcFile {
    fn names(&self) -> &'static [&'static str] {
        &["rcfile"]
    }

    fn extensions(&self) -> &'static [&'static str] {
        &[]
    }

    fn serdes(&self) -> &'static [&'static str] {
        &["ColumnarSerDe", "LazyBinaryColumnarSerDe"]
    }

    fn is_binary(&self) -> bool {
        true
    }

    fn has_signature(&self, file: &Signature) -> bool {
        match file.start {
            [b'R', b'C', b'F', 1, 0 | 1, ..] => true,
            // The first RCFiles began as SequenceFiles do, with keys of their own class.
            [b'S', b'E', b'Q', 6, ..] => {
                container::open(file.input).is_ok_and(|(header, _)| header.is_rcfile())
            }
            _ => false,
        }
    }

    fn open(&self, file: &Probe, _opening: Opening) -> Result<Option<OpenedFile>> {
        Err(needs_table(file.input, "RCFILE"))
    }

    fn open_declared(
        &self,
        input: &InputFile,
        table: &Table,
        opening: Opening,
    ) -> Result<Option<OpenedFile>> {
        let in_file =
            |error: Error| error.context(format_args!("cannot read {} as an RCFile", input.name));
        rcfile::open(input, table, opening).map(Some).map_err(in_file)
    }
}

fn needs_table(input: &InputFile, format: &str) -> Error {
    error!(
        Unsupported,
        "{} is stored as {format}, which does not say what its columns are", input.name
    )
    .with_hint(format!("read it with CREATE EXTERNAL TABLE ... STORED AS {format} LOCATION '...'"))
}
