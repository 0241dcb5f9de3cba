//! Adds and removes the rows of a star view that does not group.
//!
//! Its rows have no ids of their facts. Those to remove are computed again from the old state of the
//! tables, and found in the view by their values.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

use super::copies::linked_rows;
use super::rows::{
    StarRows, Upkeep, aggregate, are_same, as_columns, detached, has_floats, whole_number,
};
use crate::base::error::Result;
use crate::catalog::{Star, TableColumn};
use crate::expr::aggregate::{AggregateFunction, WindowCall};
use crate::expr::{Expr, Field, Op};
use crate::plan::{
    Aggregate, Delete, FrameSpec, JoinKind, Operator, PartitionList, Plan, Scan, ScanColumn, Window,
};
use crate::sql::Comparison;
use crate::types::{DataType, Scalar};

/// Appends the joined rows to the view.
pub fn add(upkeep: Upkeep, rows: &StarRows) -> Result<()> {
    let stored = upkeep.view.star().ok_or_else(|| upkeep.mismatch())?;
    let mut values = shown_values(upkeep, stored);
    let mut inputs = Vec::new();
    for (number, member) in stored.members.iter().enumerate() {
        let (linked, link) = linked_rows(upkeep, rows, number)?;
        // A left join leaves the link NULL where there is no row.
        let or_zero = Expr::new(Op::Coalesce, vec![link.expr(), whole_number(0)], DataType::BigInt);
        let column = member.link.and_then(|id| upkeep.view.column_by_id(id));
        values.extend(column.map(|column| (or_zero, column)));
        inputs.push(linked);
    }
    upkeep.run(upkeep.write(rows.joined_as(&|member| inputs[member].clone()), &values)?)
}

/// The values of the view's declared columns, and of the fact table's partition columns in it.
fn shown_values<'v>(upkeep: Upkeep<'v>, stored: &Star) -> Vec<(Expr, &'v TableColumn)> {
    let mut values = upkeep.star.stored_values(upkeep.view);
    for (field, column) in &upkeep.star.members[0].scan.columns {
        if let ScanColumn::Partition(place) = column
            && let Some(&place) = stored.fact_partition.get(*place)
            && place >= stored.declared_partition_columns
        {
            values.push((field.expr(), &upkeep.view.partition_columns[place]));
        }
    }
    values
}

/// Deletes from the view one row for each of the joined rows. Returns whether it found them all, as
/// it does unless storing has changed a value, such as the sign of a zero in a partition's key.
pub fn remove(upkeep: Upkeep, rows: &StarRows) -> Result<bool> {
    let stored = upkeep.view.star().ok_or_else(|| upkeep.mismatch())?;
    // Each value of a joined row, and the view's for it.
    let mut pairs = Vec::new();
    let mut columns = Vec::new();
    let mut read = |column: &TableColumn| {
        let field = Field::new(column.name.as_str(), column.data_type.clone());
        columns.push((field.clone(), ScanColumn::of(upkeep.view, column.id)));
        field.expr()
    };
    for (value, column) in shown_values(upkeep, stored) {
        pairs.push((value, read(column)));
    }
    // Rows that differ only in whether a left join found a match are not alike to a query.
    let mut inputs = Vec::new();
    for (number, member) in stored.members.iter().enumerate() {
        let found = Field::new("found", DataType::Boolean);
        inputs.push(rows.member(number).extend([(found.clone(), Expr::boolean(true))]));
        let link = member.link.filter(|_| upkeep.star.members[number].is_optional);
        if let Some(link) = link.and_then(|id| upkeep.view.column_by_id(id)) {
            let has_match = read(link).compare(Comparison::Greater, whole_number(0));
            pairs.push((found.expr().null_test().negated(), has_match));
        }
    }
    let is_exact = pairs.iter().all(|(value, _)| !has_floats(&value.data_type));
    let (values, held): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    let gone = detached(rows.joined_as(&|member| inputs[member].clone()), upkeep.identity(values)?);
    let expected = if is_exact { None } else { Some(upkeep.count(gone.clone(), &[])?[0]) };

    let row_id = Field::new("row_id", DataType::BigInt);
    columns.push((row_id.clone(), ScanColumn::RowId));
    let partitions = partitions_with(upkeep, stored, rows)?;
    let scan =
        Plan::scan(Scan { table: upkeep.view.clone(), partitions, columns, filters: Vec::new() });
    let doomed = as_many_as(scan, upkeep.identity(held)?, gone)?;
    let deleted = &upkeep.context.request.report.rows_changed;
    let before = deleted.load(Relaxed);
    upkeep.run(doomed.then(Operator::Delete(Delete { table: upkeep.view.clone(), row_id })))?;
    Ok(expected.is_none_or(|expected| deleted.load(Relaxed) - before == expected as u64))
}

/// The view's partitions that hold rows of these facts.
fn partitions_with(upkeep: Upkeep, stored: &Star, rows: &StarRows) -> Result<PartitionList> {
    let snapshot = upkeep.attempt.snapshot();
    let facts = &rows.scan(0).partitions;
    let mut partitions = Vec::new();
    if stored.fact_partition.iter().copied().eq(0..upkeep.view.partition_columns.len()) {
        let keys = BTreeSet::from_iter(facts.iter().map(|it| &it.key));
        for key in keys {
            partitions.extend(snapshot.partition(upkeep.view, key)?);
        }
        return Ok(partitions.into());
    }
    let keys = BTreeSet::from_iter(facts.iter().map(|it| it.key.clone()));
    partitions = snapshot.partitions(upkeep.view)?;
    partitions.retain(|partition| {
        let key: Vec<Scalar> =
            stored.fact_partition.iter().map(|&it| partition.key[it].clone()).collect();
        keys.contains(&key)
    });
    Ok(partitions.into())
}

/// For each row of `wanted`, one of the `rows` whose `values` are its columns.
fn as_many_as(rows: Plan, values: Vec<Expr>, wanted: Plan) -> Result<Plan> {
    let keys = as_columns(wanted.fields().iter().map(Field::expr).collect());
    let condition = are_same(values, keys.iter().map(|(field, _)| field.expr()));
    let (copies, count) = aggregate(AggregateFunction::Count, Vec::new())?;
    let distinct = wanted
        .then(Operator::Aggregate(Aggregate { keys, aggregates: vec![(copies.clone(), count)] }));
    // Each distinct row gets a number, and then each of its matches one.
    let (kind, numbered) = with_row_number(distinct, Vec::new())?;
    let matches = rows.join(JoinKind::Inner, numbered, condition);
    let (place, numbered) = with_row_number(matches, vec![kind.expr()])?;
    let place = place.expr().cast(&copies.data_type);
    Ok(numbered.filter([place.compare(Comparison::LessOrEqual, copies.expr())]))
}

fn with_row_number(rows: Plan, partition_by: Vec<Expr>) -> Result<(Field, Plan)> {
    let call = WindowCall::row_number()?;
    let number = Field::new("number", call.data_type.clone());
    let functions = vec![(number.clone(), call, FrameSpec::WHOLE)];
    let window = Window { partition_by, order_by: Vec::new(), functions, top: None };
    Ok((number, rows.then(Operator::Window(window))))
}
