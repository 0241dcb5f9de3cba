//! The views to choose among: one for each sketch, and others that serve several queries at once.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::blocks::Block;
use super::sketch::{Sketch, add_new, sketches};
use super::sql::{ViewWriter, table_name};
use super::step::{Change, NewView, SORT_WORK, Step, WRITE_WORK};
use super::survey::Survey;
use crate::base::error::{ErrorKind, Result};
use crate::catalog::{Partition, Table, TableId, rows_in};
use crate::expr::Expr;
use crate::optimizer::estimate::{AssumedTable, Estimator};
use crate::optimizer::{OfferedView, StarJoin};
use crate::plan::{Plan, Scan};
use crate::sql::{self, Statement, TableName};
use crate::storage::Extent;
use crate::storage::columnar::{GROUP_ROWS, Run};
use crate::views;

/// Two views are merged if that has at most this many times the rows of the larger.
const MAX_GROWTH: f64 = 2.0;

/// A view is partitioned by a column with no more values than this, each with at least so many rows.
const MAX_PARTITIONS: f64 = 32.0;
const MIN_PARTITION_ROWS: f64 = 16.0 * GROUP_ROWS as f64;

pub fn candidates(blocks: &[Block], survey: &Survey, budget: f64) -> Result<Vec<Step>> {
    let mut wanted = Vec::new();
    for block in blocks {
        wanted.extend(sketches(block, survey.roles).into_iter().map(|it| (block.query, it)));
    }
    let mut all = Vec::new();
    for (_, sketch) in &wanted {
        if survey.bytes(sketch, survey.rows(sketch)?) <= budget {
            add_new(&mut all, [sketch.clone()]);
        }
    }
    let families = families(&all, survey)?;
    add_new(&mut all, families);

    let mut steps = Vec::new();
    for (number, sketch) in all.iter().enumerate() {
        let served: Vec<_> = wanted.iter().filter(|(_, other)| sketch.covers(other)).collect();
        let queries = served.iter().map(|(query, _)| *query).collect();
        // A dimension may drop rows that a query without it needs.
        let mut uneven = BTreeSet::new();
        for (place, member) in sketch.members.iter().enumerate() {
            let is_left_out = served.iter().any(|(_, other)| !other.members.contains(member));
            let is_filtered = |it| survey.roles.read_by(it).last() == Some(member);
            if !is_left_out || sketch.filters.iter().any(is_filtered) || !survey.is_even(*member)? {
                uneven.insert(place);
            }
        }
        // No table in a file has such an id.
        let id = TableId(TableId::FIRST_TEMPORARY.0 - 1 - number as u64);
        steps.extend(step(sketch, id, queries, &uneven, survey)?);
    }
    Ok(steps)
}

/// Merges each sketch into the first family that hardly grows by it.
fn families(sketches: &[Sketch], survey: &Survey) -> Result<Vec<Sketch>> {
    let mut families: Vec<Sketch> = Vec::new();
    'sketches: for sketch in sketches {
        for family in &mut families {
            let is_in_same_order = family.sorted_by.first() == sketch.sorted_by.first();
            let Some(merged) = family.merged(sketch) else { continue };
            let rows = survey.rows(&merged)?;
            let larger = survey.rows(family)?.max(survey.rows(sketch)?);
            if rows <= GROUP_ROWS as f64 || (is_in_same_order && rows <= MAX_GROWTH * larger) {
                *family = merged;
                continue 'sketches;
            }
        }
        families.push(sketch.clone());
    }
    Ok(families)
}

/// `uneven` has the places of the members that are not known to be even. `None` if the sketch's SQL
/// makes no view that the optimizer could use.
fn step(
    sketch: &Sketch,
    id: TableId,
    queries: BTreeSet<usize>,
    uneven: &BTreeSet<usize>,
    survey: &Survey,
) -> Result<Option<Step>> {
    let mut rows = survey.rows(sketch)?;
    // A view within one row group is read whole, whatever its order.
    let sorted_by = if rows > GROUP_ROWS as f64 { sketch.sorted_by.clone() } else { Vec::new() };
    let sketch = &Sketch { sorted_by, ..sketch.clone() };
    let fact = survey.roles.get(sketch.fact());
    let writer = ViewWriter::new(sketch, survey.roles);
    let name = TableName { name: writer.view_name(), ..fact.scan.table.name.clone() };
    // It is costed as if sorted, since partitions skip the same rows.
    let Some((table, star)) = imagine(&name, &writer.definition(false), id, survey)? else {
        return Ok(None);
    };

    let member = |number: usize| {
        let own = &star.members[number];
        let role = sketch.members.iter().nth(own.place).expect("FROM lists the members in order");
        let partitions = survey.roles.get(*role).scan.partitions.clone();
        Plan::scan(Scan { partitions, ..own.scan.clone() })
    };
    let joined = star.join(1..star.members.len(), &member).filter(star.filters.clone());
    let mut estimator = Estimator::new(survey.snapshot);
    if !sketch.filters.is_empty() && sketch.measures.is_none() {
        rows = rows.min(estimator.estimate_plan(&joined).rows);
    }
    let query = star.grouping.iter().map(|it| it.operator()).fold(joined, Plan::then);
    let (source, query_work) = estimator.measure(&query);
    let values = star.stored_values(&table).into_iter().map(|(value, column)| (column.id, value));
    let assumed = AssumedTable::new(id, rows, &source, &values.collect::<Vec<_>>());

    let sort_work = if sketch.sorted_by.is_empty() { 0.0 } else { SORT_WORK };
    let write_work = query_work + rows * (sort_work + WRITE_WORK * table.columns.len() as f64);
    let load_work = fact.estimate.rows * WRITE_WORK * fact.scan.columns.len() as f64;
    let bytes = survey.bytes(sketch, rows);
    let uneven = (1..star.members.len()).filter(|&it| uneven.contains(&star.members[it].place));
    let offered = OfferedView {
        partitions: imaginary_partitions(&table, &fact.scan.partitions, rows).into(),
        uneven: uneven.collect(),
        star: star.into(),
        table,
    };
    let is_partitioned =
        sketch.sorted_by.first().is_some_and(|it| suits_partitions(it, rows, survey));
    let definition = writer.definition(is_partitioned);
    let view = NewView { name: name.name, definition, rows, offered, assumed };
    let write_share = write_work / load_work.max(1.0);
    Ok(Some(Step { change: Change::View(Box::new(view)), queries, bytes, write_share }))
}

/// The view that the SQL would make.
fn imagine(
    name: &TableName,
    definition: &str,
    id: TableId,
    survey: &Survey,
) -> Result<Option<(Arc<Table>, StarJoin)>> {
    let text = format!("CREATE MATERIALIZED VIEW {}{definition}", table_name(name));
    let imagined = sql::parse(&text, sql::START).and_then(|parsed| match &parsed.statement {
        Statement::CreateMaterializedView(create) => {
            views::imagine(survey.context, survey.snapshot, create, id)
        }
        _ => Ok(None),
    });
    match imagined {
        // Some expressions, such as those with a temporary function, mean nothing in a view.
        Err(error) if error.kind() != ErrorKind::Cancelled => Ok(None),
        imagined => imagined,
    }
}

/// Partitions that have so many rows, and no bytes. A view that does not group has one for each of
/// the fact table's.
fn imaginary_partitions(view: &Table, facts: &[Arc<Partition>], rows: f64) -> Vec<Arc<Partition>> {
    let partition = |key, rows: f64| {
        let index = Extent { offset: 0, len: 0, crc: 0 };
        let run = Run { rows: rows as u64, deleted_rows: 0, bytes: 0, index, deletes: None };
        Arc::new(Partition { runs: vec![run], ..Partition::empty(view, key) })
    };
    if view.partition_columns.is_empty() {
        return vec![partition(Vec::new(), rows)];
    }
    let share = rows / rows_in(facts).max(1) as f64;
    facts.iter().map(|it| partition(it.key.clone(), share * it.rows() as f64)).collect()
}

fn suits_partitions(column: &Expr, rows: f64, survey: &Survey) -> bool {
    let values = survey.distinct(column);
    (column.data_type.is_integer() || column.data_type.is_string())
        && values <= MAX_PARTITIONS
        && rows >= values * MIN_PARTITION_ROWS
}
