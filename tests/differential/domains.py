"""The column types of the random tables, and the values that each may hold."""

from dataclasses import dataclass
from math import inf

from tree import Kind, Type


@dataclass(frozen=True)
class Domain:
    declared: str
    type: Type
    # How many different values `spread` can give: an expression of an integer `{0}`, for tables too long to list.
    capacity: int = 0
    spread: str = ""
    duck_spread: str | None = None

    @property
    def can_partition(self) -> bool:
        """An empty string in a partition column reads as NULL."""
        return self.type.kind not in (Kind.DOUBLE, Kind.TIMESTAMP) and "''" not in self.type.samples


def spelt(template: str, values: str) -> list[str]:
    return [template.format(value) for value in values.split("|")]


def integers(declared: str, magnitude: float, values: str, capacity: int = 0, spread: str = "{0}") -> Domain:
    return Domain(declared, Type(Kind.INTEGER, magnitude, samples=values.split()), capacity, spread)


def decimals(precision: int, scale: int, magnitude: float, values: str, capacity: int = 0) -> Domain:
    declared = f"DECIMAL({precision},{scale})"
    samples = spelt(f"CAST('{{}}' AS {declared})", values)
    return Domain(declared, Type(Kind.DECIMAL, magnitude, scale, samples=samples), capacity, "{0} * 0.25")


def doubles(declared: str, magnitude: float, values: str, capacity: int = 0) -> Domain:
    samples = spelt(f"CAST('{{}}' AS {declared})", values)
    return Domain(declared, Type(Kind.DOUBLE, magnitude, 2, samples=samples), capacity, "{0} * 0.25")


def strings(declared: str, values: str, capacity: int = 0, spread: str = "") -> Domain:
    return Domain(declared, Type(Kind.STRING, samples=spelt("'{}'", values)), capacity, spread)


KEYS = [
    integers("INT", 100_000, "0 1 2 3 4", 100_000),
    integers("INT", 100_000, "1 2 3 -1 5 7 10", 100_000),
    integers("BIGINT", 100_000, "0 1 2 3 -2 6", 100_000),
]

# Sums of the doubles are exact, in any order, since each is a small multiple of 1/4.
DOMAINS = [
    *KEYS,
    integers("TINYINT", 128, "0 1 2 3 -128 127", 100),
    integers("SMALLINT", 32768, "0 1 2 4 256 -32768 32767", 30_000),
    integers("INT", 2**31, "0 1 2 -1 65536 2147483647 -2147483648"),
    integers("BIGINT", 2**47, "0 1 3 4294967296 4294967297 -4294967296", 100_000, "{0} * 1000000007"),
    integers("BIGINT", inf, "0 1 -1 9007199254740992 9007199254740993 9223372036854775807 -9223372036854775807"),
    decimals(9, 2, 25_000, "0|1|2|1.5|-0.25|0.01|2.5|99.99", 100_000),
    decimals(4, 1, 1000, "0|1|1.5|3|-2.5|999.9|-999.9"),
    decimals(18, 3, 1e15, "0|1|1.5|0.005|-0.005|999999999999999.999|-999999999999999.999"),
    decimals(26, 2, 1e24, "0|1|2.5|92233720368547758.07|92233720368547758.08|-100000000000000000000000", 100_000),
    doubles("DOUBLE", 25_000, "0|1|2|1.5|-0.25|3|100.75", 100_000),
    doubles("FLOAT", 25_000, "0|1|2|1.5|-0.25|-7"),
    doubles("DOUBLE", inf, "0|-0.0|1|0.1|NaN|Infinity|-Infinity|1.7976931348623157e308|4.9e-324"),
    strings("STRING", "a|b|c|ab|A|1|2", 100_000, "CAST({0} AS STRING)"),
    strings("VARCHAR(20)", "a|b|ab|abc|a b|é|10"),
    strings("STRING", "| |a|a |ab|%|a_c|é|日本|😀"),
    strings(
        "STRING",
        "a|abcdefg|abcdefgh|abcdefghijkl|abcdefghijklm|abcdefghijkln|abcdefghijklmnopqrstuvwxyz0123456789",
        100_000,
        "'abcdefghijkl' || CAST({0} AS STRING)",
    ),
    Domain(
        "DATE",
        Type(Kind.DATE, samples=spelt("DATE '{}'", "2024-02-28|2024-02-29|2024-03-01|2023-12-31|1970-01-01")),
        20_000,
        "date_add(DATE '2000-01-01', CAST({0} AS INT))",
        "DATE '2000-01-01' + CAST({0} AS INT)",
    ),
    Domain("DATE", Type(Kind.DATE, inf, samples=spelt("DATE '{}'", "0001-01-01|1969-12-31|2024-02-29|9999-12-31"))),
    Domain(
        "TIMESTAMP",
        Type(
            Kind.TIMESTAMP,
            inf,
            samples=spelt(
                "TIMESTAMP '{}'",
                "2024-02-29 00:00:00|2024-02-29 12:30:00.5|1969-12-31 23:59:59.999999|1970-01-01 00:00:00"
                "|0001-01-01 00:00:00|9999-12-31 23:59:59",
            ),
        ),
    ),
    Domain("BOOLEAN", Type(Kind.BOOLEAN, samples=("TRUE", "FALSE"))),
]

BY_KIND = {kind: [domain for domain in DOMAINS if domain.type.kind == kind] for kind in Kind}
