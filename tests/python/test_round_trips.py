"""Seeded rows of every type go through other programs' files, in both directions.

SKEP is the path of a skep binary. SEED, if it is set, picks other rows. Spark needs Java.
"""

import base64
import json
import os
import random
import struct
import subprocess
from datetime import date, datetime, timedelta
from decimal import Decimal

import fastavro
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc
from pyspark.sql import SparkSession

SEED = int(os.environ.get("SEED", "1"))
ZONES = ["UTC", "America/Los_Angeles", "Asia/Kolkata"]

# Each column's type in SQL, in Arrow and in Avro.
COLUMNS = {
    "id": ("INT", pa.int32(), "int"),
    "flag": ("BOOLEAN", pa.bool_(), "boolean"),
    "tiny": ("TINYINT", pa.int8(), "int"),
    "small": ("SMALLINT", pa.int16(), "int"),
    "big": ("BIGINT", pa.int64(), "long"),
    "single": ("FLOAT", pa.float32(), "float"),
    "ratio": ("DOUBLE", pa.float64(), "double"),
    "price": (
        "DECIMAL(9,2)",
        pa.decimal128(9, 2),
        {"type": "fixed", "name": "price", "size": 4, "logicalType": "decimal", "precision": 9, "scale": 2},
    ),
    "wide": (
        "DECIMAL(38,10)",
        pa.decimal128(38, 10),
        {"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 10},
    ),
    "word": ("STRING", pa.string(), "string"),
    "bytes": ("BINARY", pa.binary(), "bytes"),
    "day": ("DATE", pa.date32(), {"type": "int", "logicalType": "date"}),
    "moment": ("TIMESTAMP", pa.timestamp("us"), {"type": "long", "logicalType": "local-timestamp-micros"}),
    "items": ("ARRAY<BIGINT>", pa.list_(pa.int64()), {"type": "array", "items": ["null", "long"]}),
    "pairs": ("MAP<STRING,INT>", pa.map_(pa.string(), pa.int32()), {"type": "map", "values": ["null", "int"]}),
    "nested": (
        "STRUCT<x:INT,y:ARRAY<STRING>>",
        pa.struct([("x", pa.int32()), ("y", pa.list_(pa.string()))]),
        {
            "type": "record",
            "name": "nested",
            "fields": [
                {"name": "x", "type": ["null", "int"]},
                {"name": "y", "type": ["null", {"type": "array", "items": "string"}]},
            ],
        },
    ),
}
WORDS = ["plain", "Zoë 🐝", " a,b\t'c' ", 'two\n"lines"', "=1+1", "00123", "NA", "\\N", "_x0041_"]


def to_single(value):
    return struct.unpack("f", struct.pack("f", value))[0]


def random_rows(count=1200, years=range(1, 10000)):
    """Half the times are from the last century or two. None is at night, when clocks are changed."""
    rng = random.Random(SEED)

    def integer(bits):
        return rng.choice([-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, *[rng.getrandbits(rng.randrange(1, bits))] * 20])

    def day():
        # October is left out, for the hybrid calendar lacks ten of its days in 1582.
        year = rng.choice([rng.choice(years), rng.randrange(1890, 2110)])
        return date(year, rng.choice([1, 2, 3, 6, 7, 12]), rng.randrange(2, 28))

    def moment():
        fraction = rng.choice([0, 500, 250_000, rng.randrange(10**6)])
        since_midnight = timedelta(seconds=rng.randrange(5 * 3600, 22 * 3600), microseconds=fraction)
        return datetime.fromisoformat(day().isoformat()) + since_midnight

    def maybe(value):
        return None if rng.random() < 0.1 else value

    def row(number):
        values = {
            "flag": rng.random() < 0.5,
            "tiny": integer(8),
            "small": number // 7 if rng.random() < 0.99 else integer(16),
            "big": rng.randrange(-20, 100) if rng.random() < 0.97 else integer(64),
            "single": to_single(rng.uniform(-1e6, 1e6)),
            "ratio": rng.uniform(-1, 1) * 10 ** rng.randrange(-30, 30),
            "price": Decimal(f"{rng.randrange(1 - 10**9, 10**9)}e-2"),
            "wide": Decimal(f"{rng.randrange(1 - 10**38, 10**38) // 10 ** rng.randrange(38)}e-10"),
            "word": rng.choice([*WORDS, ""]),
            "bytes": rng.randbytes(rng.randrange(20)),
            "day": day(),
            "moment": moment(),
            "items": [maybe(integer(64)) for _ in range(rng.randrange(4))],
            "pairs": {key: maybe(integer(32)) for key in rng.sample(WORDS, rng.randrange(3))},
            "nested": {"x": maybe(integer(32)), "y": maybe(rng.sample(WORDS, rng.randrange(3)))},
        }
        return {"id": number} | {name: maybe(value) for name, value in values.items()}

    return [row(number) for number in range(count)]


def declarations(names):
    return ", ".join(f"`{name}` {COLUMNS[name][0]}" for name in names)


def write_json(path, rows, spell_bytes, zone=""):
    def spell(value):
        if isinstance(value, bytes):
            return spell_bytes(value)
        if isinstance(value, datetime):
            return value.isoformat() + zone
        return format(value, "f") if isinstance(value, Decimal) else str(value)

    path.write_text("".join(json.dumps(row, default=spell) + "\n" for row in rows))


def parse_json(lines, parse_bytes):
    parsers = {
        "single": lambda number: to_single(float(number)),
        "ratio": float,
        "bytes": parse_bytes,
        "day": date.fromisoformat,
        "moment": lambda text: datetime.fromisoformat(text).replace(tzinfo=None),
    }
    rows = [json.loads(line, parse_float=Decimal) for line in lines]
    for row in rows:
        for name in row.keys() & parsers.keys():
            row[name] = None if row[name] is None else parsers[name](row[name])
    return sorted(rows, key=lambda row: row["id"])


class Skep:
    """Runs skep in a folder and in a time zone, which must make no difference to it."""

    def __init__(self, folder, zone):
        self.folder = folder
        self.zone = zone

    def run(self, sql):
        command = [os.environ["SKEP"], "-e", sql]
        environment = os.environ | {"TZ": self.zone}
        done = subprocess.run(command, cwd=self.folder, env=environment, check=False, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def read(self, source):
        self.run(f"COPY (SELECT * FROM '{source}') TO 'read.json'")
        return self.rows_read()

    def load(self, source, names):
        self.run(f"CREATE TABLE t ({declarations(names)}); COPY t FROM '{source}'; COPY t TO 'read.json'")
        return self.rows_read()

    def rows_read(self):
        return parse_json((self.folder / "read.json").read_text().splitlines(), lambda text: bytes.fromhex(text[2:]))

    def write(self, rows, statement):
        write_json(self.folder / "rows.json", rows, lambda value: "\\x" + value.hex())
        self.run(f"CREATE TABLE t ({declarations(rows[0])}); COPY t FROM 'rows.json'; {statement}")


@pytest.fixture(params=ZONES)
def program(request, tmp_path):
    return Skep(tmp_path, request.param)


def assert_same(found, expected):
    assert len(found) == len(expected)
    for found_row, expected_row in zip(found, expected, strict=True):
        assert found_row == expected_row, f"seed {SEED}"


def to_arrow(rows):
    return pa.Table.from_pylist(rows, pa.schema([(name, types[1]) for name, types in COLUMNS.items()]))


def from_arrow(table):
    return table.to_pylist(maps_as_pydicts="strict")


@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "brotli", "zstd", "lz4"])
def test_parquet_from_pyarrow(program, compression):
    rows = random_rows()
    for version in ["1.0", "2.0"]:
        path = program.folder / "x.parquet"
        pq.write_table(to_arrow(rows), path, compression=compression, data_page_version=version, row_group_size=900)
        assert_same(program.read(path), rows)


@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "zstd", "lz4"])
def test_parquet_to_pyarrow(program, compression):
    rows = random_rows()
    program.write(rows, f"COPY t TO 'x.parquet' (compression '{compression}')")
    assert_same(from_arrow(pq.read_table(program.folder / "x.parquet")), rows)


@pytest.mark.parametrize("compression", ["uncompressed", "snappy", "zlib", "zstd", "lz4"])
def test_orc_through_pyarrow(program, compression):
    # pyarrow holds ORC's timestamps as nanoseconds in 64 bits.
    rows = random_rows(years=range(1700, 2250))
    path = program.folder / "x.orc"
    for version, threshold in [("0.11", 1), ("0.12", 1), ("0.12", 0)]:
        options = {"file_version": version, "dictionary_key_size_threshold": threshold, "compression": compression}
        orc.write_table(to_arrow(rows), path, stripe_size=20_000, **options)
        assert_same(program.read(path), rows)

    program.write(rows, f"COPY t TO 'x.orc' (compression '{compression}', row_group_size 900)")
    assert_same(from_arrow(orc.read_table(path).cast(to_arrow(rows).schema)), rows)


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "bzip2", "xz"])
def test_avro_from_fastavro(program, codec):
    rows = random_rows()
    fields = [{"name": name, "type": [types[2], "null"]} for name, types in COLUMNS.items()]
    with (program.folder / "x.avro").open("wb") as file:
        fastavro.writer(file, {"type": "record", "name": "row", "fields": fields}, rows, codec=codec)
    assert_same(program.read("x.avro"), rows)


@pytest.mark.parametrize("codec", ["none", "deflate", "snappy"])
def test_avro_to_fastavro(program, codec):
    rows = random_rows()
    program.write(rows, f"COPY t TO 'x.avro' (compression '{codec}')")
    with (program.folder / "x.avro").open("rb") as file:
        assert_same(list(fastavro.reader(file)), rows)


def sheet_rows():
    """Rows of values that a sheet holds as they are."""
    rows = []
    for row in random_rows(500, years=range(1901, 10000)):
        row = {name: row[name] for name in ["id", "flag", "small", "ratio", "price", "word", "day", "moment"]}
        row["word"] = row["word"] or None
        row["ratio"] = row["ratio"] and float(f"{row['ratio']:.15g}")
        row["day"] = row["day"] and max(row["day"], date(1904, 3, 1))
        if row["moment"]:
            moment = row["moment"].replace(microsecond=row["moment"].microsecond // 1000 * 1000)
            row["moment"] = moment.replace(year=max(moment.year, 1905))
        rows.append(row)
    return rows


@pytest.mark.parametrize("first_year", [1900, 1904])
def test_a_workbook_from_openpyxl(program, first_year):
    # openpyxl does not escape text that is spelt as an escape.
    rows = [row for row in sheet_rows() if row["word"] != "_x0041_"]
    workbook = openpyxl.Workbook()
    if first_year == 1904:
        workbook.epoch = openpyxl.utils.datetime.CALENDAR_MAC_1904
    workbook.active.append(list(rows[0]))
    for row in rows:
        workbook.active.append(list(row.values()))
    for cell in workbook.active["F"]:
        cell.data_type = "s"
    workbook.save(program.folder / "x.xlsx")
    assert_same(program.read("x.xlsx"), rows)
    assert_same(program.load("x.xlsx", rows[0]), rows)


def test_a_formula_that_was_never_computed_is_refused(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["id", "twice"])
    workbook.active.append([1, "=A2*2"])
    workbook.save(tmp_path / "x.xlsx")
    with pytest.raises(AssertionError, match="row 2 has a formula whose result was never saved"):
        Skep(tmp_path, "UTC").read("x.xlsx")


def test_a_workbook_to_openpyxl(program):
    rows = [row for row in sheet_rows() if row["word"] != "_x0041_"]
    program.write(rows, "COPY t TO 'x.xlsx' (sheet 'Rows')")
    header, *cells = openpyxl.load_workbook(program.folder / "x.xlsx")["Rows"].iter_rows()
    assert not [cell for row in cells for cell in row if cell.data_type == "f"]
    found = [{name.value: cell.value for name, cell in zip(header, row, strict=True)} for row in cells]
    for row in found:
        row["day"] = row["day"] and row["day"].date()
        row["ratio"] = row["ratio"] and float(row["ratio"])
        row["price"] = row["price"] and Decimal(str(row["price"]))
    assert_same(found, rows)


def test_a_workbook_keeps_what_its_cells_cannot_as_text(program):
    rows = [row | {"word": row["word"] or None} for row in random_rows(500)]
    rows = [{name: row[name] for name in ["id", "big", "wide", "word", "day", "moment"]} for row in rows]
    program.write(rows, "COPY t TO 'x.xlsx'")
    assert_same(program.load("x.xlsx", rows[0]), rows)


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    spark = (
        SparkSession.builder.master("local[1]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .config("spark.driver.extraJavaOptions", f"-Duser.timezone=UTC -Dderby.system.home={folder}")
        .config("spark.sql.warehouse.dir", str(folder))
        .getOrCreate()
    )
    yield spark
    move_to(spark, "UTC")
    spark.stop()


def move_to(spark, zone):
    time_zone = spark._jvm.java.util.TimeZone
    time_zone.setDefault(time_zone.getTimeZone(zone))
    spark.conf.set("spark.sql.session.timeZone", zone)


@pytest.fixture
def spark(session, program):
    move_to(session, program.zone)
    return session


def spark_frame(spark, folder, rows, zone):
    """`zone` follows each time. Without it, times are those of Spark's own zone."""
    write_json(folder / "spark.json", rows, lambda value: base64.b64encode(value).decode(), zone)
    return spark.read.schema(declarations(COLUMNS)).json(str(folder / "spark.json"), mode="FAILFAST")


def spark_rows(frame):
    formats = ", ".join(f"'{name}', 'yyyy-MM-dd HH:mm:ss.SSSSSS'" for name in ["timestampFormat", "timestampNTZFormat"])
    lines = frame.selectExpr(f"to_json(struct(*), map('ignoreNullFields', 'false', {formats}))").collect()
    return parse_json([line[0] for line in lines], base64.b64decode)


@pytest.mark.parametrize(
    ("unit", "mode"), [("INT96", "LEGACY"), ("TIMESTAMP_MICROS", "LEGACY"), ("INT96", "CORRECTED")]
)
def test_parquet_from_spark(program, spark, unit, mode):
    spark.conf.set("spark.sql.parquet.outputTimestampType", unit)
    spark.conf.set("spark.sql.parquet.datetimeRebaseModeInWrite", mode)
    spark.conf.set("spark.sql.parquet.int96RebaseModeInWrite", mode)
    rows = random_rows()
    # Spark's timestamps in Parquet are instants, which skep reads in UTC.
    spark_frame(spark, program.folder, rows, "Z").write.parquet(str(program.folder / "x"))
    assert_same(program.read("x"), rows)


@pytest.mark.parametrize("compression", ["zstd", "lzo"])
def test_orc_from_spark(program, spark, compression):
    rows = random_rows()
    spark_frame(spark, program.folder, rows, "").write.orc(str(program.folder / "x"), compression=compression)
    assert_same(program.read("x"), rows)


@pytest.mark.parametrize(
    "statement",
    [
        "COPY t TO 'x' (format parquet)",
        "COPY t TO 'x' (format orc)",
        "INSERT OVERWRITE DIRECTORY 'x' STORED AS ORC SELECT * FROM t",
    ],
)
def test_files_to_spark(program, spark, statement):
    rows = random_rows()
    # ORC cannot hold this time in UTC.
    rows[1]["moment"] = datetime.fromisoformat("1969-12-31 23:59:59.5")
    program.write(rows, statement)
    frame = spark.read.load(str(program.folder / "x"), format="parquet" if "parquet" in statement else "orc")
    assert_same(spark_rows(frame), rows)

    # Spark skips what the statistics rule out.
    last = max((row for row in rows if row["moment"]), key=lambda row: row["moment"])
    for name in ["tiny", "big", "price", "word", "day", "moment"]:
        value = last[name] or next(row[name] for row in rows if row[name])
        literal = (
            f"CAST(decode(X'{str(value).encode().hex()}', 'UTF-8') AS {frame.schema[name].dataType.simpleString()})"
        )
        assert frame.where(f"{name} = {literal}").count() == sum(row[name] == value for row in rows)


def test_hives_parquet_to_spark(program, spark):
    rows = random_rows()
    program.write(rows, "INSERT OVERWRITE DIRECTORY 'x' STORED AS PARQUET SELECT * FROM t")
    # To Spark, INT96 is an instant.
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    assert_same(spark_rows(spark.read.parquet(str(program.folder / "x"))), rows)
