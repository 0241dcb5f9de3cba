//! Thrift's messages as trees of values. The `thrift` crate reads and writes each leaf.
//!
//! A struct's fields are known by their numbers, which are those of Hive's `TCLIService.thrift`. A
//! comment names each where it is used.

use std::io::Read;

use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TFieldIdentifier, TInputProtocol, TListIdentifier,
    TMapIdentifier, TMessageIdentifier, TMessageType, TOutputProtocol, TType,
};
use thrift::{ApplicationError, ApplicationErrorKind, TConfiguration};

use super::limits::{REQUEST_DEPTH, REQUEST_VALUES};

#[derive(Clone, Debug, PartialEq)]
pub enum Wire {
    Bool(bool),
    Byte(i8),
    I16(i16),
    I32(i32),
    I64(i64),
    Double(f64),
    /// A string too.
    Bytes(Vec<u8>),
    Struct(Record),
    List(TType, Vec<Wire>),
    /// In this protocol the keys are always strings.
    Map(TType, Vec<(Vec<u8>, Wire)>),
    /// A list whose items are encoded already.
    Encoded {
        item: TType,
        count: usize,
        bytes: Vec<u8>,
    },
}

/// A struct, or a union, which has one field.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record(Vec<(i16, Wire)>);

static EMPTY: Record = Record(Vec::new());

impl Record {
    pub fn new() -> Self {
        Self::default()
    }

    #[must_use]
    pub fn with(mut self, field: i16, value: impl Into<Wire>) -> Self {
        self.0.push((field, value.into()));
        self
    }

    /// Leaves the field out if there is no value.
    #[must_use]
    pub fn with_any(self, field: i16, value: Option<impl Into<Wire>>) -> Self {
        value.into_iter().fold(self, |record, value| record.with(field, value))
    }

    fn get(&self, field: i16) -> Option<&Wire> {
        self.0.iter().find(|(number, _)| *number == field).map(|(_, value)| value)
    }

    // As in Thrift's own code, a field of another type than is expected counts as absent.

    pub fn record(&self, field: i16) -> &Record {
        if let Some(Wire::Struct(record)) = self.get(field) { record } else { &EMPTY }
    }

    pub fn bytes(&self, field: i16) -> Option<&[u8]> {
        if let Some(Wire::Bytes(bytes)) = self.get(field) { Some(bytes) } else { None }
    }

    pub fn text(&self, field: i16) -> Option<String> {
        self.bytes(field).map(text_of)
    }

    pub fn flag(&self, field: i16) -> bool {
        self.get(field) == Some(&Wire::Bool(true))
    }

    pub fn number(&self, field: i16) -> Option<i64> {
        match *self.get(field)? {
            Wire::I16(number) => Some(number.into()),
            Wire::I32(number) => Some(number.into()),
            Wire::I64(number) => Some(number),
            _ => None,
        }
    }

    pub fn texts(&self, field: i16) -> Vec<String> {
        let Some(Wire::List(_, items)) = self.get(field) else { return Vec::new() };
        items.iter().filter_map(Wire::text).collect()
    }

    pub fn text_pairs(&self, field: i16) -> Vec<(String, String)> {
        let Some(Wire::Map(_, entries)) = self.get(field) else { return Vec::new() };
        entries.iter().filter_map(|(key, value)| Some((text_of(key), value.text()?))).collect()
    }
}

fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

impl Wire {
    pub fn texts<S: Into<Wire>>(items: impl IntoIterator<Item = S>) -> Self {
        Self::List(TType::String, items.into_iter().map(Into::into).collect())
    }

    pub fn records(items: impl IntoIterator<Item = Record>) -> Self {
        Self::List(TType::Struct, items.into_iter().map(Self::Struct).collect())
    }

    fn text(&self) -> Option<String> {
        if let Self::Bytes(bytes) = self { Some(text_of(bytes)) } else { None }
    }

    fn kind(&self) -> TType {
        match self {
            Self::Bool(_) => TType::Bool,
            Self::Byte(_) => TType::I08,
            Self::I16(_) => TType::I16,
            Self::I32(_) => TType::I32,
            Self::I64(_) => TType::I64,
            Self::Double(_) => TType::Double,
            Self::Bytes(_) => TType::String,
            Self::Struct(_) => TType::Struct,
            Self::List(..) | Self::Encoded { .. } => TType::List,
            Self::Map(..) => TType::Map,
        }
    }

    fn write(&self, out: &mut Vec<u8>) -> thrift::Result<()> {
        let list = |item, count: usize| TListIdentifier::new(item, count as i32);
        match self {
            Self::Bool(value) => encoder(out).write_bool(*value),
            Self::Byte(number) => encoder(out).write_i8(*number),
            Self::I16(number) => encoder(out).write_i16(*number),
            Self::I32(number) => encoder(out).write_i32(*number),
            Self::I64(number) => encoder(out).write_i64(*number),
            Self::Double(number) => encoder(out).write_double(*number),
            Self::Bytes(bytes) => encoder(out).write_bytes(bytes),
            Self::Struct(Record(fields)) => {
                for (id, value) in fields {
                    let field =
                        TFieldIdentifier { name: None, field_type: value.kind(), id: Some(*id) };
                    encoder(out).write_field_begin(&field)?;
                    value.write(out)?;
                }
                encoder(out).write_field_stop()
            }
            Self::List(item, items) => {
                encoder(out).write_list_begin(&list(*item, items.len()))?;
                items.iter().try_for_each(|item| item.write(out))
            }
            Self::Map(value_kind, entries) => {
                let map = TMapIdentifier::new(TType::String, *value_kind, entries.len() as i32);
                encoder(out).write_map_begin(&map)?;
                entries.iter().try_for_each(|(key, value)| {
                    encoder(out).write_bytes(key)?;
                    value.write(out)
                })
            }
            Self::Encoded { item, count, bytes } => {
                encoder(out).write_list_begin(&list(*item, *count))?;
                out.extend_from_slice(bytes);
                Ok(())
            }
        }
    }
}

macro_rules! wire_from {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Wire {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

wire_from! {
    bool => Bool, i16 => I16, i32 => I32, i64 => I64, f64 => Double, Record => Struct,
    &str => Bytes, String => Bytes, &[u8] => Bytes, Vec<u8> => Bytes
}

/// The binary protocol keeps no state, so each value may have an encoder of its own.
pub fn encoder(out: &mut Vec<u8>) -> TBinaryOutputProtocol<&mut Vec<u8>> {
    TBinaryOutputProtocol::with_config(out, true, TConfiguration::no_limits())
}

/// One call. Each method of the service takes one struct.
#[derive(Debug)]
pub struct Request {
    pub method: String,
    pub sequence: i32,
    pub fields: Record,
}

impl Request {
    /// Reads one request, of at most `most_bytes`, and no byte after it.
    pub fn read(input: impl Read, most_bytes: usize) -> Result<Self, String> {
        let mut input = input.take(most_bytes as u64);
        let outcome = Self::decode(&mut input, most_bytes);
        outcome.map_err(|error| match error {
            thrift::Error::Protocol(error) => {
                format!("the request is malformed: {}", error.message)
            }
            _ if input.limit() == 0 => too_large(most_bytes),
            _ => "the request ends too early".into(),
        })
    }

    fn decode(input: impl Read, most_bytes: usize) -> thrift::Result<Self> {
        let limits = TConfiguration::builder().max_string_size(Some(most_bytes)).build()?;
        let mut decoder = Decoder {
            input: TBinaryInputProtocol::with_config(input, true, limits),
            values_left: REQUEST_VALUES,
        };
        let message = decoder.input.read_message_begin()?;
        if message.message_type != TMessageType::Call {
            return Err(malformed("it is not a call".into()));
        }
        let Record(arguments) = decoder.record(0)?;
        let fields = match arguments.into_iter().next() {
            Some((_, Wire::Struct(fields))) => fields,
            _ => Record::new(),
        };
        Ok(Self { method: message.name, sequence: message.sequence_number, fields })
    }

    /// The message that answers this call. Its result is field 0 of a struct.
    pub fn reply(&self, response: Record) -> Vec<u8> {
        let result = Wire::from(Record::new().with(0, response));
        message(&self.method, TMessageType::Reply, self.sequence, |out| result.write(out))
    }

    pub fn unknown_method(&self) -> Vec<u8> {
        let text = format!("Invalid method name: '{}'", self.method);
        exception(&self.method, self.sequence, ApplicationErrorKind::UnknownMethod, text)
    }

    #[cfg(any(test, feature = "fuzzing"))]
    pub fn encode(&self) -> Vec<u8> {
        let arguments = Wire::from(Record::new().with(1, self.fields.clone()));
        message(&self.method, TMessageType::Call, self.sequence, |out| arguments.write(out))
    }
}

pub fn too_large(most_bytes: usize) -> String {
    format!("the request is larger than the limit of {most_bytes} bytes")
}

/// The answer to a request that could not be read.
pub fn unreadable(reason: String) -> Vec<u8> {
    exception("", 0, ApplicationErrorKind::ProtocolError, reason)
}

fn exception(method: &str, sequence: i32, kind: ApplicationErrorKind, text: String) -> Vec<u8> {
    let error = ApplicationError::new(kind, text);
    message(method, TMessageType::Exception, sequence, |out| {
        thrift::Error::write_application_error_to_out_protocol(&error, &mut encoder(out))
    })
}

fn message(
    method: &str,
    kind: TMessageType,
    sequence: i32,
    write_body: impl FnOnce(&mut Vec<u8>) -> thrift::Result<()>,
) -> Vec<u8> {
    let mut out = Vec::new();
    let head = TMessageIdentifier::new(method, kind, sequence);
    let written = encoder(&mut out).write_message_begin(&head);
    written.and_then(|()| write_body(&mut out)).expect("writing to memory cannot fail");
    out
}

struct Decoder<R: Read> {
    input: TBinaryInputProtocol<R>,
    /// A value of one byte takes far more in memory, so their number has a limit too.
    values_left: usize,
}

impl<R: Read> Decoder<R> {
    fn value(&mut self, kind: TType, depth: usize) -> thrift::Result<Wire> {
        if depth > REQUEST_DEPTH {
            return Err(malformed(format!("it is nested more than {REQUEST_DEPTH} deep")));
        }
        let too_many = || malformed(format!("it has more than {REQUEST_VALUES} values"));
        self.values_left = self.values_left.checked_sub(1).ok_or_else(too_many)?;
        Ok(match kind {
            TType::Bool => Wire::Bool(self.input.read_bool()?),
            TType::I08 => Wire::Byte(self.input.read_i8()?),
            TType::I16 => Wire::I16(self.input.read_i16()?),
            TType::I32 => Wire::I32(self.input.read_i32()?),
            TType::I64 => Wire::I64(self.input.read_i64()?),
            TType::Double => Wire::Double(self.input.read_double()?),
            TType::String => Wire::Bytes(self.input.read_bytes()?),
            TType::Struct => Wire::Struct(self.record(depth)?),
            // A set is written as a list is.
            TType::List | TType::Set => {
                let list = self.input.read_list_begin()?;
                let items = (0..list.size).map(|_| self.value(list.element_type, depth + 1));
                Wire::List(list.element_type, items.collect::<thrift::Result<_>>()?)
            }
            TType::Map => self.map(depth)?,
            _ => return Err(malformed(format!("it has a value of the type {kind}"))),
        })
    }

    fn record(&mut self, depth: usize) -> thrift::Result<Record> {
        let mut record = Record::new();
        loop {
            let field = self.input.read_field_begin()?;
            if field.field_type == TType::Stop {
                return Ok(record);
            }
            record = record.with(field.id.unwrap_or(0), self.value(field.field_type, depth + 1)?);
        }
    }

    /// Entries whose keys are not strings are read and dropped.
    fn map(&mut self, depth: usize) -> thrift::Result<Wire> {
        let map = self.input.read_map_begin()?;
        let key_kind = map.key_type.unwrap_or(TType::Stop);
        let value_kind = map.value_type.unwrap_or(TType::Stop);
        let mut entries = Vec::new();
        for _ in 0..map.size {
            let key = self.value(key_kind, depth + 1)?;
            let value = self.value(value_kind, depth + 1)?;
            if let Wire::Bytes(key) = key {
                entries.push((key, value));
            }
        }
        Ok(Wire::Map(value_kind, entries))
    }
}

fn malformed(reason: String) -> thrift::Error {
    thrift::new_protocol_error(thrift::ProtocolErrorKind::InvalidData, reason)
}
