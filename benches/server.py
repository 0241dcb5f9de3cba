"""`skep serve`: how soon it is ready, what it adds to a Thrift call, and its share of a large fetch."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import impala.dbapi
from compare import Options, print_heading, print_row
from impala._thrift_gen.TCLIService import TCLIService, ttypes
from thrift.protocol.TBinaryProtocol import TBinaryProtocolAccelerated
from thrift.transport import TSocket, TTransport

PASSWORD = "benchmark"

ROWS = """
    CREATE TABLE visits AS SELECT n AS id, CAST(n % 1000 AS INT) AS shop, n / 8 AS price,
      concat('customer-', n * 7919 % 1000003) AS customer, date_add(DATE '2025-01-01', CAST(n % 365 AS INT)) AS day
    FROM range({rows}) r(n)"""


@contextmanager
def serving(skep: Path, database: Path) -> Iterator[tuple[int, int]]:
    """Gives the server's port and its process."""
    command: list[str | Path] = [skep, "serve", database, "--listen", "127.0.0.1:0"]
    environment = {**os.environ, "SKEP_PASSWORD": PASSWORD}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as server:
        assert server.stdout
        try:
            yield int(server.stdout.readline().rsplit(b":")[-1]), server.pid
        finally:
            server.terminate()


class Session:
    """Single calls, with no client library between."""

    def __init__(self, port: int) -> None:
        transport = TTransport.TBufferedTransport(TSocket.TSocket("127.0.0.1", port))
        transport.open()
        self.client = TCLIService.Client(TBinaryProtocolAccelerated(transport))
        self.handle = self.client.OpenSession(ttypes.TOpenSessionReq(5, "bench", PASSWORD)).sessionHandle

    def ask_name(self) -> None:
        self.client.GetInfo(ttypes.TGetInfoReq(self.handle, ttypes.TGetInfoType.CLI_SERVER_NAME))

    def query(self, sql: str, expected: int) -> None:
        """Three calls: the fewest in which a statement gives its rows and is closed."""
        operation = self.client.ExecuteStatement(ttypes.TExecuteStatementReq(self.handle, sql)).operationHandle
        [column] = self.client.FetchResults(ttypes.TFetchResultsReq(operation, 0, 10)).results.columns
        self.client.CloseOperation(ttypes.TCloseOperationReq(operation))
        if column.i32Val.values != [expected]:
            sys.exit(f"{sql} gave {column}")


def median_of_turns(turns: int, *works: Callable[[], float]) -> list[float]:
    times = [[work() for work in works] for _ in range(turns)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def milliseconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


def round_trip(name: str, session: Session, sql: str, expected: int) -> None:
    own, peer = median_of_turns(
        2000,
        lambda: milliseconds(lambda: session.query(sql, expected)),
        lambda: sum(milliseconds(session.ask_name) for _ in range(3)),
    )
    print_row(name, 1000 * own, 1000 * peer, "us")


def processor_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().rsplit(")", 1)[1].split()
    user, system = fields[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def run(options: Options) -> None:
    database = options.folder / "server.skep"
    database.unlink(missing_ok=True)
    rows = int(1_000_000 * options.scale)
    small = "CREATE TABLE shops AS SELECT CAST(n AS INT) AS id, CAST(n * 2 AS INT) AS size FROM range(100) r(n)"
    subprocess.run([options.skep, database, f"{ROWS.format(rows=rows)}; {small}"], check=True)

    def first_answer() -> float:
        start = time.perf_counter()
        with serving(options.skep, database) as (port, _):
            Session(port).query("SELECT 1", 1)
            return 1000 * (time.perf_counter() - start)

    def shell() -> float:
        return milliseconds(
            lambda: subprocess.run([options.skep, database, "SELECT 1"], check=True, capture_output=True)
        )

    print_heading("server", "the shell")
    own, peer = median_of_turns(100, first_answer, shell)
    print_row("start, and a first answer", own, peer, "ms")

    with serving(options.skep, database) as (port, process):
        session = Session(port)
        print_heading("three calls", "bare calls")
        round_trip("SELECT 1", session, "SELECT 1", 1)
        round_trip("a lookup in 100 rows", session, "SELECT size FROM shops WHERE id = 7", 14)

        connection = impala.dbapi.connect("127.0.0.1", port, auth_mechanism="PLAIN", user="bench", password=PASSWORD)
        cursor = connection.cursor()
        server_before, client_before = processor_seconds(process), time.process_time()
        for _ in range(options.runs):
            cursor.execute("SELECT * FROM visits")
            if len(cursor.fetchall()) != rows:
                sys.exit("rows are missing")
        own, peer = processor_seconds(process) - server_before, time.process_time() - client_before
        cursor.close()
        print_heading("processor time", "impyla")
        print_row(f"fetching {rows:,} rows", 1000 * own / options.runs, 1000 * peer / options.runs, "ms")
