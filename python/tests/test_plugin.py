"""The pytest plugin."""

import pytest

import skepdb.testing
from skepdb.testing import assert_rows

BUILDS = []


@skepdb.testing.database
def shop(skep):
    BUILDS.append(1)
    skep.execute("CREATE TABLE items (id INT, price DECIMAL(5,2), day DATE, weight DOUBLE)")
    skep.insert("items", [(1, "1.10", "2025-03-01", 0.1 + 0.2), (2, None, "2025-03-02", 1)])


@pytest.mark.parametrize("run", range(3))
def test_each_test_has_its_own_copy_of_a_database_that_is_built_once(shop, run):
    assert shop.execute("DELETE FROM items").rowcount == 2
    shop.commit()
    assert BUILDS == [1]


def test_rows_match_in_any_order_and_as_people_write_them(shop):
    assert_rows(shop.execute("SELECT * FROM items"), [(2, None, "2025-03-02", 1), (1, 1.1, "2025-03-01", 0.3)])
    assert_rows(shop.execute("SELECT * FROM items"), [{"id": 1, "Price": "1.10"}, {"id": 2}], ordered=True)


def test_a_difference_lists_the_rows(shop):
    with pytest.raises(AssertionError) as raised:
        assert_rows(shop.execute("SELECT id, price FROM items"), [(1, "1.20"), (2, None), (2, None)])
    assert str(raised.value).splitlines() == [
        "2 rows, of 3 expected: 2 missing (-), 1 unexpected (+)",
        "   id  price",
        "-  1   '1.20'",
        "+  1   1.10",
        "-  2   NULL",
    ]


@pytest.mark.parametrize(
    ("sql", "expected", "words"),
    [
        ("SELECT 1 UNION ALL SELECT 2 ORDER BY 1", [(2,), (1,)], "out of order"),
        ("SELECT 1 AS a", [{"b": 1}], "no column b"),
        ("SELECT 1", [(True,)], "1 missing"),
        ("SELECT 1", [("1",)], "1 missing"),
        ("SELECT 1, 2", [(1,)], "1 missing"),
        ("SELECT 1", [], "1 unexpected"),
    ],
)
def test_what_differs_fails(skep, sql, expected, words):
    with pytest.raises(AssertionError, match=words):
        assert_rows(skep.execute(sql), expected, ordered=True)
