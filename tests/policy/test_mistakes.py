"""A policy that is wrong gets one message, which says where and why."""

import traceback

import pytest

from hushql import PolicyError
from hushql.policy import load

HEAD = "version = 1\nbudget.epsilon = 1\n"
PEOPLE = 'tables.people.unit = "id"\n'


@pytest.fixture
def complaint(tmp_path):
    def complaint(text):
        path = tmp_path / "hushql.toml"
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        with pytest.raises(PolicyError) as caught:
            load(path)
        assert str(caught.value).startswith(f"{path}: ")
        assert "\n" not in str(caught.value)
        return str(caught.value)

    return complaint


def test_a_missing_file_or_a_folder(tmp_path):
    with pytest.raises(PolicyError, match="no such policy file"):
        load(tmp_path / "absent.toml")
    with pytest.raises(PolicyError, match="this is a folder"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "Make the first line `version = 1`"),
        ("version = 1\n[budget", "not valid TOML"),
        (b"# caf\xe9\nversion = 1", "Save the policy as UTF-8"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="nested"),
        ("a = 1e9999999999999999999999", "out of range"),
        ("version = 2\nfuture = 1", "version: this hushql reads only"),
        ("version = true", "version: this hushql reads only"),
        ("verison = 1", "Did you mean `version`?"),
        ("version = 1\n" + PEOPLE, "budget: this key is required"),
        ("version = 1\nbudget = 1\n" + PEOPLE, "budget: must be a section"),
        (HEAD + "[tables]", "no table is listed"),
        (HEAD + PEOPLE + 'tables.People.unit = "id"', "`people` and `People` are one name"),
        (HEAD + PEOPLE + 'source.url = "${HUSHQL_UNSET}"', "HUSHQL_UNSET is not set"),
        (HEAD + PEOPLE + 'source.url = "duckdb:///"', "not supported"),
        (HEAD + 'source.url = "duckdb:///a"\ntables.t = {public = true, path = "a", name = "b"}', "both"),
    ],
)
def test_a_faulty_file(complaint, text, expected):
    assert expected in complaint(text)


@pytest.mark.parametrize(
    ("budget", "expected"),
    [
        ("epsilom = 1", "budget: unknown key `epsilom`. Did you mean `epsilon`?"),
        ("epsilon = 0", "budget.epsilon: must be greater than 0"),
        ("epsilon = -1", "budget.epsilon: must be greater than 0"),
        ("epsilon = inf", "finite"),
        ("epsilon = nan", "finite"),
        ("epsilon = 1e999999999", "finite"),
        ("epsilon = 1e-999999999", "too close to zero"),
        ("epsilon = true", "must be a number"),
        ('epsilon = "1"', "must be a number"),
        ("epsilon = 1\ndelta = 1", "budget.delta: must be at least 0 and less than 1"),
        ("epsilon = 1\ndelta = -1e-9", "budget.delta: must be at least 0 and less than 1"),
        ('epsilon = 1\nledger = ""', "budget.ledger: must not be empty"),
    ],
)
def test_a_faulty_budget(complaint, budget, expected):
    assert expected in complaint(f"version = 1\n{PEOPLE}[budget]\n{budget}")


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ('belong_to = { a = "people.id" }', "tables.t: unknown key `belong_to`. Did you mean `belongs_to`?"),
        ("zzz = 1", "The choices are: path, name, unit"),
        ("public = false", "does not say whose rows these are"),
        ('unit = "a"\npublic = true', "has `unit` and `public`"),
        ('public = "false"', "tables.t.public: must be true or false"),
        ("unit = [1]", "tables.t.unit: must be text"),
        ('unit = "a"\nname = "b"', "no [source]"),
        ('unit = "a"\nunique = "a"', "must be a list"),
        ('unit = "a"\nunique = [[]]', "a column or a list of columns"),
        ('unit = "a"\nmissing_unit = "keep"', "must be 'drop' or 'row'"),
        ('row_level = true\nmissing_unit = "drop"', "applies only to"),
        ('unit = "a"\ncolumns.x.min = 1\ncolumns.X.max = 2', "`x` and `X` are one name"),
        ("belongs_to = {}", "has 0 links"),
        ('belongs_to = { a = "people.id", b = "people.id" }', "has 2 links"),
        ('belongs_to = { a = "people" }', 'Write it as "table.column"'),
        ('belongs_to = { a = "peple.id" }', "Did you mean `people`?"),
        ('belongs_to = { a = "people.name" }', "neither a unit column nor a unique key"),
        ('belongs_to = { a = "visits.day" }', "neither a unit column nor a unique key"),
        ('belongs_to = { a = "visits.person" }', "neither a unit column nor a unique key"),
        ('belongs_to = { a = "shops.id" }', "`shops` is public"),
        ('belongs_to = { a = "t.a" }', "cycle (t -> t)"),
        ('belongs_to = { a = "u.a" }\n[tables.u]\nbelongs_to = { a = "t.a" }', "cycle (t -> u -> t)"),
    ],
)
def test_a_faulty_table(complaint, table, expected):
    others = """
        tables.visits = { belongs_to = { person = "people.id" }, unique = [["day", "person"]] }
        tables.shops = { public = true, unique = ["id"] }"""
    assert expected in complaint(f"{HEAD}{PEOPLE}{others}\n[tables.t]\n{table}")


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("value = [1]", "Did you mean `values`?"),
        ('type = "interger"', "Did you mean `integer`?"),
        ('type = "decimal"', "Did you mean `decimal(p,s)`?"),
        ('type = "decimal(39,2)"', "1 to 38 digits"),
        ("values = []", "the list is empty"),
        ("values = [1, 2, 1.0]", "listed twice"),
        ("values = [[1]]", "a value must be"),
        ("values = [nan]", "not a finite number"),
        ("values = 3", "must be a list of values"),
        ('values = "people.id"', "`people` is private"),
        ("max = 1e400", "not a finite number"),
        ("max = [12]", "a value must be"),
        ("max = 2020-01-01T00:00:00Z", "has a time zone"),
        ("min = 2, max = 1.5", "`min` (2) is greater than `max` (1.5)"),
        ('min = "b", max = "a"', "is greater than"),
        ("min = 2020-01-01T00:00:01, max = 2020-01-01", "is greater than"),
        ('min = 1, max = "9"', "different kinds"),
        ("max_frequency = 0", "must be greater than 0"),
        ("max_frequency = 1.5", "must be a whole number"),
    ],
)
def test_a_faulty_column(complaint, column, expected):
    message = complaint(f'{HEAD}{PEOPLE}tables.people.columns."net pay" = {{ {column} }}')
    assert 'tables.people.columns."net pay"' in message
    assert expected in message


@pytest.mark.parametrize("key", ["url", "uri"])
def test_a_password_in_the_url_is_never_shown(tmp_path, key):
    password = "correct-horse"
    path = tmp_path / "hushql.toml"
    path.write_text(f'{HEAD}{PEOPLE}source.{key} = "mysql://ann:{password}@db.invalid/shop"')
    with pytest.raises(PolicyError, match=r"not supported|unknown key") as caught:
        load(path)
    assert password not in "".join(traceback.format_exception(caught.value))
