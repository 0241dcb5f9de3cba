//! EXPLAIN DEPENDENCY: the tables and partitions that a statement reads, in Hive's JSON.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::explain::{EXPLAIN_COLUMN, bind};
use super::metastore::table_type;
use super::partitions;
use crate::base::error::Result;
use crate::catalog::{Partition, Snapshot, Table};
use crate::expr::{Expr, Field};
use crate::optimizer;
use crate::plan::{FileScan, Operator};
use crate::sql::Statement;
use crate::statement::{Output, Stack, StatementContext};
use crate::types::Scalar;

pub fn explain_dependency(
    context: &StatementContext,
    snapshot: &Snapshot,
    statement: &Statement,
) -> Result<Output> {
    let (plan, reads) = context
        .bind(snapshot, |binder| Ok((bind(binder, statement)?, binder.tables_with_readers())))?;
    let mut tables: Vec<Value> = Vec::new();
    for (table, reader) in &reads {
        let mut entry = json!({ "tablename": hive_name(table), "tabletype": table_type(table) });
        if tables.iter().any(|known| known["tablename"] == entry["tablename"]) {
            continue;
        }
        if let Some(view) = reader {
            entry["tableParents"] = format!("[{}@{}]", view.database, view.name).into();
        }
        tables.push(entry);
    }

    // A partition is read unless a filter rules it out, however the optimizer then answers.
    let plan =
        Stack::Own.run(|| optimizer::prune_partitions(plan, snapshot, context.settings()))?;
    let mut names = BTreeSet::new();
    let mut add = |table: &Table, partition: &Partition| {
        if !partition.key.is_empty() {
            let name = partitions::name(context, table, &partition.key);
            names.insert(format!("{}@{name}", hive_name(table)));
        }
    };
    for node in plan.nodes() {
        match &node.operator {
            Operator::Scan(scan) => scan.partitions.iter().for_each(|it| add(&scan.table, it)),
            Operator::FileScan(scan @ FileScan { table: Some(table), .. }) => {
                let all = snapshot.partitions(table)?;
                all.iter().filter(|it| may_match(scan, table, it)).for_each(|it| add(table, it));
            }
            _ => {}
        }
    }
    let partitions: Vec<_> = names.iter().map(|name| json!({ "partitionName": name })).collect();
    let text = json!({ "input_tables": tables, "input_partitions": partitions }).to_string();
    Ok(Output::lines(EXPLAIN_COLUMN, [text]))
}

fn hive_name(table: &Table) -> String {
    format!("{}@{}", table.name.database, table.name.name)
}

/// Whether a partition of an external table passes those filters that read only its key.
fn may_match(scan: &FileScan, table: &Table, partition: &Partition) -> bool {
    let key_value = |field: &Field| {
        let (_, place) = scan.columns.iter().find(|(own, _)| own == field)?;
        let value = partition.key.get(place.checked_sub(table.columns.len())?)?;
        Some(Expr::literal(value.clone(), field.data_type.clone()))
    };
    let is_on_key = |filter: &&Expr| filter.fields().all(|field| key_value(field).is_some());
    scan.filters.iter().filter(is_on_key).all(|filter| {
        let mut filter = filter.clone();
        filter.substitute(&key_value);
        filter.evaluate_constant().ok().is_none_or(|holds| holds == Scalar::Bool(true))
    })
}
