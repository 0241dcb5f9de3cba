//! Table functions, which make any number of rows from each row: what LATERAL VIEW joins to.

use super::binding::ScalarCall;
use super::coercion::unify;
use super::kernels::merge::interleave;
use super::scalar::{json_field, parse_url_column};
use super::{Expr, FunctionInfo, FunctionKind, refusals};
use crate::base::dialect::{Dialect, Library};
use crate::base::error::{Result, bail, error};
use crate::types::{Batch, Column, DataType};

const fn table_function(
    names: &'static [&'static str],
    usage: &'static str,
    summary: &'static str,
) -> FunctionInfo {
    FunctionInfo { names, kind: FunctionKind::Table, usage, summary }
}

const FUNCTIONS: &[FunctionInfo] = &[
    table_function(
        &["explode", "unnest", "explode_outer"],
        "explode(collection)",
        "A row for each element (`col`) or entry (`key`, `value`). With `_outer`, an empty one gives a row of NULLs.",
    ),
    table_function(
        &["posexplode", "posexplode_outer"],
        "posexplode(collection)",
        "Like `explode`, with the position from 0 first (`pos`, `val`).",
    ),
    table_function(
        &["inline", "inline_outer"],
        "inline(array)",
        "A row for each struct, with a column for each field.",
    ),
    table_function(
        &["stack"],
        "stack(n, a, ...)",
        "The values, dealt into `n` rows (`col0`, ...).",
    ),
    table_function(
        &["json_tuple"],
        "json_tuple(json, key, ...)",
        "One row with the value of each key (`c0`, ...).",
    ),
    table_function(
        &["parse_url_tuple"],
        "parse_url_tuple(url, part, ...)",
        "One row with each part (`c0`, ...), such as `'QUERY:k'`.",
    ),
    table_function(
        &["replicate_rows"],
        "replicate_rows(n, a, ...)",
        "`n` rows, each with all the arguments (`col0`, ...).",
    ),
];

/// The most rows that `replicate_rows` makes from one batch.
const MAX_REPLICAS: i64 = 1 << 26;

pub fn functions() -> impl Iterator<Item = FunctionInfo> {
    FUNCTIONS.iter().copied()
}

/// A bound table function.
#[derive(Clone, Debug)]
pub struct Generator {
    pub name: &'static str,
    pub args: Vec<Expr>,
    /// The default name and the type of each column that it makes.
    pub columns: Vec<(String, DataType)>,
}

/// The names and types of the fields of a collection's items, if those are structs. A map's are.
fn item_fields(collection: &DataType) -> Option<Vec<(String, DataType)>> {
    let DataType::Struct(fields) = collection.list_item()? else { return None };
    Some(fields.iter().map(|field| (field.name.clone(), field.data_type.clone())).collect())
}

/// Each of the first `rows` row numbers, as many times as `copies` says.
fn repeated_rows(rows: usize, copies: &dyn Fn(usize) -> usize) -> Vec<u32> {
    (0..rows).flat_map(|row| std::iter::repeat_n(row as u32, copies(row))).collect()
}

/// `replicate_rows`: each row, as many times as its first column says.
fn replicate(args: &Batch) -> Result<(Vec<u32>, Vec<Column>)> {
    let counts = args.columns[0].ints();
    // The clamp keeps the sum from overflowing, and still lets one row exceed the limit.
    let count =
        |row| if args.columns[0].is_null(row) { 0 } else { counts[row].clamp(0, MAX_REPLICAS + 1) };
    if (0..args.rows).map(count).sum::<i64>() > MAX_REPLICAS {
        bail!(Limit, "replicate_rows would make more than {MAX_REPLICAS} rows from one batch");
    }
    let sources = repeated_rows(args.rows, &|row| count(row) as usize);
    let columns = args.gather(&sources).columns;
    Ok((sources, columns))
}

/// Columns of these types, named `prefix0`, `prefix1` and so on.
fn numbered(prefix: &str, types: impl Iterator<Item = DataType>) -> Vec<(String, DataType)> {
    types.enumerate().map(|(index, data_type)| (format!("{prefix}{index}"), data_type)).collect()
}

impl Generator {
    pub fn bind(name: &str, mut args: Vec<Expr>, dialect: Dialect) -> Result<Self> {
        let Some(info) = functions().find(|info| info.names.contains(&name)) else {
            bail!(NotFound, "there is no table function {name}");
        };
        refusals::check_name(name, dialect)?;
        refusals::check_arguments(name, &args, dialect)?;
        let name = info.names[0];
        let types: Vec<_> = args.iter().map(|arg| arg.data_type.clone()).collect();
        let mut columns = match (name, &types[..], types.first().and_then(item_fields)) {
            ("explode", [DataType::Array(element)], _) => {
                vec![("col".into(), DataType::clone(element))]
            }
            ("posexplode", [DataType::Array(element)], _) => {
                let name = if dialect.library == Library::Spark { "col" } else { "val" };
                vec![(name.into(), DataType::clone(element))]
            }
            ("explode" | "posexplode", [DataType::Map(..)], Some(fields))
            | ("inline", [DataType::Array(_)], Some(fields)) => fields,
            ("stack", [count, _, ..], _) if count.is_integer() => {
                return Self::bind_stack(args, dialect);
            }
            ("replicate_rows", [count, ..], _) if count.is_integer() => {
                numbered("col", types.iter().cloned())
            }
            ("json_tuple" | "parse_url_tuple", [_, _, ..], _) => {
                // Each column is a scalar function of the first argument and one other.
                let source = args.remove(0);
                let scalar = if name == "json_tuple" { json_field } else { parse_url_column };
                let part_name = if name == "json_tuple" { "json_field" } else { "url_part" };
                let column = |key| {
                    scalar(ScalarCall::operator(part_name, vec![source.clone(), key], dialect))
                        .map(Expr::folded)
                };
                args = args.into_iter().map(column).collect::<Result<_>>()?;
                numbered("c", args.iter().map(|_| DataType::String))
            }
            _ => {
                let given: Vec<_> = types.iter().map(DataType::to_string).collect();
                let wrong = error!(Invalid, "{name} cannot take ({})", given.join(", "));
                return Err(wrong.with_hint(format!("usage: {}", info.usage)));
            }
        };
        if name == "posexplode" {
            columns.insert(0, ("pos".into(), DataType::Int));
        }
        Ok(Self { name, args, columns })
    }

    /// Binds `stack`, and reorders its arguments by column: `stack(2, a, b, c)` makes the rows
    /// `(a, b)` and `(c, NULL)`, and its arguments become `a, c, b, NULL`.
    fn bind_stack(mut values: Vec<Expr>, dialect: Dialect) -> Result<Self> {
        let rows = values
            .remove(0)
            .as_literal()
            .and_then(|rows| rows.as_int())
            .filter(|rows| (1..=1 << 16).contains(rows));
        let Some(rows) = rows.map(|rows| rows as usize) else {
            bail!(Invalid, "the first argument of stack must be a constant from 1 to 65536");
        };
        let width = values.len().div_ceil(rows);
        values.resize(width * rows, Expr::null(DataType::Null));
        let mut args = Vec::new();
        let mut types = Vec::new();
        for column in 0..width {
            let in_column = values.iter().skip(column).step_by(width).cloned().collect();
            let (converted, data_type) =
                unify(in_column, "the values in a column of stack", dialect)?;
            args.extend(converted);
            types.push(data_type);
        }
        Ok(Self { name: "stack", args, columns: numbered("col", types.into_iter()) })
    }

    /// Runs the function on a batch of argument values. It gives, for each generated row, the input
    /// row that it came from, in ascending order; and then the generated columns.
    pub fn generate(&self, args: &Batch) -> Result<(Vec<u32>, Vec<Column>)> {
        Ok(match self.name {
            // Binding made each argument compute one of the columns.
            "json_tuple" | "parse_url_tuple" => {
                (repeated_rows(args.rows, &|_| 1), args.columns.clone())
            }
            "stack" => self.stack(args),
            "replicate_rows" => replicate(args)?,
            _ => self.explode(&args.columns[0]),
        })
    }

    fn stack(&self, args: &Batch) -> (Vec<u32>, Vec<Column>) {
        let rows_per_input = args.columns.len() / self.columns.len();
        let by_column = args.columns.chunks(rows_per_input).zip(&self.columns);
        let sources = repeated_rows(args.rows, &|_| rows_per_input);
        let columns =
            by_column.map(|(values, (_, data_type))| interleave(values, data_type, args.rows));
        (sources, columns.collect())
    }

    /// `explode`, `posexplode` and `inline`: a row for each item of each collection.
    fn explode(&self, collections: &Column) -> (Vec<u32>, Vec<Column>) {
        let lists = collections.lists();
        let mut sources = Vec::new();
        let mut item_rows = Vec::new();
        for row in (0..collections.len()).filter(|&row| !collections.is_null(row)) {
            item_rows.extend(lists.offsets[row]..lists.offsets[row + 1]);
            sources.resize(item_rows.len(), row as u32);
        }
        // Unless a NULL has items of its own, they are a stretch of the column, and need no copy.
        let first = lists.offsets[0] as usize;
        let items = if item_rows.len() == lists.offsets[collections.len()] as usize - first {
            lists.items.slice(first, item_rows.len())
        } else {
            lists.items.gather(&item_rows)
        };
        let mut columns = Vec::new();
        if self.name == "posexplode" {
            let position =
                |(item, &row): (&u32, &u32)| i64::from(item - lists.offsets[row as usize]);
            columns.push(item_rows.iter().zip(&sources).map(position).collect::<Vec<_>>().into());
        }
        // A struct, or a map's entry, gives a column for each field. They are all NULL if it is.
        if self.name == "inline" || matches!(self.args[0].data_type, DataType::Map(..)) {
            columns.extend(
                items.fields().iter().map(|field| field.clone().with_more_nulls(items.nulls())),
            );
        } else {
            columns.push(items);
        }
        (sources, columns)
    }
}
