//! Which of skep's functions each Hive has. Any other is skep's own.

use crate::base::dialect::{Dialect, Feature};
use crate::base::error::Result;

const IN_EVERY_HIVE: &str = "\
    abs acos add_months aes_decrypt aes_encrypt array array_contains ascii asin assert_true atan \
    avg base64 bigint bin binary boolean bround cbrt ceil ceiling char_length character_length \
    chr coalesce collect_list collect_set concat concat_ws context_ngrams conv corr cos count \
    covar_pop covar_samp crc32 create_union cume_dist current_database current_date \
    current_timestamp current_user date date_add date_format date_sub datediff day dayofmonth \
    dayofweek decode degrees dense_rank double e elt encode exp explode extract_union factorial \
    field find_in_set first_value float floor floor_day floor_hour floor_minute floor_month \
    floor_quarter floor_second floor_week floor_year format_number from_unixtime \
    from_utc_timestamp get_json_object greatest hash hex histogram_numeric hour if index initcap \
    inline instr int interval_day_time interval_year_month isnotnull isnull java_method \
    json_tuple lag last_day last_value lcase lead least length levenshtein like ln locate log \
    log10 log2 logged_in_user lower lpad ltrim map map_keys map_values mask mask_first_n \
    mask_hash mask_last_n mask_show_first_n mask_show_last_n max md5 min minute mod month \
    months_between named_struct negative next_day ngrams ntile nullif nvl octet_length parse_url \
    parse_url_tuple percent_rank percentile percentile_approx pi pmod posexplode positive pow \
    power printf quarter radians rand rank reflect reflect2 regexp regexp_extract regexp_replace \
    regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy \
    repeat replace replicate_rows reverse rlike round row_number rpad rtrim second sentences sha \
    sha1 sha2 shiftleft shiftright shiftrightunsigned sign sin size smallint sort_array \
    sort_array_by soundex space split sqrt stack std stddev stddev_pop stddev_samp str_to_map \
    string struct substr substring substring_index sum tan timestamp tinyint to_date \
    to_unix_timestamp to_utc_timestamp translate trim trunc ucase unbase64 unhex unix_timestamp \
    upper uuid var_pop var_samp variance version weekofyear xpath xpath_boolean xpath_double \
    xpath_float xpath_int xpath_long xpath_number xpath_short xpath_string year";

const SINCE_HIVE_4: &str = "\
    approx_distinct array_append array_distinct array_except array_intersect array_join \
    array_max array_min array_position array_remove array_slice array_union cosh current_catalog \
    current_schema datetime_legacy_hybrid_calendar isfalse isnotfalse isnottrue istrue json_read \
    mid murmur_hash percentile_cont percentile_disc position quote sinh tanh to_epoch_milli \
    tumbling_window typeof width_bucket";

/// Fails if the imitated engine has no built-in function of this name.
pub fn check_name(name: &str, dialect: Dialect) -> Result<()> {
    const WHAT: &str = "this function";
    let is_in = |list: &str| list.split(' ').any(|known| known == name);
    if !dialect.refusals.refuses(Feature::Extension(WHAT)) || is_in(IN_EVERY_HIVE) {
        return Ok(());
    }
    let feature =
        if is_in(SINCE_HIVE_4) { Feature::SinceHive4(WHAT) } else { Feature::Extension(WHAT) };
    dialect.refusals.check(feature).map_err(|error| error.context(name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::function_kind;

    #[test]
    fn skep_has_every_listed_function() {
        for name in IN_EVERY_HIVE.split(' ').chain(SINCE_HIVE_4.split(' ')) {
            assert!(function_kind(name).is_some(), "{name}");
        }
    }
}
