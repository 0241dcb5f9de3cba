//! Picking from arrays by positions that count from 1, and combining several arrays.

use std::ops::Range;

use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, NullBuffer};

use super::array::rearrange;
use super::collection::{lists_of_length, pick};
use super::items::{Items, zipped};
use super::search::item_type;
use super::{Builtin, defined, function};
use crate::base::dialect::values::BadArguments;
use crate::base::error::{Result, bail, error};
use crate::expr::Expr;
use crate::expr::binding::Parameter::{Array, Integer};
use crate::expr::binding::ScalarCall;
use crate::expr::coercion::unify_args;
use crate::expr::function::any_null;
use crate::expr::kernels::merge::interleave;
use crate::types::{Column, ColumnData, DataType, StructField};

pub const FUNCTIONS: &[Builtin] = &[
    function(&["element_at"], "element_at(array, n), element_at(map, key)", "The `n`th element, from the end if `n` is negative; NULL if there is none. An `n` of 0 is an error.", |call| element_at(call, ZeroIndex::Fails)).or_defined(&["m:map, key => m[key]"]),
    function(&["list_extract", "array_extract", "list_element"], "list_extract(array, n)", "Like `element_at`, but NULL for an `n` of 0.", |call| element_at(call, ZeroIndex::Null)),
    defined(&["get"], "get(array, i)", "`array[i]`, which is NULL outside the array in every dialect.", &["a, i => list_extract(a, if(i >= 0, bigint(i) + 1, NULL))"]),
    defined(&["array_size"], "array_size(array)", "The number of elements; NULL for NULL.", &["a:array => length(a)", "a:null => int(a)"]),
    function(&["slice"], "slice(array, start, length)", "Up to `length` elements from the `start`th on, from the end if that is negative.", slice),
    function(&["list_slice"], "list_slice(array, first, last), array[first:last]", "The elements, or a string's characters, between two positions, both included. The first is 1, and the last -1.", list_slice).or_defined(&["s:text, a, b => array_join(list_slice(string_split(s, ''), a, b), '')"]),
    function(&["flatten"], "flatten(arrays)", "The elements of an array's arrays; NULL if one of those is.", flatten),
    function(&["arrays_zip", "list_zip"], "arrays_zip(a, ...)", "An array of structs, each with one element of every array.", arrays_zip),
    function(&["shuffle"], "shuffle(array)", "In a random order.", |call| rearrange(call.takes(&[Array])?.volatile(), 1, |all| all.rearranged(|_, items| fastrand::shuffle(items)))),
    function(&["array_mode", "list_mode"], "array_mode(array)", "The commonest element that is not NULL; of several, the first.", array_mode),
    defined(&["array_quantile"], "array_quantile(array, p)", "The first element by which a share `p` of the sorted elements is reached.", &["a:array, p => fail_if(p NOT BETWEEN 0 AND 1, 'a quantile must be from 0 to 1', list_extract(sort_array(array_compact(a)), greatest(1, bigint(ceil(p * length(array_compact(a)))))))"]),
    defined(&["array_prepend"], "array_prepend(array, x)", "With `x` at the start.", &["a:array, x => array_concat(array_append(slice(a, 1, 0), x), a)", "x, a:array => array_prepend(a, x)", "a:null, x => array_append(a, x)"]),
    defined(&["list_prepend"], "list_prepend(x, array)", "`array_prepend(array, x)`.", &["x, a => array_prepend(a, x)"]),
    defined(&["array_repeat"], "array_repeat(x, n)", "An array of `n` copies of `x`.", &["x, n => transform(sequence(1, int(n), 1), i -> x)"]),
    defined(&["array_insert"], "array_insert(array, n, x)", "With `x` as the `n`th element, from the end if `n` is negative. NULLs fill any gap.", &["a:array, n, x => fail_if(n = 0, 'positions count from 1', if(n > 0, concat(array_append(concat(slice(a, 1, greatest(n - 1, 0)), array_repeat(get(a, -1), n - 1 - length(a))), x), list_slice(a, n, -1)), concat(array_append(list_slice(a, 1, n), x), array_repeat(get(a, -1), -n - 1 - length(a)), if(n = -1, slice(a, 1, 0), list_slice(a, n + 1, -1)))))"]),
    defined(&["list_position", "list_indexof"], "list_position(array, x)", "The position of `x`, from 1, or NULL.", &["a, x => nullif(array_position(a, x), 0)"]),
    defined(&["arrays_overlap"], "arrays_overlap(a, b)", "Whether they share an element; NULL if that could only be by a NULL.", &["a, b => CASE WHEN list_has_any(a, b) THEN true WHEN length(a) = 0 OR length(b) = 0 THEN length(a) + length(b) < 0 WHEN NOT exists(a, x -> x IS NULL) AND NOT exists(b, x -> x IS NULL) THEN false END"]),
    defined(&["list_has_any", "array_has_any"], "list_has_any(a, b)", "Whether they share an element that is not NULL.", &["a, b => length(array_intersect(array_compact(a), b)) > 0"]),
    defined(&["list_has_all", "array_has_all"], "list_has_all(a, b)", "Whether `a` has every element of `b` that is not NULL.", &["a, b => length(array_except(array_compact(b), a)) = 0"]),
    defined(&["list_unique"], "list_unique(array)", "The number of distinct elements that are not NULL.", &["a => length(array_distinct(array_compact(a)))"]),
    defined(&["list_reverse_sort"], "list_reverse_sort(array)", "In descending order, with NULLs last.", &["a => sort_array(a, false)"]),
    defined(&["list_sum", "array_sum"], "list_sum(array)", "The total of the elements that are not NULL.", &["a => list_reduce(transform(array_compact(a), x -> x + 0L), (s, x) -> s + x)"]),
    defined(&["list_avg", "array_avg"], "list_avg(array)", "Their mean.", &["a => double(list_sum(a)) / nullif(length(array_compact(a)), 0)"]),
    defined(&["list_dot_product", "vector_inner_product"], "list_dot_product(a, b)", "The sum of the products of the pairs of elements.", &["a, b => fail_if(length(a) <> length(b), 'the arrays differ in length', aggregate(zip_with(a, b, (x, y) -> double(x) * y), 0D, (s, x) -> s + x))"]),
    defined(&["list_cosine_similarity", "vector_cosine_similarity"], "list_cosine_similarity(a, b)", "The cosine of the angle between two vectors.", &["a, b => list_dot_product(a, b) / nullif(sqrt(list_dot_product(a, a) * list_dot_product(b, b)), 0)"]),
    defined(&["list_distance", "vector_l2_distance"], "list_distance(a, b)", "The Euclidean distance.", &["a, b => fail_if(length(a) <> length(b), 'the arrays differ in length', sqrt(aggregate(zip_with(a, b, (x, y) -> double(x) - y), 0D, (s, x) -> s + x * x)))"]),
];

/// What position 0 is, where positions count from 1.
#[derive(Clone, Copy, PartialEq)]
enum ZeroIndex {
    Null,
    Fails,
}

/// The place from 0 of a position that counts from 1, or from the end if it is negative.
fn place_of(position: i64, length: usize) -> i64 {
    if position < 0 { length as i64 + position } else { position - 1 }
}

fn element_at(call: ScalarCall, zero: ZeroIndex) -> Result<Expr> {
    let mut call = call.takes(&[Array, Integer])?;
    let must_exist = zero == ZeroIndex::Fails && call.rules().bad_arguments == BadArguments::Fail;
    let element = item_type(call.type_of(0));
    let call = if zero == ZeroIndex::Fails { call.fallible() } else { call };
    call.columns(element.clone(), move |args| {
        let positions = args.columns[1].ints();
        // A constant or a dictionary is not expanded for the sake of one item in each row.
        let ColumnData::List(lists) = args.columns[0].locate(0).0.data() else {
            bail!(Internal, "an array is not a list")
        };
        let mut picks = Vec::with_capacity(args.rows);
        for (row, &position) in positions.iter().enumerate() {
            let mut items = lists.range(args.columns[0].locate(row).1);
            let item =
                place_of(position, items.len()).try_into().ok().and_then(|place| items.nth(place));
            let is_error =
                item.is_none() && (must_exist || (position == 0 && zero == ZeroIndex::Fails));
            if is_error && args.columns.iter().all(|column| !column.is_null(row)) {
                return Err(error!(Data, "the array has no element {position}")
                    .with_hint("the first is 1, and the last -1"));
            }
            picks.push(item.map(|item| item as u32));
        }
        Ok(pick(&lists.items, &element, picks.into_iter()))
    })
}

/// Finishes a call with an array and two integers. `part` gives the places that they keep of an array
/// of some length, and may reach beyond it.
fn sliced(call: ScalarCall, part: fn(i64, i64, usize) -> Result<Range<i64>>) -> Result<Expr> {
    let call = call.takes(&[Array, Integer, Integer])?;
    let result = call.type_of(0).clone();
    call.allocating().columns(result, move |args| {
        let items = Items::of(&args.columns[0].with_nulls(any_null(&args.columns)));
        let [firsts, seconds] = [1, 2].map(|arg| args.columns[arg].ints());
        let mut keep = BooleanBufferBuilder::new(items.values.len());
        for row in (0..args.rows)
            .filter(|&row| items.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)))
        {
            let length = items.range(row).len();
            let kept = part(firsts[row], seconds[row], length)?;
            (0..length as i64).for_each(|place| keep.append(kept.contains(&place)));
        }
        Ok(items.kept(&keep.finish()).into_column())
    })
}

fn slice(call: ScalarCall) -> Result<Expr> {
    sliced(call.fallible(), |start, count, length| {
        if start == 0 || count < 0 {
            bail!(
                Data,
                "a slice starts at 1 or counts from the end, and its length cannot be negative"
            );
        }
        let first = place_of(start, length);
        Ok(if first < 0 { 0..0 } else { first..first.saturating_add(count) })
    })
}

fn list_slice(call: ScalarCall) -> Result<Expr> {
    sliced(call, |first, last, length| Ok(place_of(first, length)..place_of(last, length) + 1))
}

/// The items of an array's arrays, or the entries of its maps.
pub fn flattened(arrays: &Column) -> Column {
    let outer = Items::of(arrays);
    let inner = Items::of(&outer.values);
    let is_whole = |row| !outer.range(row).any(|array| outer.values.is_null(array));
    let whole = NullBuffer::new(BooleanBuffer::collect_bool(arrays.len(), is_whole));
    let offsets = outer.offsets.iter().map(|&array| inner.offsets[array as usize]).collect();
    Items { values: inner.values, offsets, nulls: Some(whole) }
        .into_column()
        .with_more_nulls(arrays.nulls())
}

fn flatten(call: ScalarCall) -> Result<Expr> {
    let call = call.takes(&[Array])?;
    match item_type(call.type_of(0)) {
        result @ DataType::Array(_) => call.columns(result, |args| Ok(flattened(&args.columns[0]))),
        _ => Err(call.expected(0, "an array of arrays")),
    }
}

pub fn concat(call: ScalarCall) -> Result<Expr> {
    let mut call = call.takes_many(1, &[Array])?;
    let result = unify_args(&mut call, "the arrays")?;
    call.allocating().columns(result.clone(), move |args| {
        Ok(flattened(&lists_of_length(
            interleave(&args.columns, &result, args.rows),
            args.columns.len(),
            args.rows,
        )))
    })
}

/// A field has the name of its column, or else its number.
fn arrays_zip(call: ScalarCall) -> Result<Expr> {
    let call = call.takes_many(1, &[Array])?;
    let types: Vec<_> = call.args.iter().map(|arg| item_type(&arg.data_type)).collect();
    let mut fields: Vec<StructField> = Vec::new();
    for (index, (arg, data_type)) in call.args.iter().zip(&types).enumerate() {
        let name = arg.as_column().map(|column| column.name.to_lowercase());
        let name = name.filter(|name| fields.iter().all(|earlier| earlier.name != *name));
        fields.push(StructField {
            name: name.unwrap_or_else(|| index.to_string()),
            data_type: data_type.clone(),
        });
    }
    call.allocating().columns(
        DataType::Array(DataType::Struct(fields.into()).into()),
        move |args| {
            let (rows, columns) = zipped(&args.columns, &types);
            Ok(rows.with_values(Column::new(ColumnData::Struct(columns.into()), None)))
        },
    )
}

fn array_mode(call: ScalarCall) -> Result<Expr> {
    let call = call.takes(&[Array])?;
    let result = item_type(call.type_of(0));
    call.on_elements(1, result.clone(), move |all| {
        let numbers = all.numbers();
        let mut counts = vec![0u32; numbers.len()];
        let commonest = |row| {
            let known = || all.of(0, row).filter(|&item| !all.values.is_null(item as usize));
            let number = |item: u32| numbers[item as usize] as usize;
            known().for_each(|item| counts[number(item)] = 0);
            known().for_each(|item| counts[number(item)] += 1);
            known().min_by_key(|&item| std::cmp::Reverse(counts[number(item)]))
        };
        pick(&all.values, &result, (0..all.args.rows).map(commonest))
    })
}
