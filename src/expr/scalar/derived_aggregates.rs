//! Aggregates that are defined by others. Each of those is given the call's DISTINCT, FILTER, ORDER BY
//! and OVER.

use super::{Builtin, defined};

pub const FUNCTIONS: &[Builtin] = &[
    defined(&["first", "arbitrary"], "first(x[, ignore_nulls] [ORDER BY key, ...])", "The first value, even if it is NULL. Without ORDER BY, the first to arrive.", &["x => any_value(named_struct('v', x)).v", "x, skips => any_value(if(skips AND x IS NULL, NULL, named_struct('v', x))).v"]).aggregate(),
    defined(&["last"], "last(x[, ignore_nulls] [ORDER BY key, ...])", "The last value, even if it is NULL.", &["x => last_known(named_struct('v', x)).v", "x, skips => last_known(if(skips AND x IS NULL, NULL, named_struct('v', x))).v"]).aggregate(),
    defined(&["first_in_order"], "first_in_order(x[, ignore_nulls] ORDER BY key, ...)", "What `first` is when it has ORDER BY.", &["x => get(collect_list(named_struct('v', x)), 0).v", "x, skips => get(collect_list(if(skips AND x IS NULL, NULL, named_struct('v', x))), 0).v"]).aggregate(),
    defined(&["last_in_order"], "last_in_order(x[, ignore_nulls] ORDER BY key, ...)", "What `last` is when it has ORDER BY.", &["x => list_extract(collect_list(named_struct('v', x)), -1).v", "x, skips => list_extract(collect_list(if(skips AND x IS NULL, NULL, named_struct('v', x))), -1).v"]).aggregate(),
    defined(&["mode"], "mode(x), mode() WITHIN GROUP (ORDER BY x)", "The commonest value. Of several, the first; with `mode(x, true)`, the least.", &["x => array_mode(collect_list(x))", "x, least:boolean => array_mode(sort_array(collect_list(x)))"]).aggregate(),
    defined(&["quantile_disc", "quantile"], "quantile_disc(x, p | array(p, ...))", "The first value by which a share `p` of the values is reached, in the type of `x`.", &["x, ps:array => if(count(x) > 0, transform(ps, p -> array_quantile(collect_list(x), p)), NULL)", "x, p => array_quantile(collect_list(x), p)"]).aggregate(),
    defined(&["group_concat"], "group_concat(s[, separator] [ORDER BY key, ...])", "`string_agg`, by default with commas.", &["s => string_agg(s, ',')", "s, separator => string_agg(s, separator)"]).aggregate(),
    defined(&["product"], "product(x)", "The product, as a DOUBLE.", &["x double => if(count(x) > 0, aggregate(collect_list(x), 1D, (a, b) -> a * b), NULL)"]).aggregate(),
    defined(&["geomean", "geometric_mean"], "geomean(x)", "The geometric mean of the positive values.", &["x => exp(avg(ln(x)))"]).aggregate(),
    defined(&["collect_union"], "collect_union(array)", "The distinct elements of all the arrays that are not NULL.", &["a:array => array_distinct(array_compact(flatten(collect_list(a))))"]).aggregate(),
    defined(&["try_sum"], "try_sum(x)", "`sum`, or NULL if that overflows.", &["x:integer => try_cast(sum(cast(x AS decimal(20))) AS bigint)", "x:decimal => counting_losses(sum(x))", "x => sum(x)"]).aggregate(),
    defined(&["try_avg"], "try_avg(x)", "`avg`, or NULL if that overflows.", &["x:decimal => counting_losses(avg(x))", "x => avg(x)"]).aggregate(),
];
