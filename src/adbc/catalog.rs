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

use super::errors::{adbc_error, unsupported};
use super::shared::BatchReader;
use crate::{Connection, FromValue, Params, Row, Value, quote_name};

/// The one catalog. What Hive calls a database, ADBC calls a schema.
pub const CATALOG: &str = "skep";

const TABLE_TYPES: [&str; 5] =
    ["BASE TABLE", "EXTERNAL TABLE", "LOCAL TEMPORARY", "MATERIALIZED VIEW", "VIEW"];

/// Which objects to list. Every field but `table_types` is a LIKE pattern.
pub struct ObjectFilter<'a> {
    pub catalog: Option<&'a str>,
    pub database: Option<&'a str>,
    pub table: Option<&'a str>,
    pub table_types: Option<Vec<&'a str>>,
    pub column: Option<&'a str>,
}

/// Fails unless the name is that of the one catalog, or is empty.
pub fn check_name(catalog: &str) -> Result<()> {
    if catalog.is_empty() || catalog == CATALOG {
        return Ok(());
    }
    Err(Error::with_message_and_status(format!("there is no catalog {catalog}"), Status::NotFound))
}

/// A table's name as SQL.
pub fn table_name(catalog: Option<&str>, database: Option<&str>, table: &str) -> Result<String> {
    check_name(catalog.unwrap_or_default())?;
    Ok(match database.filter(|name| !name.is_empty()) {
        Some(database) => format!("{}.{}", quote_name(database), quote_name(table)),
        None => quote_name(table),
    })
}

// The members of the union in which ADBC holds the value of an info code.
const TEXT: i8 = 0;
const BOOLEAN: i8 = 1;
const INTEGER: i8 = 2;

/// What the driver says of itself: for these codes, or for all that it knows.
pub fn info(codes: Option<HashSet<InfoCode>>) -> Result<BatchReader> {
    let version = env!("CARGO_PKG_VERSION");

    let mut facts: Vec<(InfoCode, i8, Value)> = vec![
        (InfoCode::VendorName, TEXT, "skep".into()),
        (InfoCode::VendorVersion, TEXT, version.into()),
        (InfoCode::VendorSql, BOOLEAN, true.into()),
        (InfoCode::VendorSubstrait, BOOLEAN, false.into()),
        (InfoCode::DriverName, TEXT, "skep".into()),
        (InfoCode::DriverVersion, TEXT, version.into()),
        (InfoCode::DriverAdbcVersion, INTEGER, ADBC_VERSION_1_1_0.into()),
    ];
    facts.retain(|(code, ..)| codes.as_ref().is_none_or(|codes| codes.contains(code)));
    let DataType::Union(members, _) = GET_INFO_SCHEMA.field(1).data_type() else {
        return unsupported("this version of ADBC");
    };
    // Every member has a slot for every fact, which wastes a few bytes and saves counting.
    let values: Vec<_> = facts.iter().map(|(_, _, value)| value).collect();
    let children = members
        .iter()
        .map(|(_, member)| array(member.data_type(), &values))
        .collect::<Result<_>>()?;
    let ids = facts.iter().map(|(_, member, _)| *member).collect();
    let offsets = (0..facts.len() as i32).collect();
    let union = UnionArray::try_new(members.clone(), ids, Some(offsets), children)?;
    let codes: UInt32Array = facts.iter().map(|(code, ..)| u32::from(code)).collect();
    reader(&GET_INFO_SCHEMA, vec![Arc::new(codes), Arc::new(union)])
}

pub fn table_types() -> Result<BatchReader> {
    reader(&GET_TABLE_TYPES_SCHEMA, vec![Arc::new(StringArray::from(TABLE_TYPES.to_vec()))])
}

pub fn objects(
    connection: &Connection,
    depth: ObjectDepth,
    filter: &ObjectFilter,
) -> Result<BatchReader> {
    let catalogs = catalogs(connection, depth, filter).map_err(adbc_error)?;
    reader(
        &GET_OBJECTS_SCHEMA,
        fields(GET_OBJECTS_SCHEMA.fields(), &catalogs.iter().collect::<Vec<_>>())?,
    )
}

/// The catalog as the nested value that ADBC prescribes, built from the inside out. A list that is
/// deeper than `depth` is NULL. The queries name their columns as ADBC names its fields.
///
/// ```text
/// catalog { catalog_db_schemas: [database { db_schema_tables: [table { table_columns: [..] }] }] }
/// ```
fn catalogs(
    connection: &Connection,
    depth: ObjectDepth,
    filter: &ObjectFilter,
) -> crate::Result<Vec<Value>> {
    let mut tables = tables_by_database(connection, depth, filter)?;
    let sql = "SELECT schema_name AS db_schema_name FROM information_schema.schemata \
               WHERE schema_name ILIKE ? ORDER BY 1";
    let mut databases = Vec::new();
    for row in select(connection, sql, &[filter.database])? {
        let tables = tables.remove(&row.text(0)?).unwrap_or_default();
        let tables = (depth != ObjectDepth::Schemas).then_some(tables);
        databases.push(record(&row, [("db_schema_tables", tables)]));
    }
    let databases = (depth != ObjectDepth::Catalogs).then_some(databases);
    let sql = "SELECT $1 AS catalog_name WHERE $1 ILIKE $2";
    let catalogs = select(connection, sql, &[Some(CATALOG), filter.catalog])?;
    Ok(catalogs
        .iter()
        .map(|row| record(row, [("catalog_db_schemas", databases.clone())]))
        .collect())
}

fn tables_by_database(
    connection: &Connection,
    depth: ObjectDepth,
    filter: &ObjectFilter,
) -> crate::Result<BTreeMap<String, Vec<Value>>> {
    let has_columns = matches!(depth, ObjectDepth::All | ObjectDepth::Columns);
    let mut columns =
        if has_columns { columns_by_table(connection, filter)? } else { BTreeMap::new() };
    let mut constraints = constraints_by_table(connection)?;
    let sql = "SELECT table_schema, table_name, table_type FROM information_schema.tables \
               WHERE table_name ILIKE ? ORDER BY 2";
    let mut tables: BTreeMap<_, Vec<Value>> = BTreeMap::new();
    for row in select(connection, sql, &[filter.table])? {
        let kind = row.text(2)?;
        if let Some(wanted) = &filter.table_types
            && !wanted.iter().any(|wanted| wanted.eq_ignore_ascii_case(&kind))
        {
            continue;
        }
        let table = (row.text(0)?, row.text(1)?);
        let columns = columns.remove(&table).unwrap_or_default();
        let constraints = constraints.remove(&table).unwrap_or_default();
        let lists = [
            ("table_columns", has_columns.then_some(columns)),
            ("table_constraints", has_columns.then_some(constraints)),
        ];
        tables.entry(row.text(0)?).or_default().push(record(&row, lists));
    }
    Ok(tables)
}

/// The key is a table's database and name.
fn columns_by_table(
    connection: &Connection,
    filter: &ObjectFilter,
) -> crate::Result<BTreeMap<(String, String), Vec<Value>>> {
    let sql = "SELECT table_schema, table_name, column_name, ordinal_position, comment AS remarks, \
               data_type AS xdbc_type_name, \
               nvl(character_maximum_length, numeric_precision) AS xdbc_column_size, \
               numeric_scale AS xdbc_decimal_digits, \
               if(is_nullable = 'YES', 1, 0) AS xdbc_nullable, \
               column_default AS xdbc_column_def, is_nullable AS xdbc_is_nullable \
               FROM information_schema.columns WHERE column_name ILIKE ? ORDER BY ordinal_position";
    let mut columns: BTreeMap<_, Vec<Value>> = BTreeMap::new();
    for row in select(connection, sql, &[filter.column])? {
        columns.entry((row.text(0)?, row.text(1)?)).or_default().push(record(&row, []));
    }
    Ok(columns)
}

/// The key is a table's database and name.
fn constraints_by_table(
    connection: &Connection,
) -> crate::Result<BTreeMap<(String, String), Vec<Value>>> {
    let sql = "SELECT table_schema, table_name, constraint_name, constraint_type, \
               collect_list(column_name ORDER BY ordinal_position) AS constraint_column_names, \
               collect_list(if(referenced_table_name IS NULL, NULL, named_struct('fk_catalog', ?, \
                   'fk_db_schema', referenced_table_schema, 'fk_table', referenced_table_name, \
                   'fk_column_name', nvl(referenced_column_name, ''))) ORDER BY ordinal_position) \
                   AS constraint_column_usage \
               FROM information_schema.table_constraints LEFT JOIN information_schema.key_column_usage \
               USING (table_schema, table_name, constraint_name) GROUP BY 1, 2, 3, 4 ORDER BY 3";
    let mut constraints: BTreeMap<_, Vec<Value>> = BTreeMap::new();
    for row in select(connection, sql, &[Some(CATALOG)])? {
        constraints.entry((row.text(0)?, row.text(1)?)).or_default().push(record(&row, []));
    }
    Ok(constraints)
}

/// Runs a query whose parameters are LIKE patterns. One that is `None` matches everything.
fn select(
    connection: &Connection,
    sql: &str,
    patterns: &[Option<&str>],
) -> crate::Result<Vec<Row>> {
    let patterns: Params = patterns.iter().map(|pattern| pattern.unwrap_or("%")).collect();
    connection.query(sql, patterns)?.collect()
}

/// A struct of the row's values and some lists.
fn record<const N: usize>(row: &Row, lists: [(&str, Option<Vec<Value>>); N]) -> Value {
    let values = row.columns().iter().map(|column| column.name().to_owned()).zip(row.values());
    Value::Struct(values.chain(lists.map(|(name, list)| (name.to_owned(), list.into()))).collect())
}

fn reader(schema: &SchemaRef, columns: Vec<ArrayRef>) -> Result<BatchReader> {
    Ok(Box::new(RecordBatchIterator::new(
        [Ok(RecordBatch::try_new(schema.clone(), columns)?)],
        schema.clone(),
    )))
}

/// An array for each field, from the structs' values of that name.
fn fields(fields: &Fields, structs: &[&Value]) -> Result<Vec<ArrayRef>> {
    fn member<'a>(of: &'a Value, name: &str) -> &'a Value {
        let Value::Struct(members) = of else { return &Value::Null };
        members.iter().find(|(field, _)| field == name).map_or(&Value::Null, |(_, value)| value)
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
            // Arrow keeps the items of all the lists in one array, with offsets into it.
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
