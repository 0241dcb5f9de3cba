//! DESCRIBE, in Hive's columns and sections but without its padding.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::columns::no_column;
use super::metastore::{Classes, Subject, braced, bracketed, table_type};
use super::{routines, system};
use crate::base::error::{Result, error};
use crate::binder::definition;
use crate::catalog::{Partition, Snapshot, Table, TableColumn, TableKind};
use crate::expr::{self, Field};
use crate::sql::{Describe, DescribeForm, Name, ObjectName, PartitionSpec, Properties};
use crate::statement::{Output, StatementContext};
use crate::types::{Scalar, format};

const HEADING: [&str; 3] = ["col_name", "data_type", "comment"];

/// Rows of three texts.
#[derive(Default)]
struct Description(Vec<Vec<Scalar>>);

impl Description {
    fn row(&mut self, texts: [&str; 3]) {
        self.0.push(texts.map(Scalar::from).into());
    }

    fn fact(&mut self, label: &str, value: impl ToString) {
        self.row([label, &value.to_string(), ""]);
    }

    /// A row for each line of a view's query, with a label on the first.
    fn query(&mut self, sql: &str) {
        for (index, line) in sql.lines().enumerate() {
            self.fact(if index == 0 { "Original Query:" } else { "" }, line);
        }
    }

    fn section(&mut self, title: &str) {
        self.row(["", "", ""]);
        self.row([title, "", ""]);
    }

    fn columns<'a>(&mut self, columns: impl IntoIterator<Item = &'a TableColumn>) {
        for column in columns {
            self.row([
                &column.name,
                &column.data_type.to_string(),
                column.comment.as_deref().unwrap_or_default(),
            ]);
        }
    }

    fn properties(&mut self, title: &str, properties: &Properties) {
        if !properties.is_empty() {
            self.row([title, "", ""]);
            for (key, value) in properties {
                self.row(["", key, value]);
            }
        }
    }
}

/// Whether the statement says EXTENDED.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verbosity {
    Brief,
    Detailed,
}

impl Verbosity {
    fn detailed_if(is_detailed: bool) -> Self {
        if is_detailed { Self::Detailed } else { Self::Brief }
    }
}

pub fn describe(
    context: &StatementContext,
    snapshot: &Snapshot,
    what: &Describe,
) -> Result<Output> {
    match what {
        Describe::Database { name, extended } => {
            describe_database(context, snapshot, name, Verbosity::detailed_if(*extended))
        }
        Describe::Function { name, extended } => {
            describe_function(context, snapshot, name, Verbosity::detailed_if(*extended))
        }
        Describe::Query(query) => {
            let plan = context.bind(snapshot, |binder| binder.bind_query(query))?;
            Ok(describe_fields(&plan.fields()))
        }
        Describe::Table { name, partition, column, form } => {
            describe_table(context, snapshot, name, partition, column.as_ref(), *form)
        }
    }
}

fn describe_fields(fields: &[Field]) -> Output {
    let mut description = Description::default();
    for field in fields {
        description.fact(&field.name, &field.data_type);
    }
    Output::texts(&HEADING, &description.0)
}

/// Describes a table, or one partition of it if there is a `spec`, or one `column` of either.
fn describe_table(
    context: &StatementContext,
    snapshot: &Snapshot,
    name: &ObjectName,
    spec: &PartitionSpec,
    column: Option<&Name>,
    form: DescribeForm,
) -> Result<Output> {
    if let Some(values) = system::system_table(context, snapshot, &context.qualified(name))? {
        return Ok(describe_fields(&values.fields));
    }
    if let Some(frame) = context.declarations.frame(name) {
        let fields = frame.columns().into_iter().map(|(name, of)| Field::new(name, of));
        return Ok(describe_fields(&fields.collect::<Vec<_>>()));
    }
    let temporary = context.declarations.view(name).cloned();
    let table = temporary.map_or_else(|| context.table(snapshot, name), Ok)?;
    let partitions = match form == DescribeForm::Brief && spec.is_empty() {
        true => Vec::new(),
        false => partitions_named(context, snapshot, &table, spec)?,
    };
    let declared = table.declared();
    let partition = partitions.first().filter(|_| !spec.is_empty()).map(|it| &**it);
    let subject = Subject { table: &declared, partition, partitions: &partitions };

    let mut description = Description::default();
    if let Some(name) = column {
        let found = declared.all_columns().find(|column| column.name == name.text);
        let column = found.ok_or_else(|| no_column(&table, name))?;
        match form {
            DescribeForm::Brief => description.columns([column]),
            _ => column_details(&mut description, snapshot, &table, column, &partitions)?,
        }
        return Ok(Output::texts(&HEADING, &description.0));
    }
    table_columns(&mut description, &declared, form);
    match form {
        DescribeForm::Brief => {}
        DescribeForm::Extended => {
            let (label, text) = subject.as_thrift_text();
            description.row(["", "", ""]);
            description.fact(label, text);
        }
        DescribeForm::Formatted => {
            table_details(&mut description, &subject);
            materialized_details(&mut description, snapshot, &table)?;
        }
    }
    Ok(Output::texts(&HEADING, &description.0))
}

/// The one partition that `spec` names or, if it is empty, all of them.
pub fn partitions_named(
    context: &StatementContext,
    snapshot: &Snapshot,
    table: &Table,
    spec: &PartitionSpec,
) -> Result<Vec<Arc<Partition>>> {
    let Some((first, _)) = spec.first() else {
        return if table.is_view() { Ok(Vec::new()) } else { snapshot.partitions(table) };
    };
    let key = context.bind(snapshot, |binder| binder.partition_key(table, spec))?;
    let missing = || error!(NotFound, "{} has no such partition", table.name).at(first.position);
    Ok(vec![snapshot.partition(table, &key)?.ok_or_else(missing)?])
}

fn table_columns(description: &mut Description, table: &Table, form: DescribeForm) {
    let heading = ["# col_name", "data_type", "comment"];
    if form == DescribeForm::Formatted {
        description.row(heading);
        description.columns(&table.columns);
    } else {
        // As in Hive, these forms list the partition columns twice.
        description.columns(table.all_columns());
    }
    if !table.partition_columns.is_empty() {
        description.section("# Partition Information");
        description.row(heading);
        description.columns(&table.partition_columns);
    }
}

fn table_details(description: &mut Description, subject: &Subject) {
    let table = subject.table;
    let noun = if subject.partition.is_some() { "Partition" } else { "Table" };
    description.section(&format!("# Detailed {noun} Information"));
    if subject.partition.is_some() {
        description.fact("Partition Value:", bracketed(subject.partition_values()));
    }
    description.fact("Database:", &table.name.database);
    match subject.partition {
        Some(_) => description.fact("Table:", &table.name.name),
        None => description.fact("Owner:", subject.owner()),
    }
    description.fact("CreateTime:", "UNKNOWN");
    description.fact("LastAccessTime:", "UNKNOWN");
    description.fact("Retention:", 0);
    if let Some(location) = subject.location() {
        description.fact("Location:", location);
    }
    description.fact("Table Type:", table_type(table));
    description.properties(&format!("{noun} Parameters:"), &subject.parameters());

    if let TableKind::View { sql, .. } = &table.kind {
        description.section("# View Information");
        return description.query(sql);
    }
    storage_details(description, subject);
    let is_constrained = |column: &TableColumn| column.not_null || column.default.is_some();
    if table.all_columns().any(is_constrained) || !table.constraints.is_empty() {
        description.section("# Constraints");
        for column in table.all_columns() {
            if column.not_null {
                description.fact(&column.name, "NOT NULL");
            }
            if let Some(default) = &column.default {
                description.fact(&column.name, format!("DEFAULT {}", default.sql));
            }
        }
        for constraint in &table.constraints {
            description.fact(&constraint.name, definition::constraint(table, constraint));
        }
    }
}

fn materialized_details(
    description: &mut Description,
    snapshot: &Snapshot,
    table: &Table,
) -> Result<()> {
    let Some(view) = table.materialized() else { return Ok(()) };
    description.section("# Materialized View Information");
    description.query(&view.sql);
    description.fact("Rewrite Enabled:", if view.rewrite_enabled { "Yes" } else { "No" });
    description.fact("State:", snapshot.freshness(table)?.name());
    description.fact(
        "Base Tables:",
        bracketed(snapshot.bases(table)?.iter().map(|base| base.name.to_string())),
    );
    let Some(star) = &view.star else { return Ok(()) };
    let bases = snapshot.bases(table)?;
    let name = |member: &usize| {
        bases.iter().find(|base| Some(base.id) == star.members.get(*member).map(|it| it.table))
    };
    let names = |members: BTreeSet<usize>| {
        bracketed(members.iter().filter_map(name).map(|base| base.name.to_string()))
    };
    description.fact("Fact Table:", name(&0).map(|fact| fact.name.to_string()).unwrap_or_default());
    description.fact("Uneven Dimensions:", names(snapshot.uneven(table)?));
    Ok(())
}

fn storage_details(description: &mut Description, subject: &Subject) {
    let table = subject.table;
    let classes = Classes::of(&table.file_format);
    description.section("# Storage Information");
    description.fact("SerDe Library:", classes.serde);
    description.fact("InputFormat:", classes.input);
    description.fact("OutputFormat:", classes.output);
    description.fact("Compressed:", "No");
    description.fact("Num Buckets:", subject.bucket_count());
    description.fact("Bucket Columns:", subject.bucket_columns());
    description.fact("Sort Columns:", subject.sort_columns());
    if let Some(skew) = &table.skew {
        let types = || {
            skew.columns
                .iter()
                .filter_map(|id| table.column_by_id(*id))
                .map(|column| &column.data_type)
        };
        let tuple = |values: &Vec<Scalar>| {
            bracketed(values.iter().zip(types()).map(|(v, of)| format::scalar_text(v, of)))
        };
        description.fact(
            "Skewed Columns:",
            bracketed(skew.columns.iter().map(|id| subject.column_name(id))),
        );
        description.fact("Skewed Values:", bracketed(skew.values.iter().map(tuple)));
    }
    let escaped =
        |(key, value): (&String, &String)| (key.clone(), value.escape_debug().to_string());
    description.properties(
        "Storage Desc Params:",
        &table.file_format.properties.iter().map(escaped).collect(),
    );
}

fn column_details(
    description: &mut Description,
    snapshot: &Snapshot,
    table: &Table,
    column: &TableColumn,
    partitions: &[Arc<Partition>],
) -> Result<()> {
    description.fact("col_name", &column.name);
    description.fact("data_type", &column.data_type);
    if let Some(statistics) = system::statistics(snapshot, table, column, partitions)? {
        let text = |value: &Option<Scalar>| {
            value.as_ref().map(|value| format::scalar_text(value, &column.data_type))
        };
        description.fact("min", text(&statistics.min).unwrap_or_default());
        description.fact("max", text(&statistics.max).unwrap_or_default());
        description.fact("num_nulls", statistics.nulls);
        description.fact("distinct_count", statistics.distinct);
    }
    description.fact("comment", column.comment.as_deref().unwrap_or_default());
    Ok(())
}

fn describe_database(
    context: &StatementContext,
    snapshot: &Snapshot,
    name: &Name,
    verbosity: Verbosity,
) -> Result<Output> {
    let database = context.database(snapshot, name)?;
    let mut row =
        vec![database.name[..].into(), database.comment.as_deref().unwrap_or_default().into()];
    if verbosity == Verbosity::Detailed {
        let has_any = !database.properties.is_empty();
        row.push(Scalar::text(if has_any { braced(&database.properties) } else { String::new() }));
    }
    Ok(Output::texts(&["db_name", "comment", "parameters"][..row.len()], &[row]))
}

fn describe_function(
    context: &StatementContext,
    snapshot: &Snapshot,
    name: &Name,
    verbosity: Verbosity,
) -> Result<Output> {
    let qualified = format!("{}.{}", context.call.database, name.text);
    let declared = routines::declared(context, snapshot)?;
    if let Some(description) = declared.get(&name.text).or(declared.get(&qualified)) {
        return Ok(Output::lines("tab_name", [format!("{} - {description}", name.text)]));
    }
    if let Some(function) =
        context.call.user_functions.iter().find(|function| function.name == name.text)
    {
        return Ok(Output::lines(
            "tab_name",
            [format!("{} - {}", system::usage(function), system::USER_DEFINED)],
        ));
    }
    let functions = expr::functions();
    let mut lines = Vec::new();
    for function in functions.iter().filter(|function| function.names.contains(&&name.text[..])) {
        lines.push(format!("{} - {}", function.usage, function.summary));
        let synonyms: Vec<_> =
            function.names.iter().copied().filter(|other| *other != name.text).collect();
        if verbosity == Verbosity::Detailed && !synonyms.is_empty() {
            lines.push(format!("Synonyms: {}", synonyms.join(", ")));
        }
    }
    if lines.is_empty() {
        let missing = error!(NotFound, "there is no function {}", name.text).at(name.position);
        return Err(
            missing.suggesting(&name.text, functions.iter().flat_map(|function| function.names))
        );
    }
    Ok(Output::lines("tab_name", lines))
}
