"""The basic suite of `dbt-tests-adapter`, with the stock `dbt-hive`.

Its two tests of snapshots are left out, as dbt-hive leaves them out: its snapshots need Delta tables.
"""

import pytest
from dbt.tests.adapter.basic import (
    test_adapter_methods,
    test_base,
    test_empty,
    test_ephemeral,
    test_generic_tests,
    test_incremental,
    test_singular_tests,
    test_singular_tests_ephemeral,
    test_table_materialization,
    test_validate_connection,
)
from serving import PASSWORD, Server


@pytest.fixture(scope="module")
def shared_server():
    server = Server(":memory:")
    yield server
    server.stop()


@pytest.fixture(scope="class")
def logs_dir(tmp_path_factory):
    """dbt would keep its logs in the checkout."""
    folder = str(tmp_path_factory.mktemp("logs"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DBT_LOG_PATH", folder)
        yield folder


@pytest.fixture(scope="class")
def dbt_profile_target(shared_server):
    return {
        "type": "hive",
        "host": "localhost",
        "port": shared_server.port,
        "auth_type": "ldap",
        "user": "dbt",
        "password": PASSWORD,
        "use_ssl": False,
        "use_http_transport": True,
        "http_path": "cliservice",
        "threads": 4,
    }


class TestMaterializations(test_base.BaseSimpleMaterializations):
    pass


class TestSingularTests(test_singular_tests.BaseSingularTests):
    pass


class TestSingularTestsEphemeral(test_singular_tests_ephemeral.BaseSingularTestsEphemeral):
    pass


class TestEmpty(test_empty.BaseEmpty):
    pass


class TestEphemeral(test_ephemeral.BaseEphemeral):
    pass


class TestIncremental(test_incremental.BaseIncremental):
    pass


class TestIncrementalWithTheSameSchema(test_incremental.BaseIncrementalNotSchemaChange):
    pass


class TestGenericTests(test_generic_tests.BaseGenericTests):
    pass


class TestAdapterMethods(test_adapter_methods.BaseAdapterMethod):
    pass


class TestTableMaterialization(test_table_materialization.BaseTableMaterialization):
    pass


class TestConnection(test_validate_connection.BaseValidateConnection):
    pass
