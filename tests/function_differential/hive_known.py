"""The kinds of difference from Hive 2.3 that skep does not imitate, each with its reason."""

import json
import math
import re
import struct
from collections import Counter

from differences import Difference, Known
from engines import Answer


def is_longer_spelling(hive: str, skep: str) -> bool:
    """Whether both spell one DOUBLE, or one FLOAT."""
    if "E" not in hive or len(hive) < len(skep):
        return False
    is_single = len(hive.split("E")[0]) <= 11 and abs(float(hive)) < 1e38
    width = "f" if is_single else "d"
    return struct.pack(width, float(hive)) == struct.pack(width, float(skep))


def has_longer_spelling(difference: Difference) -> bool:
    return difference.numbers_agree(is_longer_spelling)


def has_other_last_digit(difference: Difference) -> bool:
    functions = r"^(sin|cos|tan|asin|acos|atan|exp|ln|log|log2|log10|cbrt|pow|power|degrees|radians)\("
    return difference.mentions(functions) and difference.numbers_agree(
        lambda hive, skep: math.isclose(float(hive), float(skep), rel_tol=1e-15)
    )


def is_summed_otherwise(difference: Difference) -> bool:
    return difference.mentions(r"^(var|std|covar|corr|regr)\w*\(") and difference.numbers_agree(
        lambda hive, skep: math.isclose(float(hive), float(skep), rel_tol=1e-11, abs_tol=1e-12)
    )


def is_decimal_mean(difference: Difference) -> bool:
    return difference.mentions(r"^regr_avg[xy]\(.*DECIMAL") and difference.numbers_agree(
        lambda hive, skep: math.isclose(float(hive), float(skep), abs_tol=1e-8)
    )


def is_hive_exception(difference: Difference) -> bool:
    throwing_calls = [
        r"^struct\((NULL|.*, NULL\))",
        r"^(greatest|least)\(.*(BINARY|unhex|true|false)",  # Types that have no common one.
        r"^from_utc_timestamp\(«?-?\d{16}",
        r"^(true|false) (AND|OR) NULL$|^NULL (AND|OR) ",
        r"split\(.*, «?(CAST\(NULL|NULL)",
        r"^concat\((floor|ceil)\(.*DECIMAL\(38,0\)",
        r"^mask_\w+\(.*, «?(CAST\()?'abc'",  # A count that is no number.
        r"^conv\(«?''",
        r"^from_unixtime\(.*, «?''»?\)",
        r"^substr(ing)?\(.*-2147483648",
        r"^trunc\(«?CAST\('(NaN|-?Infinity)'",
        r"^xpath_\w+\((«?''|NULL|.*, (''|NULL|«''»)\)$)",  # No document, or no path.
        r"^xpath\(.*(sum\(|count\(|\*2|>3|, «?'2')",  # A path that selects no nodes, but a number.
        r"^decode\(«?(unhex\('00FF80'\)|CAST\('(abc|é1)' AS BINARY\))",  # Bytes that the character set lacks.
        r"^hex\(encode\(.*[^\x00-\x7f«»]",  # The reverse.
    ]
    return difference.oracle.is_refusal and difference.mentions("|".join(throwing_calls))


def is_java_accident(difference: Difference) -> bool:
    accidents = [
        r"^hex\(unhex\(«?'?-",  # A pair such as -1 is read as a signed byte.
        r"^sha2\(.*, 1\)",  # The length 1 finds SHA-1.
        r"^hex\(chr\((?!«?\d{1,4}\b)",  # The code is cut to 16 bits before its sign is tested.
        r"^(char_|character_|octet_)length\(«.*(BINARY|unhex)",  # The length of a reused buffer.
        r"^parse_url\(.*'k\.'\)",  # The key is a regular expression.
        r"^nullif\(«?-?\d+[LSY]?»?, .*\.\d",  # The second argument is cut to the type of the first.
        r"split\(.*, «?CAST\('abc' AS BINARY",  # The pattern is the bytes in hexadecimal.
        r"^mask\(.*, (CAST\('abc' AS BINARY|named_struct)",
        r"^'[^'\d]+' <=> «(-?\d|CAST\(\d)",  # Beside a column, such a constant is made NULL while compiling.
        r"^reflect.*１２",  # Java reads the digits of any script.
        r"^printf\(.*TIMESTAMP '[^.']*'",  # Java's own text for a whole second ends in .0.
        r"^trunc\(.*(\d{17}|1e[123]\d|1e300)",  # The whole part is cut to 64 bits.
        r"^CAST\(«?1e-300»? AS DECIMAL",  # No exponent may be below -99.
    ]
    return difference.has_values() and difference.mentions("|".join(accidents))


def skips_first_operand(difference: Difference) -> bool:
    is_extreme_of_text = difference.mentions(r"^(greatest|least)\(«?('|CAST\('[^']*' AS (VAR)?CHAR)")
    return is_extreme_of_text and difference.has_values() and difference.skep.text == "NULL"


def has_long_decimal(difference: Difference) -> bool:
    functions = r"CAST|trunc|b?round|avg|regr_avg[xy]|a?(sin|cos|tan)|sqrt|exp|ln|log\d*|degrees|radians|sign"
    casts = "string|boolean|float|double"
    return difference.has_values() and difference.mentions(rf"^({functions}|{casts})\(.*(DECIMAL\(38,(0|38)\)|9{{20}})")


def is_old_or_far_date(difference: Difference) -> bool:
    moving = r"date_add|date_sub|add_months|next_day|\w+_utc_timestamp"
    counting = "datediff|dayofweek|weekofyear|extract|date_format|months_between"
    is_old = difference.mentions(rf"^({moving}|{counting})\(.*'(0000-00-00|0001-01-01|21-05-17|17-05-2021)")
    is_far = (
        difference.skep.text == "NULL"
        and difference.mentions(rf"^({moving})\(.*(9999-12-31|\d{{5}}|\de\d\d)|^(CAST\(.*TIMESTAMP\)$|timestamp\()")
        and difference.mentions(r"9999-12-31|\d{5}|\de\d\d")
    )
    return difference.has_values() and (is_old or is_far)


def splits_surrogates(difference: Difference) -> bool:
    functions = r"^(substr|substring|[lr]pad|split|levenshtein|regexp_replace|replace|str_to_map|mask\w*|printf)\(.*😀"
    return difference.has_values() and difference.mentions(functions)


def pads_char(difference: Difference) -> bool:
    char = r"«?CAST\('[^']*' AS CHAR"
    as_value = rf"^(upper|ucase|lower|lcase|mask\w*|hex\(CAST)\({char}"
    as_delimiter = rf"(split|substring_index)\(.*, {char}"
    return difference.has_values() and difference.mentions(f"{as_value}|{as_delimiter}")


def folds_case(difference: Difference) -> bool:
    return difference.mentions(r"^CASE WHEN (true|false|CAST\(NULL)") and difference.numbers_agree(
        lambda hive, skep: math.isclose(float(hive), float(skep), rel_tol=1e-6)
    )


def is_refused_sooner(difference: Difference) -> bool:
    """Hive checks some arguments only when a row reaches them, and a NULL or an earlier test may keep it from that."""
    if not difference.skep.is_refusal:
        return False
    if re.search("cannot cast|a CAST of a DATE|a comparison of (BINARY|a DATE|an interval)", difference.skep.text):
        return difference.oracle.text == "NULL" or difference.mentions(r" BETWEEN |<=>")
    return difference.mentions(r"^(format_number|unix_timestamp)\(«?(CAST\()?NULL|^str_to_map\(.*'\.', «?'\\\\'")


def converts_anything(difference: Difference) -> bool:
    stray = r"«?(true|false|TIMESTAMP '[^']*')»?"
    calls = rf"^(index|locate|xpath)\(.*, {stray}\)$|^elt\({stray}|^\w+_utc_timestamp\(«?true|^assert_true\("
    return difference.skep.is_refusal and difference.mentions(calls)


def keeps_equal_bins_apart(difference: Difference) -> bool:
    def totals(answer: Answer) -> Counter[float]:
        return sum((Counter({each["x"]: each["y"]}) for each in json.loads(answer.text)), Counter())

    is_histogram = difference.has_values() and difference.mentions(r"^histogram_numeric\(")
    return is_histogram and totals(difference.oracle) == totals(difference.skep)


def has_malformed_xpath(difference: Difference) -> bool:
    is_malformed = difference.mentions(r"^xpath\w*\(.*, «?('a\['|'')»?\)") or "the XPath" in difference.skep.text
    return is_malformed and difference.skep.is_refusal and difference.oracle.text in ("NULL", "[]")


def breaks_words_otherwise(difference: Difference) -> bool:
    return difference.has_values() and difference.mentions(r"^sentences\((?!«?'[A-Za-z]+( [A-Za-z]+)*'»?\))")


KNOWN: list[Known] = [
    Known("a longer spelling", "Java before 19 prints some large numbers with a digit too many", has_longer_spelling),
    Known("the last digit", "two mathematical libraries may round differently", has_other_last_digit),
    Known(
        "the order of a sum", "variances are summed by another formula, which rounds differently", is_summed_otherwise
    ),
    Known(
        "a decimal mean", "regr_avgx and regr_avgy of decimals are decimals in Hive, and DOUBLEs here", is_decimal_mean
    ),
    Known(
        "an exception in Hive",
        "a Java exception escapes from the function, where skep gives a value or NULL",
        is_hive_exception,
    ),
    Known(
        "an accident of Java",
        "the value comes of a slip in Hive's code, on an argument that no job passes",
        is_java_accident,
    ),
    Known(
        "an unreadable first operand",
        "greatest and least skip text that is no number, but only if it comes first",
        skips_first_operand,
    ),
    Known("a decimal beyond (38,18)", "Hive passes it through DECIMAL(38,18), and loses it", has_long_decimal),
    Known("an old or a far date", "Hive counts Julian days before 1582, and goes on past 9999", is_old_or_far_date),
    Known("half a character", "Hive counts UTF-16 units, and so cuts an emoji in two", splits_surrogates),
    Known("a CHAR's padding", "some of Hive's functions see it, and some drop it from their result", pads_char),
    Known("a folded CASE", "Hive drops a CASE whose condition is constant, and its type with it", folds_case),
    Known(
        "a sooner refusal",
        "skep refuses a mix of types on which Hive fails only if the values get that far",
        is_refused_sooner,
    ),
    Known(
        "a senseless conversion",
        "Hive takes a BOOLEAN for a position or a time, a time for a path, and a string for a condition",
        converts_anything,
    ),
    Known("equal bins", "histogram_numeric joins the bins of one value, which Hive may not", keeps_equal_bins_apart),
    Known("a malformed XPath", "it selects nothing in Hive, and is an error here", has_malformed_xpath),
    Known(
        "word breaks",
        "sentences follows simpler rules than Java's, for digits, signs and other scripts",
        breaks_words_otherwise,
    ),
]
