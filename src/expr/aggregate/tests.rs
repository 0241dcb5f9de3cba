//! Accumulators against plain definitions, on random rows in random forms, with and without
//! merging.

use super::*;
use crate::expr::Field;
use crate::types::{Column, DataType, Scalar, arbitrary};

/// The aggregate of values that are not NULL, in the order of their arrival.
fn expected(name: &str, values: &[&Scalar]) -> Scalar {
    let distinct = || values.iter().copied().collect::<std::collections::BTreeSet<_>>();
    let integers = || values.iter().filter_map(|value| value.as_int());
    match name {
        "count" => Scalar::Int(values.len() as i128),
        "approx_count_distinct" => Scalar::Int(distinct().len() as i128),
        "collect_list" => Scalar::List(values.iter().copied().cloned().collect()),
        "collect_set" => {
            let mut unseen = distinct();
            Scalar::List(
                values.iter().copied().filter(|value| unseen.remove(value)).cloned().collect(),
            )
        }
        _ if values.is_empty() => Scalar::Null,
        "min" | "min_by" => distinct().first().copied().unwrap().clone(),
        "max" | "max_by" => distinct().last().copied().unwrap().clone(),
        "any_value" => values[0].clone(),
        "sum" => Scalar::Int(integers().sum()),
        "bit_xor" => Scalar::Int(integers().fold(0, |a, b| a ^ b)),
        "bit_and" => Scalar::Int(integers().fold(-1, |a, b| a & b)),
        other => panic!("no definition of {other}"),
    }
}

fn check(name: &str, data_type: &DataType, seed: u64) {
    let rng = &mut arbitrary::seeded(seed);
    let args =
        vec![Field::new("x", data_type.clone()).expr(); if name.ends_with("_by") { 2 } else { 1 }];
    let call = AggregateCall::bind(AggregateFunction::named(name).unwrap(), args).unwrap();
    let (count, types) = ([1, 6, 40, 300][seed as usize % 4], std::slice::from_ref(data_type));
    let rows = arbitrary::rows(rng, types, 1500);
    // The last group gets no row.
    let mut owners = Vec::new();
    let (mut direct, mut merged) = (call.accumulator(), call.accumulator());
    direct.grow(count + 1);
    merged.grow(count + 1);
    for batch in arbitrary::batches(rng, types, &rows) {
        let (one, rows) = (rng.u8(..3) == 0, batch.rows);
        let first = rng.u32(..count as u32);
        let each: Vec<_> =
            (0..rows).map(|_| if one { first } else { rng.u32(..count as u32) }).collect();
        let groups = if one { Groups::One { group: first, rows } } else { Groups::Each(&each) };
        let (args, mut partial) =
            (vec![batch.columns[0].clone(); call.args.len()], call.accumulator());
        partial.grow(count);
        direct.update(groups, &args).unwrap();
        partial.update(groups, &args).unwrap();
        for range in [0..count / 2, count / 2..count] {
            let states = partial.state(range.clone()).unwrap();
            let states = states
                .iter()
                .zip(call.state_types())
                .map(|(state, of)| Column::concat(&of, [state].into_iter()));
            merged
                .merge(
                    Groups::Each(&range.map(|group| group as u32).collect::<Vec<_>>()),
                    &states.collect::<Vec<_>>(),
                )
                .unwrap();
        }
        owners.extend(each);
    }
    let mut values = vec![Vec::new(); count + 1];
    rows.iter()
        .zip(owners)
        .filter(|(row, _)| !row[0].is_null())
        .for_each(|(row, group)| values[group as usize].push(&row[0]));
    for mut accumulator in [direct, merged] {
        let results = accumulator.finish(0..count + 1).unwrap();
        for (group, values) in values.iter().enumerate() {
            assert_eq!(
                results.scalar(group),
                expected(name, values),
                "{name} of {data_type}, group {group}"
            );
        }
    }
}

#[test]
fn aggregates_of_any_type_match_their_definitions() {
    let names = [
        "count",
        "min",
        "max",
        "min_by",
        "max_by",
        "any_value",
        "collect_list",
        "collect_set",
        "approx_count_distinct",
    ];
    let cases = names.iter().flat_map(|name| {
        arbitrary::data_types().into_iter().map(move |data_type| (name, data_type))
    });
    for ((name, data_type), seed) in cases.zip(0..) {
        check(name, &data_type, seed);
    }
}

#[test]
fn exact_totals_match_their_definitions_at_every_width() {
    for seed in 0..32 {
        check("sum", &DataType::Decimal { precision: 38, scale: 2 }, seed);
        check(["bit_xor", "bit_and", "min"][seed as usize % 3], &DataType::BigInt, seed);
    }
}

#[test]
fn beaten_strings_are_forgotten() {
    let call =
        AggregateCall::bind(AggregateFunction::Max, vec![Field::new("x", DataType::String).expr()])
            .unwrap();
    let mut accumulator = call.accumulator();
    accumulator.grow(1);
    for batch in 0..40 {
        let ascending: crate::types::Texts =
            (0..1000).map(|row| format!("{:0100}", 1000 * batch + row)).collect();
        accumulator.update(Groups::One { group: 0, rows: 1000 }, &[ascending.into()]).unwrap();
    }
    assert!(accumulator.memory_bytes() < 1 << 20);
    assert_eq!(
        accumulator.finish(0..1).unwrap().scalar(0),
        Scalar::text(format!("{:0100}", 39_999))
    );
}
