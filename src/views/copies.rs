//! An indexed view's copies of its dimensions.
//!
//! In the indexed layout a dimension's values are stored once, in a *copy* of that dimension, and a
//! row of the view holds a *link*: the number of its row in the copy, from 1, or 0 for none.
//!
//! ```text
//! facts (amount, city)    copy of cities (id, name)    view (amount, link)
//! (10, 7)                 row 1: (5, Oslo)             (10, 2)
//! (20, 5)                 row 2: (7, Lima)             (20, 1)
//! (30, 9)                                              (30, 0)    under LEFT JOIN
//! ```
//!
//! Invariants:
//! 1. Until the view is filled afresh, a copy only grows at its end, so stored links stay true.
//! 2. A copy has every row of its dimension, at least as many times. So if it has no more rows than
//!    the dimension, it has the same ones.

use std::sync::Arc;

use super::layout::base_column;
use super::rows::{StarRows, Upkeep, aggregate, are_same, as_columns, exprs, whole_number};
use crate::base::error::Result;
use crate::catalog::{Table, rows_in};
use crate::expr::aggregate::AggregateFunction;
use crate::expr::{Expr, Field, Op};
use crate::plan::{
    Aggregate, JoinKind, Operator, Plan, Scan, ScanColumn, Union, Write, WriteRoute,
};
use crate::sql::Arithmetic;
use crate::types::DataType;

/// Adds `rows`, which have the member's fields, to the member's copy if it has one.
pub fn extend(upkeep: Upkeep, member: usize, rows: Plan) -> Result<()> {
    let Some((copy, partition)) = upkeep.attempt.snapshot().dimension(upkeep.view, member)? else {
        return Ok(());
    };
    let sources = copy_columns(&upkeep.star.members[member].scan, &copy);
    let added: Vec<_> = sources.iter().map(|(field, _)| field.clone()).collect();
    let columns = sources.iter().map(|(field, column)| (field.fresh_copy(), *column)).collect();
    let partitions = vec![partition].into();
    let old = Plan::scan(Scan { table: copy.clone(), partitions, columns, filters: Vec::new() });
    let fields: Vec<_> = added.iter().map(Field::fresh_copy).collect();
    // The old rows are the first branch, and so keep their numbers, which the links hold.
    let union = Union { fields: fields.clone(), branches: vec![old.fields(), added] };
    let write = Write {
        route: WriteRoute::Direct,
        table: copy,
        columns: fields,
        partition: Vec::new(),
        overwrite: true,
        drops_others: false,
        if_absent: false,
        counted: false,
    };
    upkeep.run(Plan::new(Operator::Union(union), vec![old, rows]).then(Operator::Write(write)))
}

/// A member's rows, and the column that is their link. Without a copy the link is 1, and only records
/// that a row matched.
pub fn linked_rows(upkeep: Upkeep, rows: &StarRows, member: usize) -> Result<(Plan, Field)> {
    let link = Field::new("link", DataType::BigInt);
    let Some((copy, partition)) = upkeep.attempt.snapshot().dimension(upkeep.view, member)? else {
        return Ok((rows.member(member).extend([(link.clone(), whole_number(1))]), link));
    };
    let mut columns = copy_columns(rows.scan(member), &copy);
    let own: Vec<Field> = columns.iter().map(|(field, _)| field.clone()).collect();
    let place = link.fresh_copy();
    columns.push((place.clone(), ScanColumn::RowId));
    let has_dead_rows = partition.rows() > rows_in(&rows.scan(member).partitions);
    let partitions = vec![partition].into();
    let copied = Plan::scan(Scan { table: copy, partitions, columns, filters: Vec::new() });
    if !has_dead_rows {
        return Ok((copied.extend([(link.clone(), number_of(&place))]), link));
    }

    // The dimension says which rows there are, and each links to the first of its like in the copy.
    let (copied, renaming) = copied.fresh_copy();
    let identity = upkeep.identity(exprs(&own))?;
    let keys = as_columns(identity.iter().map(|value| value.renamed(&renaming)).collect());
    let condition = are_same(identity, keys.iter().map(|(field, _)| field.expr()));
    let (first, least) = aggregate(AggregateFunction::Min, vec![renaming[&place.id].expr()])?;
    let places = copied
        .then(Operator::Aggregate(Aggregate { keys, aggregates: vec![(first.clone(), least)] }));
    let joined = rows.member(member).join(JoinKind::Inner, places, condition);
    Ok((joined.extend([(link.clone(), number_of(&first))]), link))
}

/// A row's number from 1, given its place from 0.
fn number_of(place: &Field) -> Expr {
    let operands = vec![place.expr(), whole_number(1)];
    Expr::new(Op::Arithmetic(Arithmetic::Add), operands, DataType::BigInt)
}

/// Those of a base table's fields that its copy has, in the copy's order, each with its column
/// there.
fn copy_columns(base: &Scan, copy: &Arc<Table>) -> Vec<(Field, ScanColumn)> {
    let field = |id| {
        base.columns
            .iter()
            .find(|(field, _)| base_column(base, field).is_some_and(|it| it.id == id))
    };
    copy.columns
        .iter()
        .filter_map(|column| Some((field(column.id)?.0.clone(), ScanColumn::Stored(column.id))))
        .collect()
}
