//! What to write in place of the functions of other engines that skep lacks.

/// Some names, with a space between them, and the advice for each.
const ADVICE: &[(&str, &str)] = &[
    ("iif iff", "write if(condition, a, b)"),
    ("getdate sysdate systimestamp getutcdate clock_timestamp", "write current_timestamp()"),
    ("top", "write LIMIT at the end of the query"),
    ("identifier", "write the name itself, or a variable such as ${name}"),
    ("from_csv to_csv", "write split(s, ',') or concat_ws(',', ...)"),
    ("charindex", "write locate(part, s)"),
    ("datalength", "write octet_length(s)"),
    ("stuff", "write overlay(s, part, start, length)"),
    ("convert try_convert safe_cast", "write CAST(x AS type), or TRY_CAST"),
    ("safe_divide div0", "write a / b, which is NULL if b is 0"),
    ("isnumeric isdate", "write TRY_CAST(s AS type) IS NOT NULL"),
    ("eomonth", "write last_day(date)"),
    ("datename", "write dayname(date), monthname(date) or date_format(date, pattern)"),
    ("age", "write a - b for an interval, or timestampdiff('year', b, a)"),
    (
        "str_to_date parse_date parse_datetime parse_timestamp date_parse",
        "write strptime(s, '%Y-%m-%d'), with the string first",
    ),
    ("format_date format_timestamp format_datetime", "write strftime(time, '%Y-%m-%d')"),
    ("timestamp_trunc datetime_trunc", "write date_trunc(unit, time)"),
    ("date_bin", "write time_bucket(width, time, origin)"),
    ("julianday julian", "write unix_date(date), which counts from 1970"),
    (
        "make_interval try_make_interval",
        "an interval has either months or days: write make_ym_interval or make_dt_interval",
    ),
    ("window session_window window_time", "group by time_bucket(width, time)"),
    (
        "make_time to_time try_to_time current_time localtime time time_diff time_trunc",
        "there is no TIME type: write date_format(time, 'HH:mm:ss'), or use an interval",
    ),
    ("format", "write printf('%s', x) or format_number(x, digits)"),
    ("strip_accents unaccent", "write translate(s, from, to)"),
    ("histogram", "write count(*) with GROUP BY, or histogram_numeric(x, bins)"),
    ("approx_top_k", "write count(*) with GROUP BY, ORDER BY and LIMIT"),
    ("mad entropy", "compute it with median or count in a subquery"),
    (
        "json_object json_build_object object_construct",
        "write to_json(named_struct(name, value, ...))",
    ),
    ("json_array json_build_array", "write to_json(array(a, ...))"),
    ("json_agg json_group_array", "write to_json(collect_list(x))"),
    ("json_each json_array_elements", "write explode(from_json(json, 'array<string>'))"),
    (
        "parse_json try_parse_json variant_get try_variant_get",
        "there is no VARIANT type: keep JSON as a string, and write get_json_object or from_json",
    ),
    ("schema_of_json schema_of_csv", "write the type out; DESCRIBE 'file' shows that of a file"),
    ("from_xml to_xml", "write xpath_string(xml, path)"),
    ("generate_subscripts", "write posexplode(array)"),
    ("struct_extract", "write value.field"),
    ("pg_typeof", "write typeof(x)"),
    ("nextval", "write row_number() OVER (), or uuid()"),
    ("hll_sketch_agg hll_sketch_estimate theta_sketch_agg", "write approx_count_distinct(x)"),
    ("collate collation", "strings compare by their bytes: write lower(s) to ignore case"),
    ("bar", "write repeat('█', n), or use .chart in the shell"),
];

pub fn advice(name: &str) -> Option<&'static str> {
    let is_named = |(names, _): &&(&str, &str)| names.split(' ').any(|known| known == name);
    ADVICE.iter().find(is_named).map(|(_, advice)| *advice)
}
