//! SQL's values as Python's, and the reverse. `skepdb/values.py` handles the rarer types.

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use pyo3::{IntoPyObjectExt, intern};
use skep::{Date, Decimal, Timestamp, Value};

use crate::errors::{bad_data, exception};

const NANOS_PER_SECOND: i128 = 1_000_000_000;
const SECONDS_PER_DAY: i128 = 86_400;

/// Deeper than any type that SQL allows. It stops a list that holds itself.
const MAX_DEPTH: usize = 200;

/// Something that a Python module has, which is imported when it is first needed.
macro_rules! imported {
    ($py:expr, $module:literal, $name:literal) => {{
        static CELL: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        CELL.import($py, $module, $name)?
    }};
}

pub fn tuple_of<'py>(py: Python<'py>, values: Vec<Value>) -> PyResult<Bound<'py, PyTuple>> {
    PyTuple::new(py, values.into_iter().map(ToPython))
}

pub struct ToPython(pub Value);

impl<'py> IntoPyObject<'py> for ToPython {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        match self.0 {
            Value::Null => Ok(py.None().into_bound(py)),
            Value::Boolean(value) => value.into_bound_py_any(py),
            Value::TinyInt(number) => number.into_bound_py_any(py),
            Value::SmallInt(number) => number.into_bound_py_any(py),
            Value::Int(number) => number.into_bound_py_any(py),
            Value::BigInt(number) => number.into_bound_py_any(py),
            Value::Float(number) => number.into_bound_py_any(py),
            Value::Double(number) => number.into_bound_py_any(py),
            Value::String(text) => text.into_bound_py_any(py),
            Value::Binary(bytes) => Ok(PyBytes::new(py, &bytes).into_any()),
            Value::Decimal(number) => {
                imported!(py, "decimal", "Decimal").call1((number.to_string(),))
            }
            Value::Date(date) => imported!(py, "datetime", "date").call1(year_month_day(date)?),
            Value::Timestamp(time) => datetime_of(py, time),
            Value::IntervalYearMonth(months) => {
                imported!(py, "skepdb.values", "Months").call1((months,))
            }
            Value::IntervalDayTime(nanos) => {
                imported!(py, "skepdb.values", "_timedelta_of").call1((nanos,))
            }
            Value::Array(items) => Ok(PyList::new(py, items.into_iter().map(Self))?.into_any()),
            Value::Map(entries) => {
                dict_of(py, entries.into_iter().map(|(key, value)| (Self(key), value)))
            }
            Value::Struct(fields) => dict_of(py, fields.into_iter()),
            other => Err(bad_data(format!("Python has no type for {other:?}"))),
        }
    }
}

fn dict_of<'py>(
    py: Python<'py>,
    entries: impl Iterator<Item = (impl IntoPyObject<'py>, Value)>,
) -> PyResult<Bound<'py, PyAny>> {
    let dict = PyDict::new(py);
    for (key, value) in entries {
        dict.set_item(key, ToPython(value))?;
    }
    Ok(dict.into_any())
}

fn year_month_day(date: Date) -> PyResult<(i32, u32, u32)> {
    let (year, month, day) = date.ymd();
    if year < 1 {
        return Err(bad_data(format!("Python has no date for {date}; cast it to STRING")));
    }
    Ok((year, month, day))
}

fn datetime_of(py: Python<'_>, time: Timestamp) -> PyResult<Bound<'_, PyAny>> {
    let (year, month, day) = year_month_day(time.date())?;
    let nanos_of_day = (time.nanos() - Timestamp::from(time.date()).nanos()) as u64;
    let seconds = nanos_of_day / NANOS_PER_SECOND as u64;
    let nanos = nanos_of_day % NANOS_PER_SECOND as u64;
    let fields = (year, month, day, seconds / 3600, seconds / 60 % 60, seconds % 60, nanos / 1000);
    if nanos.is_multiple_of(1000) {
        return imported!(py, "datetime", "datetime").call1(fields);
    }
    imported!(py, "skepdb.values", "_fine_datetime").call1((fields, nanos % 1000))
}

/// The values of a sequence, in order.
pub fn values_in(sequence: &Bound<PyAny>) -> PyResult<Vec<Value>> {
    match sequence.cast::<PyTuple>() {
        Ok(tuple) => tuple.iter().map(|item| value_of(&item)).collect(),
        Err(_) => sequence.try_iter()?.map(|item| value_of(&item?)).collect(),
    }
}

pub fn value_of(object: &Bound<PyAny>) -> PyResult<Value> {
    value_at_depth(object, 0)
}

fn value_at_depth(object: &Bound<PyAny>, depth: usize) -> PyResult<Value> {
    if let Some(value) = plain_value(object)? {
        return Ok(value);
    }
    if depth > MAX_DEPTH {
        return Err(bad_data(format!("a value is nested more than {MAX_DEPTH} deep")));
    }
    let inner = |item: &Bound<PyAny>| value_at_depth(item, depth + 1);
    if object.is_instance_of::<PyList>() || object.is_exact_instance_of::<PyTuple>() {
        return object
            .try_iter()?
            .map(|item| inner(&item?))
            .collect::<PyResult<_>>()
            .map(Value::Array);
    }
    if let Ok(dict) = object.cast::<PyDict>() {
        // Converting an item may run code that changes the dict, so its items are listed first.
        let entries = dict.items().into_iter();
        let entries =
            entries.map(|entry| Ok((inner(&entry.get_item(0)?)?, inner(&entry.get_item(1)?)?)));
        return entries.collect::<PyResult<_>>().map(map_or_struct);
    }
    if let Some(value) = library_value(object)? {
        return Ok(value);
    }
    inner(&imported!(object.py(), "skepdb.values", "_simplified").call1((object,))?)
}

/// A value of one of Python's own types that have no parts.
fn plain_value(object: &Bound<PyAny>) -> PyResult<Option<Value>> {
    Ok(Some(if object.is_none() {
        Value::Null
    } else if let Ok(text) = object.cast_exact::<PyString>() {
        text.to_str().map_err(bad_data)?.into()
    } else if object.is_exact_instance_of::<PyInt>() {
        // It has the type that it would have as a literal.
        match object.extract::<i64>() {
            Ok(number) => i32::try_from(number).map_or(Value::BigInt(number), Value::Int),
            Err(_) => {
                let number = object.extract().unwrap_or(i128::MAX);
                Decimal::new(number, 0).map_err(exception)?.into()
            }
        }
    } else if let Ok(number) = object.cast_exact::<PyFloat>() {
        number.value().into()
    } else if let Ok(flag) = object.cast::<PyBool>() {
        flag.is_true().into()
    } else if let Ok(bytes) = object.cast::<PyBytes>() {
        bytes.as_bytes().into()
    } else {
        return Ok(None);
    }))
}

/// A date, a time, an interval or a decimal.
fn library_value(object: &Bound<PyAny>) -> PyResult<Option<Value>> {
    let py = object.py();
    let class = object.get_type();
    let number = |name: &Bound<PyString>| object.getattr(name)?.extract::<i64>().map(i128::from);
    let date = || {
        // Python counts 0001-01-01 as day 1.
        const ORDINAL_OF_1970: i32 = 719_163;
        let ordinal: i32 = object.call_method0(intern!(py, "toordinal"))?.extract()?;
        Date::from_days(ordinal - ORDINAL_OF_1970).map_err(exception)
    };
    let is_fine_time = class.is(imported!(py, "skepdb.values", "FineDatetime"));
    let is_fine_span = class.is(imported!(py, "skepdb.values", "FineTimedelta"));
    Ok(Some(if class.is(imported!(py, "datetime", "date")) {
        date()?.into()
    } else if is_fine_time || class.is(imported!(py, "datetime", "datetime")) {
        if !object.getattr(intern!(py, "tzinfo"))?.is_none() {
            return Ok(None);
        }
        let minutes = number(intern!(py, "hour"))? * 60 + number(intern!(py, "minute"))?;
        let seconds = minutes * 60 + number(intern!(py, "second"))?;
        let finest = if is_fine_time { number(intern!(py, "nanosecond"))? } else { 0 };
        let nanos =
            seconds * NANOS_PER_SECOND + number(intern!(py, "microsecond"))? * 1000 + finest;
        Timestamp::from_nanos(Timestamp::from(date()?).nanos() + nanos).map_err(exception)?.into()
    } else if is_fine_span || class.is(imported!(py, "datetime", "timedelta")) {
        let seconds =
            number(intern!(py, "days"))? * SECONDS_PER_DAY + number(intern!(py, "seconds"))?;
        let finest = if is_fine_span { number(intern!(py, "nanoseconds"))? } else { 0 };
        let micros = number(intern!(py, "microseconds"))?;
        Value::IntervalDayTime(seconds * NANOS_PER_SECOND + micros * 1000 + finest)
    } else if class.is(imported!(py, "skepdb.values", "Months")) {
        Value::IntervalYearMonth(object.getattr(intern!(py, "count"))?.extract().map_err(bad_data)?)
    } else if class.is(imported!(py, "decimal", "Decimal")) {
        // `str` is quick, but may give an exponent.
        let plain = object.str()?.to_str()?.parse::<Decimal>().or_else(|_| {
            let digits = imported!(py, "skepdb.values", "_decimal_digits").call1((object,))?;
            digits.extract::<&str>()?.parse().map_err(exception)
        });
        plain?.into()
    } else {
        return Ok(None);
    }))
}

/// A dict is a STRUCT if its keys are names and its values are of different kinds, and otherwise a
/// MAP. Where a column or a function's type says which is meant, either becomes that.
fn map_or_struct(entries: Vec<(Value, Value)>) -> Value {
    let kind = |value: &Value| match value {
        Value::Null => None,
        Value::BigInt(_) | Value::Double(_) | Value::Decimal(_) => {
            Some(std::mem::discriminant(&Value::Int(0)))
        }
        other => Some(std::mem::discriminant(other)),
    };
    let mut kinds = entries.iter().filter_map(|(_, value)| kind(value));
    let first_kind = kinds.next();
    let is_mixed = kinds.any(|other| Some(other) != first_kind);
    if !is_mixed || !entries.iter().all(|(key, _)| matches!(key, Value::String(_))) {
        return Value::Map(entries);
    }
    Value::Struct(entries.into_iter().map(|(name, value)| (name.to_string(), value)).collect())
}
