//! The calls with which a JDBC tool browses the catalog, each as a query with JDBC's columns.

use super::wire::Record;
use crate::{Params, Value};

/// A query that answers one call.
pub struct Listing {
    /// Its `TOperationType`.
    pub kind: i32,
    pub sql: String,
    pub params: Params,
}

/// Each type's name, its number in `java.sql.Types`, and for a number, its digits.
const TYPES: &str = "(VALUES ('void', 0, NULL), ('boolean', 16, NULL), ('tinyint', -6, 3),
    ('smallint', 5, 5), ('int', 4, 10), ('bigint', -5, 19), ('float', 6, 7), ('double', 8, 15),
    ('decimal', 3, 38), ('string', 12, NULL), ('varchar', 12, NULL), ('char', 1, NULL),
    ('date', 91, NULL), ('timestamp', 93, NULL), ('binary', -2, NULL), ('array', 2003, NULL),
    ('map', 2000, NULL), ('struct', 2002, NULL), ('interval_year_month', 1111, NULL),
    ('interval_day_time', 1111, NULL)) types (name, code, digits)";

/// The columns of all keys. The kind of key that is wanted follows.
const KEYS: &str =
    "FROM information_schema.key_column_usage JOIN information_schema.table_constraints
    USING (table_schema, table_name, constraint_name) WHERE constraint_type";

const NO_TEXT: &str = "CAST(NULL AS STRING)";
const NO_INT: &str = "CAST(NULL AS INT)";

/// The query for a call, if it is one of these. Hive has no catalogs, so those are ignored.
pub fn listing(method: &str, request: &Record) -> Option<Listing> {
    let patterns = |fields: &[i16]| fields.iter().map(|&field| pattern(request, field)).collect();
    let name = |&field: &i16| request.text(field).unwrap_or_default().to_lowercase().into();
    let names = |fields: &[i16]| fields.iter().map(name).collect();
    let (kind, columns, source, params): (_, _, String, Vec<Value>) = match method {
        "GetTypeInfo" => (1, type_columns(), format!("FROM {TYPES} ORDER BY code"), Vec::new()),
        "GetCatalogs" => (2, vec![("TABLE_CAT", NO_TEXT)], "LIMIT 0".into(), Vec::new()),
        "GetSchemas" => (
            3,
            vec![("TABLE_SCHEM", "schema_name"), ("TABLE_CATALOG", "''")],
            "FROM information_schema.schemata WHERE schema_name ILIKE ? ORDER BY 1".into(),
            patterns(&[3]),
        ),
        "GetTables" => {
            let source = format!(
                "FROM information_schema.tables WHERE table_schema ILIKE ? AND table_name ILIKE ?
                 AND ({}) ORDER BY 4, 2, 3",
                of_table_types(&request.texts(5))
            );
            (4, table_columns(), source, patterns(&[3, 4]))
        }
        "GetTableTypes" => (
            5,
            vec![("TABLE_TYPE", "name")],
            "FROM (VALUES ('MATERIALIZED_VIEW'), ('TABLE'), ('VIEW')) kinds (name)".into(),
            Vec::new(),
        ),
        "GetColumns" => {
            let source = format!(
                "FROM information_schema.columns LEFT JOIN {TYPES}
                   ON name = regexp_extract(data_type, '^[a-z]+', 0)
                 WHERE table_schema ILIKE ? AND table_name ILIKE ? AND column_name ILIKE ?
                 ORDER BY 2, 3, 17"
            );
            (6, column_columns(), source, patterns(&[3, 4, 5]))
        }
        "GetFunctions" => (
            7,
            function_columns(),
            "FROM sys.functions WHERE name ILIKE ? GROUP BY name ORDER BY 3".into(),
            patterns(&[4]),
        ),
        "GetPrimaryKeys" => {
            let source = format!("{KEYS} = 'PRIMARY KEY' AND {} ORDER BY 4", is_table(""));
            (8, primary_key_columns(), source, names(&[3, 4]))
        }
        "GetCrossReference" => {
            let (parent, child) = (is_table("referenced_"), is_table(""));
            let source =
                format!("{KEYS} = 'FOREIGN KEY' AND {parent} AND {child} ORDER BY 6, 7, 12, 9");
            (8, foreign_key_columns(), source, names(&[3, 4, 6, 7]))
        }
        _ => return None,
    };
    let items: Vec<_> =
        columns.iter().map(|(name, value)| format!("{value} AS `{name}`")).collect();
    Some(Listing {
        kind,
        sql: format!("SELECT {} {source}", items.join(", ")),
        params: params.into(),
    })
}

/// A pattern of LIKE. One that is absent or empty matches everything, and Hive also takes `*`.
fn pattern(request: &Record, field: i16) -> Value {
    let given = request.text(field).filter(|text| !text.is_empty());
    given.map_or("%".into(), |text| text.replace(".*", "%").replace('*', "%")).into()
}

/// The condition for JDBC's names of the kinds of table, or for those of Hive's metastore.
fn of_table_types(wanted: &[String]) -> String {
    let condition = |name: &String| match name.to_uppercase().as_str() {
        "TABLE" => "table_type NOT LIKE '%VIEW'",
        "MANAGED_TABLE" => "table_type IN ('BASE TABLE', 'LOCAL TEMPORARY')",
        "EXTERNAL_TABLE" => "table_type = 'EXTERNAL TABLE'",
        "VIEW" | "VIRTUAL_VIEW" => "table_type = 'VIEW'",
        "MATERIALIZED_VIEW" | "MATERIALIZED VIEW" => "table_type = 'MATERIALIZED VIEW'",
        _ => "false",
    };
    let conditions: std::collections::BTreeSet<_> = wanted.iter().map(condition).collect();
    if conditions.is_empty() { "true".into() } else { Vec::from_iter(conditions).join(" OR ") }
}

/// Each column's name, and its value as SQL.
type Columns = Vec<(&'static str, &'static str)>;

fn table_columns() -> Columns {
    vec![
        ("TABLE_CAT", "''"),
        ("TABLE_SCHEM", "table_schema"),
        ("TABLE_NAME", "table_name"),
        ("TABLE_TYPE", "if(table_type LIKE '%VIEW', replace(table_type, ' ', '_'), 'TABLE')"),
        ("REMARKS", "comment"),
        ("TYPE_CAT", NO_TEXT),
        ("TYPE_SCHEM", NO_TEXT),
        ("TYPE_NAME", NO_TEXT),
        ("SELF_REFERENCING_COL_NAME", NO_TEXT),
        ("REF_GENERATION", NO_TEXT),
    ]
}

fn column_columns() -> Columns {
    vec![
        ("TABLE_CAT", NO_TEXT),
        ("TABLE_SCHEM", "table_schema"),
        ("TABLE_NAME", "table_name"),
        ("COLUMN_NAME", "column_name"),
        ("DATA_TYPE", "nvl(code, 1111)"),
        ("TYPE_NAME", "upper(data_type)"),
        (
            "COLUMN_SIZE",
            "CAST(coalesce(character_maximum_length, numeric_precision, digits, CASE name
               WHEN 'date' THEN 10 WHEN 'timestamp' THEN 29
               WHEN 'string' THEN 2147483647 WHEN 'binary' THEN 2147483647 END) AS INT)",
        ),
        ("BUFFER_LENGTH", "CAST(NULL AS TINYINT)"),
        (
            "DECIMAL_DIGITS",
            "CAST(CASE WHEN name = 'decimal' THEN numeric_scale WHEN name = 'timestamp' THEN 9
               WHEN name IN ('float', 'double') THEN digits WHEN digits > 0 THEN 0 END AS INT)",
        ),
        ("NUM_PREC_RADIX", "if(digits > 0, 10, NULL)"),
        ("NULLABLE", "if(is_nullable = 'YES', 1, 0)"),
        ("REMARKS", "comment"),
        ("COLUMN_DEF", "column_default"),
        ("SQL_DATA_TYPE", NO_INT),
        ("SQL_DATETIME_SUB", NO_INT),
        ("CHAR_OCTET_LENGTH", NO_INT),
        ("ORDINAL_POSITION", "CAST(ordinal_position AS INT)"),
        ("IS_NULLABLE", "is_nullable"),
        ("SCOPE_CATALOG", NO_TEXT),
        ("SCOPE_SCHEMA", NO_TEXT),
        ("SCOPE_TABLE", NO_TEXT),
        ("SOURCE_DATA_TYPE", "CAST(NULL AS SMALLINT)"),
        ("IS_AUTO_INCREMENT", "'NO'"),
    ]
}

fn type_columns() -> Columns {
    vec![
        ("TYPE_NAME", "upper(name)"),
        ("DATA_TYPE", "code"),
        ("PRECISION", "digits"),
        ("LITERAL_PREFIX", NO_TEXT),
        ("LITERAL_SUFFIX", NO_TEXT),
        ("CREATE_PARAMS", NO_TEXT),
        ("NULLABLE", "1S"),
        ("CASE_SENSITIVE", "code IN (1, 12)"),
        // 3 is searchable in every way, and 0 not at all.
        ("SEARCHABLE", "if(code >= 2000, 0S, 3S)"),
        ("UNSIGNED_ATTRIBUTE", "digits IS NULL"),
        ("FIXED_PREC_SCALE", "false"),
        ("AUTO_INCREMENT", "false"),
        ("LOCAL_TYPE_NAME", NO_TEXT),
        ("MINIMUM_SCALE", "0S"),
        ("MAXIMUM_SCALE", "if(name = 'decimal', 38S, 0S)"),
        ("SQL_DATA_TYPE", NO_INT),
        ("SQL_DATETIME_SUB", NO_INT),
        ("NUM_PREC_RADIX", "if(digits > 0, 10, NULL)"),
    ]
}

fn function_columns() -> Columns {
    vec![
        ("FUNCTION_CAT", NO_TEXT),
        ("FUNCTION_SCHEM", NO_TEXT),
        ("FUNCTION_NAME", "name"),
        ("REMARKS", "min(description)"),
        // 2 gives a table, and 1 does not.
        ("FUNCTION_TYPE", "max(if(kind = 'table', 2, 1))"),
        ("SPECIFIC_NAME", "name"),
    ]
}

/// The condition that two parameters are a table's database and name. An empty one matches any.
fn is_table(prefix: &str) -> String {
    format!("? IN ('', {prefix}table_schema) AND ? IN ('', {prefix}table_name)")
}

fn primary_key_columns() -> Columns {
    vec![
        ("TABLE_CAT", NO_TEXT),
        ("TABLE_SCHEM", "table_schema"),
        ("TABLE_NAME", "table_name"),
        ("COLUMN_NAME", "column_name"),
        ("KEY_SEQ", "CAST(ordinal_position AS INT)"),
        ("PK_NAME", "constraint_name"),
    ]
}

fn foreign_key_columns() -> Columns {
    vec![
        ("PKTABLE_CAT", NO_TEXT),
        ("PKTABLE_SCHEM", "referenced_table_schema"),
        ("PKTABLE_NAME", "referenced_table_name"),
        ("PKCOLUMN_NAME", "referenced_column_name"),
        ("FKTABLE_CAT", NO_TEXT),
        ("FKTABLE_SCHEM", "table_schema"),
        ("FKTABLE_NAME", "table_name"),
        ("FKCOLUMN_NAME", "column_name"),
        ("KEY_SEQ", "CAST(ordinal_position AS INT)"),
        // JDBC's `importedKeyNoAction`.
        ("UPDATE_RULE", "3"),
        ("DELETE_RULE", "3"),
        ("FK_NAME", "constraint_name"),
        ("PK_NAME", NO_TEXT),
        // JDBC's `importedKeyNotDeferrable`.
        ("DEFERRABILITY", "7"),
    ]
}

/// Hive's version, from which clients decide what they may send, and then skep's.
pub fn version(emulated: Option<&str>) -> String {
    let hive = if emulated == Some("hive2") { "2.3.10" } else { "4.0.1" };
    format!("{hive} skep-{}", env!("CARGO_PKG_VERSION"))
}

/// The `TGetInfoValue` for a `TGetInfoType`.
pub fn info(kind: i64, user: &str, version: &str) -> Option<Record> {
    let text = |text: &str| Record::new().with(1, text);
    Some(match kind {
        // The server's name, and the database system's.
        13 => text("Hive"),
        17 => text("Apache Hive"),
        18 => text(version.split(' ').next().unwrap_or_default()),
        // What escapes a wildcard, and what quotes a name.
        14 => text("\\"),
        29 => text("`"),
        47 => text(user),
        // The longest name of a column, a schema and a table, as Hive's metastore has them.
        30 | 32 | 35 => Record::new().with(6, 128i64),
        // The keywords beyond ODBC's.
        10006 => text(""),
        _ => return None,
    })
}
