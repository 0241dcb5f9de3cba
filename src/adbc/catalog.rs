//! What ADBC asks about the driver and the catalog, in the shapes that it prescribes.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use adbc_core::constants::ADBC_VERSION_1_1_0;
use adbc_core::error::{Error, Result, Status};
use adbc_core::options::{InfoCode, ObjectDepth};
use adbc_core::schemas::{GET_INFO_SCHEMA, GET_OBJECTS_SCHEMA, GET_TABLE_TYPES_SCHEMA};
use arrow_array::{
    ArrayRef, BooleanArray, Int16Array, Int32Array, Int64Array, ListArray, RecordBatch,
    RecordBatchIterator, StringArray, StructArray, UInt32Array, UnionArray, new_null_array,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Fields, SchemaRef};

use super::errors::{failed, unsupported};
use super::shared::Reader;
use crate::{Connection, FromValue, Params, Row, Value, quote_name};

/// The one catalog. What Hive calls a database, ADBC calls a schema.
pub const CATALOG: &str = "skep";

const TABLE_TYPES: [&str; 5] =
    ["BASE TABLE", "EXTERNAL TABLE", "LOCAL TEMPORARY", "MATERIALIZED VIEW", "VIEW"];

/// All but the types are LIKE patterns.
pub struct Filter<'a> {
    pub catalog: Option<&'a str>,
    pub database: Option<&'a str>,
    pub table: Option<&'a str>,
    pub table_types: Option<Vec<&'a str>>,
    pub column: Option<&'a str>,
}

/// A table's name as SQL.
pub fn table_name(catalog: Option<&str>, database: Option<&str>, table: &str) -> Result<String> {
    if let Some(other) = catalog.filter(|name| !name.is_empty() && *name != CATALOG) {
        return Err(Error::with_message_and_status(
            format!("there is no catalog {other}"),
            Status::NotFound,
        ));
    }
    Ok(database
        .into_iter()
        .filter(|name| !name.is_empty())
        .chain([table])
        .map(quote_name)
        .collect::<Vec<_>>()
        .join("."))
}

pub fn info(codes: Option<HashSet<InfoCode>>) -> Result<Reader> {
    let version = env!("CARGO_PKG_VERSION");
    // The number is the member of ADBC's union that holds the value.
    let mut facts: Vec<(InfoCode, i8, Value)> = vec![
        (InfoCode::VendorName, 0, "skep".into()),
        (InfoCode::VendorVersion, 0, version.into()),
        (InfoCode::VendorSql, 1, true.into()),
        (InfoCode::VendorSubstrait, 1, false.into()),
        (InfoCode::DriverName, 0, "skep".into()),
        (InfoCode::DriverVersion, 0, version.into()),
        (InfoCode::DriverAdbcVersion, 2, ADBC_VERSION_1_1_0.into()),
    ];
    facts.retain(|(code, ..)| codes.as_ref().is_none_or(|codes| codes.contains(code)));
    let DataType::Union(members, _) = GET_INFO_SCHEMA.field(1).data_type() else {
        return unsupported("this version of ADBC");
    };
    // Every member has a slot for every fact, which wastes a few bytes and saves counting.
    let values: Vec<_> = facts.iter().map(|fact| &fact.2).collect();
    let children = members
        .iter()
        .map(|(_, member)| array(member.data_type(), &values))
        .collect::<Result<_>>()?;
    let (ids, offsets) =
        (facts.iter().map(|fact| fact.1).collect(), (0..facts.len() as i32).collect());
    let union = UnionArray::try_new(members.clone(), ids, Some(offsets), children)?;
    let codes: UInt32Array = facts.iter().map(|fact| u32::from(&fact.0)).collect();
    reader(&GET_INFO_SCHEMA, vec![Arc::new(codes), Arc::new(union)])
}

pub fn table_types() -> Result<Reader> {
    reader(&GET_TABLE_TYPES_SCHEMA, vec![Arc::new(StringArray::from(TABLE_TYPES.to_vec()))])
}

pub fn objects(connection: &Connection, depth: ObjectDepth, filter: &Filter) -> Result<Reader> {
    let catalogs = catalogs(connection, depth, filter).map_err(failed)?;
    reader(
        &GET_OBJECTS_SCHEMA,
        fields(GET_OBJECTS_SCHEMA.fields(), &catalogs.iter().collect::<Vec<_>>())?,
    )
}

fn catalogs(
    connection: &Connection,
    depth: ObjectDepth,
    filter: &Filter,
) -> crate::Result<Vec<Value>> {
    let select = |sql: &str, patterns: &[Option<&str>]| {
        let patterns: Params = patterns.iter().map(|pattern| pattern.unwrap_or("%")).collect();
        connection.query(sql, patterns)?.collect::<crate::Result<Vec<Row>>>()
    };
    let mut columns: BTreeMap<_, Vec<Value>> = BTreeMap::new();
    let sql = "SELECT table_schema, table_name, column_name, ordinal_position, comment AS remarks, \
               data_type AS xdbc_type_name, nvl(character_maximum_length, numeric_precision) AS xdbc_column_size, \
               numeric_scale AS xdbc_decimal_digits, if(is_nullable = 'YES', 1, 0) AS xdbc_nullable, \
               column_default AS xdbc_column_def, is_nullable AS xdbc_is_nullable \
               FROM information_schema.columns WHERE column_name ILIKE ? ORDER BY ordinal_position";
    let has_columns = matches!(depth, ObjectDepth::All | ObjectDepth::Columns);
    for row in if has_columns { select(sql, &[filter.column])? } else { Vec::new() } {
        columns.entry((row.text(0)?, row.text(1)?)).or_default().push(record(&row, []));
    }
    let mut tables: BTreeMap<_, Vec<Value>> = BTreeMap::new();
    let sql = "SELECT table_schema, table_name, table_type FROM information_schema.tables WHERE table_name ILIKE ? ORDER BY 2";
    for row in select(sql, &[filter.table])? {
        let kind = row.text(2)?;
        if filter
            .table_types
            .as_ref()
            .is_none_or(|kinds| kinds.iter().any(|wanted| wanted.eq_ignore_ascii_case(&kind)))
        {
            let columns = columns.remove(&(row.text(0)?, row.text(1)?)).unwrap_or_default();
            let parts = [
                ("table_columns", has_columns.then_some(columns)),
                ("table_constraints", has_columns.then(Vec::new)),
            ];
            tables.entry(row.text(0)?).or_default().push(record(&row, parts));
        }
    }
    let mut databases = Vec::new();
    let sql = "SELECT schema_name AS db_schema_name FROM information_schema.schemata WHERE schema_name ILIKE ? ORDER BY 1";
    for row in select(sql, &[filter.database])? {
        let tables = tables.remove(&row.text(0)?).unwrap_or_default();
        databases.push(record(
            &row,
            [("db_schema_tables", (depth != ObjectDepth::Schemas).then_some(tables))],
        ));
    }
    let databases = (depth != ObjectDepth::Catalogs).then_some(databases);
    let catalogs =
        select("SELECT $1 AS catalog_name WHERE $1 ILIKE $2", &[Some(CATALOG), filter.catalog])?;
    Ok(catalogs
        .iter()
        .map(|row| record(row, [("catalog_db_schemas", databases.clone())]))
        .collect())
}

/// A struct of the row's values and some lists.
fn record<const N: usize>(row: &Row, lists: [(&str, Option<Vec<Value>>); N]) -> Value {
    let values = row.columns().iter().map(|column| column.name().to_owned()).zip(row.values());
    Value::Struct(values.chain(lists.map(|(name, list)| (name.to_owned(), list.into()))).collect())
}

fn reader(schema: &SchemaRef, columns: Vec<ArrayRef>) -> Result<Reader> {
    Ok(Box::new(RecordBatchIterator::new(
        [Ok(RecordBatch::try_new(schema.clone(), columns)?)],
        schema.clone(),
    )))
}

/// An array for each field, from the structs' values of that name.
fn fields(fields: &Fields, structs: &[&Value]) -> Result<Vec<ArrayRef>> {
    fn member<'a>(of: &'a Value, name: &str) -> &'a Value {
        let Value::Struct(members) = of else { return &Value::Null };
        members.iter().find(|member| member.0 == name).map_or(&Value::Null, |member| &member.1)
    }
    let values = |name| structs.iter().map(|of| member(of, name)).collect::<Vec<_>>();
    fields.iter().map(|field| array(field.data_type(), &values(field.name()))).collect()
}

/// The values as an array of the given type. One of another type is NULL.
fn array(data_type: &DataType, values: &[&Value]) -> Result<ArrayRef> {
    fn plain<T: FromValue, A: FromIterator<Option<T>>>(values: &[&Value]) -> Arc<A> {
        Arc::new(values.iter().map(|value| T::from_value(Value::clone(value)).ok()).collect())
    }
    fn items(value: &Value) -> Option<&[Value]> {
        if let Value::Array(items) = value { Some(items) } else { None }
    }
    Ok(match data_type {
        DataType::Utf8 => plain::<String, StringArray>(values),
        DataType::Boolean => plain::<bool, BooleanArray>(values),
        DataType::Int16 => plain::<i16, Int16Array>(values),
        DataType::Int32 => plain::<i32, Int32Array>(values),
        DataType::Int64 => plain::<i64, Int64Array>(values),
        DataType::Struct(members) => {
            Arc::new(StructArray::try_new(members.clone(), fields(members, values)?, None)?)
        }
        DataType::List(item) => {
            let lists = || values.iter().map(|value| items(value));
            let offsets =
                OffsetBuffer::from_lengths(lists().map(|list| list.map_or(0, <[Value]>::len)));
            let all = array(item.data_type(), &lists().flatten().flatten().collect::<Vec<_>>())?;
            Arc::new(ListArray::try_new(
                item.clone(),
                offsets,
                all,
                Some(lists().map(|list| list.is_some()).collect()),
            )?)
        }
        other => new_null_array(other, values.len()),
    })
}
