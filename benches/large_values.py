"""Queries whose rows, groups or results are large, and which an engine must not hold whole."""

from compare import Options, Suite
from generated import query

RANKED = """SELECT sum(length(body) * place) FROM (
    SELECT body, row_number() OVER (PARTITION BY author ORDER BY score, id) AS place FROM documents
) ranked"""
PREVIOUS = """SELECT count(*) FROM (
    SELECT body, lag(body) OVER (ORDER BY score, id) AS previous FROM documents
) pairs WHERE previous < body"""
SPREAD = "SELECT count(*), sum(x) FROM {numbers}"

QUERIES = [
    query(
        "top-documents",
        "SELECT id, md5(body) FROM (SELECT * FROM documents ORDER BY score, id LIMIT 10) best ORDER BY id",
    ),
    query(
        "least-documents", "SELECT id FROM (SELECT id, body FROM documents ORDER BY body LIMIT 10) least ORDER BY id"
    ),
    query("ranked-documents", RANKED),
    query("previous-document", PREVIOUS),
    query("distinct-documents", "SELECT count(DISTINCT body) FROM documents"),
    query("median", "SELECT median(reading) FROM readings"),
    query(
        "collected-readings",
        "SELECT max(n) FROM (SELECT size(collect_list(reading)) AS n FROM readings GROUP BY sensor) lists",
        "SELECT max(n) FROM (SELECT len(list(reading)) AS n FROM readings GROUP BY sensor) lists",
    ),
    query(
        "exploded-sequences",
        SPREAD.format(numbers="documents LATERAL VIEW explode(sequence(id, id + 3999)) numbers AS x"),
        SPREAD.format(numbers="(SELECT unnest(generate_series(id, id + 3999)) AS x FROM documents)"),
    ),
]


def suite(options: Options) -> Suite:
    """8,000 documents of 100 KB, and 40M readings that are nearly all different."""
    documents = f"""CREATE TABLE documents AS SELECT n AS id, n % 3 AS author, n * 7919 % 1000003 AS score,
        repeat(md5(CAST(n AS STRING)), 3200) AS body FROM range({int(8000 * options.scale)}) numbers(n)"""
    readings = f"""CREATE TABLE readings AS SELECT n % 1000 AS sensor,
        CAST(n * 2654435761 % 4294967291 AS DOUBLE) AS reading FROM range({int(40_000_000 * options.scale)}) numbers(n)"""
    return Suite(f"large-values-{options.scale:g}", [documents, readings], [documents, readings], QUERIES)
