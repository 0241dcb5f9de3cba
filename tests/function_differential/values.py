"""The arguments that probes are made of: pools of SQL constants, ordinary and ugly."""

from collections.abc import Callable
from random import Random


def quoted(text: str) -> str:
    """A HiveQL string. `${` is broken up so that neither engine takes it for a variable."""
    escapes = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t", ";": "\\073"}
    return "'" + "".join(escapes.get(character, character) for character in text).replace("${", "$\\{") + "'"


def strings(*texts: str) -> list[str]:
    return [quoted(text) for text in texts]


def words(text: str) -> list[str]:
    return strings(*text.split())


def casts(type_name: str, *values: str) -> list[str]:
    return [f"CAST({value} AS {type_name})" for value in values]


SMALL = ["0", "1", "2", "3", "4", "5", "7", "10", "-1", "-2", "-3", "-7", "2Y", "3S"]
INT = [
    *SMALL,
    "12",
    "31",
    "64",
    "100",
    "255",
    "-128",
    "1000",
    "65536",
    "1234567",
    "2147483647",
    "-2147483647",
    "127Y",
    "-127Y",
    "32767S",
    *casts("INT", "-2147483648L", "NULL"),
]
INTEGER = [
    *INT,
    "0L",
    "5L",
    "-9L",
    "3000000000",
    "9007199254740993",
    "9223372036854775807",
    "-9223372036854775807",
    *casts("BIGINT", "NULL"),
]
DOUBLE = [
    "0D",
    "1D",
    "-1D",
    "0.5D",
    "2.5D",
    "-2.5D",
    "3.5D",
    "0.1D",
    "2.675D",
    "1.005D",
    "-0.4D",
    "123456.789D",
    "1e7",
    "1e-4",
    "1e10",
    "-1e19",
    "1e300",
    "1e-300",
    "99.995D",
    *casts("DOUBLE", "'NaN'", "'Infinity'", "'-Infinity'", "NULL"),
    *casts("FLOAT", "0.1", "2.675", "-1.5", "16777217", "1e20", "100", "NULL"),
]
DECIMAL = [
    "1.5",
    "-2.5",
    "0.05",
    "1.50",
    "100.0",
    "0.0",
    "12345.678",
    "-0.001",
    "7BD",
    "99999999999999999999",
    *casts("DECIMAL(10,4)", "1.5", "0", "-123.4567", "100", "NULL"),
    *casts("DECIMAL(5,2)", "999.99", "-0.5", "2.25"),
    *casts("DECIMAL(18,0)", "123456789012345678"),
    *casts("DECIMAL(38,18)", "1.000000000000000001", "-12345678901234567890.5"),
    *casts("DECIMAL(38,0)", "'" + "9" * 38 + "'"),
    *casts("DECIMAL(38,38)", "0.25"),
]
NUMBER_TEXT = [
    *words(
        "0 1 12 -7 +5 007 1.5 -2.50 12. .5 . - 1e2 1E-2 1e 12a 1,000 0x1F 1d 2.5f 1L NaN Infinity -Infinity "
        "inf 128 3000000000 9223372036854775808 1e400 0.000001 １２ true 1.2.3 --1"
    ),
    *strings("", " ", " 12 ", "12 ", "\t3", "1 2", "4\n", " 1.5"),
]
TEXT = [
    *words(
        "a abc ABC Hello a,b,,c, a.b.c aXbXc aaa k1:v1,k2:v2 a=1&b=2 o'neil x_y% 100% a\\b é Ünïcödé straße "
        "北京市 a😀b İi null NULL 12 -3.5 a1B2-c3 Robert Tymczak"
    ),
    *strings("", " ", "  pad  ", "hello world", "two  Spaces here", "tab\there", "line\n", "a\r\nb", "\u00a0x\u3000"),
    *casts("STRING", "NULL"),
    *casts("VARCHAR(5)", "'abc'", "'ab '", "''"),
    *casts("CHAR(5)", "'abc'", "'a b'"),
]
PART = [*words("a b c X , . ab aa l é 京 😀 % _ \\ : = 1 lo abc"), *strings("", " ", "  "), *casts("STRING", "NULL")]
BINARY = [*casts("BINARY", "'abc'", "''", "'é1'", "'12'", "NULL"), "unhex('00FF80')"]
BOOLEAN = ["true", "false", *casts("BOOLEAN", "NULL")]
DATE = [
    *(
        f"DATE '{day}'"
        for day in (
            "2021-05-17",
            "2020-02-29",
            "2019-12-30",
            "2021-01-31",
            "1970-01-01",
            "1969-12-31",
            "1900-03-01",
            "2038-01-19",
        )
    ),
    *casts("DATE", "NULL"),
]
TIMESTAMP = [
    *(
        f"TIMESTAMP '{time}'"
        for time in (
            "2021-05-17 10:11:12",
            "2020-02-29 23:59:59.999",
            "2021-01-03 00:00:00",
            "1970-01-01 00:00:01.5",
            "1969-12-31 12:00:00",
            "2021-03-14 02:30:00",
            "2021-11-07 01:30:00.123456789",
        )
    ),
    *casts("TIMESTAMP", "NULL"),
]
TIME_TEXT = [
    *words(
        "2021-05-17 2021-5-7 2020-02-29 2021-02-28 2021-02-30 2021-04-31 2021-13-01 2021-00-10 2021-01-32 "
        "2021-12-31 2016-01-01 20210517 2021/05/17 17-05-2021 21-05-17 2021-05 2021 2021-05-17T10:11:12 "
        "2021-05-17T10:11:12Z 2021-05-17x 2021-005-017 10:11:12 25:61:61 10:11 abc 0000-00-00 9999-12-31 "
        "0001-01-01 1900-01-01"
    ),
    *strings(
        "",
        " 2021-05-17",
        "2021-05-17 ",
        "2021-05-17 10:11:12",
        "2021-05-17 10:11",
        "2021-05-17 10",
        "2021-5-7 1:2:3",
        "2021-01-31 23:59:59.5",
        "2021-05-17 10:11:12.123456789",
        "2021-05-17 24:00:00",
        "2021-05-17 10:11:12.1234567891",
        "2021-05-17 10:61:61",
        "2021-05-17 10:11:12+08:00",
        "2021-05-17  10:11:12",
        "2021-05-17 10:11:12 PM",
        "2021-02-30 10:00:00",
        "2021-05-17 10:11:12.",
        "0000-00-00 00:00:00",
        "1969-12-31 23:59:59",
    ),
    *casts("STRING", "NULL"),
    *casts("VARCHAR(20)", "'2021-05-17'"),
    *casts("CHAR(12)", "'2021-05-17'"),
]
INTERVAL = [
    "INTERVAL '1' DAY",
    "INTERVAL '-36' HOUR",
    "INTERVAL '90' MINUTE",
    "INTERVAL '1.5' SECOND",
    "INTERVAL '1' MONTH",
    "INTERVAL '-1' YEAR",
    "INTERVAL '1-2' YEAR TO MONTH",
    "INTERVAL '3 04:05:06.7' DAY TO SECOND",
]
TIME_PATTERN = [
    *words(
        "yyyy-MM-dd yyyyMMdd yyyyMMddHHmmss yyyy/MM/dd dd/MM/yy MM/dd/yyyy yyyy-MM yyyy yyyymmdd YYYY-MM-dd "
        "y-M-d yy HH:mm:ss H:m hh:mm kk:KK D DDD F u uu w ww W E EEEE MMM MMMM MMMMM LLL G a S SS SSS SSSSSS "
        "z zzzz Z X XX XXX XXXX yyyy-ww yyyy-DD yyyyy Q e %Y-%m-%d yyyy年MM月dd日 'T 'at'HH'' "
        "yyyy-MM-dd'T'HH:mm:ss yyyy-MM-dd'T'HH:mm:ssXXX yyyy-MM-dd'T'HH:mm:ss.SSS'Z'"
    ),
    *strings(
        "",
        "yyyy-MM-dd HH:mm:ss",
        "yyyy-MM-dd HH:mm:ss.SSS",
        "yyyy-MM-dd hh:mm:ss a",
        "EEE, d MMM yyyy",
        "dd/MMM/yyyy:HH:mm:ss Z",
        "yyyy-MM-dd HH",
    ),
]
# Text with the pattern that it was written for, or nearly.
TIME_AND_PATTERN = [
    f"{quoted(text)}, {quoted(pattern)}"
    for texts, patterns in [
        (
            ["20210517", "2021517", "20211345", "202105", "2021051710", " 20210517", "-2021051"],
            ["yyyyMMdd", "yyyyMM", "yyMMdd", "yyyyMMddHH", "yyyyDDD"],
        ),
        (
            ["17/05/99", "17/05/21", "5/17/2015", "1/2/3", "31/02/20", "17/ 5/21", "-1/05/2021"],
            ["dd/MM/yy", "MM/dd/yyyy", "d/M/y"],
        ),
        (
            [
                "17/May/2021:10:11:12 +0800",
                "17/may/2021:10:11:12 -0130",
                "17/September/2021:10:11:12 GMT+08:00",
                "17/Foo/2021:10:11:12 +0800",
                "17/May/2021:10:11:12 PST",
                "17/May/2021:10:11:12 +08:00",
                "17/May/2021:10:11:12 UTC",
            ],
            ["dd/MMM/yyyy:HH:mm:ss Z", "dd/MMMM/yyyy:HH:mm:ss z", "dd/MMM/yyyy", "dd/MMM/yyyy:HH:mm:ss XXX"],
        ),
        (
            [
                "2021-05-17T10:11:12Z",
                "2021-05-17T10:11:12+08:00",
                "2021-05-17T10:11:12.5+0800",
                "2021-05-17T10:11:12.123456Z",
                "2021-05-17T10:11:12-03",
            ],
            [
                "yyyy-MM-dd'T'HH:mm:ssX",
                "yyyy-MM-dd'T'HH:mm:ssXXX",
                "yyyy-MM-dd'T'HH:mm:ss.SSSZ",
                "yyyy-MM-dd'T'HH:mm:ss.SSS'Z'",
                "yyyy-MM-dd'T'HH:mm:ss'Z'",
            ],
        ),
        (
            [
                "2021-05-17 12:30 AM",
                "2021-05-17 12:30 pm",
                "2021-05-17 13:30 PM",
                "2021-05-17 00:30 PM",
                "2021-05-17 24:30 AM",
            ],
            [
                "yyyy-MM-dd hh:mm a",
                "yyyy-MM-dd HH:mm a",
                "yyyy-MM-dd KK:mm a",
                "yyyy-MM-dd kk:mm",
                "yyyy-MM-dd hh:mm",
                "YYYY-MM-dd",
                "YYYY-MM-DD",
            ],
        ),
        (
            ["Mon May 17 10:11:12 CST 2021", "Friday May 17 10:11:12 EDT 2021", "Mon May 17 10:11:12 GMT 2021"],
            ["EEE MMM dd HH:mm:ss zzz yyyy", "EEE MMM", "EEE"],
        ),
        (
            ["2021-20-3", "2020-53-7", "2021-1-1", "2021-5-2"],
            ["YYYY-ww-u", "yyyy-ww", "yyyy-MM-W", "yyyy-MM-F", "yyyy-MM-u", "yyyy-ww-u"],
        ),
    ]
    for text in texts
    for pattern in patterns
]
UNIX_TIME = [
    "0",
    "1",
    "-1",
    "86399",
    "1621246272",
    "1577750400",
    "2147483647",
    "-2208988800",
    "253402300799",
    "1621246272000",
    "951782400L",
    *casts("BIGINT", "NULL"),
]
ZONE = [
    *words(
        "UTC GMT Asia/Shanghai America/Los_Angeles Europe/London Asia/Kolkata PST EST CST PRC IST GMT+8 GMT-03:30 "
        "GMT+0800 UTC+8 +08:00 asia/shanghai Nowhere Etc/GMT+5"
    ),
    *strings(""),
]
REGEX = [
    *words(
        r"a . \. , \| | ^ $ ^a c$ a* a+? a|b [a-c]+ [^a] \d+ \w+ \W \s+ \S \b (a)(b)? (.)\1 (\w)(\w) (?i)A (?i)é (?iu)É "
        r"(?s).+ (?m)^. (?m).$ a(?=b) (?<=a). (?<!a)b (?!a). a++a (?>a*)b \Qa.\E \p{Alpha}+ \p{L}+ \p{Punct} \P{ASCII} "
        r"[\u4e00-\u9fa5] \p{IsHan} \p{InBasicLatin} [a-z&&[^b]] [\w-.]+ []a] [[:alpha:]] a{2} a{1,2} (?<n>a) \x41 \Z \R \h "
        r"( [ * { a{ a** \ \y (?x)a#b (a|ab)(c|bcd)? (^|,)([^,]*) :(.*?), \\"
    ),
    *strings("", " ", "(.*) (.*)"),
]
REPLACEMENT = [*words(r"- X $0$0 <$1> $2 \$ \\ $ \ é $x"), *strings("", " ")]
LIKE = [
    *words(r"% _ a% %c %b% a_c ___ abc A% %\%% %\_% a\\b \ %. %😀_ _京_ a%c% [a]% %%"),
    *strings("", "% %", "line_", "%b"),
]
JSON = strings(
    '{"a":1,"b":"x","c":null,"d":true}',
    '{"a":{"b":{"c":[1,2,3]}},"b":[]}',
    '{"a":[{"b":1},{"b":[2,3]},{"c":4}],"b":{}}',
    '[{"a":1},{"a":"x"},3]',
    "[[1,2],[3,[4]]]",
    '{"a":1.50,"b":1e3,"c":-0,"d":12345678901234567890}',
    '{"a":[1.50,1E2,0.1234567890123456789],"b":{"x":"\\u00e9\\/\\n"}}',
    '{"a":"x\ty","b":"l1\nl2"}',
    '{"a":"\\d\\\'","b":"\\u4e2d\\"q\\""}',
    '{"a":1,"a":2,"b":{"k":1,"j":2,"k":3}}',
    ' { "a" : [ 1 , "two" , null ] , "b" : false } ',
    '{"a":1} trailing',
    '{"a":1}{"a":2}',
    '{"a":1,}',
    "{'a':1}",
    "{a:1}",
    '{"a":01}',
    '{"a":NaN}',
    '{"a":1',
    '{"a":"","b":"null"}',
    '{"a":.5}',
    '{"a":tru}',
    '{"A":1,"a b":2,"a-b":3,"a.b":4,"城":5,"0":6,"a:b":7}',
    '{"a":"{\\"b\\":1}"}',
    '{"a":[[1,2],[3]],"b":[null]}',
    '{"a":["x\ty"]}',
    '"text"',
    "12",
    "null",
    "",
    "[]",
    "{}",
    "not json",
)
JSON_PATH = [
    *words(
        "$ $.a $.b $.c $.d $.A $.a.b $.a.b.c $.a.b.c[1] $.a[0] $.a[1] $.a[9] $.a[*] $.a[*].b $.a[1].b[0] $.a[0][1] $.a[*][0] "
        "$.b[*] $.b[0] $.b.x $[0] $[1].a $[*] $[*].a $.[0] $.[1].a $[1][1] $['a'] $.a-b $.城 $.0 $.a:b $.* $..a $. $.a. a .a $a "
        "$.a[-1] $.a[] $.a[x] $.a[0]x"
    ),
    *strings("", "$.a b", " $.a"),
]
JSON_KEY = [*words("a b c d A a.b 城 0 $.a"), *strings("", "a b")]
URL = strings(
    "http://example.com/a/b.html?k=v&q=1%202&k=w#top",
    "https://user:pw@Example.COM:8080/p?x=&y",
    "http://example.com",
    "HTTP://a.b?k=1",
    "ftp://example.com/pub",
    "file:///tmp/x",
    "file:/tmp/x?k=1",
    "s3://bucket/key",
    "hdfs://nn:8020/a",
    "myapp://home?k=3",
    "mailto:a@b.c",
    "example.com/a?k=1",
    "//example.com/a",
    "http://a.b:port/",
    "http://[::1]:80/x",
    "http:///x",
    "http:x/y",
    " http://a.b/c d?k=x y ",
    "http://a.b/?kk=1&k=2#k=3",
    "http://a.b/#f?k=1",
    "http://a@b@c/",
    "http://例.com/路?k=值",
    "http://a.b/../c/./d",
    "http://a.b:/x?",
    "",
)
URL_PART = words("HOST PATH QUERY REF PROTOCOL FILE AUTHORITY USERINFO host PORT QUERY:k")
XML = strings(
    '<a><b id="1">x</b><b id="2">y</b><c>3</c><c>4.5</c></a>',
    "<a>12</a>",
    "<a><b/>t<![CDATA[<u>]]>&amp;</a>",
    "<a><c>-7</c><c>z</c></a>",
    "<a>",
    "",
    "x",
)
XPATH = [
    *words(
        "a a/b a/b/text() //@id a/b[2] a/b[@id='2']/text() sum(a/c) count(//b) a/c a/c[1]*2 a/c>3 a/x //text() a/b[last()] a["
    ),
    *strings(""),
]
FORMAT = [
    *words(
        "%s %d %5d| %-5s| %05d %,d %x %o %.2f %10.3f %e %g %b %c %S %.2s %% %+d %(d %2$s %s-%s %q % %,.1f %08.2f %-d"
    ),
    *strings("", "no fields", "% d"),
]
NUMBER_PATTERN = words("# #.## 0.00 #,##0.0# 000 #.#% $#,### 0.0;(0.0) .00 0.###E0 ##0.0E00 abc0 #.#.#")
TEXT_ARRAY = [
    "array('b', 'a', 'c')",
    "array('a', NULL, '')",
    "array('é', 'Z', 'a', 'a')",
    "split('1,2', ',')",
    "split(CAST(NULL AS STRING), ',')",
]
ARRAY = [
    *TEXT_ARRAY,
    "array(3, 1, 2)",
    "array(1, NULL)",
    "array(2.5D, -1D)",
    "array(1.50, 2.25)",
    "array(5L)",
    "array(true, false)",
    "array(DATE '2021-05-17')",
    "array(array(2), array(1, 5))",
]
MAP = ["map('a', 1, 'b', 2)", "map(1, 'x', 2, NULL)", "map('a', array(1))", "map(1.5D, true)"]
STRUCT = ["named_struct('a', 1, 'b', 'x')", "named_struct('a', 2, 'b', CAST(NULL AS STRING))"]

NUMBER = INTEGER + DOUBLE + DECIMAL
PRIMITIVE = NUMBER + TEXT + NUMBER_TEXT + 2 * (BOOLEAN + DATE + TIMESTAMP) + BINARY + ["NULL"] * 4

# One or two values of each type, for an argument whose type the function may not expect.
STRAYS = [
    "NULL",
    "NULL",
    "true",
    "2Y",
    "3",
    "5L",
    "2.5D",
    "1.5",
    *casts("FLOAT", "100"),
    "'2'",
    "'abc'",
    *casts("VARCHAR(5)", "'abc'"),
    *casts("CHAR(5)", "'abc'"),
    *casts("BINARY", "'abc'"),
    DATE[0],
    TIMESTAMP[0],
    ARRAY[0],
    MAP[0],
    STRUCT[0],
]

POOLS: dict[str, list[str]] = {
    "small": SMALL,
    "int": INT,
    "integer": INTEGER,
    "double": DOUBLE,
    "decimal": DECIMAL,
    "number": NUMBER,
    "numeric": NUMBER + NUMBER_TEXT[::2],
    "number_text": NUMBER_TEXT,
    "text": TEXT,
    "part": PART,
    "bytes": TEXT + BINARY,
    "binary": BINARY,
    "boolean": BOOLEAN,
    "date": DATE,
    "timestamp": TIMESTAMP,
    "time_text": TIME_TEXT,
    "time": TIME_TEXT + DATE + TIMESTAMP,
    "moment": DATE + TIMESTAMP,
    "interval": INTERVAL,
    "time_pattern": TIME_PATTERN,
    "time_and_pattern": TIME_AND_PATTERN,
    "unix_time": UNIX_TIME,
    "zone": ZONE,
    "regex": REGEX,
    "replacement": REPLACEMENT,
    "like": LIKE,
    "json": JSON,
    "json_path": JSON_PATH,
    "json_key": JSON_KEY,
    "url": URL,
    "url_part": URL_PART,
    "xml": XML,
    "xpath": XPATH,
    "format": FORMAT,
    "number_pattern": NUMBER_PATTERN,
    "text_array": TEXT_ARRAY,
    "array": ARRAY,
    "map": MAP,
    "struct": STRUCT,
    "primitive": PRIMITIVE,
    "any": PRIMITIVE + ARRAY + MAP + STRUCT,
    "radix": ["2", "8", "10", "16", "36", "-10", "-16", "1", "37"],
    "digits": [
        *words("0 101 ff FF -1 -ff zz 12.9 9223372036854775807 18446744073709551616 4142 e4b8ad abc g1"),
        *strings("", " 11"),
        "255",
        "-5L",
    ],
    "base64": [*words("YWJj aGk aGk= YQ==YQ== 5Lit -_-_ a !!!"), *strings("", "YW\nJj")],
    "charset": words("UTF-8 utf-8 UTF8 US-ASCII ISO-8859-1 UTF-16 UTF-16BE UTF-16LE GBK nope"),
    "key": [*words("0123456789abcdef 0123456789abcdef01234567 short"), *casts("BINARY", "'0123456789abcdef'")],
    "bits": ["0", "224", "256", "384", "512", "1"],
    "unit": [*words("YEAR YYYY YY MONTH MON MM Q QUARTER mm year DD"), *strings("")],
    "weekday": [*words("MO tue Friday SUN sa Thurs x"), *strings("")],
    "fraction": ["0", "1", "0.5", "0.25D", "0.9", "1.5", "array(0.1D, 0.5D)"],
    "ints": [
        *(f"array({items})" for items in ("1, 2, 3", "3, 1, 3, 2", "2, NULL, 1", "7", "NULL, 2, NULL")),
        "slice(array(1), 1, 0)",
        *casts("ARRAY<INT>", "NULL"),
    ],
    "item": ["1", "2", "3", "7", *casts("INT", "NULL")],
    "floats": [f"CAST(array({items}) AS ARRAY<FLOAT>)" for items in ("1, 2", "0.5, -3", "0, 0", "1, NULL", "1, 2, 3")],
    "counts": [
        *(f"map({entries})" for entries in ("'a', 1, 'b', 2", "'b', 5", "'c', NULL, 'a', 0")),
        *casts("MAP<STRING, INT>", "NULL"),
    ],
    "number_template": words("999 000 9,999.99 $99.9 99.99MI S999.9 999PR 0,000 .99 9G999D9 9,,9 x"),
    "templated_number": [*words("12 123 1,234.50 $12.5 12.34- -12.5 <12> 0,012 .5 x"), *strings("", " 12")],
    "part_of_time": words("year quarter month week day dayofweek dow doy hour minute second yearofweek dow_iso x"),
    "mask": [*words("* U é ab"), *strings(""), "-1", "65"],
}


def random_decimal(random: Random) -> str:
    whole = random.randint(-99999, 99999) // 10 ** random.randint(0, 4)
    fraction = random.randint(0, 9999) // 10 ** random.randint(0, 3)
    return f"{whole}.{fraction}"


def random_number(random: Random) -> str:
    integer = str(random.randint(-(10 ** random.randint(1, 12)), 10 ** random.randint(1, 12)))
    return random.choice([integer, random_decimal(random), random_decimal(random) + "D"])


def random_text(random: Random) -> str:
    return quoted("".join(random.choices("aabcABz019 ,.:-_é中", k=random.randint(1, 9))))


def random_time(random: Random) -> str:
    date = f"{random.randint(1950, 2036)}-{random.randint(1, 12):02}-{random.randint(1, 31):02}"
    clock = f" {random.randint(0, 23):02}:{random.randint(0, 59):02}:{random.randint(0, 59):02}"
    return quoted(date + random.choice(["", clock]))


# The pools that also take fresh values.
FRESH: dict[str, Callable[[Random], str]] = {
    "int": lambda random: str(random.randint(-5000, 5000)),
    "integer": lambda random: str(random.randint(-(10**11), 10**11) // 10 ** random.randint(0, 10)),
    "decimal": random_decimal,
    "number": random_number,
    "numeric": random_number,
    "text": random_text,
    "bytes": random_text,
    "time": random_time,
    "time_text": random_time,
    "unix_time": lambda random: str(random.randint(-(10**9), 4 * 10**9)),
}

# The columns of the table that aggregates read, each as its values from top to bottom.
SERIES = [
    ["1", "2", "2", "7", "NULL"],
    ["-5", "0", "100", "3", "3"],
    ["2147483647", "2147483647", "1", "NULL", "NULL"],
    ["4", "4", "4", "4", "4"],
    ["9", "NULL", "NULL", "NULL", "NULL"],
    casts("INT", *["NULL"] * 5),
    ["127Y", "127Y", "-1Y", "0Y", "5Y"],
    ["9223372036854775807", "5L", "NULL", "1L", "1L"],
    ["10L", "20L", "35L", "20L", "-1L"],
    ["0.5D", "-2.25D", "1e10", "NULL", "3D"],
    casts("FLOAT", "0.1", "0.2", "2.5", "NULL", "7"),
    casts("DECIMAL(10,4)", "1.5", "0", "-123.4567", "100", "NULL"),
    casts("DECIMAL(38,0)", "'" + "9" * 38 + "'", "1", "1", "NULL", "2"),
    casts("DECIMAL(38,18)", "1", "2", "2", "0.5", "NULL"),
    [*strings("10", "9", "1.5", "-2"), "NULL"],
    strings("abc", "", "3", " 4", "é"),
    strings("x", "y", "x", "X", "x "),
    casts("VARCHAR(3)", "'1'", "'22'", "'1'", "NULL", "'5'"),
    casts("CHAR(3)", "'1'", "'22'", "'1 '", "NULL", "'5'"),
    ["true", "false", "true", "NULL", "true"],
    [*DATE[:4], "NULL"],
    [*TIMESTAMP[:3], "NULL", TIMESTAMP[0]],
]
