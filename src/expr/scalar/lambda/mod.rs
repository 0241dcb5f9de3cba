//! The functions that take lambdas. Each calls its lambda on the elements of a whole batch at once.

mod each;
mod fold;
mod maps;
mod sort;

use super::{Builtin, function};

pub const FUNCTIONS: &[Builtin] = &[
    function(
        &["transform"],
        "transform(array, x -> y)",
        "An array of `y` for each element. With `(x, i)`, `i` counts from 0.",
        |call| each::transform(call, 0),
    ),
    function(
        &["list_transform", "list_apply", "array_transform", "array_apply", "apply"],
        "list_transform(array, x -> y)",
        "Like `transform`, but `i` counts from 1.",
        |call| each::transform(call, 1),
    ),
    function(
        &["filter"],
        "filter(array, x -> condition)",
        "The elements that meet the condition. With `(x, i)`, `i` counts from 0.",
        |call| each::filter(call, 0),
    ),
    function(
        &["list_filter", "array_filter"],
        "list_filter(array, x -> condition)",
        "Like `filter`, but `i` counts from 1.",
        |call| each::filter(call, 1),
    ),
    function(
        &["exists"],
        "exists(array, x -> condition)",
        "The OR of the condition over the elements.",
        |call| each::any_is(call, true),
    ),
    function(
        &["forall"],
        "forall(array, x -> condition)",
        "The AND of the condition over the elements.",
        |call| each::any_is(call, false),
    ),
    function(
        &["aggregate", "reduce", "list_reduce", "array_reduce"],
        "aggregate(array[, start], (total, x) -> total[, total -> result])",
        "Folds the elements into one value. Without `start`, it begins with the first element.",
        fold::aggregate,
    ),
    function(
        &["zip_with"],
        "zip_with(a, b, (x, y) -> z)",
        "An array of `z` for each pair of elements. The shorter array is padded with NULLs.",
        each::zip_with,
    ),
    function(
        &["array_sort"],
        "array_sort(array[, (a, b) -> order])",
        "Sorted so that `a` is before `b` if `order` is negative; or else as by `sort_array`.",
        sort::array_sort,
    ),
    function(
        &["transform_keys"],
        "transform_keys(map, (k, v) -> key)",
        "The map with new keys.",
        maps::transform_keys,
    ),
    function(
        &["transform_values"],
        "transform_values(map, (k, v) -> value)",
        "The map with new values.",
        maps::transform_values,
    ),
    function(
        &["map_filter"],
        "map_filter(map, (k, v) -> condition)",
        "The entries that meet the condition.",
        maps::filter,
    ),
    function(
        &["map_zip_with"],
        "map_zip_with(a, b, (k, x, y) -> value)",
        "A map with the keys of both. A value that one lacks is NULL.",
        maps::zip_with,
    ),
];
