//! The functions that call a lambda for each entry of a map.

use hashbrown::HashMap;

use super::each::as_condition;
use crate::base::error::Result;
use crate::expr::binding::Parameter::Map;
use crate::expr::binding::ScalarCall;
use crate::expr::coercion::common_type;
use crate::expr::function::any_null;
use crate::expr::scalar::collection::pick;
use crate::expr::scalar::items::Items;
use crate::expr::scalar::maps::{checked_maps, entries, key_and_value};
use crate::expr::{Expr, Lambda};
use crate::types::{Column, DataType};

/// The call, its lambda, and the types of the map's keys and values.
fn with_entry(call: ScalarCall) -> Result<(ScalarCall, Lambda, [DataType; 2])> {
    let call = call.takes_lambdas(1..=1)?.takes(&[Map])?;
    let types = key_and_value(call.type_of(0));
    let lambda = call.lambda(0, 2, &types)?;
    Ok((call, lambda, types))
}

pub fn transform_keys(call: ScalarCall) -> Result<Expr> {
    let (mut call, lambda, [_, value]) = with_entry(call)?;
    let result = DataType::Map(lambda.body.data_type.clone().into(), value.into());
    let rule = call.rules().map_keys;
    call.fallible().with_closures(vec![lambda], result, move |args, closures| {
        let items = Items::of(&args.columns[0]);
        let fields = items.values.fields();
        let keys = closures[0].call_for_rows(&fields, || items.rows())?;
        checked_maps(items.with_values(entries(keys, fields[1].clone())), rule)
    })
}

pub fn transform_values(call: ScalarCall) -> Result<Expr> {
    let (call, lambda, [key, _]) = with_entry(call)?;
    let result = DataType::Map(key.into(), lambda.body.data_type.clone().into());
    call.with_closures(vec![lambda], result, |args, closures| {
        let items = Items::of(&args.columns[0]);
        let fields = items.values.fields();
        let values = closures[0].call_for_rows(&fields, || items.rows())?;
        Ok(items.with_values(entries(fields[0].clone(), values)))
    })
}

pub fn filter(call: ScalarCall) -> Result<Expr> {
    let (call, lambda, _) = with_entry(call)?;
    let lambda = as_condition(lambda, &call)?;
    let result = call.type_of(0).clone();
    call.with_closures(vec![lambda], result, |args, closures| {
        let items = Items::of(&args.columns[0]);
        let is_kept = closures[0].call_for_rows(&items.values.fields(), || items.rows())?;
        Ok(items.kept(&is_kept.trues()).into_column())
    })
}

pub fn zip_with(call: ScalarCall) -> Result<Expr> {
    let call = call.takes_lambdas(1..=1)?.takes(&[Map; 2])?;
    let [[left_key, left], [right_key, right]] = [0, 1].map(|arg| key_and_value(call.type_of(arg)));
    let key = common_type(&left_key, &right_key, call.dialect);
    let key = key.ok_or_else(|| call.expected(1, &format!("a map whose keys are {left_key}")))?;
    let map_of = |value: &DataType| DataType::Map(key.clone().into(), value.clone().into());
    let call = call.casting(0, &map_of(&left)).casting(1, &map_of(&right));
    let lambda = call.lambda(0, 3, &[key.clone(), left.clone(), right.clone()])?;
    let result = map_of(&lambda.body.data_type);
    call.with_closures(vec![lambda], result, move |args, closures| {
        let nulls = any_null(&args.columns);
        let maps = [0, 1].map(|arg| Items::of(&args.columns[arg].with_nulls(nulls.clone())));
        let fields = maps.each_ref().map(|map| map.values.fields());

        // For each key of the result, its entry in either map.
        let mut pairs: Vec<[Option<u32>; 2]> = Vec::new();
        let mut offsets = vec![0];
        for row in 0..args.rows {
            let mut places = HashMap::new();
            for side in [0, 1] {
                for entry in maps[side].range(row) {
                    let place = *places.entry(fields[side][0].scalar(entry)).or_insert(pairs.len());
                    pairs.resize(pairs.len().max(place + 1), [None; 2]);
                    pairs[place][side] = Some(entry as u32);
                }
            }
            offsets.push(pairs.len() as u32);
        }

        let all_keys = Column::splice(&key, fields.iter().map(|fields| &fields[0]));
        let left_count = fields[0][0].len() as u32;
        let keys =
            pick(&all_keys, &key, pairs.iter().map(|[a, b]| a.or(b.map(|b| left_count + b))));
        let values = |side: usize, of: &DataType| {
            pick(&fields[side][1], of, pairs.iter().map(|pair| pair[side]))
        };
        let merged = Items { values: keys.clone(), offsets: offsets.into(), nulls };
        let values = closures[0]
            .call_for_rows(&[keys.clone(), values(0, &left), values(1, &right)], || {
                merged.rows()
            })?;
        Ok(merged.with_values(entries(keys, values)))
    })
}
