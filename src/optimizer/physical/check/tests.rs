//! Each test shows that the check accepts a sound plan, then plants faults in it.

use std::sync::Arc;

use super::*;
use crate::catalog::{BucketHash, Bucketing, Layout, SortColumn, Table, TableId, TableKind};
use crate::plan::{JoinKey, JoinKind, Project, ScanColumn, Scheme, SharedScan, SortKey};
use crate::sql::TableName;
use crate::types::DataType;

/// The positions, and the ids, of the two columns that every table here has.
const A: usize = 0;
const B: usize = 1;

/// Reads a table's eight buckets, each in ascending order.
fn scan(bucketed_by: usize, sorted_by: &[usize]) -> PhysicalPlan {
    let layout = Layout {
        bucketing: Some(Bucketing {
            columns: vec![bucketed_by as u32],
            count: 8,
            hash: BucketHash::Spark,
        }),
        sorted_by: sorted_by
            .iter()
            .map(|&column| SortColumn { column: column as u32, descending: false })
            .collect(),
    };
    let table = Table {
        id: TableId(1),
        name: TableName { database: "default".into(), name: "t".into() },
        kind: TableKind::Managed,
        columns: Vec::new(),
        partition_columns: Vec::new(),
        next_column_id: 2,
        layout,
        skew: None,
        constraints: Vec::new(),
        file_format: Default::default(),
        comment: None,
        properties: Default::default(),
    };
    let fields = vec![Field::new("a", DataType::Int), Field::new("b", DataType::Int)];
    let columns = fields.iter().cloned().zip((0..).map(ScanColumn::Stored)).collect();
    let scan = Scan {
        table: Arc::new(table),
        partitions: Vec::new().into(),
        columns,
        filters: Vec::new(),
    };
    let parts = ScanParts::Buckets { count: 8, sorted: sorted_by.len() };
    let properties = scan_properties(&scan).unwrap();
    PhysicalPlan {
        properties,
        ..PhysicalPlan::new(PhysicalOperator::Scan(scan, parts), Vec::new(), fields)
    }
}

fn read_as(mut scan: PhysicalPlan, parts: ScanParts) -> PhysicalPlan {
    let PhysicalOperator::Scan(_, division) = &mut scan.operator else { panic!("not a scan") };
    *division = parts;
    scan
}

fn shuffle(keys: &[usize], parts: u32) -> PhysicalPlan {
    let input = scan(A, &[]);
    let fields = input.fields.clone();
    let keys: Vec<_> = keys.iter().map(|&key| fields[key].clone()).collect();
    let properties = PhysicalProperties::partitioned(&keys, Scheme::Shuffled, parts);
    PhysicalPlan { properties, ..input.then(PhysicalOperator::Shuffle(keys), fields) }
}

/// An inner join that equates the columns at `keys` on both sides.
fn join(
    method: JoinMethod,
    keys: &[usize],
    probe: PhysicalPlan,
    build: PhysicalPlan,
) -> PhysicalPlan {
    let key = |&key: &usize| JoinKey {
        probe: probe.fields[key].clone(),
        build: build.fields[key].clone(),
        null_safe: false,
        probe_distinct: 1.0,
    };
    let keys = keys.iter().map(key).collect();
    let join = PhysicalJoin {
        method,
        kind: JoinKind::Inner,
        swapped: false,
        keys,
        residual: Vec::new(),
        inequalities: Vec::new(),
        keeps_table: false,
        may_swap: false,
    };
    let properties = join_properties(&join, &probe.properties, &build.properties);
    let fields = probe.fields.clone();
    PhysicalPlan {
        properties,
        ..PhysicalPlan::new(PhysicalOperator::Join(join), vec![probe, build], fields)
    }
}

fn join_of(plan: &mut PhysicalPlan) -> &mut PhysicalJoin {
    let PhysicalOperator::Join(join) = &mut plan.operator else { panic!("not a join") };
    join
}

fn group_by(key: usize, required: RequiredInput, input: PhysicalPlan) -> PhysicalPlan {
    let key = input.fields[key].clone();
    let aggregate = Aggregate { keys: vec![(key.clone(), key.expr())], aggregates: Vec::new() };
    input.then(PhysicalOperator::Aggregate(aggregate, required), vec![key])
}

#[track_caller]
fn accepts(plan: PhysicalPlan) {
    check(&plan).unwrap();
}

#[track_caller]
fn refuses(plan: PhysicalPlan, reason: &str) {
    let error = check(&plan).unwrap_err().to_string();
    assert!(error.contains(reason), "{error}");
}

#[test]
fn a_shuffle_join_needs_both_inputs_partitioned_alike_on_its_keys() {
    let on = |keys, probe, build| join(JoinMethod::Shuffle, keys, probe, build);
    accepts(on(&[A], shuffle(&[A], 8), shuffle(&[A], 8)));
    accepts(on(&[A, B], shuffle(&[B], 8), shuffle(&[B], 8)));
    refuses(on(&[A], shuffle(&[A], 8), shuffle(&[B], 8)), "not partitioned alike");
    refuses(on(&[A], shuffle(&[B], 8), shuffle(&[B], 8)), "not partitioned alike");
    refuses(on(&[A], shuffle(&[A], 8), shuffle(&[A], 16)), "not partitioned alike");
    refuses(on(&[A], shuffle(&[A], 8), scan(A, &[])), "not partitioned alike");
    refuses(on(&[A, B], shuffle(&[A, B], 8), shuffle(&[B, A], 8)), "not partitioned alike");
    refuses(on(&[A, B], shuffle(&[A, B], 8), shuffle(&[A], 8)), "not partitioned alike");
}

#[test]
fn a_bucket_map_join_needs_buckets_that_are_read_apart() {
    let with = |build| join(JoinMethod::BucketMap { finer: None }, &[A], scan(A, &[]), build);
    accepts(with(scan(A, &[])));
    refuses(with(scan(B, &[])), "not partitioned alike");
    refuses(with(read_as(scan(A, &[]), ScanParts::Morsels)), "not partitioned alike");
}

#[test]
fn a_merge_join_needs_both_inputs_sorted_on_its_keys() {
    let merge =
        |order, probe, build| join(JoinMethod::SortMergeBucket(vec![order]), &[A], probe, build);
    accepts(merge(SortOrder::ASCENDING, scan(A, &[A]), scan(A, &[A, B])));
    refuses(merge(SortOrder::ASCENDING, scan(A, &[A]), scan(A, &[B, A])), "not sorted");
    refuses(merge(SortOrder::ASCENDING, scan(A, &[B]), scan(A, &[A])), "not sorted");
    refuses(merge(SortOrder::DESCENDING, scan(A, &[A]), scan(A, &[A])), "not sorted");
    let unmerged = read_as(scan(A, &[A]), ScanParts::Buckets { count: 8, sorted: 0 });
    refuses(merge(SortOrder::ASCENDING, scan(A, &[A]), unmerged), "not sorted");
}

#[test]
fn a_merge_join_may_be_bucketed_on_an_equality_in_its_residual() {
    let with_residual = |comparison| {
        let mut plan = join(
            JoinMethod::SortMergeBucket(vec![SortOrder::ASCENDING]),
            &[B],
            scan(A, &[B]),
            scan(A, &[B]),
        );
        let term =
            plan.inputs[1].fields[A].expr().compare(comparison, plan.inputs[0].fields[A].expr());
        join_of(&mut plan).residual.push(term);
        plan
    };
    accepts(with_residual(Comparison::Equal));
    refuses(with_residual(Comparison::Less), "not partitioned alike");
}

#[test]
fn a_map_join_passes_on_only_what_it_preserves() {
    let map_join = |partitioning, order| {
        let preserves = RequiredProperties { partitioning, order };
        join(JoinMethod::Map { preserves }, &[B], scan(A, &[A]), scan(A, &[]))
    };
    accepts(group_by(A, RequiredInput::Sorted, map_join(true, 1)));
    refuses(group_by(A, RequiredInput::Sorted, map_join(true, 0)), "not sorted");
    refuses(group_by(A, RequiredInput::Partitioned, map_join(false, 0)), "not partitioned");

    let mut misstated = map_join(true, 0);
    misstated.properties.partitioning.as_mut().unwrap().keys =
        vec![EqualColumns::of(&misstated.fields[B])];
    refuses(misstated, "lacks the partitioning");
}

#[test]
fn a_full_join_delivers_no_partitioning() {
    let mut plan = join(JoinMethod::Shuffle, &[A], shuffle(&[A], 8), shuffle(&[A], 8));
    accepts(group_by(A, RequiredInput::Partitioned, plan.clone()));
    join_of(&mut plan).kind = JoinKind::Full;
    refuses(group_by(A, RequiredInput::Partitioned, plan), "not partitioned");
}

#[test]
fn an_aggregate_needs_each_group_together() {
    accepts(group_by(A, RequiredInput::Partitioned, shuffle(&[A], 8)));
    accepts(group_by(A, RequiredInput::Sorted, scan(A, &[A, B])));
    refuses(group_by(A, RequiredInput::Partitioned, shuffle(&[B], 8)), "not partitioned");
    refuses(group_by(A, RequiredInput::Partitioned, shuffle(&[A, B], 8)), "not partitioned");
    refuses(group_by(A, RequiredInput::Sorted, scan(A, &[B, A])), "not sorted");
}

#[test]
fn a_streaming_window_needs_its_partitions_and_its_order() {
    let window = |order, input: PhysicalPlan| {
        let fields = input.fields.clone();
        let order_by = vec![SortKey { expr: fields[B].expr(), order }];
        let window = Window {
            partition_by: vec![fields[A].expr()],
            order_by,
            functions: Vec::new(),
            top: None,
        };
        input.then(PhysicalOperator::Window(window, RequiredInput::Sorted), fields)
    };
    accepts(window(SortOrder::ASCENDING, scan(A, &[A, B])));
    refuses(window(SortOrder::ASCENDING, scan(B, &[A, B])), "not partitioned");
    refuses(window(SortOrder::ASCENDING, scan(A, &[A])), "not sorted");
    refuses(window(SortOrder::DESCENDING, scan(A, &[A, B])), "not sorted");
}

#[test]
fn keys_are_followed_through_a_projection() {
    let grouped_by_copy_of = |column: usize| {
        let input = shuffle(&[A], 8);
        let copy = input.fields[column].fresh_copy();
        let columns = vec![(copy.clone(), input.fields[column].expr())];
        group_by(
            0,
            RequiredInput::Partitioned,
            input.then(PhysicalOperator::Project(Project { columns }), vec![copy]),
        )
    };
    accepts(grouped_by_copy_of(A));
    refuses(grouped_by_copy_of(B), "not partitioned");
}

#[test]
fn keys_are_followed_through_a_shared_shuffle() {
    let grouped_by_copy_of = |column: usize| {
        let shared = shuffle(&[A], 8);
        let id = Field::new("shuffle", DataType::Null).id;
        let copy = shared.fields[column].fresh_copy();
        let scan = SharedScan { id, columns: vec![(copy.clone(), shared.fields[column].clone())] };
        let reader =
            PhysicalPlan::new(PhysicalOperator::SharedScan(scan), Vec::new(), vec![copy.clone()]);
        let body = group_by(0, RequiredInput::Partitioned, reader);
        PhysicalPlan::new(PhysicalOperator::With(id), vec![shared, body], vec![copy])
    };
    accepts(grouped_by_copy_of(A));
    refuses(grouped_by_copy_of(B), "not partitioned");
}

#[test]
fn a_scan_delivers_only_what_its_table_has() {
    accepts(read_as(scan(A, &[A]), ScanParts::Buckets { count: 4, sorted: 1 }));
    refuses(read_as(scan(A, &[A]), ScanParts::Buckets { count: 3, sorted: 1 }), "reads buckets");
    refuses(
        read_as(scan(A, &[A]), ScanParts::Buckets { count: 8, sorted: 2 }),
        "merges on sort columns",
    );
}

#[test]
fn a_shuffle_is_partitioned_on_its_own_keys() {
    let mut plan = shuffle(&[A], 8);
    accepts(plan.clone());
    plan.operator = PhysicalOperator::Shuffle(vec![plan.fields[B].clone()]);
    refuses(plan, "not on its keys");
}
