"""Starts `skep serve` on loopback, and talks to it at the level of single calls."""

import os
import signal
import subprocess
import time

import impala.dbapi
from pyhive import hive
from TCLIService import TCLIService, ttypes
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.transport import TSocket, TTransport

SKEP = os.environ["SKEP"]
PASSWORD = "correct-horse"
ENDLESS = "SELECT count(*) FROM range(1000000000000) r(n) WHERE hash(n) = 1"


class Server:
    def __init__(self, database, *flags, password=PASSWORD, listen="127.0.0.1:0"):
        environment = {**os.environ, "A_SECRET": "swordfish"}
        environment.pop("SKEP_PASSWORD", None)
        if password is not None:
            environment["SKEP_PASSWORD"] = password
        self.database = database
        self.process = subprocess.Popen(
            [SKEP, "serve", database, "--listen", listen, *map(str, flags)],
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        line = self.process.stdout.readline()
        if not line.startswith("listening on "):
            raise RuntimeError(self.process.communicate()[1])
        self.port = int(line.rsplit(":", 1)[1])

    def stop(self):
        """Returns all that it wrote to standard error."""
        self.process.send_signal(signal.SIGTERM)
        errors = self.process.communicate(timeout=60)[1]
        assert self.process.returncode == 0, errors
        return errors

    def impyla(self, password=PASSWORD, **options):
        options = {"auth_mechanism": "PLAIN", "user": "ann", **options}
        return impala.dbapi.connect("localhost", self.port, password=password, **options)

    def pyhive(self, password=PASSWORD, **options):
        return hive.connect("127.0.0.1", self.port, username="ann", password=password, auth="CUSTOM", **options)

    def shell(self, sql):
        """Runs SQL on the same file, in another process."""
        done = subprocess.run([SKEP, self.database, sql], check=False, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout


class Refused(Exception):
    pass


class Calls:
    """One session over NOSASL."""

    def __init__(self, server, password=PASSWORD):
        self.socket = TSocket.TSocket("127.0.0.1", server.port)
        self.socket.setTimeout(120_000)
        self.socket.open()
        self.client = TCLIService.Client(TBinaryProtocol(TTransport.TBufferedTransport(self.socket)))
        opened = self.call("OpenSession", client_protocol=9, username="ann", password=password)
        self.session = opened.sessionHandle

    def call(self, method, *values, **fields):
        request = getattr(ttypes, f"T{method}Req")(*values, **fields)
        response = getattr(self.client, method)(request)
        if response.status.statusCode != ttypes.TStatusCode.SUCCESS_STATUS:
            raise Refused(response.status.errorMessage, response.status.sqlState)
        return response

    def start(self, sql, **fields):
        fields = {"runAsync": True, **fields}
        return self.call("ExecuteStatement", self.session, sql, **fields).operationHandle

    def wait(self, operation):
        """The status with which it ends."""
        states = ttypes.TOperationState
        while True:
            status = self.call("GetOperationStatus", operation)
            if status.operationState not in (states.PENDING_STATE, states.RUNNING_STATE):
                return status

    def page(self, operation, rows=10_000):
        """The values of each column, in which a NULL is a zero or an empty string."""
        columns = self.call("FetchResults", operation, 0, rows).results.columns
        return [next(it for it in vars(column).values() if it).values for column in columns]

    def run(self, sql):
        operation = self.start(sql, runAsync=False)
        rows = list(zip(*self.page(operation))) if operation.hasResultSet else None
        self.call("CloseOperation", operation)
        return rows

    def vanish(self):
        self.socket.close()


def fetch(connection, sql):
    cursor = connection.cursor()
    cursor.execute(sql)
    return cursor.fetchall()


def eventually(is_so):
    deadline = time.monotonic() + 60
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.05)
