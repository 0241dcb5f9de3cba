"""The shapes of the probes of Spark: every function that it shares with skep and that has one right answer.

hive_templates.py has the notation, and the functions that Spark took over from Hive.
"""

import re

import hive_templates

# Hive's functions that Spark lacks, and those that depend on Java or are random.
NOT_IN_SPARK = re.compile(
    r"^hex\(aes_encrypt|field\(|floor_year|index\(|mask_first_n|sort_array_by|create_union|reflect|trunc\({number"
)
UNIT = "<YEAR QUARTER MONTH WEEK DAY HOUR MINUTE SECOND MILLISECOND>"

SCALARS: list[tuple[int, str]] = [
    *((weight, shape) for weight, shape in hive_templates.SCALARS if not NOT_IN_SPARK.search(shape)),
    # Conditions and attempts
    (10, f"TRY_CAST({{primitive}} AS {hive_templates.TYPES})"),
    (10, "<try_add try_subtract try_multiply try_divide try_mod>({number}, {number})"),
    (3, "<ifnull equal_null>({primitive}, {primitive})"),
    (2, "nvl2({primitive}, {number}, {number})"),
    (3, "<isnan nullifzero zeroifnull>({number})"),
    (2, "nanvl({double}, {number})"),
    (2, "decode({small}, 1, {text}, NULL, {text}, {text})"),
    (1, "typeof({any})"),
    # Mathematics
    (8, "<sinh cosh tanh asinh acosh atanh cot sec csc expm1 log1p rint signum>({numeric})"),
    (3, "<atan2 hypot>({numeric}, {numeric})"),
    (3, "<ceil floor>({number}, {small!})"),
    (2, "<bit_count bitmap_bit_position bitmap_bucket_number>({integer})"),
    (2, "<bit_get getbit>({integer}, {int})"),
    (2, "{integer} <&lt&lt &gt&gt &gt&gt&gt> {small}"),
    (3, "width_bucket({number}, {small}, {number}, {small})"),
    (2, "<vector_cosine_similarity vector_inner_product vector_l2_distance>({floats}, {floats})"),
    (4, "<to_char to_varchar>({decimal}, {number_template!})"),
    (4, "<to_number try_to_number>({templated_number}, {number_template!})"),
    # Strings
    (5, "<len bit_length btrim quote url_encode url_decode try_url_decode luhn_check>({text})"),
    (2, "<is_valid_utf8 make_valid_utf8 validate_utf8 try_validate_utf8>({bytes})"),
    (3, "<left right>({text}, {small})"),
    (4, "<startswith endswith contains btrim ltrim rtrim replace position>({text}, {part})"),
    (2, "trim(<BOTH LEADING TRAILING> {part} FROM {text})"),
    (1, "position({part} IN {text})"),
    (2, "<lpad rpad>({text}, {small})"),
    (3, "overlay({text}, {part}, {small})"),
    (2, "overlay({text} PLACING {part} FROM {small} FOR {small})"),
    (3, "split_part({text}, {part}, {small})"),
    (3, "split({text}, {part}, {small})"),
    (1, "hex(char({int}))"),
    (1, "levenshtein({text}, {text}, {small})"),
    (1, "jaro_winkler_similarity({text}, {text})"),
    (2, "format_string({format!}, {primitive})"),
    (2, "{text} ILIKE {like}"),
    (2, "{text} LIKE <ANY ALL> ({like!}, {like!})"),
    (6, "<regexp regexp_like rlike regexp_count regexp_instr regexp_substr>({text}, {regex})"),
    (3, "regexp_extract_all({text}, {regex}, <0 0 1>)"),
    (2, "regexp_replace({text}, {regex}, '-', {small})"),
    (2, "mask({text})"),
    (3, "hex(<to_binary try_to_binary>(<{digits} {base64}>, <'hex' 'base64' 'utf-8'>))"),
    (4, "xxhash64({any})"),
    (1, "try_parse_url({url}, {url_part})"),
    (1, "hex(aes_encrypt({bytes}, {key}, 'ECB'))"),
    (1, "hex(aes_encrypt({bytes}, {key}, 'CBC', 'PKCS', '0123456789abcdef'))"),
    (1, "hex(aes_encrypt({bytes}, {key}, 'GCM', 'DEFAULT', '0123456789ab', {part}))"),
    (1, "randn({small!})"),
    (1, "hex(try_aes_decrypt({binary}, {key}))"),
    # Dates
    (6, "<dayofyear weekday dayname monthname unix_date to_timestamp try_to_timestamp try_to_date>({time})"),
    (3, "<unix_seconds unix_millis unix_micros>({timestamp})"),
    (3, "<timestamp_seconds timestamp_millis timestamp_micros date_from_unix_date>({int})"),
    (2, "<to_timestamp_ltz to_timestamp_ntz>({time_text})"),
    (6, "<to_timestamp try_to_timestamp to_date try_to_date>({time_and_pattern!})"),
    (5, "<date_part datepart>({part_of_time!}, {moment})"),
    (5, "date_trunc({part_of_time}, {time})"),
    (2, "dateadd({time}, {small})"),
    (2, "date_diff({time}, {time})"),
    (3, f"<timestampadd dateadd>({UNIT}, {{int}}, {{timestamp}})"),
    (4, f"<timestampdiff datediff>({UNIT}, {{moment}}, {{timestamp}})"),
    (1, "months_between({time}, {time}, false)"),
    (2, "{date} <+ -> {small}"),
    (2, "{interval} <* /> {number}"),
    (2, "make_date(<2020 1999 1900>, {small}, {int})"),
    (
        3,
        (
            "<make_timestamp make_timestamp_ltz make_timestamp_ntz try_make_timestamp try_make_timestamp_ltz "
            "try_make_timestamp_ntz>(2020, <1 2 12 13>, <1 29 31>, {small}, <0 59 60>, <0 7.25 60 61>)"
        ),
    ),
    (1, "make_dt_interval({small}, {int}, {small}, {decimal})"),
    (1, "make_ym_interval({small}, {int})"),
    (2, "convert_timezone({zone}, {zone}, {timestamp})"),
    (2, "time_bucket({interval!}, {timestamp})"),
    (2, "sequence({date}, {date}, INTERVAL <'7' '-9'> YEAR)"),
    # Documents
    (3, "<json_array_length json_object_keys>({json})"),
    (3, "to_json(named_struct('a', {any}))"),
    (5, "from_json({json}, <'a\\040INT' 'a\\040STRING,b\\040STRING' 'map&ltstring,string&gt' 'array&ltint&gt'>)"),
    # Collections
    (6, "<array_distinct array_compact array_max array_min array_size cardinality reverse array_sort>({array})"),
    (4, "<array_distinct array_compact array_max array_min array_size size sort_array array_sort>({ints})"),
    (6, "<array_union array_intersect array_except arrays_overlap concat>({ints}, {ints})"),
    (5, "<array_append array_prepend array_remove array_position array_contains>({ints}, {item})"),
    (4, "<element_at try_element_at get>({ints}, {small})"),
    (3, "array_insert({ints}, {small}, {item})"),
    (3, "slice({ints}, {small}, {small})"),
    (1, "sort_array({ints}, false)"),
    (1, "array_repeat({primitive}, {small})"),
    (2, "array_join({text_array}, {part})"),
    (1, "array_join({text_array}, {part}, {part})"),
    (1, "flatten(array({ints}, {ints}))"),
    (1, "arrays_zip({ints!}, {text_array!})"),
    (2, "sequence({small}, {small})"),
    (2, "sequence({small}, {small}, {small})"),
    (2, "<element_at try_element_at map_contains_key>({counts}, <'a' 'c' 'z'>)"),
    (1, "map_entries({map})"),
    (1, "map_concat({counts}, {counts})"),
    (2, "map_from_arrays({ints}, {ints})"),
    (1, "map_from_entries(array({struct!}, {struct!}))"),
    # Lambdas
    (3, "<transform filter exists forall>({ints}, x -> x <= &gt !=> {item})"),
    (1, "<transform filter>({ints}, (x, i) -> x > i)"),
    (2, "<aggregate reduce>({ints}, {item}, (total, x) -> total + x, total -> total * 2)"),
    (2, "zip_with({ints}, {ints}, (x, y) -> coalesce(x, 0) - y)"),
    (1, "array_sort({ints}, (x, y) -> coalesce(y, 0) - coalesce(x, 0))"),
    (2, "<map_filter transform_values>({counts}, (k, v) -> v > {item})"),
    (1, "transform_keys({counts}, (k, v) -> v % 2)"),
    (1, "map_zip_with({counts}, {counts}, (k, x, y) -> concat(k, x, y))"),
]

AGGREGATES: list[tuple[int, str]] = [
    *(shape for shape in hive_templates.AGGREGATES if "histogram" not in shape[1]),
    (3, "<mean median skewness kurtosis try_sum try_avg bit_and bit_or bit_xor approx_count_distinct>({series})"),
    (1, "<bool_and bool_or every some any count_if>({series} IS NULL)"),
    (1, "<first last first_value last_value any_value>({series}, <true false>)"),
    (1, "mode({series}, true)"),
    (1, "<max_by min_by>({series}, «1¦5¦NULL¦3¦2»)"),
    (1, "sort_array(array_agg({series}))"),
    (1, "sort_array(collect_union(array({series})))"),
    (1, "approx_percentile({series}, {fraction!})"),
    (1, "<percentile_cont percentile_disc>(<0 0.25 0.5 1>) WITHIN GROUP (ORDER BY {series} <ASC DESC>)"),
    (1, "<listagg string_agg>({series}, '-') WITHIN GROUP (ORDER BY «1¦5¦4¦3¦2»)"),
]
