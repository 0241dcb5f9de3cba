//! Writes Avro, with a table's own schema or else one that is made from the columns.

use std::collections::BTreeMap;
use std::io::{self, Write};

use super::container::{self, CODEC_KEY, Marker, SCHEMA_KEY, codec_name};
use super::declared::declared_schema;
use super::encode::{Encoder, Loss};
use super::generate::generate_schema;
use super::read::HIVE_IS_PROLEPTIC;
use super::schema::{self, Lengths};
use super::types::{Field, Kind};
use crate::base::error::{Error, Result, bail};
use crate::files::binary::calendar::Calendar;
use crate::files::binary::lost_days::lost_days;
use crate::files::binary::stored_time::HIVE_ZONE;
use crate::files::convert::convert;
use crate::files::encoder::{
    Columns, Compression, EncodedRows, FileEncoder, FileSpec, FileWriter, LostValues, Sink,
    cannot_write, unknown_write_option,
};
use crate::files::names::{listed, match_fields, shown};
use crate::files::options::bad_value;
use crate::files::properties::declared_compression;
use crate::sql::FileFormat;
use crate::types::format::scalar_text;
use crate::types::{Batch, Column, Scalar};

/// A block ends with the row that takes it past this size.
const BLOCK_BYTES: usize = 256 << 10;

#[derive(Debug)]
pub struct AvroEncoder {
    declared_schema: Option<String>,
    /// The logical type of a TIMESTAMP, where no schema is declared.
    timestamps: &'static str,
    calendar: Calendar,
    compression: Compression,
}

impl AvroEncoder {
    pub fn new(declared: Option<&FileFormat>) -> Result<Self> {
        let compression = declared_compression(declared, "avro.output.codec")?;
        let compression = compression.filter(|&codec| codec_name(codec).is_some());
        let no_properties = BTreeMap::new();
        let schema = declared.and_then(|format| declared_schema(format, &no_properties));
        // Hive 2 knows only milliseconds, and only the hybrid calendar.
        let (timestamps, calendar) = match declared {
            Some(_) => ("timestamp-millis", Calendar::Hybrid),
            None => ("local-timestamp-micros", Calendar::Proleptic),
        };
        Ok(Self {
            declared_schema: schema.map(String::from),
            timestamps,
            calendar,
            compression: compression.unwrap_or(Compression::Gzip),
        })
    }

    fn schema(&self, columns: &Columns) -> Result<String> {
        self.declared_schema.clone().map_or_else(|| generate_schema(columns, self.timestamps), Ok)
    }

    /// Each field of a row, with the position of the column that fills it.
    fn fields(&self, columns: &Columns) -> Result<Vec<(Field, usize)>> {
        let Kind::Record(row) = schema::parse(&self.schema(columns)?, Lengths::Ignored)?.kind
        else {
            bail!(Internal, "an Avro row is not a record");
        };
        let column_names: Vec<_> = columns.iter().map(|(name, _)| name).collect();
        let field_names: Vec<_> = row.fields.iter().map(|field| &field.name).collect();
        let positions: Option<Vec<_>> =
            match_fields(&column_names, &field_names).fields.into_iter().collect();
        let Some(positions) = positions.filter(|positions| positions.len() == columns.len()) else {
            let fields = listed(field_names);
            bail!(
                Invalid,
                "the Avro schema has the fields {fields}, but the columns are {}",
                listed(column_names)
            );
        };
        Ok(row.fields.into_iter().zip(positions).collect())
    }
}

impl FileEncoder for AvroEncoder {
    fn set_option(&mut self, name: &str, value: &str) -> Result<()> {
        if name != "timestamp_unit" {
            return Err(unknown_write_option(name, "timestamp_unit"));
        }
        self.timestamps = match value.to_ascii_lowercase().as_str() {
            "millis" => "local-timestamp-millis",
            "micros" => "local-timestamp-micros",
            "nanos" => "local-timestamp-nanos",
            _ => return Err(bad_value(name, value, "millis, micros or nanos")),
        };
        Ok(())
    }

    fn default_compression(&self) -> Compression {
        self.compression
    }

    fn supports(&self, compression: Compression) -> bool {
        codec_name(compression).is_some()
    }

    fn chunk_rows(&self) -> usize {
        32 << 10
    }

    fn extension(&self, _compression: Compression) -> String {
        ".avro".into()
    }

    fn create(&self, mut sink: Sink, spec: FileSpec) -> Result<Box<dyn FileWriter>> {
        self.fields(spec.columns)?;
        let schema = self.schema(spec.columns)?;
        let is_proleptic = (self.calendar == Calendar::Proleptic).to_string();
        let metadata = [
            (SCHEMA_KEY, schema.as_str()),
            (CODEC_KEY, codec_name(spec.compression).unwrap_or("null")),
            (HIVE_ZONE, "UTC"),
            (HIVE_IS_PROLEPTIC, &is_proleptic),
        ];
        let marker = fastrand::u128(..).to_be_bytes();
        let header = container::header(&metadata, marker);
        sink.write_all(&header).map_err(|error| cannot_write(spec.target, error))?;
        Ok(Box::new(AvroWriter { sink, marker }))
    }

    fn encode(&self, rows: &Batch, spec: FileSpec) -> Result<EncodedRows> {
        let in_column =
            |field: &Field, error: Error| error.context(format_args!("column {}", field.name));
        let mut columns: Vec<(Field, Column)> = Vec::new();
        for (field, position) in self.fields(spec.columns)? {
            let column =
                convert(&rows.columns[position], &spec.columns[position].1, &field.value.data_type);
            let column = column.map_err(|error| in_column(&field, error))?;
            columns.push((field, column));
        }

        let mut lost = lost_days(rows, spec.columns, self.calendar);
        let mut encoder = Encoder { out: Vec::new(), calendar: self.calendar, loss: None };
        let mut blocks = Vec::new();
        let mut block_start = 0;
        for row in 0..rows.rows {
            for (field, column) in &columns {
                let value = column.scalar(row);
                encoder.value(&value, &field.value).map_err(|error| in_column(field, error))?;
                if let Some(loss) = encoder.loss.take() {
                    lost.get_or_insert_with(|| describe(loss, field, &value)).count += 1;
                }
            }
            if encoder.out.len() >= BLOCK_BYTES || row + 1 == rows.rows {
                blocks.push(container::block(
                    &encoder.out,
                    row + 1 - block_start,
                    spec.compression,
                )?);
                encoder.out.clear();
                block_start = row + 1;
            }
        }
        Ok(EncodedRows::new(blocks, lost))
    }
}

fn describe(loss: Loss, field: &Field, value: &Scalar) -> LostValues {
    let (reason, hint) = match loss {
        Loss::Fraction => (
            "has a finer fraction of a second than its Avro type",
            "round it, or use another format; for COPY, the option timestamp_unit may be nanos",
        ),
        Loss::Tag => ("has a union of NULL, and would lose its tag", "use STORED AS ORC"),
    };
    let value = shown(&scalar_text(value, &field.value.data_type));
    LostValues { count: 0, first: format!("column {}: {value} {reason}", field.name), hint }
}

struct AvroWriter {
    sink: Sink,
    marker: Marker,
}

impl FileWriter for AvroWriter {
    fn append(&mut self, chunk: EncodedRows) -> io::Result<()> {
        for mut block in chunk.into_encoded::<Vec<Vec<u8>>>() {
            block.extend(self.marker);
            self.sink.write_all(&block)?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}
