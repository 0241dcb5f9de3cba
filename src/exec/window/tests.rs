//! The window operator against computing each row's frame from its definition, on random rows and
//! frames.

use fastrand::Rng;

use super::*;
use crate::exec::spill::tests::context;
use crate::expr::aggregate::Groups;
use crate::plan::{FrameSpec, SortKey};
use crate::sql::FrameExclusion::{CurrentRow, Group, NoOthers, Ties};
use crate::types::arbitrary;

/// The columns of a row.
const PARTITION: usize = 0;
const KEY: usize = 1;
const NUMBER: usize = 2;
const TEXT: usize = 3;

fn random_frame(rng: &mut Rng, widest: i64) -> FrameSpec {
    let mut bound = || match rng.u8(..5) {
        0 | 1 => FrameBound::Unbounded,
        2 => FrameBound::CurrentRow,
        3 => FrameBound::Preceding((rng.i64(0..widest) >> rng.u8(..8)).into()),
        _ => FrameBound::Following((rng.i64(0..widest) >> rng.u8(..8)).into()),
    };
    FrameSpec {
        start: bound(),
        end: bound(),
        unit: [FrameUnit::Rows, FrameUnit::Range, FrameUnit::Groups][rng.usize(..3)],
        exclude: [CurrentRow, Group, Ties].get(rng.usize(..6)).copied().unwrap_or_default(),
    }
}

fn calls(fields: &[Field], collecting: bool) -> Vec<WindowCall> {
    let number = fields[NUMBER].expr();
    let text = fields[TEXT].expr();
    let two = Expr::literal(2i64, DataType::Int);
    let bind = |name, args: &[&Expr], distinct, ignore_nulls| {
        WindowCall::bind(
            name,
            args.iter().copied().cloned().collect(),
            distinct,
            ignore_nulls,
            Default::default(),
        )
        .unwrap()
    };
    let mut calls = vec![bind("ntile", &[&two], false, false), bind("max", &[&text], false, false)];
    calls.extend(
        ["row_number", "rank", "dense_rank", "cume_dist", "count"]
            .map(|name| bind(name, &[], false, false)),
    );
    calls.extend(
        ["sum", "avg", "min", "median", "variance"]
            .map(|name| bind(name, &[&number], false, false)),
    );
    calls.extend([bind("count", &[&text], true, false), bind("sum", &[&number], true, false)]);
    for ignore_nulls in [false, true] {
        calls.extend(
            ["first_value", "last_value"].map(|name| bind(name, &[&text], false, ignore_nulls)),
        );
        calls.extend(
            ["nth_value", "lag"].map(|name| bind(name, &[&number, &two], false, ignore_nulls)),
        );
        calls.push(bind("lead", &[&number, &two, &fields[KEY].expr()], false, ignore_nulls));
    }
    if collecting {
        calls
            .extend(["collect_list", "collect_set"].map(|name| bind(name, &[&text], false, false)));
    }
    calls
}

/// The result for row `at` of a sorted partition.
fn expected(
    call: &WindowCall,
    frame: &FrameSpec,
    order: SortOrder,
    rows: &[Vec<Scalar>],
    at: usize,
    fields: &[Field],
) -> Scalar {
    let by_key = |row: usize, key: &Scalar| arbitrary::compare(&rows[row][KEY], key, order);
    let own_key = &rows[at][KEY];
    let mut groups = vec![0i128];
    for row in 1..rows.len() {
        groups.push(groups[row - 1] + i128::from(by_key(row, &rows[row - 1][KEY]).is_ne()));
    }
    let is_excluded = |row: usize| match frame.exclude {
        NoOthers => false,
        CurrentRow => row == at,
        Group => groups[row] == groups[at],
        Ties => groups[row] == groups[at] && row != at,
    };
    let against = |row: usize, bound: &FrameBound| {
        let offset = match bound {
            FrameBound::Unbounded => return std::cmp::Ordering::Equal,
            FrameBound::Preceding(offset) => -offset.as_int().unwrap(),
            FrameBound::CurrentRow => 0,
            FrameBound::Following(offset) => offset.as_int().unwrap(),
            FrameBound::MonthsAway(_) => unreachable!("the keys are numbers"),
        };
        let moved =
            |key: i128| Scalar::Int(if order.descending { key - offset } else { key + offset });
        match frame.unit {
            FrameUnit::Rows => (row as i128).cmp(&(at as i128 + offset)),
            FrameUnit::Groups => groups[row].cmp(&(groups[at] + offset)),
            FrameUnit::Range => by_key(row, &own_key.as_int().map_or(Scalar::Null, moved)),
        }
    };
    let in_frame = (0..rows.len())
        .filter(|&row| against(row, &frame.start).is_ge() && against(row, &frame.end).is_le())
        .filter(|&row| !is_excluded(row));
    let column = call
        .args
        .first()
        .and_then(|arg| fields.iter().position(|field| arg.columns().contains(&field.id)));
    let value = |row: usize| rows[row][column.unwrap_or(PARTITION)].clone();
    let counts = |value: &Scalar| !call.ignore_nulls || !value.is_null();
    let mut values = in_frame.map(value).filter(counts);
    let earlier = || (0..rows.len()).filter(|&row| by_key(row, own_key).is_lt());
    match call.function {
        WindowFunction::RowNumber => Scalar::Int(at as i128 + 1),
        WindowFunction::Rank => Scalar::Int(earlier().count() as i128 + 1),
        WindowFunction::DenseRank => Scalar::Int(
            earlier().filter(|&row| rows[row][KEY] != rows[row + 1][KEY]).count() as i128 + 1,
        ),
        WindowFunction::CumeDist => {
            ((0..rows.len()).filter(|&row| by_key(row, own_key).is_le()).count() as f64
                / rows.len() as f64)
                .into()
        }
        WindowFunction::Ntile => Scalar::Int(if at < rows.len().div_ceil(2) { 1 } else { 2 }),
        WindowFunction::Lag => (0..at).rev().map(value).filter(counts).nth(1).into(),
        WindowFunction::Lead => {
            (at + 1..rows.len()).map(value).filter(counts).nth(1).unwrap_or(own_key.clone())
        }
        WindowFunction::FirstValue => values.next().into(),
        WindowFunction::NthValue => values.nth(1).into(),
        WindowFunction::LastValue => values.next_back().into(),
        _ => {
            let mut seen = std::collections::BTreeSet::new();
            let values: Vec<_> =
                values.filter(|value| !call.distinct || seen.insert(value.clone())).collect();
            let batch =
                Column::from_scalars(&fields[column.unwrap_or(PARTITION)].data_type, &values);
            let convert = |arg: &Expr| {
                crate::expr::cast(&batch, &fields[column.unwrap()].data_type, &arg.data_type)
                    .unwrap()
            };
            let mut accumulator = call.as_aggregate().unwrap().accumulator();
            accumulator.grow(1);
            let args: Vec<_> = call.args.iter().map(convert).collect();
            accumulator.update(Groups::One { group: 0, rows: values.len() }, &args).unwrap();
            accumulator.finish(0..1).unwrap().scalar(0)
        }
    }
}

/// Checks one row in `stride`.
fn check(seed: u64, count: usize, partitions: i64, stride: usize) {
    let rng = &mut arbitrary::seeded(seed);
    let types = [DataType::BigInt, DataType::BigInt, DataType::BigInt, DataType::String];
    let fields = types.clone().map(|data_type| Field::new("c", data_type));
    let size = count as i64 / partitions;
    let order = arbitrary::sort_order(rng);
    let keys = [3, size, 4 * size][rng.usize(..3)];
    let mut number = |limit: i64| Scalar::from((rng.u8(..8) > 0).then(|| rng.i64(0..limit)));
    let mut rows: Vec<_> =
        (0..count).map(|_| vec![number(partitions), number(keys), number(size)]).collect();
    rows.iter_mut()
        .zip(arbitrary::values(rng, &DataType::String, count))
        .for_each(|(row, text)| row.push(text));
    let with_frame = |call: WindowCall| {
        let frame = random_frame(rng, size);
        let exclude = if call.distinct { NoOthers } else { frame.exclude };
        (Field::new("f", call.data_type.clone()), call, FrameSpec { exclude, ..frame })
    };
    let window = Window {
        partition_by: vec![fields[PARTITION].expr()],
        order_by: vec![SortKey { expr: fields[KEY].expr(), order }],
        functions: calls(&fields, size < 200).into_iter().map(with_frame).collect(),
        top: None,
    };
    let input: Cursor = Box::new(arbitrary::batches(rng, &types, &rows).into_iter().map(Ok));
    let required = if rng.bool() { RequiredInput::Any } else { RequiredInput::Partitioned };
    let context = context(1 << 30, |settings| settings.force_spill = seed % 2 == 1);
    let output = start(&window, required, source_of(vec![input], Ok), &fields, &context).unwrap();
    let output: Vec<_> = OrderedReader::new(output, &context)
        .flat_map(|batch| arbitrary::rows_of(&batch.unwrap()))
        .collect();

    rows.sort_by(|a, b| {
        a[PARTITION].cmp(&b[PARTITION]).then(arbitrary::compare(&a[KEY], &b[KEY], order))
    });
    assert!(output.iter().map(|row| &row[..fields.len()]).eq(rows.iter().map(Vec::as_slice)));
    for partition in output.chunk_by(|a, b| a[PARTITION] == b[PARTITION]) {
        for at in
            (rng.usize(..stride)..partition.len()).step_by(stride).chain([0, partition.len() - 1])
        {
            for ((_, call, frame), found) in
                window.functions.iter().zip(&partition[at][fields.len()..])
            {
                let expected = expected(call, frame, order, partition, at, &fields);
                let close = found
                    .as_float()
                    .zip(expected.as_float())
                    .is_some_and(|(a, b)| (a - b).abs() <= 1e-9 * b.abs());
                assert!(
                    close || *found == expected,
                    "{call} over {frame:?} at row {at}: {found:?}, not {expected:?}"
                );
            }
        }
    }
}

#[test]
fn every_row_of_small_partitions_matches_the_definition() {
    for seed in 0..24 {
        check(seed, 100, [1, 4, 40][seed as usize % 3], 1);
    }
}

#[test]
fn partitions_that_straddle_batches_match_the_definition() {
    for seed in 100..102 {
        check(seed, 9000, 50, 90);
    }
}

#[test]
fn partitions_of_many_blocks_match_the_definition_in_memory_and_on_disk() {
    for seed in 200..204 {
        check(seed, 16_000, 1, 2500);
    }
}
