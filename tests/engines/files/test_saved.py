"""A file as people save it gives the clean file's rows, to `anonymize` directly and to a query through `init`."""

import gzip
import json
import tomllib
import unicodedata
from collections import Counter
from datetime import date, datetime
from decimal import Decimal
from io import BytesIO
from zipfile import ZipFile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hushql
from hushql.engines.files.locate import locate
from hushql.engines.files.reader import open_files, workspace
from hushql.owner.drafting.proposal import propose
from hushql.owner.drafting.text import policy_text
from hushql.policy import Layout
from hushql.sniffing.layout import Hints
from hushql.sniffing.tables import read_table
from tests.support.archives import workbook, zipped

NAMES = ["id", "town", "zip", "day", "amount"]
ROWS = [
    [17850 + i, ["Zürich", "Ayr", None][i % 3], f"0{i % 2}234", date(2024, 1 + i % 2, 10 + i), [1234.5, -2.25][i % 2]]
    for i in range(12)
]
SQL = """SELECT count(*), sum(id), count(*) FILTER (town = 'Zürich'), count(town), count(*) FILTER (zip = '01234'),
    sum(dayofyear(day)), sum(amount) FROM t"""
ANSWER = [12, 214_266, 4, 8, 6, 372, 7393.5]


def text(between=",", header=NAMES, gap="", **spell):
    lines = [
        [gap if cell is None else spell.get(name, str)(cell) for name, cell in zip(NAMES, row, strict=True)]
        for row in ROWS
    ]
    return "".join(between.join(line) + "\n" for line in [*([header] if header else []), *lines])


def european(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def records():
    return [json.dumps(dict(zip(NAMES, row, strict=True)), default=str) for row in ROWS]


CLEAN = text()
SAVED = {
    "clean.csv": CLEAN,
    "semicolons and decimal commas.csv": text(";", amount=european),
    "thousands.csv": text(amount=lambda each: f'"{each:,}"'),
    "spaces between thousands.csv": text(";", amount=lambda each: european(each).replace(".", "\u00a0")),
    "accounts.csv": text(amount=lambda each: f"${each}" if each > 0 else f"(${-each})"),
    "tabs.tsv": text("\t"),
    "comma and space.data": text(", ", gap="?"),
    "sep line.csv": "sep=|\n" + text("|"),
    "bom.csv": CLEAN.encode("utf-8-sig"),
    "utf-16.csv": text("\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 unmarked.csv": CLEAN.encode("utf-16-be"),
    "windows.csv": CLEAN.encode("cp1252"),
    "mac.csv": unicodedata.normalize("NFD", CLEAN).replace("\n", "\r"),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "title.csv": 'Sales of 5" nails\n\n' + CLEAN,
    "padded title.csv": "Sales,,,,\nExported:,2024-03-01,,,\n,,,,\n" + CLEAN,
    "empty rows.csv": CLEAN.replace("\n17855", "\n,,,,\n  \n\n17855") + ",,,,\n",
    "footer.csv": CLEAN + "\nTotal,,,,7393.5\nSource: the tills\n",
    "na.csv": text(gap="NA"),
    "day first.csv": text(day=lambda each: f"{each:%d/%m/%Y}"),
    "month first.csv": text(day=lambda each: f"{each.month}/{each.day}/{each:%y} 0:00"),
    "month names.csv": text(day=lambda each: f"{each:%d-%b-%Y}"),
    "float identifiers.csv": text(id=lambda each: f"{each}.0"),
    "header spelling.csv": text(header=[" ID", "Town ", "ZIP", "Day", " Amount "]),
    "index.csv": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "no header.data": "|1x3 Cross validator\n" + text(", ", header=None),
    "lines.jsonl": "\n".join([*records(), "{broken"]),
    "array.json": f"[{', '.join(records())}]",
    "book.xlsx": workbook([["Sales"], [], NAMES, *([*row[:3], str(row[3]), row[4]] for row in ROWS), ["Total"]]),
}


def save(folder, name, content):
    path = folder / f"t.{name.partition('.')[2]}"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(path)


def drafted(folder, path, **hints):
    draft = propose([path], [], True, [], Hints(**hints), folder)
    (folder / "hushql.toml").write_text(policy_text(draft, Decimal(10**12)), encoding="utf-8")
    return draft


@pytest.mark.parametrize("name", SAVED)
def test_it_reads_as_the_clean_file_does(tmp_path, name):
    path, hints = save(tmp_path, name, SAVED[name]), {"names": tuple(NAMES)} if "no header" in name else {}
    table, _ = read_table(path, Hints(**hints), NAMES)
    assert [name.lower() for name in table.column_names] == NAMES
    assert [list(row.values()) for row in table.to_pylist()] == ROWS
    drafted(tmp_path, path, **hints)
    with hushql.connect(tmp_path / "hushql.toml") as db:
        assert db.query(SQL, 1e10).rows[0] == pytest.approx(ANSWER, rel=1e-4)
    assert not any(
        value in (tmp_path / "hushql.toml").read_text() for value in ("1785", "Ayr", "7393", "2024", "tills")
    )


@pytest.mark.parametrize(
    ("values", "message", "hints", "first"),
    [
        (["01/02/2025", "03/04/2025"], "'01/02/2025'.* --dates dmy", {"dates": "dmy"}, date(2025, 2, 1)),
        (["01/02/2025", "03/04/2025"], "day first or month first", {"dates": "mdy"}, date(2025, 1, 2)),
        (["1.200", "35"], "'1.200'.* --decimal", {"decimal": ","}, 1200),
        (["1,200", "35"], "thousands separator", {"decimal": ","}, 1.2),
    ],
)
def test_what_is_ambiguous_is_named_with_the_setting_that_decides(tmp_path, values, message, hints, first):
    path = save(tmp_path, "t.csv", "x;y\n" + "".join(f"{each};a\n" for each in values))
    with pytest.raises(hushql.DataError, match=message):
        drafted(tmp_path, path)
    assert read_table(path, Hints(**hints), ["x"])[0]["x"][0].as_py() == first
    assert read_table(path, Hints(), ["y"])[0]["x"][0].as_py() == values[0]


def test_another_column_can_settle_a_doubt(tmp_path):
    path = save(tmp_path, "t.csv", "a;b;c;d\n1.200;2,5;01/02/2025;31/01/2025\n")
    assert list(read_table(path, Hints(), "abcd")[0].to_pylist()[0].values())[::2] == [1200, date(2025, 2, 1)]


@pytest.mark.parametrize(
    ("odd", "kind", "note"),
    [
        (["40.6"], "float", None),
        (["unknown"], "integer", "will be NULL"),
        (["C536379", "C536380"], "text", "is text, because"),
        (["007"], "text", None),
        (["008.45"], "text", None),
        (["1_23"], "text", None),
        (["1" * 25], "text", None),
    ],
)
def test_the_last_rows_have_their_say_in_a_type(tmp_path, odd, kind, note):
    draft = drafted(tmp_path, save(tmp_path, "t.csv", "n\n" + "\n".join([*map(str, range(30_000)), *odd])))
    assert tomllib.loads((tmp_path / "hushql.toml").read_text())["tables"]["t"]["columns"]["n"]["type"] == kind
    assert [note in each for each in draft.notes] == [True] * bool(note)


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("land\nNA\nDE\nFR\n", "NA looks like a code"),
        ("state\nok\nOK.\nlate\n", "count as different values"),
        ("a,b\n1,2\n3\n5,6\n", "1 malformed row"),
        ("born\n1/31/60\n", "1969 to 2068"),
        ("Al,flu\nBo,gout\n", "Line 1 is taken for the header"),
    ],
)
def test_a_guess_or_a_loss_is_told_to_the_owner(tmp_path, content, note):
    assert any(note in each for each in drafted(tmp_path, save(tmp_path, "t.csv", content)).notes)


def test_a_word_that_data_rows_start_with_is_no_footer(tmp_path):
    path = save(tmp_path, "t.csv", "firm,n\nTotally Ltd,1\nAcme,2\nTotal,3\n")
    assert read_table(path, Hints(), [])[0].num_rows == 3


@pytest.mark.parametrize(
    ("name", "content", "hints", "message"),
    [
        ("t.csv", text(header=None), {}, "Line 1 .* looks like data.* --names"),
        ("t.csv", text(header=None), {"names": ("a", "b")}, "has 5 columns, but 2 names"),
        ("t.csv", "a,A\n1,2\n", {}, "twice"),
        ("t.csv", "", {}, "is empty"),
        ("t.csv.gz", b"\x1f\x8b no", {}, "cannot be read"),
        ("t.xlsx", b"PK no", {}, "damaged"),
        ("t.xlsx", SAVED["book.xlsx"], {"sheet": "Other"}, "has no sheet"),
        ("t.json", "[{", {}, "not a valid JSON array"),
        ("t.parquet", "no", {}, "cannot be read as Parquet"),
    ],
)
def test_a_refusal_names_its_cause(tmp_path, name, content, hints, message):
    with pytest.raises(hushql.DataError, match=message):
        drafted(tmp_path, save(tmp_path, name, content), **hints)


@pytest.mark.parametrize(
    ("content", "names", "columns"),
    [
        ("name,age\nAl,NA\nBo,31\nCy,40\n", (), ["name", "age"]),
        ("name,,town\nAl,x,Ayr\nBo,y,Rome\nCy,z,Oslo\n", (), ["name", "town"]),
        (",name\n0,Al\n1,Bo\n2,Cy\n", (), ["name"]),
        ("Report,Sales\n\nname,age\nAl,5\nBo,31\nCy,40\n", (), ["name", "age"]),
        ("Al,NA\nBo,31\nCy,40\n", ("a", "b"), ["a", "b"]),
        ("1,Al,\n2,Bo,Rome\n3,Cy,Oslo\n", ("a", "b", "c"), ["a", "b", "c"]),
    ],
)
def test_a_gap_makes_no_title_or_header_of_a_row(tmp_path, content, names, columns):
    table, _ = read_table(save(tmp_path, "t.csv", content), Hints(names), [])
    assert (table.column_names, table.num_rows) == (columns, 3)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,age\nAl,refused\nBo,31\nCy,40\n", "--skip 0 or --skip 1"),
        ("name\nSmith, Al\nDoe, Bo\nRoe, Cy\n", "--skip 0 or --skip 1"),
        ("P01,Al\nP02,Bo\nP03,Cy\n", "looks like data"),
        ("Al,31-Jan-1980\nBo,02-Feb-1981\n", "looks like data"),
        ("Al,2024-01-01T10:00:00Z\nBo,2024-01-02T10:00:00Z\n", "looks like data"),
    ],
)
def test_what_may_be_a_row_is_not_written_into_the_policy(tmp_path, content, message):
    with pytest.raises(hushql.DataError, match=message):
        drafted(tmp_path, save(tmp_path, "t.csv", content))


@pytest.mark.parametrize(("last", "rows"), [("Page,50", 3), ("Count Basie,79", 3), ("Page 1,", 2), ("Total,7", 2)])
def test_a_full_row_is_a_footer_only_if_it_is_a_total(tmp_path, last, rows):
    assert read_table(save(tmp_path, "t.csv", f"name,n\nAl,3\nBo,4\n{last}\n"), Hints(), [])[0].num_rows == rows


def test_the_plainest_name_is_the_link(tmp_path):
    (tmp_path / "customers.csv").write_text("id\n1\n2\n3\n")
    (tmp_path / "orders.csv").write_text("referring_customer_id,customer_id\n1,2\n,3\n,4\n")
    draft = propose([str(tmp_path)], ["customers.id"], False, [], Hints(), tmp_path)
    assert draft.tables["orders"].link.column == "customer_id"


@pytest.mark.parametrize(
    ("before", "added", "after"),
    [
        ("a,b\r\n", "1,x\r", '23,y\r\n4,"two\r\nlines"\r\n'),
        ("a\n", "  \n", "1\n\n2\n"),
        ("a,b\n", ",\n", "1,x\n,,extra\n"),
        ("a,b\n", ",\n", "1,x\n\u00a0,\n"),
        ("a,b\n", "1,x\r\n", "\0é,\n2,y\n"),
        ("a,b\n", "1,x\r\n", "\ufeff2,y\n\ufeff3,z\n"),
        ("a,b\n", "1,x\n", '\ufeff\ufeff"2,3",y\n\ufeff\n\ufeff"4\n5",z\n'),
    ],
)
@pytest.mark.parametrize("multiline", [None, False])
def test_one_row_has_no_say_in_how_the_others_are_read(tmp_path, before, added, after, multiline):
    def rows(content):
        with workspace() as (connection, scratch):
            source = open_files(
                connection, locate(save(tmp_path, "t.csv", content)), Layout(multiline=multiline), scratch
            )
            return Counter(connection.execute(f"FROM {source.sql}").fetchall())

    assert rows(before + added + after) == rows(before + added) + rows(before + after)


def test_the_first_row_does_not_choose_the_delimiter(tmp_path):
    table = {"path": save(tmp_path, "t.csv", "x;y;z,1\nAl,2\n"), "row_level": True, "layout": {"names": ["a", "b"]}}
    policy = {"version": 1, "budget": {"epsilon": 1, "ledger": tmp_path / "ledger"}, "tables": {"t": table}}
    with pytest.raises(hushql.DataError, match=r"layout\.delimiter"), hushql.connect(policy) as db:
        db.query("SELECT count(*) FROM t", 1)


def test_a_first_line_that_opens_an_array_spoils_no_json_lines(tmp_path):
    path = save(tmp_path, "t.json", "\n".join(["[oops", *records()]))
    assert read_table(path, Hints(), [])[0].num_rows == len(ROWS)


@pytest.mark.parametrize("name", ["t [2024].csv", "t?.csv", "t [2024].parquet"])
def test_a_name_that_looks_like_a_pattern_can_be_queried(tmp_path, name):
    path = save(tmp_path, name, "a\n1\n2\n")
    if name.endswith(".parquet"):
        pq.write_table(pa.table({"a": [1, 2]}), path)
    budget = {"epsilon": 1e9, "ledger": tmp_path / "ledger"}
    with hushql.connect({"version": 1, "budget": budget, "tables": {"t": {"path": path, "row_level": True}}}) as db:
        assert db.query("SELECT count(*) FROM t", 1e9).rows == [[2]]


@pytest.mark.parametrize("name", ["t.json", "t.jsonl"])
def test_one_deeply_nested_value_spoils_no_other_record(tmp_path, name):
    lines = ['{"a": 1, "b": "[\\""}', '{"b": ' + "[" * 20_000 + "]" * 20_000 + "}", '{"a": 3}']
    path = save(tmp_path, name, f"[{','.join(lines)}]" if name == "t.json" else "\n".join(lines))
    assert read_table(path, Hints(), ["a"])[0]["a"].drop_null().to_pylist() == [1, 3]


def test_a_date_that_cannot_be_read_costs_a_sheet_only_its_row(tmp_path):
    rows = [[], ["n", "day"], [1, "a"], [2, datetime(1899, 12, 31)], [3, "c"]]
    with ZipFile(BytesIO(workbook(rows))) as book:
        members = {name: book.read(name).replace(b"<v>1.0</v>", b"<v>-1e300</v>") for name in book.namelist()}
    table, notes = read_table(save(tmp_path, "t.xlsx", zipped(members)), Hints(), ["n"])
    assert table["n"].to_pylist() == [1, 3]
    assert any("row 4" in note for note in notes)
