"""The Star Schema Benchmark of O'Neil, O'Neil and Chen: one fact table, four dimensions and 13 queries.

The data is made here, with the benchmark's row counts, value ranges and hierarchies, and uniform choices among them.
In the variant with string keys, each key is the 16 hexadecimal digits of a hash, so no engine can index by it.
"""

import math
import random
from dataclasses import dataclass
from pathlib import Path

import duckdb
from compare import Options, Query, Suite
from tpch import load_table, quoted

NATIONS_BY_REGION = {
    "AFRICA": ["ALGERIA", "ETHIOPIA", "KENYA", "MOROCCO", "MOZAMBIQUE"],
    "AMERICA": ["ARGENTINA", "BRAZIL", "CANADA", "PERU", "UNITED STATES"],
    "ASIA": ["CHINA", "INDIA", "INDONESIA", "JAPAN", "VIETNAM"],
    "EUROPE": ["FRANCE", "GERMANY", "ROMANIA", "RUSSIA", "UNITED KINGDOM"],
    "MIDDLE EAST": ["EGYPT", "IRAN", "IRAQ", "JORDAN", "SAUDI ARABIA"],
}
JOINS = {
    "dates": "lo_orderdate = d_datekey",
    "customer": "lo_custkey = c_custkey",
    "supplier": "lo_suppkey = s_suppkey",
    "part": "lo_partkey = p_partkey",
}

# The whole fact table, and the dimensions' columns that the queries use.
VIEW = f"""SELECT lineorder.*, d_year, d_yearmonthnum, d_yearmonth, d_weeknuminyear, c_city, c_nation, c_region,
                  s_city, s_nation, s_region, p_mfgr, p_category, p_brand1
           FROM lineorder {" ".join(f"JOIN {table} ON {condition}" for table, condition in JOINS.items())}"""


def draw(what: str, count: int, of: str = "i") -> str:
    """A number from 0 up to `count`, which is the same for the same `of`."""
    return f"(hash({of} * 1009 + hash('{what}') % 1009, '{what}') % {count})::INT"


def one_of(what: str, values: list[str], of: str = "i") -> str:
    return f"{values}[1 + {draw(what, len(values), of)}]"


def tables(scale: float, string_keys: bool) -> dict[str, str]:
    def key(table: str, number: str) -> str:
        return f"lpad(hex(hash(({number})::BIGINT, '{table}')), 16, '0')" if string_keys else f"({number})::INT"

    def day_number(days: str) -> str:
        day = f"DATE '1992-01-01' + ({days})::INT"
        return f"year({day}) * 10000 + month({day}) * 100 + day({day})"

    def party(prefix: str, title: str) -> str:
        nations = [nation for nations in NATIONS_BY_REGION.values() for nation in nations]
        nation = draw(prefix + "nation", len(nations))
        return f"""printf('{title}#%09d', i) AS {prefix}_name,
            left(md5(i || '{prefix}'), 10 + {draw("address", 16)}) AS {prefix}_address,
            rpad(left({nations}[1 + {nation}], 9), 9, ' ') || {draw(prefix + "city", 10)} AS {prefix}_city,
            {nations}[1 + {nation}] AS {prefix}_nation, {list(NATIONS_BY_REGION)}[1 + {nation} // 5] AS {prefix}_region,
            printf('%d-%03d-%03d-%04d', 10 + {nation}, {draw("a", 1000)}, {draw("b", 1000)}, {draw("c", 10000)})
                AS {prefix}_phone"""

    customers, suppliers, orders = (max(int(count * scale), 1) for count in (30_000, 2_000, 1_500_000))
    parts = int(200_000 * (math.floor(1 + math.log2(scale)) if scale >= 1 else scale))
    mfgr, category = f"'MFGR#' || 1 + {draw('mfgr', 5)}", f"1 + {draw('category', 5)}"
    price = "(90000 + part // 10 % 20001 + 100 * (part % 1000))"
    return {
        "dates": f"""SELECT {key("d", day_number("i"))} AS d_datekey, strftime(d, '%B %-d, %Y') AS d_date,
            dayname(d) AS d_dayofweek, monthname(d) AS d_month, year(d)::INT AS d_year,
            (year(d) * 100 + month(d))::INT AS d_yearmonthnum, strftime(d, '%b%Y') AS d_yearmonth,
            (dayofweek(d) + 1)::INT AS d_daynuminweek, day(d)::INT AS d_daynuminmonth,
            dayofyear(d)::INT AS d_daynuminyear, month(d)::INT AS d_monthnuminyear,
            (dayofyear(d) // 7 + 1)::INT AS d_weeknuminyear,
            ['Winter', 'Spring', 'Summer', 'Fall'][quarter(d)] AS d_sellingseason,
            dayofweek(d) = 6 AS d_lastdayinweekfl, d = last_day(d) AS d_lastdayinmonthfl,
            day(d) = 20 AS d_holidayfl, isodow(d) < 6 AS d_weekdayfl
            FROM (SELECT i, DATE '1992-01-01' + i::INT AS d FROM range(2556) numbers(i))""",
        "customer": f"""SELECT {key("c", "i")} AS c_custkey, {party("c", "Customer")},
            {one_of("segment", ["AUTOMOBILE", "BUILDING", "FURNITURE", "HOUSEHOLD", "MACHINERY"])} AS c_mktsegment
            FROM range(1, {customers + 1}) numbers(i)""",
        "supplier": f"""SELECT {key("s", "i")} AS s_suppkey, {party("s", "Supplier")}
            FROM range(1, {suppliers + 1}) numbers(i)""",
        "part": f"""SELECT {key("p", "i")} AS p_partkey,
            'color' || {draw("first", 92)} || ' color' || {draw("second", 92)} AS p_name, {mfgr} AS p_mfgr,
            {mfgr} || {category} AS p_category, {mfgr} || {category} || 1 + {draw("brand", 40)} AS p_brand1,
            'color' || {draw("color", 92)} AS p_color, 'TYPE ' || {draw("type", 150)} AS p_type,
            1 + {draw("size", 50)} AS p_size, 'CONTAINER ' || {draw("container", 40)} AS p_container
            FROM range(1, {parts + 1}) numbers(i)""",
        "lineorder": f"""SELECT (o // 8 * 32 + o % 8 + 1)::BIGINT AS lo_orderkey, (i % 7 + 1)::INT AS lo_linenumber,
            {key("c", f"1 + {draw('customer', customers, 'o')}")} AS lo_custkey, {key("p", "part")} AS lo_partkey,
            {key("s", f"1 + {draw('supplier', suppliers)}")} AS lo_suppkey,
            {key("d", day_number("ordered"))} AS lo_orderdate,
            {one_of("priority", ["1-URGENT", "2-HIGH", "3-MEDIUM", "4-NOT SPECI", "5-LOW"], "o")} AS lo_orderpriority,
            '0' AS lo_shippriority, quantity AS lo_quantity, quantity * {price} AS lo_extendedprice,
            90000 + {draw("total", 50_000_000, "o")} AS lo_ordtotalprice, discount AS lo_discount,
            (quantity::BIGINT * {price} * (100 - discount) // 100)::INT AS lo_revenue,
            6 * {price} // 10 AS lo_supplycost, {draw("tax", 9)} AS lo_tax,
            ({day_number(f"ordered + 30 + {draw('commit', 61)}")})::INT AS lo_commitdate,
            {one_of("mode", ["AIR", "FOB", "MAIL", "RAIL", "REG AIR", "SHIP", "TRUCK"])} AS lo_shipmode
            FROM (SELECT i, i // 7 AS o, 1 + {draw("part", parts)} AS part, 1 + {draw("quantity", 50)} AS quantity,
                         {draw("discount", 11)} AS discount, {draw("date", 2406, "i // 7")} AS ordered
                  FROM range({7 * orders}) numbers(i) WHERE i % 7 <= {draw("lines", 7, "i // 7")})""",
    }


@dataclass
class Parameters:
    """The defaults are the benchmark's own."""

    years: tuple[int, int, int] = (1993, 1994, 1997)
    month: int = 1
    month_name: str = "Dec"
    week: int = 6
    discounts: tuple[int, int, int] = (1, 4, 5)
    quantity: int = 25
    categories: tuple[int, int, int] = (12, 22, 14)
    makers: tuple[int, int] = (1, 2)
    brand: int = 21
    regions: tuple[str, str, str] = ("AMERICA", "ASIA", "EUROPE")
    # The first is in the first region.
    nations: tuple[str, str] = ("UNITED STATES", "UNITED KINGDOM")

    @staticmethod
    def at_random(seed: int) -> "Parameters":
        pick = random.Random(seed)
        first, second, third = pick.sample(list(NATIONS_BY_REGION), 3)
        one_maker, other_maker = pick.sample(range(1, 6), 2)

        def category() -> int:
            return 10 * pick.randint(1, 5) + pick.randint(1, 5)

        return Parameters(
            years=(pick.randint(1993, 1997), pick.randint(1993, 1997), pick.randint(1993, 1997)),
            month=pick.randint(1, 12),
            month_name=pick.choice(["Jan", "Mar", "May", "Jul", "Oct"]),
            week=pick.randint(2, 51),
            discounts=(pick.randint(1, 8), pick.randint(1, 8), pick.randint(1, 8)),
            quantity=pick.randint(20, 30),
            categories=(category(), category(), category()),
            makers=(one_maker, other_maker),
            brand=10 * pick.randint(1, 3) + 1,
            regions=(first, second, third),
            nations=(pick.choice(NATIONS_BY_REGION[first]), pick.choice(NATIONS_BY_REGION[third])),
        )


def queries(given: Parameters) -> list[Query]:
    def star(name: str, total: str, dimensions: str, condition: str, groups: str = "", order: str = "") -> Query:
        joined = dimensions.split()
        sql = f"SELECT {groups + ', ' if groups else ''}sum({total}) AS total FROM lineorder, {', '.join(joined)}"
        sql += f" WHERE {' AND '.join(JOINS[table] for table in joined)} AND {condition}"
        return Query(name, [sql + (f" GROUP BY {groups} ORDER BY {order or groups}" if groups else "")])

    def discounts(name: str, when: str, least: int, quantity: str) -> Query:
        condition = f"{when} AND lo_discount BETWEEN {least} AND {least + 2} AND lo_quantity {quantity}"
        return star(name, "lo_extendedprice * lo_discount", "dates", condition)

    def brands(name: str, condition: str) -> Query:
        return star(name, "lo_revenue", "dates part supplier", condition, "d_year, p_brand1")

    def trade(name: str, level: str, condition: str, when: str = "d_year >= 1992 AND d_year <= 1997") -> Query:
        condition = f"{condition.format('c')} AND {condition.format('s')} AND {when}"
        groups = f"c_{level}, s_{level}, d_year"
        return star(name, "lo_revenue", "customer supplier dates", condition, groups, "d_year, total DESC")

    def profit(name: str, condition: str, groups: str) -> Query:
        condition = f"c_region = '{regions[0]}' AND {condition}"
        return star(name, "lo_revenue - lo_supplycost", "dates customer supplier part", condition, groups)

    years, regions, nations, categories = given.years, given.regions, given.nations, given.categories
    ten_quantities = f"BETWEEN {given.quantity + 1} AND {given.quantity + 10}"
    brand, later_brand = (f"'MFGR#{categories[1]}{given.brand + step}'" for step in (0, 7))
    two_cities = "(" + " OR ".join(f"{{0}}_city = '{nations[1]:<9.9}{digit}'" for digit in (1, 5)) + ")"
    two_years = f"(d_year = {years[2]} OR d_year = {years[2] + 1})"
    two_makers = "(" + " OR ".join(f"p_mfgr = 'MFGR#{maker}'" for maker in given.makers) + ")"
    return [
        discounts("Q1.1", f"d_year = {years[0]}", given.discounts[0], f"< {given.quantity}"),
        discounts("Q1.2", f"d_yearmonthnum = {years[1]}{given.month:02}", given.discounts[1], ten_quantities),
        discounts(
            "Q1.3", f"d_weeknuminyear = {given.week} AND d_year = {years[1]}", given.discounts[2], ten_quantities
        ),
        brands("Q2.1", f"p_category = 'MFGR#{categories[0]}' AND s_region = '{regions[0]}'"),
        brands("Q2.2", f"p_brand1 BETWEEN {brand} AND {later_brand} AND s_region = '{regions[1]}'"),
        brands("Q2.3", f"p_brand1 = {brand} AND s_region = '{regions[2]}'"),
        trade("Q3.1", "nation", f"{{0}}_region = '{regions[1]}'"),
        trade("Q3.2", "city", f"{{0}}_nation = '{nations[0]}'"),
        trade("Q3.3", "city", two_cities),
        trade("Q3.4", "city", two_cities, f"d_yearmonth = '{given.month_name}{years[2]}'"),
        profit("Q4.1", f"s_region = '{regions[0]}' AND {two_makers}", "d_year, c_nation"),
        profit("Q4.2", f"s_region = '{regions[0]}' AND {two_years} AND {two_makers}", "d_year, s_nation, p_category"),
        profit(
            "Q4.3",
            f"s_nation = '{nations[0]}' AND {two_years} AND p_category = 'MFGR#{categories[2]}'",
            "d_year, s_city, p_brand1",
        ),
    ]


def generate(name: str, sources: dict[str, str], options: Options) -> Path:
    folder = options.folder / name
    if not folder.exists():
        unfinished = folder.with_name(folder.name + ".unfinished")
        unfinished.mkdir(exist_ok=True)
        duckdb.execute("SET enable_progress_bar=false")
        for table, rows in sources.items():
            duckdb.execute(f"COPY ({rows}) TO {quoted(unfinished / f'{table}.parquet')}")
        unfinished.rename(folder)
    return folder


def suite(options: Options, string_keys: bool) -> Suite:
    name, sources = f"ssb{'-strings' if string_keys else ''}-{options.scale:g}", tables(options.scale, string_keys)
    folder = generate(name, sources, options)
    load = [statement for table in sources for statement in load_table(table, folder / f"{table}.parquet")]
    parameters = Parameters() if options.seed is None else Parameters.at_random(options.seed)
    return Suite(name, load, load, queries(parameters))
