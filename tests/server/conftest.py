import logging

import pytest
from serving import Server

pytest_plugins = ["dbt.tests.fixtures.project"]

# A cursor that outlives its server complains at length when it is collected.
for name in ["impala", "thrift"]:
    logging.getLogger(name).setLevel(logging.CRITICAL)


@pytest.fixture
def serve(tmp_path):
    """Starts servers on one database file, and stops those that the test has not."""
    servers = []

    def start(*flags, **options):
        servers.append(Server(tmp_path / "test.skep", *flags, **options))
        return servers[-1]

    yield start
    for server in servers:
        if server.process.returncode is None:
            assert "panic" not in server.stop()


@pytest.fixture
def server(serve):
    return serve()
