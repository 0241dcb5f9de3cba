//! The SQL for a view, or for a table's new layout.

use std::collections::BTreeSet;

use super::roles::{RoleId, Roles};
use super::sketch::{Sketch, add_new};
use crate::catalog::{DEFAULT_DATABASE, Table};
use crate::expr::aggregate::AggregateCall;
use crate::expr::{Expr, Field, Op};
use crate::sql::{TableName, quote_name};
use crate::types::DataType;

/// A name that is made of others is cut to this many characters.
const MAX_NAME_CHARS: usize = 60;

pub fn table_name(name: &TableName) -> String {
    match name.database.as_str() {
        DEFAULT_DATABASE => quote_name(&name.name),
        database => format!("{}.{}", quote_name(database), quote_name(&name.name)),
    }
}

/// The statements that give a table its layout, and rewrite its rows so.
pub fn relay(table: &Table) -> String {
    let list = |ids: Vec<u32>| {
        table.column_names(&ids).iter().map(|name| quote_name(name)).collect::<Vec<_>>().join(", ")
    };
    let name = table_name(&table.name);
    let sorted_by = list(table.layout.sorted_by.iter().map(|key| key.column).collect());
    let layout = match &table.layout.bucketing {
        Some(it) => {
            let columns = list(it.columns.clone());
            format!("CLUSTERED BY ({columns}) SORTED BY ({sorted_by}) INTO {} BUCKETS", it.count)
        }
        None => format!("SORTED BY ({sorted_by})"),
    };
    let mut statements = format!("ALTER TABLE {name} {layout};\n");
    // The new layout alone would be for new partitions only.
    if !table.partition_columns.is_empty() {
        statements += &format!("ALTER TABLE {name} COMPACT 'major';\n");
    }
    statements
}

/// Writes one view's SQL.
pub struct ViewWriter<'a> {
    sketch: &'a Sketch,
    roles: &'a Roles<'a>,
    /// The name of each member in the FROM clause.
    aliases: Vec<(RoleId, String)>,
    /// The name of each column, and then of each measure.
    names: Vec<String>,
}

impl<'a> ViewWriter<'a> {
    pub fn new(sketch: &'a Sketch, roles: &'a Roles) -> Self {
        let mut taken = BTreeSet::new();
        let alias = |&it: &RoleId| (it, unused(&roles.get(it).scan.table.name.name, &mut taken));
        let aliases = sketch.members.iter().map(alias).collect();

        let mut taken = BTreeSet::new();
        let columns =
            sketch.columns.iter().map(|column| name_for("", std::slice::from_ref(column)));
        let measures = sketch.measures.iter().flatten();
        let measures = measures.map(|call| match &call.args[..] {
            [] => "row_count".into(),
            args => name_for(call.function.name(), args),
        });
        let names = columns.chain(measures).map(|name| unused(&name, &mut taken)).collect();
        Self { sketch, roles, aliases, names }
    }

    /// A name that says what the view is.
    pub fn view_name(&self) -> String {
        let table = &self.roles.get(self.sketch.fact()).scan.table.name.name;
        let kind = if self.sketch.measures.is_some() { "totals" } else { "rows" };
        let mut words = vec![table.as_str(), kind];
        let mut columns = self.sketch.sorted_by.clone();
        add_new(&mut columns, self.sketch.columns.iter().cloned());
        words.extend((!columns.is_empty()).then_some("by"));
        words.extend(columns.iter().take(2).map(|column| self.name_of(column)));
        words.join("_")
    }

    /// All that follows the view's name. If it `is_partitioned`, that is by its first sort column.
    pub fn definition(&self, is_partitioned: bool) -> String {
        let Sketch { filters, columns, measures, sorted_by, .. } = self.sketch;
        let (partition, sorted_by) = sorted_by.split_at(usize::from(is_partitioned));
        let mut lines = Vec::new();
        for (clause, columns) in [("PARTITIONED ON", partition), ("SORTED ON", sorted_by)] {
            let names: Vec<_> = columns.iter().map(|it| quote_name(self.name_of(it))).collect();
            lines.extend((!names.is_empty()).then(|| format!("{clause} ({})", names.join(", "))));
        }

        let keys: Vec<_> = columns.iter().map(|column| self.expr(column)).collect();
        let calls = measures.iter().flatten().map(|call| self.call(call));
        let item = |(value, name): (String, &String)| match quote_name(name) {
            name if name == value => value,
            name => format!("{value} AS {name}"),
        };
        let items: Vec<_> = keys.iter().cloned().chain(calls).zip(&self.names).map(item).collect();
        lines.push(format!("AS SELECT {}", items.join(",\n    ")));
        lines.extend(
            self.aliases.iter().map(|(member, alias)| self.table_reference(*member, alias)),
        );
        if !filters.is_empty() {
            lines.push(format!("WHERE {}", self.expr(&Expr::all(filters.iter().cloned()))));
        }
        if measures.is_some() && !keys.is_empty() {
            lines.push(format!("GROUP BY {}", keys.join(", ")));
        }
        lines.iter().map(|line| format!("\n  {line}")).collect()
    }

    fn table_reference(&self, member: RoleId, alias: &str) -> String {
        let role = self.roles.get(member);
        let name = &role.scan.table.name;
        let mut table = table_name(name);
        if alias != name.name {
            table = format!("{table} AS {}", quote_name(alias));
        }
        let join = match role.is_optional {
            _ if role.keys.is_empty() => return format!("FROM {table}"),
            true => "LEFT JOIN",
            false => "JOIN",
        };
        format!("{join} {table} ON {}", self.expr(&Expr::all(role.condition())))
    }

    fn name_of(&self, column: &Expr) -> &str {
        let place = self.sketch.columns.iter().position(|own| own == column);
        &self.names[place.expect("a view is sorted by its own columns")]
    }

    fn call(&self, call: &AggregateCall) -> String {
        let args = call.args.iter().map(|arg| self.as_written(arg)).collect();
        AggregateCall { args, ..call.clone() }.to_string()
    }

    fn expr(&self, expr: &Expr) -> String {
        self.as_written(expr).to_string()
    }

    /// The expression with names that SQL can read, and without the casts that binding would add.
    fn as_written(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone().transform(&mut |mut expr| {
            if matches!(expr.op, Op::Arithmetic(_) | Op::Compare(_)) {
                expr.args = expr.args.into_iter().map(without_implicit_cast).collect();
            }
            expr
        });
        expr.substitute(&|it| Some(Field::new(self.column(it), it.data_type.clone()).expr()));
        expr
    }

    /// A column's name, after that of its table if another has it too.
    fn column(&self, field: &Field) -> String {
        let fields = |member: &RoleId| self.roles.get(*member).fields();
        let all = self.sketch.members.iter().flat_map(fields);
        let is_ambiguous = all.filter(|other| other.name == field.name).count() > 1;
        let owner = self.aliases.iter().find(|(member, _)| fields(member).any(|own| own == field));
        match owner.filter(|_| is_ambiguous) {
            Some((_, alias)) => format!("{}.{}", quote_name(alias), quote_name(&field.name)),
            None => quote_name(&field.name),
        }
    }
}

fn without_implicit_cast(mut expr: Expr) -> Expr {
    let is_implicit = matches!(&expr.op, Op::Cast(conversion) if conversion.kind.is_implicit());
    if is_implicit { expr.args.remove(0) } else { expr }
}

/// A name for a function of some values: its own, and those of their functions and columns.
fn name_for(function: &str, values: &[Expr]) -> String {
    let mut words = Vec::from_iter((!function.is_empty()).then_some(function));
    for node in values.iter().flat_map(Expr::nodes) {
        match &node.op {
            Op::Column(field) => words.push(&field.name),
            Op::Call(call) => {
                words.extend(call.builtin_name().filter(|it| it.starts_with(char::is_alphabetic)))
            }
            Op::Cast(_) if node.data_type == DataType::Date => words.push("date"),
            _ => {}
        }
    }
    words.join("_").chars().take(MAX_NAME_CHARS).collect()
}

/// The name, with a number after it if it is taken. Then that is taken.
pub fn unused(name: &str, taken: &mut BTreeSet<String>) -> String {
    let mut free = name.to_owned();
    for number in 2.. {
        if taken.insert(free.clone()) {
            break;
        }
        free = format!("{name}_{number}");
    }
    free
}
