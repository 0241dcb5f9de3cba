//! Table functions, which make any number of rows from each row: what LATERAL VIEW joins to.

use super::coercion::unify;
use super::kernels::merge::interleave;
use super::scalar::builtin;
use super::{CallContext, Expr, FunctionInfo, FunctionKind};
use crate::base::dialect::Dialect;
use crate::base::error::{Result, bail, error};
use crate::types::{Batch, Column, DataType};

const FUNCTIONS: &[(&[&str], &str, &str)] = &[
    (
        &["explode", "unnest"],
        "explode(collection)",
        "A row for each element (`col`) or entry (`key`, `value`).",
    ),
    (
        &["posexplode"],
        "posexplode(collection)",
        "Like `explode`, with the position from 0 first (`pos`, `val`).",
    ),
    (&["inline"], "inline(array)", "A row for each struct, with a column for each field."),
    (&["stack"], "stack(n, a, ...)", "The values, dealt into `n` rows (`col0`, ...)."),
    (
        &["json_tuple"],
        "json_tuple(json, key, ...)",
        "One row with the value of each key (`c0`, ...).",
    ),
    (
        &["parse_url_tuple"],
        "parse_url_tuple(url, part, ...)",
        "One row with each part (`c0`, ...), such as `'QUERY:k'`.",
    ),
    (
        &["replicate_rows"],
        "replicate_rows(n, a, ...)",
        "`n` rows, each with all the arguments (`col0`, ...).",
    ),
];

/// The most rows that `replicate_rows` makes from one batch.
const MAX_REPLICAS: i64 = 1 << 26;

pub fn functions() -> impl Iterator<Item = FunctionInfo> {
    FUNCTIONS.iter().map(|&(names, usage, summary)| FunctionInfo {
        names,
        kind: FunctionKind::Table,
        usage,
        summary,
    })
}

/// A bound table function.
#[derive(Clone, Debug)]
pub struct Generator {
    pub name: &'static str,
    pub args: Vec<Expr>,
    /// Default names, and types.
    pub columns: Vec<(String, DataType)>,
}

fn numbered(prefix: &str, types: impl Iterator<Item = DataType>) -> Vec<(String, DataType)> {
    types.enumerate().map(|(index, data_type)| (format!("{prefix}{index}"), data_type)).collect()
}

impl Generator {
    pub fn bind(name: &str, mut args: Vec<Expr>, dialect: Dialect) -> Result<Self> {
        let Some(info) = functions().find(|info| info.names.contains(&name)) else {
            bail!(NotFound, "there is no table function {name}");
        };
        let name = info.names[0];
        let types: Vec<_> = args.iter().map(|arg| arg.data_type.clone()).collect();
        let item_fields = types.first().and_then(DataType::list_item).and_then(|item| match item {
            DataType::Struct(fields) => Some(
                fields.iter().map(|field| (field.name.clone(), field.data_type.clone())).collect(),
            ),
            _ => None,
        });
        let mut columns = match (name, &types[..], item_fields) {
            ("explode", [DataType::Array(element)], _) => {
                vec![("col".into(), DataType::clone(element))]
            }
            ("posexplode", [DataType::Array(element)], _) => {
                vec![("val".into(), DataType::clone(element))]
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
                let scalar = builtin(if name == "json_tuple" { "json_field" } else { "parse_url" })
                    .expect("both are in the registry");
                let column =
                    |key| scalar.call(vec![source.clone(), key], &CallContext::default(), dialect);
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

    /// The arguments become the values of the first column, then those of the second, and so on.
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
        let (mut args, mut types) = (Vec::new(), Vec::new());
        for column in 0..width {
            let (values, data_type) = unify(
                values.iter().skip(column).step_by(width).cloned().collect(),
                "the values in a column of stack",
                dialect,
            )?;
            args.extend(values);
            types.push(data_type);
        }
        Ok(Self { name: "stack", args, columns: numbered("col", types.into_iter()) })
    }

    /// The generated rows for a batch of argument values, and for each the input row that it came
    /// from, ascending.
    pub fn generate(&self, args: &Batch) -> Result<(Vec<u32>, Vec<Column>)> {
        let sources = |copies: &dyn Fn(usize) -> usize| -> Vec<u32> {
            (0..args.rows).flat_map(|row| std::iter::repeat_n(row as u32, copies(row))).collect()
        };
        Ok(match self.name {
            "json_tuple" | "parse_url_tuple" => (sources(&|_| 1), args.columns.clone()),
            "stack" => {
                let rows = args.columns.len() / self.columns.len();
                let columns = args.columns.chunks(rows).zip(&self.columns);
                (
                    sources(&|_| rows),
                    columns.map(|(values, (_, of))| interleave(values, of, args.rows)).collect(),
                )
            }
            "replicate_rows" => {
                let counts = args.columns[0].ints();
                let count = |row| {
                    if args.columns[0].is_null(row) {
                        0
                    } else {
                        counts[row].clamp(0, MAX_REPLICAS + 1)
                    }
                };
                if (0..args.rows).map(count).sum::<i64>() > MAX_REPLICAS {
                    bail!(
                        Limit,
                        "replicate_rows would make more than {MAX_REPLICAS} rows from one batch"
                    );
                }
                let sources = sources(&|row| count(row) as usize);
                let columns = args.gather(&sources).columns;
                (sources, columns)
            }
            _ => self.explode(&args.columns[0]),
        })
    }

    fn explode(&self, collections: &Column) -> (Vec<u32>, Vec<Column>) {
        let lists = collections.lists();
        let (mut sources, mut picks) = (Vec::new(), Vec::new());
        for row in (0..collections.len()).filter(|&row| !collections.is_null(row)) {
            picks.extend(lists.offsets[row]..lists.offsets[row + 1]);
            sources.resize(picks.len(), row as u32);
        }
        let items = lists.items.gather(&picks);
        let mut columns = Vec::new();
        if self.name == "posexplode" {
            let position =
                |(item, &row): (&u32, &u32)| i64::from(item - lists.offsets[row as usize]);
            columns.push(picks.iter().zip(&sources).map(position).collect::<Vec<_>>().into());
        }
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
