"""The kinds of difference from Spark 4 that skep does not imitate, each with its reason."""

import math
import re
from decimal import Decimal

from differences import Difference, Known


def is_refused_unrun(difference: Difference) -> bool:
    return difference.oracle.text.startswith(("AnalysisException", "ExtendedAnalysisException", "ParseException"))


def has_other_last_digits(difference: Difference) -> bool:
    is_sum = difference.mentions(r"^(var|std|covar|corr|regr|skewness|kurtosis)\w*\(")
    tolerance = 1e-11 if is_sum else 1e-7 if "float: " in difference.oracle.text else 1e-15
    is_floating = difference.oracle.text.startswith(("double", "float"))
    return is_floating and difference.numbers_agree(
        lambda spark, skep: math.isclose(float(spark), float(skep), rel_tol=tolerance, abs_tol=1e-12 * is_sum)
    )


def spells_number_otherwise(difference: Difference) -> bool:
    """The same decimal with an exponent or without its last zeros, or the same double in more digits."""
    is_percentile = difference.mentions("percentile")
    return difference.numbers_agree(
        lambda spark, skep: (
            (("E" in spark or is_percentile) and Decimal(spark) == Decimal(skep))
            or ("E" in spark and "E" in skep and float(spark) == float(skep))
        )
    )


def has_other_type(difference: Difference) -> bool:
    spark, skep = (answer.text.partition(": ")[2] for answer in (difference.oracle, difference.skep))
    is_of_bare_null = difference.mentions(r"(?<!CAST\()\bNULL\b(?! AS)")
    are_decimals = all("decimal" in answer.text for answer in (difference.oracle, difference.skep))
    is_converted = difference.mentions(
        r"^(array_(append|prepend|insert|remove)|[lr]pad|reverse)\(.*(FLOAT|BINARY|\dL|\dD|\.\d)"
    )
    return difference.has_values() and spark == skep and (is_of_bare_null or are_decimals or is_converted)


def skips_bad_argument(difference: Difference) -> bool:
    answers = [difference.oracle, difference.skep]
    refusal, other = answers if difference.oracle.is_refusal else reversed(answers)
    is_of_argument = re.search(
        "CAST_INVALID_INPUT|is not a valid|no time zone|XPath|has no group|count from 1|a repetition", refusal.text
    )
    is_decided = re.search(r": (NULL|true|false|\[\]|\d)$", other.text)
    can_stop_early = difference.mentions(
        r"NULL|BETWEEN|^CASE|^(date_trunc|date_format|from_unixtime|try_make_\w+|log|xpath\w*|regexp_extract_all|\w+_utc_\w+)\("
    )
    return refusal.is_refusal and bool(is_of_argument and is_decided) and can_stop_early


def leaves_calendar(difference: Difference) -> bool:
    is_far = re.search(r": [-+]\d{4,}-|OVERFLOW|overflow|infinite", difference.oracle.text)
    is_lost = "outside the years" in difference.skep.text or difference.skep.text.endswith(": NULL")
    is_named = re.search("outside the years|does not fit timestamp", difference.skep.text)
    return bool(is_named or (is_far and is_lost)) or difference.mentions(r"1621246272000|'-2021051'")


def has_lone_time(difference: Difference) -> bool:
    return difference.mentions(r"'\d\d:\d\d(:\d\d)?'")


def has_interval_fields(difference: Difference) -> bool:
    return difference.has_values() and "INTERVAL '" in difference.oracle.text and "INTERVAL '" in difference.skep.text


def formats_javas_object(difference: Difference) -> bool:
    is_mistyped = "!=" in difference.oracle.text or difference.mentions("DATE|TIMESTAMP|BINARY|unhex")
    return difference.mentions(r"^(printf|format_string)\(") and is_mistyped


def is_lacking(difference: Difference) -> bool:
    return difference.skep.is_refusal and bool(
        re.search(
            "^cannot (cast|compute|compare)|must be|is not UTF-8|cannot take|NaN does not fit|Infinity does not fit|no common type|for other flags",
            difference.skep.text,
        )
    )


def is_read_more_freely(difference: Difference) -> bool:
    is_of_text = re.search(
        "CANNOT_PARSE_TIMESTAMP|INVALID_DATETIME_PATTERN|INCONSISTENT_BEHAVIOR|CHARSET|MALFORMED_CHARACTER|DUPLICATED_MAP_KEY|byte|Last unit|%-d",
        difference.oracle.text,
    )
    has_zone_or_name = difference.mentions(r"_(date|timestamp)\(.*, '.*(X|z|Z|MMM).*'\)")
    return (difference.oracle.is_refusal and bool(is_of_text)) or (has_zone_or_name and difference.has_values())


def has_odd_json(difference: Difference) -> bool:
    is_malformed = difference.mentions(r"""\} trailing|\}\{|\{\\'a|NaN|"a":1,"a"|\\\\d|\\[tn]""")
    return difference.mentions(r"^(from_json|json_object_keys|get_json_object)\(") and is_malformed


def counts_otherwise(difference: Difference) -> bool:
    return difference.mentions(r"^(sentences|jaro_winkler_similarity)\(|^split\(.*😀")


def is_wrong_in_skep(difference: Difference) -> bool:
    return any(map(difference.mentions, OPEN_FAULTS))


# What skep should do as Spark does, and does not yet.
OPEN_FAULTS = [
    # A FLOAT becomes a decimal by its shortest digits, and only ASCII digits make a decimal.
    r"CAST\(«?(CAST\(\S+ AS FLOAT\)|'１２')»? AS DECIMAL",
    # A key, an element or a string is not converted as Spark converts it.
    r"^map\(.*\)\[(1\.5|'[az]')\]$|^array_remove\(.*(FLOAT|\dD|\.\d)|^«?'3000000000'»? < «?7BD|^regr_avg.*'abc'",
    # from_json keeps the spelling of what it reads as a string, and one bad element spoils only itself.
    r"""^from_json\(«?'( \{ "a"|\{"a":1\.50|\[\[1)""",
    # Single cases.
    r"^levenshtein\(.*, .*, (NULL|'abc'|CAST)|^str_to_map\(«?'x_y%'|^to_char\(«?0\.0|^round\(.*9{38}|'2021-05-17 10'",
]

KNOWN: list[Known] = [
    Known("accepted", "Spark's analyser refuses the call, which has a meaning in skep", is_refused_unrun),
    Known("lacking", "skep refuses an argument of an odd type, or bytes that are no text", is_lacking),
    Known("last digits", "Java's mathematics, and its order of summing, round differently", has_other_last_digits),
    Known("spelling", "Java writes the same number with an exponent, or in other digits", spells_number_otherwise),
    Known(
        "type",
        "the value is the same, but not a decimal's precision, or the type that a NULL or an odd argument gives",
        has_other_type,
    ),
    Known(
        "skipped", "one engine never computes a bad argument, since the others decide the result", skips_bad_argument
    ),
    Known("calendar", "skep has only the years 0 to 9999", leaves_calendar),
    Known("lone time", "Spark reads a time without a date as being today's", has_lone_time),
    Known("interval", "skep's intervals do not keep their fields, and have nanoseconds", has_interval_fields),
    Known("lenient", "skep reads a zone, a character set, Base64 or a key that Spark refuses", is_read_more_freely),
    Known("odd JSON", "Jackson reads some malformed JSON, and keeps a repeated key", has_odd_json),
    Known("words", "Java breaks words, and compares or splits characters, by other rules", counts_otherwise),
    Known("open", "skep has a fault, which OPEN_FAULTS lists", is_wrong_in_skep),
    Known("printf", "Spark formats its own form of a date, and refuses %f for an integer", formats_javas_object),
]
