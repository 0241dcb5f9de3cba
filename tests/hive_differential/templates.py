"""The shapes of the probes: every built-in function, operator and cast of Hive 2.3 that has one right answer.

`{pool}` is a hole for a value from that pool of values.py. `{pool!}` must be a constant of just that pool.
`{series}` is a column of several rows. `<a b>` is one of the words between the brackets.
"""

TYPES = (
    "<BOOLEAN TINYINT SMALLINT INT BIGINT FLOAT DOUBLE DECIMAL DECIMAL(5,2) DECIMAL(38,10) "
    "STRING VARCHAR(3) CHAR(4) DATE TIMESTAMP>"
)
COMPARISON = "<= != &lt &lt= &gt &gt= &lt=&gt>"

# Each template has a weight: how many probes it gets, relative to the others.
# fmt: off
SCALARS: list[tuple[int, str]] = [
    # Casts
    (30, f"CAST({{primitive}} AS {TYPES})"), (8, f"CAST({{number_text}} AS {TYPES})"), (6, f"CAST({{number}} AS {TYPES})"),
    (4, "CAST({time_text} AS <DATE TIMESTAMP>)"), (1, "hex(CAST({primitive} AS BINARY))"), (1, "CAST({interval} AS STRING)"),
    (1, "<int bigint double float string boolean smallint tinyint date timestamp>({primitive})"),
    # Operators
    (40, "{numeric} <+ - * / %> {numeric}"), (8, "{integer} <+ - * DIV %> {integer}"), (8, "{decimal} <+ - * / %> {decimal}"),
    (5, "concat({number} <+ - * /> {number}, '')"), (2, "<- + ~>({numeric})"), (4, "{integer} <& | ^> {integer}"),
    (20, f"{{numeric}} {COMPARISON} {{numeric}}"), (10, f"{{primitive}} {COMPARISON} {{primitive}}"),
    (5, f"{{text}} {COMPARISON} {{text}}"), (8, f"{{time}} {COMPARISON} {{moment}}"),
    (4, "{numeric} BETWEEN {number} AND {number}"), (2, "{moment} BETWEEN {time} AND {time}"),
    (4, "{numeric} IN ({number!}, {numeric!})"), (2, "{text} NOT IN ({text!}, {text!})"), (1, "{moment} IN ({time!})"),
    (1, "{boolean} <AND OR> {boolean}"), (1, "NOT {boolean}"), (1, "{any} IS NULL"), (1, "<isnull isnotnull>({any})"),
    (4, "{moment} <+ -> {interval}"), (1, "{moment} - {moment}"), (1, "{interval} <+ - = &lt> {interval}"), (2, "{text} || {primitive}"),
    (6, "{text} LIKE {like}"), (8, "{text} <RLIKE REGEXP> {regex}"),
    # Conditions
    (8, "if({boolean}, {primitive}, {primitive})"), (8, "<coalesce nvl>({primitive}, {primitive})"),
    (3, "coalesce({number}, {number}, {number})"), (5, "CASE WHEN {boolean} THEN {primitive} ELSE {primitive} END"),
    (3, "CASE {numeric} WHEN {number} THEN {text} ELSE {text} END"), (3, "nullif({numeric}, {number})"), (1, "nullif({text}, {text})"),
    (6, "<greatest least>({numeric}, {numeric})"), (3, "<greatest least>({primitive}, {primitive})"), (2, "<greatest least>({text}, {text}, {text})"),
    (2, "field({primitive}, {primitive}, {primitive})"), (1, "field({small}, {small}, {small})"), (1, "assert_true({boolean})"),
    # Mathematics
    (6, "<abs negative positive sign>({numeric})"), (6, "<floor ceil ceiling round bround>({numeric})"),
    (12, "<round bround>({numeric}, {small!})"), (1, "round({number}, {small})"), (2, "trunc({number}, {small!})"), (1, "trunc({number})"),
    (12, "<sqrt cbrt exp ln log log2 log10 sin cos tan asin acos atan degrees radians>({numeric})"),
    (5, "<pow power log>({numeric}, {numeric})"), (6, "<pmod mod>({numeric}, {numeric})"), (1, "factorial({int})"), (1, "<pi e>() * {number}"),
    (3, "<shiftleft shiftright shiftrightunsigned>({integer}, {int})"), (2, "<bin hex>({integer})"), (4, "conv({digits}, {radix}, {radix})"),
    (6, "format_number({number}, {small})"), (4, "format_number({number}, {number_pattern!})"), (8, "printf({format}, {primitive})"),
    (1, "printf({format}, {integer}, {text})"),
    # Strings
    (4, "<length char_length character_length octet_length>({bytes})"),
    (10, "<upper ucase lower lcase initcap reverse trim ltrim rtrim ascii soundex>({text})"),
    (5, "<substr substring>({text}, {int})"), (8, "substr({text}, {small}, {int})"), (1, "hex(substr({binary}, {small}, {small}))"),
    (4, "substring_index({text}, {part}, {small})"), (5, "concat({primitive}, {primitive})"), (3, "concat_ws({part}, {text}, {text})"),
    (2, "concat_ws({part}, {text_array}, {text})"), (6, "<lpad rpad>({text}, {small}, {part})"), (2, "repeat({text}, {small})"),
    (1, "space({small})"), (3, "replace({text}, {part}, {part})"), (3, "translate({text}, {part}, {part})"), (3, "instr({text}, {part})"),
    (2, "locate({part}, {text})"), (3, "locate({part}, {text}, {small})"), (2, "find_in_set({part}, {text})"),
    (2, "elt({small}, {primitive}, {text})"), (1, "hex(chr({number}))"), (2, "levenshtein({text}, {text})"), (2, "sentences({text})"),
    (8, "regexp_replace({text}, {regex}, {replacement})"), (6, "regexp_extract({text}, {regex}, <0 0 1 2 -1>)"),
    (1, "regexp_extract({text}, {regex})"), (6, "split({text}, {regex})"), (1, "str_to_map({text})"), (3, "str_to_map({text}, {part}, {part})"),
    (2, "<mask mask_hash mask_first_n mask_last_n mask_show_first_n mask_show_last_n>({primitive})"),
    (2, "<mask_first_n mask_last_n mask_show_first_n mask_show_last_n>({text}, {small!})"), (1, "mask({text}, {mask!}, {mask!}, {mask!})"),
    # Encodings and hashes
    (4, "<md5 sha sha1 crc32 hex>({bytes})"), (1, "sha2({bytes}, {bits!})"), (4, "hash({any})"), (2, "hash({primitive}, {primitive})"),
    (1, "hex(unhex({digits}))"), (1, "base64({binary})"), (1, "hex(unbase64({base64}))"), (2, "hex(encode({text}, {charset}))"),
    (1, "decode({binary}, {charset})"), (1, "hex(aes_encrypt({bytes}, {key}))"), (1, "hex(aes_decrypt(aes_encrypt({bytes}, {key!}), {key}))"),
    # Dates
    (16, "<year quarter month day dayofmonth dayofweek weekofyear hour minute second to_date last_day>({time})"),
    (1, "<year month day hour minute second>({interval})"), (2, "extract(<year quarter month week day dayofweek hour minute second> FROM {time})"),
    (7, "<date_add date_sub add_months>({time}, {small})"), (3, "<date_add date_sub add_months>({time}, {int})"), (6, "datediff({time}, {time})"),
    (6, "months_between({time}, {time})"), (3, "next_day({time}, {weekday})"), (4, "trunc({time}, {unit})"),
    (12, "date_format({time}, {time_pattern!})"), (1, "date_format({time}, {time_pattern})"),
    (2, "from_unixtime({unix_time})"), (8, "from_unixtime({unix_time}, {time_pattern})"), (3, "<unix_timestamp to_unix_timestamp>({time})"),
    (8, "unix_timestamp({time}, {time_pattern})"), (3, "unix_timestamp({time_and_pattern!})"),
    (7, "<from_utc_timestamp to_utc_timestamp>({time}, {zone})"), (1, "from_utc_timestamp({number}, {zone})"),
    (2, "<floor_year floor_quarter floor_month floor_week floor_day floor_hour floor_minute floor_second>({timestamp})"),
    # Documents
    (24, "get_json_object({json}, {json_path})"), (5, "parse_url({url}, {url_part})"), (2, "parse_url({url}, 'QUERY', <'k' 'q' 'x' 'y' 'k.' ''>)"),
    (6, "<xpath xpath_string xpath_boolean xpath_double xpath_number xpath_float xpath_long xpath_int xpath_short>({xml}, {xpath})"),
    # Collections
    (4, "array({primitive}, {primitive})"), (3, "map({primitive}, {primitive}, {primitive}, {primitive})"), (1, "struct({any}, {any})"),
    (1, "named_struct('a', {any}).a"), (1, "<size sort_array>({array})"), (1, "<size map_keys map_values>({map})"),
    (2, "{array!}[{small}]"), (1, "index({array}, {small})"), (2, "{map!}[<'a' 'z' 1 2L '1' 1.5 NULL>]"),
    (3, "array_contains({array}, <'a' '' 1 5L 2.5D 1.5 true NULL>)"), (1, "array_contains({text_array}, {text})"),
    (1, "sort_array_by(array({struct!}, {struct!}), <'a' 'b'>, <'ASC' 'desc'>)"),
    (1, "extract_union(create_union(<0 1>, {primitive}, {text}))"),
    # Java
    (3, "<reflect java_method>('java.lang.Math', <'abs' 'floor' 'ceil' 'round' 'sqrt' 'signum' 'rint'>, {number!})"),
    (2, "reflect('java.lang.Math', <'max' 'min' 'floorMod' 'floorDiv'>, {integer!}, {integer!})"),
    (1, "reflect('java.lang.String', 'valueOf', {number!})"), (1, "reflect('java.net.URLEncoder', 'encode', {text!}, {charset!})"),
    (1, "reflect('java.net.URLDecoder', 'decode', <{url!} {text!} '%E4%B8%AD+%ff'>, {charset!})"),
    (1, "reflect('java.lang.Integer', <'toHexString' 'toBinaryString' 'bitCount' 'toString'>, {int!})"),
    (2, "reflect(<'java.lang.Integer' 'java.lang.Long' 'java.lang.Double'>, 'valueOf', {number_text})"),
    (1, "reflect('org.apache.commons.codec.digest.DigestUtils', <'md5Hex' 'sha1Hex' 'sha256Hex' 'sha512Hex'>, {text!})"),
    (3, "reflect('org.apache.commons.lang.StringUtils', <'isBlank' 'isEmpty' 'isNumeric' 'isAlpha' 'capitalize' 'reverse' 'trimToNull' "
        "'strip' 'deleteWhitespace' 'swapCase' 'defaultString'>, {text!})"),
    (3, "reflect('org.apache.commons.lang3.StringUtils', <'substringBefore' 'substringAfter' 'substringBeforeLast' 'substringAfterLast' "
        "'countMatches' 'removeStart' 'removeEnd' 'stripStart' 'stripEnd' 'contains' 'equalsIgnoreCase'>, {text!}, {part!})"),
    (2, "reflect2({text!}, <'length' 'trim' 'toUpperCase' 'isEmpty' 'hashCode'>)"),
    (2, "reflect2({text!}, <'indexOf' 'lastIndexOf' 'startsWith' 'endsWith' 'concat' 'compareTo'>, {part!})"),
    (1, "reflect2({text!}, 'substring', {small!})"), (1, "reflect2({integer!}, <'intValue' 'doubleValue' 'toString' 'byteValue'>)"),
]

AGGREGATES: list[tuple[int, str]] = [
    (4, "<count sum avg min max variance var_pop var_samp std stddev stddev_pop stddev_samp>({series})"),
    (1, "sort_array(<collect_list collect_set>({series}))"), (1, "<percentile percentile_approx>({series}, {fraction!})"),
    (8, "<corr covar_pop covar_samp regr_count regr_avgx regr_avgy regr_slope regr_intercept regr_r2 regr_sxx regr_syy regr_sxy>"
        "({series}, {series})"),
    (1, "histogram_numeric({series}, <5 8>)"),
]

TABLE_FUNCTIONS: list[tuple[int, str]] = [
    (2, "json_tuple({json}, {json_key}, 'a', 'b')"), (1, "parse_url_tuple({url}, {url_part}, 'QUERY:k')"),
    (1, "<explode posexplode>(<{array} {map}>)"), (1, "stack(2, {small}, {text}, {small}, {text})"), (1, "inline(array({struct}, {struct}))"),
]
# fmt: on
