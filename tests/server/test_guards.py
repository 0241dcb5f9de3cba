"""What the server refuses, and how it treats clients that misbehave."""

import base64
import http.client
import socket
import ssl
import struct
import subprocess

import pytest
from serving import ENDLESS, PASSWORD, Calls, Refused, eventually, fetch
from TCLIService import ttypes
from thrift.transport.TTransport import TTransportException

STATES = ttypes.TOperationState


def test_a_password_is_made_shown_once_and_required(serve):
    server = serve(password=None)
    password = server.process.stderr.readline().removeprefix("The password is ").strip()
    assert len(password) > 20
    assert fetch(server.pyhive(password=password), "SELECT 1") == [(1,)]
    with pytest.raises(TTransportException, match="the password is wrong"):
        server.pyhive(password="guess")
    with pytest.raises(Refused, match="the password is wrong"):
        Calls(server, password=None)
    assert password not in str(Calls(server, password).run("SET -v"))
    assert server.stop() == ""


@pytest.mark.parametrize(
    ("flags", "options", "words"),
    [
        ([], {"listen": "0.0.0.0:0"}, "needs TLS"),
        (["--no-password"], {"listen": "0.0.0.0:0"}, "only for a loopback address"),
        ([], {"password": ""}, "SKEP_PASSWORD is empty"),
        (["--fs-root", "no-such-folder"], {}, "is not a folder"),
    ],
)
def test_it_does_not_start_unsafely(serve, tmp_path, flags, options, words):
    with pytest.raises(RuntimeError, match=words):
        serve(*flags, **options)
    assert not (tmp_path / "test.skep").exists()


def test_tls(serve, tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=localhost -addext"
    names = "subjectAltName=DNS:localhost"
    subprocess.run([*make.split(), names, "-out", certificate, "-keyout", key], check=True)
    server = serve("--tls-cert", certificate, "--tls-key", key)
    secure = server.impyla(use_ssl=True, ca_cert=str(certificate))
    assert fetch(secure, "SELECT 1") == [(1,)]
    trusting = ssl.create_default_context(cafile=certificate)
    plain = socket.create_connection(("127.0.0.1", server.port))
    with trusting.wrap_socket(plain, server_hostname="localhost") as wrapped:
        assert sasl_greeting(wrapped) == b"\x05\0\0\0\0"
    with pytest.raises(TTransportException):
        server.pyhive()


def sasl_greeting(connection):
    for status, text in [(1, b"PLAIN"), (2, f"\0ann\0{PASSWORD}".encode())]:
        connection.sendall(struct.pack(">BI", status, len(text)) + text)
    return connection.recv(1000)


FILE_STATEMENTS = [
    "SELECT * FROM read_csv('{outside}/a.csv')",
    "SELECT * FROM read_csv('file://{outside}/a.csv')",
    "SELECT * FROM read_csv('../outside/a.csv')",
    "SELECT * FROM read_csv('{root}/../outside/*')",
    "SELECT * FROM read_csv('.*/outside/a.csv')",
    "SELECT * FROM read_csv('~/a.csv')",
    "SELECT * FROM read_csv('links/a.csv')",
    "SELECT * FROM read_csv('links')",
    "SELECT * FROM read_csv('l*/*.csv')",
    "SELECT * FROM linked",
    "LOAD DATA LOCAL INPATH '{outside}/a.csv' INTO TABLE t",
    "LOAD DATA INPATH '/links' INTO TABLE t",
    "COPY t FROM '{outside}/a.csv'",
    "COPY t FROM STDIN",
    "COPY t TO STDOUT",
    "COPY t TO '{outside}/b.csv'",
    "COPY t TO 'links/a.csv'",
    "INSERT OVERWRITE LOCAL DIRECTORY '{outside}/b' SELECT * FROM t",
    (
        "INSERT OVERWRITE DIRECTORY '/b' ROW FORMAT SERDE 'AvroSerDe' WITH SERDEPROPERTIES "
        "('avro.schema.url' = 'file://{outside}/a.csv') STORED AS AVRO SELECT * FROM t"
    ),
    "CREATE EXTERNAL TABLE e (s STRING) LOCATION 'file://{outside}'",
    "VACUUM INTO '{outside}/b.skep'",
    "EXPORT DATABASE TO '{outside}/b'",
    "IMPORT DATABASE FROM '{outside}'",
    "dfs -cat file://{outside}/a.csv",
    "SET fs_root={outside}",
    "SET hiveconf:FS_ROOT=/",
    "RESET fs_root",
    "SET temp_directory={outside}",
    "SET memory_limit=1000GB",
    "SELECT TRANSFORM (s) USING 'cat' FROM t",
]


@pytest.mark.parametrize("has_root", [False, True])
def test_no_file_outside_the_root_is_reached(serve, tmp_path, has_root):
    root, outside = tmp_path / "root", tmp_path / "outside"
    for folder in [root / "links", outside]:
        folder.mkdir(parents=True)
    (outside / "a.csv").write_text("secret\n")
    (root / "links/a.csv").symlink_to(outside / "a.csv")
    server = serve(*(["--fs-root", root] if has_root else []))
    server.shell(
        f"CREATE TABLE t AS SELECT 'mine' AS s; SET fs_root={root};"
        "CREATE EXTERNAL TABLE linked (s STRING) LOCATION '/links'"
    )
    calls = Calls(server)
    calls.run("RESET")
    for sql in FILE_STATEMENTS:
        with pytest.raises(Refused, match="Permission denied"):
            calls.run(sql.format(root=root, outside=outside))
            print(sql)
    with pytest.raises(Refused, match="Permission denied"):
        calls.start("SELECT 1", confOverlay={"fs_root": "/"})
    with pytest.raises(Refused, match="Permission denied"):
        calls.call("OpenSession", 9, configuration={"set:hiveconf:fs_root": "/"})
    assert calls.run("SET env:A_SECRET") == [("env:A_SECRET is undefined",)]
    assert [(path.name, path.read_text()) for path in outside.iterdir()] == [("a.csv", "secret\n")]


def test_files_below_the_root_are_reached(serve, tmp_path):
    server = serve("--fs-root", tmp_path)
    calls = Calls(server)
    calls.run("COPY (SELECT 7 AS n) TO 'seven.csv'")
    for path in ["seven.csv", tmp_path / "seven.csv", "hdfs://anywhere/seven.csv"]:
        assert calls.run(f"SELECT n FROM read_csv('{path}')") == [(7,)]
    # The database lies there too, and is not a file like the others.
    calls.run("CREATE TABLE t AS SELECT 1 AS n")
    for sql in ["COPY t TO 'test.skep' (FORMAT csv)", "dfs -rm /test.skep", "dfs -mv /test.skep /b"]:
        with pytest.raises(Refused):
            calls.run(sql)
            print(sql)
    assert server.shell("SELECT * FROM t") == "1\n"


@pytest.mark.parametrize(
    ("method", "headers", "status"),
    [
        ("POST", {}, 200),
        ("POST", {"Origin": "http://localhost:8888"}, 403),
        ("POST", {"Sec-Fetch-Mode": "no-cors"}, 403),
        ("POST", {"Host": "rebound.example"}, 403),
        ("POST", {"Content-Type": "text/plain"}, 415),
        ("OPTIONS", {}, 405),
        ("POST", {"Authorization": "Basic YW5uOmd1ZXNz"}, 401),
        ("POST", {"Content-Length": str(1 << 30)}, 413),
    ],
)
def test_a_web_page_cannot_use_the_http_transport(server, method, headers, status):
    credentials = base64.b64encode(f"ann:{PASSWORD}".encode()).decode()
    sound = {"Content-Type": "application/x-thrift", "Authorization": f"Basic {credentials}"}
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request(method, "/cliservice", b"", sound | headers)
    response = connection.getresponse()
    assert response.status == status
    assert response.getheader("Access-Control-Allow-Origin") is None


def test_a_handle_is_of_no_use_to_another_client(server):
    owner, other = Calls(server), Calls(server)
    operation = owner.start("SELECT 1")
    with pytest.raises(Refused, match="Invalid SessionHandle"):
        other.call("ExecuteStatement", owner.session, "SELECT 1")
    for method in ["GetOperationStatus", "CancelOperation", "CloseOperation"]:
        with pytest.raises(Refused, match="Invalid OperationHandle"):
            other.call(method, operation)
    assert owner.page(operation) == [[1]]
    operation.operationId.secret = bytes(16)
    with pytest.raises(Refused, match="Invalid OperationHandle"):
        owner.page(operation)


def test_a_frame_past_the_limit_is_refused_before_it_is_sent(server):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        sasl_greeting(connection)
        connection.sendall(struct.pack(">I", 1 << 30))
        assert b"larger than the limit" in connection.recv(1000)


def test_connections_and_open_statements_are_limited(server):
    calls = Calls(server)
    with pytest.raises(Refused, match="close one first"):
        for _ in range(300):
            calls.start("SELECT 1", runAsync=False)
    # These say nothing, and hold up nobody.
    silent = [socket.create_connection(("127.0.0.1", server.port)) for _ in range(254)]
    last = Calls(server)
    with pytest.raises(Refused, match="limit of 256 connections"):
        Calls(server)
    assert last.run("SELECT 1") == [(1,)]
    for connection in silent:
        connection.close()


def test_timeouts(serve):
    calls = Calls(serve("--idle-timeout", 2))
    timed_out = calls.wait(calls.start(ENDLESS, queryTimeout=1))
    assert timed_out.operationState == STATES.TIMEDOUT_STATE
    calls.run("SET hive.query.timeout.seconds=1s")
    assert calls.wait(calls.start(ENDLESS)).operationState == STATES.TIMEDOUT_STATE
    # The server closes the idle connection.
    assert calls.socket.handle.recv(1) == b""


def test_a_client_that_vanishes_frees_its_locks(server):
    leaving, staying = Calls(server), Calls(server)
    for sql in ["CREATE TABLE t (n INT)", "BEGIN", "INSERT INTO t VALUES (1)"]:
        leaving.run(sql)
    leaving.start(f"INSERT INTO t {ENDLESS}")
    assert staying.run("SHOW LOCKS t")
    leaving.vanish()
    eventually(lambda: not staying.run("SHOW LOCKS t"))
    assert staying.run("SELECT count(*) FROM t") == [(0,)]


def test_a_reader_that_stops_holds_up_no_writer(server):
    slow, quick = Calls(server), Calls(server)
    quick.run("CREATE TABLE t AS SELECT n FROM range(200000) r(n)")
    reading = slow.start("SELECT n FROM t", runAsync=False)
    count = len(slow.page(reading, 10)[0])
    quick.run("INSERT OVERWRITE TABLE t VALUES (1)")
    while page := slow.page(reading, 100_000)[0]:
        count += len(page)
    assert count == 200_000


def test_sigterm_rolls_back(server):
    calls = Calls(server)
    for sql in ["CREATE TABLE t AS SELECT 1 AS n", "BEGIN", "INSERT INTO t VALUES (2)"]:
        calls.run(sql)
    calls.start(ENDLESS)
    assert server.stop() == ""
    assert server.shell("SELECT n FROM t") == "1\n"
