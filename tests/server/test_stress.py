"""Many clients mix reads, writes, cancels and dropped connections."""

import os
import random
import re
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from serving import ENDLESS, SKEP, Calls, Refused
from TCLIService.ttypes import TOperationState

CLIENTS = 64
SECONDS = float(os.environ.get("SKEP_STRESS_SECONDS", "10"))
LIMIT_MB = 512


class Client:
    """Each write is a pair of rows with one id, so that half a commit would show."""

    def __init__(self, server, number):
        self.server = server
        self.random = random.Random(number)
        self.ids = iter(range(number << 32, (number + 1) << 32))
        self.calls = Calls(server)
        self.committed, self.undone = set(), set()
        self.counts = Counter()

    def work(self, until):
        steps = [self.write, self.transact, self.cancel_write, self.abandon, self.read, self.sort]
        while time.monotonic() < until:
            [step] = self.random.choices(steps, [6, 3, 3, 2, 5, 1])
            try:
                step(next(self.ids))
                self.counts[step.__name__] += 1
            except Refused as refusal:
                assert re.search("memory_limit|lock", refusal.args[0]), refusal
                self.counts["refused"] += 1
                self.reconnect()
        return self

    def reconnect(self):
        self.calls.vanish()
        self.calls = Calls(self.server)

    def write(self, id):
        self.calls.run(f"INSERT INTO pairs VALUES ({id}, 1), ({id}, -1)")
        self.committed.add(id)

    def transact(self, id):
        self.calls.run("BEGIN")
        for side in (1, -1):
            self.calls.run(f"INSERT INTO pairs VALUES ({id}, {side})")
        self.calls.run("COMMIT")
        self.committed.add(id)

    def cancel_write(self, id):
        rows = self.random.choice([10, 100_000, 10**12])
        operation = self.calls.start(
            f"INSERT INTO pairs SELECT {id}, side FROM (VALUES (1), (-1)) v (side) "
            f"WHERE (SELECT max(hash(n)) FROM range({rows}) r(n)) IS NOT NULL"
        )
        self.calls.call("CancelOperation", operation)
        is_done = self.calls.wait(operation).operationState == TOperationState.FINISHED_STATE
        (self.committed if is_done else self.undone).add(id)
        self.calls.call("CloseOperation", operation)

    def abandon(self, id):
        self.calls.run("BEGIN")
        self.calls.run(f"INSERT INTO pairs VALUES ({id}, 1)")
        self.calls.start(ENDLESS)
        self.undone.add(id)
        self.reconnect()

    def read(self, _):
        assert self.calls.run("SELECT nvl(sum(side), 0) FROM pairs") == [(0,)]

    def sort(self, _):
        sql = "SELECT n, repeat('x', 100) || n AS s FROM range(200000) r(n) ORDER BY s DESC"
        operation = self.calls.start(sql, runAsync=False)
        assert self.calls.page(operation, 100)[0][0] == 99999
        if self.random.random() < 0.5:
            self.reconnect()
        else:
            self.calls.call("CloseOperation", operation)


def test_no_acknowledged_commit_is_lost(serve):
    server = serve("--hiveconf", f"memory_limit={LIMIT_MB}MB")
    server.shell("CREATE TABLE pairs (id BIGINT, side INT)")
    until = time.monotonic() + SECONDS
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = list(pool.map(lambda number: Client(server, number).work(until), range(CLIENTS)))
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    peak_mb = int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024
    assert server.stop() == ""

    stored = Counter(map(int, server.shell("SELECT id FROM pairs").split()))
    committed = set().union(*(client.committed for client in clients))
    counts = sum((client.counts for client in clients), Counter())
    print(f"{len(committed)} commits, {dict(counts)}, peak {peak_mb} MB")
    assert committed and committed <= stored.keys()
    assert not any(client.undone & stored.keys() for client in clients)
    assert set(stored.values()) == {2}
    assert peak_mb <= LIMIT_MB
    subprocess.run([SKEP, "check", server.database], check=True)
