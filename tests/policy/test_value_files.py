"""A column's `values` can come from a file of their own."""

import pandas as pd
import pytest

import hushql

POLICY = """version = 1
budget.epsilon = 1e12
[tables.people]
path = "people.parquet"
unit = "id"
columns.size.values = { file = "sizes.toml" }
"""
SIZES = "SELECT size, count(*) FROM people GROUP BY size"


@pytest.fixture
def folder(tmp_path):
    sizes = pd.Categorical(["small", "large", None] * 10, ["small", "large"], ordered=True)
    pd.DataFrame({"id": range(30), "size": sizes}).to_parquet(tmp_path / "people.parquet")
    (tmp_path / "hushql.toml").write_text(POLICY)
    (tmp_path / "sizes.toml").write_text('values = ["large", "small"]')
    return tmp_path


def test_an_open_session_follows_the_list(folder):
    with hushql.connect(folder / "hushql.toml") as db:
        assert dict(db.query(SIZES, epsilon=1e9).rows) == {"large": 10, "small": 10}
        (folder / "sizes.toml").write_text('values = ["large"]\nnull = true')
        assert dict(db.query(SIZES, epsilon=1e9).rows) == {"large": 10, None: 10}
        (folder / "sizes.toml").unlink()
        with pytest.raises(hushql.PolicyError, match=r"sizes\.toml cannot be read"):
            db.query(SIZES, epsilon=1e9)


def test_the_order_of_a_list_is_not_taken_for_that_of_a_category(folder):
    with hushql.connect(folder / "hushql.toml") as db, pytest.raises(hushql.QueryRefused, match="lowest first"):
        db.query(f"{SIZES} ORDER BY size", epsilon=1)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "values: this key is required"),
        (b"values = []", "lists no value"),
        (b'values = ["a",', "not valid TOML"),
        (b'values = "a"', "must be a list"),
        (b'values = ["a", "a"]', "listed twice"),
        (b'value = ["a"]', "Did you mean `values`?"),
        (b'values = ["a"]\nnull = "no"', "true or false"),
        (b'values = ["caf\xe9"]', "Save the list as UTF-8"),
    ],
)
def test_a_bad_list_is_named_with_its_fault(folder, content, words):
    (folder / "sizes.toml").write_bytes(content)
    with pytest.raises(hushql.PolicyError, match=r"columns\.size\.values: .*sizes\.toml") as error:
        hushql.connect(folder / "hushql.toml")
    assert words in str(error.value)


def test_a_data_file_is_not_read_as_a_list(folder):
    (folder / "hushql.toml").write_text(POLICY.replace("sizes.toml", "people.parquet"))
    with pytest.raises(hushql.PolicyError, match="list it as a public table"):
        hushql.connect(folder / "hushql.toml")
