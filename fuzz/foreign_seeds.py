"""Writes small Parquet and ORC files with pyarrow into the corpus of the `columnar` target."""

from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
from pyarrow import orc, parquet

ROWS = range(12)

# The target filters on these two, so every file has them.
FILTERED = {
    "n": pa.array([None if n == 3 else n * n for n in ROWS], pa.int64()),
    "s": pa.array([f"a{n % 3}" for n in ROWS]),
}

OTHERS = {
    "numbers": {
        "f": pa.array([n / 4 for n in ROWS], pa.float32()),
        "b": pa.array([n % 3 == 0 for n in ROWS]),
        "d": pa.array([Decimal(n) / 4 for n in ROWS], pa.decimal128(25, 2)),
    },
    "times": {
        "day": pa.array([date(2025, 3, 1 + n) for n in ROWS]),
        "seen": pa.array([datetime(2025, 3, 4, n, 5, 6, 7000) for n in ROWS]),
    },
    "nested": {
        "a": pa.array([[[n, None]] * (n % 3) for n in ROWS], pa.list_(pa.list_(pa.int16()))),
        "m": pa.array([[("k", n)] for n in ROWS], pa.map_(pa.string(), pa.int8())),
        "r": pa.array([{"x": b"\xff"} if n % 2 else None for n in ROWS]),
    },
}


def main() -> None:
    corpus = Path(__file__).parent / "corpus" / "columnar"
    corpus.mkdir(parents=True, exist_ok=True)
    for name, columns in OTHERS.items():
        table = pa.table(FILTERED | columns)
        for codec in ["uncompressed", "zlib", "snappy", "lz4", "zstd"]:
            orc.write_table(table, corpus / f"seed-{name}-{codec}.orc", compression=codec)
        orc.write_table(table, corpus / f"seed-{name}-old.orc", file_version="0.11", dictionary_key_size_threshold=1)
        for codec, version in [("none", "1.0"), ("none", "2.0"), ("lz4", "2.0")]:
            path = corpus / f"seed-{name}-{codec}-{version}.parquet"
            parquet.write_table(table, path, compression=codec, data_page_version=version, store_schema=False)
    for numbers, strings in [
        ("DELTA_BINARY_PACKED", "DELTA_BYTE_ARRAY"),
        ("BYTE_STREAM_SPLIT", "DELTA_LENGTH_BYTE_ARRAY"),
    ]:
        parquet.write_table(
            pa.table(FILTERED),
            corpus / f"seed-{numbers.lower()}.parquet",
            compression="none",
            use_dictionary=False,
            column_encoding={"n": numbers, "s": strings},
            store_schema=False,
        )


if __name__ == "__main__":
    main()
