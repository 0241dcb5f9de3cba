//! The new layouts to choose among: a table sorted by what is filtered, or bucketed by what is joined
//! or grouped on.
//!
//! A table that has a layout is left alone. So is one whose rows happen to be in the order of a column
//! that the workload uses, which would be lost.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::blocks::Block;
use super::roles::{RoleId, Roles};
use super::sketch::{add_new, sort_order};
use super::step::{Change, SORT_WORK, Step, WRITE_WORK};
use super::survey::Survey;
use crate::catalog::{BucketHash, Bucketing, Layout, SortColumn, Table, TableId};
use crate::expr::{Expr, Field};
use crate::storage::columnar::GROUP_ROWS;

const BUCKETS: u32 = 16;

/// With fewer rows or groups than this, a hash table stays in the processor's caches.
const MIN_BUCKETED_ROWS: f64 = 4.0 * GROUP_ROWS as f64;

/// Tables that are laid out together, each in some role.
type Layouts = Vec<(RoleId, Layout)>;

pub fn candidates(blocks: &[Block], survey: &Survey) -> Vec<Step> {
    let table_of = |role: RoleId| &survey.roles.get(role).scan.table;
    let mut readers: BTreeMap<TableId, BTreeSet<usize>> = BTreeMap::new();
    let mut settled = BTreeSet::new();
    let mut all = Vec::new();
    for block in blocks {
        for &member in &block.members {
            readers.entry(table_of(member).id).or_default().insert(block.query);
            if table_of(member).layout != Layout::default()
                || has_useful_order(block, member, survey.roles)
            {
                settled.insert(table_of(member).id);
            }
        }
        add_new(&mut all, layouts_for(block, survey));
    }

    let mut steps = Vec::new();
    for mut layouts in all {
        layouts.retain(|(role, layout)| table_of(*role).layout != *layout);
        if layouts.is_empty() || layouts.iter().any(|(it, _)| settled.contains(&table_of(*it).id)) {
            continue;
        }
        let queries = layouts.iter().flat_map(|(role, _)| &readers[&table_of(*role).id]).copied();
        let tables = layouts.iter().map(|(role, layout)| {
            Arc::new(Table { layout: layout.clone(), ..Table::clone(table_of(*role)) })
        });
        let columns = table_of(layouts[0].0).columns.len() as f64;
        steps.push(Step {
            change: Change::Layouts(tables.collect()),
            queries: queries.collect(),
            bytes: layouts.iter().map(|(role, _)| growth(*role, survey)).sum(),
            write_share: SORT_WORK / (WRITE_WORK * columns),
        });
    }
    steps
}

/// Whether the member's rows lie in the order of a column that the block filters, joins or groups on.
fn has_useful_order(block: &Block, member: RoleId, roles: &Roles) -> bool {
    let table = &roles.get(member).estimate;
    let joins: Vec<_> = block.members.iter().flat_map(|&it| roles.get(it).condition()).collect();
    let keys = block.aggregate.iter().flat_map(|it| &it.keys).map(|(_, key)| key);
    let used = block.terms.iter().chain(&block.conditions).chain(&joins).chain(keys);
    // Any one row group is an ascent by itself.
    let is_long = |ascents: usize| table.rows > (2 * ascents * GROUP_ROWS) as f64;
    let is_in_order = |field: &Field| {
        table.distinct(field.id) > 1.0 && table.ascents(field.id).is_some_and(is_long)
    };
    used.flat_map(Expr::fields).any(is_in_order)
}

fn layouts_for(block: &Block, survey: &Survey) -> Vec<Layouts> {
    let roles = survey.roles;
    let bucketed = |value: &Expr| {
        let role = *roles.read_by(value).first()?;
        let column = roles.get(role).stored_column(value)?;
        let bucketing =
            Bucketing { columns: vec![column], count: BUCKETS, hash: BucketHash::Spark };
        let has_many = survey.distinct(value) >= MIN_BUCKETED_ROWS && !value.data_type.is_nested();
        has_many
            .then(|| (role, Layout { bucketing: Some(bucketing), sorted_by: ascending([column]) }))
    };
    let mut all = Vec::new();
    for &member in &block.members {
        let role = roles.get(member);
        let filtered = sort_order(&block.terms, &[member].into(), roles);
        let sorted_by = ascending(filtered.iter().filter_map(|value| role.stored_column(value)));
        if !sorted_by.is_empty() {
            all.push(vec![(member, Layout { bucketing: None, sorted_by })]);
        }
        if let [key] = &role.keys[..]
            && let Some((other, own)) = bucketed(&key.other).zip(bucketed(&key.own))
            && roles.get(other.0).scan.table.id != role.scan.table.id
        {
            all.push(vec![other, own]);
        }
    }
    if let Some([(_, key)]) = block.aggregate.as_ref().map(|it| &it.keys[..]) {
        all.extend(bucketed(key).map(|layout| vec![layout]));
    }
    all
}

fn ascending(columns: impl IntoIterator<Item = u32>) -> Vec<SortColumn> {
    columns.into_iter().map(|column| SortColumn { column, descending: false }).collect()
}

/// The bytes that a table may gain, when its rows lose the order that they were written in.
fn growth(role: RoleId, survey: &Survey) -> f64 {
    let role = survey.roles.get(role);
    let bits: f64 = role.fields().map(|field: &Field| survey.bits(&field.expr())).sum();
    let now: u64 = role.scan.partitions.iter().map(|partition| partition.bytes()).sum();
    (role.estimate.rows * bits / 8.0 - now as f64).max(0.0)
}
