"""Reads a skep database as storage-format.md describes it, with none of skep's code. It is a test of that page."""

import struct
import zlib
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

# A type is its name, then its parameters.
Type = tuple[Any, ...]
Record = dict[str, Any]
Extent = tuple[int, int, int]

PLAIN_TYPES = "null boolean tinyint smallint int bigint float double string binary date timestamp months nanos"
TEXT_TYPES = ("string", "varchar", "char", "binary")

# Free space is followed only this far, which is past the end of any file that is tested.
SPACE_END = 1 << 20


def signed(number: int) -> int:
    return (number + 2**63) % 2**64 - 2**63


def unzigzag(number: int) -> int:
    return number >> 1 ^ -(number & 1)


class Bytes:
    """Bytes that are read from front to back. `seen` collects the name of every variant that is met."""

    def __init__(self, data: bytes, seen: set[str]) -> None:
        self.data, self.place, self.seen = data, 0, seen

    def take(self, count: int) -> bytes:
        self.place += count
        assert self.place <= len(self.data)
        return self.data[self.place - count : self.place]

    def byte(self) -> int:
        return self.take(1)[0]

    def note(self, kind: str, name: str) -> str:
        self.seen.add(f"{kind}: {name}")
        return name


class Records(Bytes):
    def number(self) -> int:
        first = self.byte()
        return first if first < 251 else int.from_bytes(self.take(2 ** (first - 250)), "little")

    def many(self, item: Callable[[], Any]) -> list[Any]:
        return [item() for _ in range(self.number())]

    def blob(self) -> bytes:
        return self.take(self.number())

    def string(self) -> str:
        return self.blob().decode()

    def mapping(self) -> dict[str, str]:
        return dict(self.many(lambda: (self.string(), self.string())))

    def optional(self, name: str, item: Callable[[], Any]) -> Any:
        return item() if self.byte() and self.note("optional", name) else None

    def variant(self, kind: str, names: str) -> str:
        return self.note(kind, names.split()[self.number()])

    def extent(self) -> Extent:
        return self.number(), self.number(), self.number()

    def value(self) -> Any:
        readers: list[Callable[[], Any]] = [
            lambda: None,
            lambda: bool(self.byte()),
            lambda: unzigzag(self.number()),
            lambda: struct.unpack("<d", self.take(8))[0],
            self.blob,
            lambda: self.many(self.value),
            lambda: self.many(self.value),
        ]
        return readers[self.byte()]()

    def type(self) -> Type:
        tag = self.byte()
        nested: list[Callable[[], Type]] = [
            lambda: ("decimal", self.byte(), self.byte()),
            lambda: ("varchar", self.number()),
            lambda: ("char", self.number()),
            lambda: ("array", self.type()),
            lambda: ("map", self.type(), self.type()),
            lambda: ("struct", self.many(lambda: (self.string(), self.type()))),
        ]
        found = (PLAIN_TYPES.split()[tag],) if tag < 32 else nested[tag - 32]()
        self.note("type", found[0])
        return found

    def table_column(self) -> Record:
        return {
            "id": self.number(),
            "name": self.string(),
            "type": self.type(),
            "not null": self.byte(),
            "default": self.optional("default", self.string),
            "comment": self.optional("column comment", self.string),
        }

    def layout(self) -> Record:
        bucketing = self.optional("bucketing", lambda: (self.many(self.number), self.number(), self.number()))
        return {"bucketing": bucketing, "sorted by": self.many(lambda: (self.number(), self.byte()))}

    def kind(self) -> Record:
        kind: Record = {"kind": self.variant("table", "managed temporary external view materialized copy")}
        if kind["kind"] == "external":
            kind["location"] = self.string()
        elif kind["kind"] == "copy":
            kind["view"] = self.number()
        elif kind["kind"] != "managed":
            kind["query"], kind["query database"] = self.string(), self.string()
        if kind["kind"] == "materialized":
            kind["rewrite"], kind["view layout"] = self.byte(), self.variant("view layout", "redundant indexed")
            kind["star"] = self.optional("star", self.star)
        return kind

    def star(self) -> Record:
        return {
            "columns": self.many(self.table_column),
            "shown partition columns": self.number(),
            "fact partition columns": self.many(self.number),
            "members": self.many(self.member),
        }

    def member(self) -> Record:
        return {
            "place": self.number(),
            "base": self.number(),
            "link": self.optional("link", self.number),
            "copy": self.optional("copy", self.number),
            "columns": self.many(lambda: (self.number(), self.number())),
        }

    def table(self) -> Record:
        table = {
            "id": self.number(),
            "database": self.string(),
            "name": self.string(),
            **self.kind(),
            "columns": self.many(self.table_column),
            "partition columns": self.many(self.table_column),
            "next column id": self.number(),
            "layout": self.layout(),
            "skew": self.optional("skew", lambda: (self.many(self.number), self.many(lambda: self.many(self.value)))),
            "stored as": self.optional("stored as", self.string),
            "serde": self.optional("serde", self.string),
            "serde properties": self.mapping(),
            "comment": self.optional("table comment", self.string),
            "properties": self.mapping(),
        }
        is_version_1 = self.place == len(self.data)
        dialects = None if is_version_1 else self.many(lambda: (self.number(), self.string()))
        constraints = [] if self.place == len(self.data) else self.many(self.constraint)
        return {**table, "dialects": dialects, "constraints": constraints}

    def constraint(self) -> tuple[Any, ...]:
        head = self.string(), self.many(self.number), bool(self.byte())
        kind = ["primary", "unique", "foreign", "check"][self.number()]
        if kind == "foreign":
            return *head, kind, self.string(), self.string(), self.many(self.string)
        return (*head, kind, self.string(), self.string()) if kind == "check" else (*head, kind)

    def contents(self) -> Record:
        names = {"database": self.string(), "name": self.string(), "defined": self.number(), "changed": self.number()}
        return {**names, "partitions": self.optional("partitions", self.extent)}

    def build(self) -> Record:
        view, bases = self.number(), self.many(lambda: (self.number(), self.optional("base version", self.number)))
        return {"view": view, "bases": bases, "unversioned": self.byte(), "uneven": self.many(self.number)}

    def run(self) -> Record:
        counts = {"rows": self.number(), "deleted rows": self.number(), "bytes": self.number()}
        return {**counts, "index": self.extent(), "deletes": self.optional("deletes", self.extent)}

    def partition(self) -> Record:
        return {
            "key": self.many(self.value),
            "layout": self.layout(),
            "runs": [run for run, _ in self.many(lambda: (self.run(), self.number()))],
            "location": self.optional("location", self.string),
            "changed": self.number(),
            "rewritten": self.number(),
            "undeclared columns": self.many(self.number) if self.place < len(self.data) else [],
        }

    def where(self) -> bytes | Extent:
        return self.blob() if self.variant("place", "inline extent") == "inline" else self.extent()

    def index(self) -> Record:
        return {
            "group rows": self.many(self.number),
            "buckets": self.many(lambda: (self.number(), self.number())),
            "columns": self.many(lambda: (self.number(), self.type(), self.where())),
        }

    def chunk(self) -> Record:
        return {
            "place": self.where(),
            "dictionary": self.optional("dictionary", self.number),
            "nulls": self.number(),
            "bounds": self.optional("bounds", lambda: (self.value(), self.value())),
        }

    def sketch(self) -> Record:
        form = self.variant("sketch", "hashes registers")
        distinct = self.many(self.number) if form == "hashes" else self.blob()
        return {form: distinct, "commonest": self.many(lambda: (self.value(), self.number()))}

    def column(self) -> Record:
        return {
            "chunks": self.many(self.chunk),
            "dictionaries": self.many(lambda: (self.number(), self.where())),
            "unique": self.byte(),
            "flat bytes": self.number(),
            "sketch": self.optional("sketch", self.sketch),
        }

    def deleted_rows(self) -> set[int]:
        if self.variant("deletes", "gaps bitmap") == "bitmap":
            return {8 * place + bit for place, byte in enumerate(self.blob()) for bit in range(8) if byte >> bit & 1}
        row = -1
        return {row := row + gap + 1 for gap in self.many(self.number)}

    def words(self) -> set[int]:
        """The offset of each 8 bytes of some ranges, below `SPACE_END`."""
        ranges = self.many(lambda: (self.number(), self.number()))
        return {word for start, length in ranges for word in range(start, min(start + length, SPACE_END), 8)}


class Chunks(Bytes):
    def uint(self) -> int:
        byte = self.byte()
        return byte if byte < 128 else byte - 128 + (self.uint() << 7)

    def packed(self, count: int) -> list[int]:
        width = self.byte()
        data = self.take((count * width + 7) // 8)
        starts = (number * width for number in range(count))
        return [(int.from_bytes(data[bit // 8 : bit // 8 + 9], "little") >> bit % 8) % 2**width for bit in starts]

    def integers(self, count: int) -> list[int]:
        base, step, greatest = unzigzag(self.uint()), self.uint(), self.uint()
        form = self.note("integers", ["packed", "sloped", "runs"][self.byte()])
        if form == "packed":
            codes = self.packed(count)
        elif form == "sloped":
            slope, least, bases = unzigzag(self.uint()), unzigzag(self.uint()), self.packed((count + 63) // 64)
            codes = [(slope * i + least + bases[i // 64] + rest) % 2**64 for i, rest in enumerate(self.packed(count))]
        else:
            runs = self.uint()
            codes = [code for length, code in zip(self.packed(runs), self.packed(runs)) for _ in range(length + 1)]
        assert len(codes) == count and max(codes, default=0) <= greatest
        return [signed(base + step * code) for code in codes]

    def chunk(self, count: int, type: Type, shared: list[bytes] | None = None) -> list[Any]:
        tag = self.note("chunk", ["flat", "wide", "dictionary", "shared", "nullable", "null"][self.byte()])
        if tag == "flat":
            return self.flat(count, type)
        if tag == "wide":
            return [high * 2**64 + low for high, low in zip(self.integers(count), self.integers(count))]
        if tag == "nullable":
            present = self.take((count + 7) // 8)
            return [v if present[i // 8] >> i % 8 & 1 else None for i, v in enumerate(self.chunk(count, type, shared))]
        if tag == "null":
            return [None] * count
        values = shared if tag == "shared" else self.chunk(self.uint(), type)
        assert values is not None
        return [values[position] for position in self.integers(count)]

    def flat(self, count: int, type: Type) -> list[Any]:
        name = type[0]
        if name in ("float", "double"):
            return self.floats(count, name)
        if name in TEXT_TYPES:
            return self.strings(count)
        if name == "struct":
            return list(zip(*[self.chunk(count, field) for _, field in type[1]]))
        if name in ("array", "map"):
            item = type[1] if name == "array" else ("struct", [("key", type[1]), ("value", type[2])])
            offsets, items = self.integers(count + 1), self.chunk(self.uint(), item)
            return [items[start:end] for start, end in pairwise(offsets)]
        return [bool(value) if name == "boolean" else value for value in self.integers(count)]

    def floats(self, count: int, name: str) -> list[float]:
        scale, integers = self.byte(), self.integers(count)
        self.note(name, "bits" if scale == 255 else "decimal")
        form, bits = ("<f", "<I") if name == "float" else ("<d", "<q")
        stored = [struct.pack(bits, n) if scale == 255 else struct.pack(form, n / 10.0**scale) for n in integers]
        return [struct.unpack(form, value)[0] for value in stored]

    def strings(self, count: int) -> list[bytes]:
        form = self.note("strings", ["plain", "fsst", "lz4"][self.byte()])
        symbols = [self.take(self.byte()) for _ in range(self.byte())] if form == "fsst" else []
        offsets, data = self.integers(count + 1), self.take(self.uint())
        stored = [data[start:end] for start, end in pairwise(offsets)]
        return stored if form == "plain" else [fsst(s, symbols) if form == "fsst" else lz4(s) for s in stored]


def fsst(stored: bytes, symbols: list[bytes]) -> bytes:
    codes = iter(stored)
    return b"".join(bytes([next(codes)]) if code == 255 else symbols[code] for code in codes)


def lz4(stored: bytes) -> bytes:
    block, out = Bytes(stored[4:], set()), bytearray()

    def length(start: int) -> int:
        more = start == 15
        while more:
            start, more = start + (byte := block.byte()), byte == 255
        return start

    while True:
        token = block.byte()
        out += block.take(length(token >> 4))
        if block.place == len(block.data):
            assert len(out) == int.from_bytes(stored[:4], "little")
            return bytes(out)
        distance = int.from_bytes(block.take(2), "little")
        for _ in range(length(token & 15) + 4):
            out.append(out[-distance])


def words_of(extent: Extent) -> set[int]:
    return set(range(extent[0], extent[0] + extent[1], 8))


class File:
    """`seen` names each variant that has been read, and `owned` has each 8 bytes of the extents that have."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.seen: set[str] = set()
        self.owned: set[int] = set()
        blocks = [data[offset : offset + 128] for offset in (0, 4096, 8192)]
        header, *slots = [block for block in blocks if struct.pack("<I", zlib.crc32(block[:124])) == block[124:]]
        assert header[:8] == b"\x89SKEP\r\n\x1a"
        assert all(1 <= version <= 2 for version in struct.unpack_from("<II", header, 8))
        root = max(struct.unpack_from("<QQQIIQII", slot) for slot in slots)
        assert all(version <= 2 for slot in slots for version in struct.unpack_from("<II", slot, 48))
        self.log: Extent = root[5:]
        self.main = dict(self.entries(root[2:5]))

    def read(self, place: bytes | Extent) -> bytes:
        if isinstance(place, bytes):
            return place
        offset, length, checksum = place
        self.owned |= words_of(place)
        data = self.data[offset : offset + length]
        assert zlib.crc32(data) == checksum
        return data

    def records(self, place: bytes | Extent) -> Records:
        return Records(self.read(place), self.seen)

    def entries(self, extent: Extent | None) -> Iterator[tuple[bytes, bytes]]:
        if extent and extent[0]:
            node = self.records(extent)
            is_leaf = node.note("node", "branch" if node.byte() else "leaf") == "leaf"
            for key, record in node.many(lambda: (node.blob(), node.blob())):
                yield from [(key, record)] if is_leaf else self.entries(self.records(record).extent())

    def under(self, prefix: int) -> list[Records]:
        return [self.records(record) for key, record in self.main.items() if key[0] == prefix]

    def databases(self) -> list[tuple[str, str | None, dict[str, str]]]:
        return [(r.string(), r.optional("database comment", r.string), r.mapping()) for r in self.under(1)]

    def tables(self) -> list[Record]:
        return [record.table() for record in self.under(2)]

    def contents(self, table_id: int) -> Record:
        return self.records(self.main[b"\x03" + table_id.to_bytes(8, "big")]).contents()

    def builds(self) -> list[Record]:
        return [record.build() for record in self.under(4)]

    def partitions(self, table: Record) -> dict[bytes, Record]:
        entries = self.entries(self.contents(table["id"])["partitions"])
        return {key: self.records(record).partition() for key, record in entries}

    def run(self, run: Record) -> Record:
        """By column id, each one's `Column` with its type and values; each row's bucket; and the deleted rows."""
        index, columns = self.records(run["index"]).index(), {}
        for id, type, place in index["columns"]:
            column, values = self.records(place).column(), []
            shared = [Chunks(self.read(place), self.seen).chunk(n, type) for n, place in column["dictionaries"]]
            for chunk, count in zip(column["chunks"], index["group rows"], strict=True):
                dictionary = None if chunk["dictionary"] is None else shared[chunk["dictionary"]]
                values += Chunks(self.read(chunk["place"]), self.seen).chunk(count, type, dictionary)
            columns[id] = {**column, "type": type, "values": values}
        deleted: set[int] = set()
        if run["deletes"]:
            deletes = self.records(run["deletes"])
            for group, rows in deletes.many(lambda: (deletes.number(), deletes.deleted_rows())):
                deleted |= {sum(index["group rows"][:group]) + row for row in rows}
        buckets = [bucket for bucket, rows in index["buckets"] for _ in range(rows)]
        return {"columns": columns, "buckets": buckets, "deleted": deleted}

    def free(self, extent: Extent) -> set[int]:
        """Each 8 bytes that are free, once the log is replayed up to the record at `extent`."""
        record = self.records(extent)
        if record.variant("log", "start previous") == "start":
            free = record.words()
            record.many(lambda: (record.number(), record.words()))
        else:
            free = self.free(record.extent())
        _commit, _released, taken, freed = record.number(), record.number(), record.words(), record.words()
        return free - taken - words_of(extent) | freed
