import json
import re
from dataclasses import replace
from datetime import date, datetime, timedelta
from xml.etree import ElementTree

import pytest

from hushql.answer.result import Result
from hushql.display.plot.layout import lay_out
from hushql.display.plot.points import CLEAR, NOISY

DAYS = [date(2024, 1, 1) + timedelta(days=i) for i in range(4)]
SCRIPT = "</script><script>alert(1)</script>"


def answer(columns, rows, measures=1, reach=2, noisy=(), estimated=()):
    """The last columns are the aggregates. Marked rows are given by their places."""
    keys, places = len(columns) - measures, range(len(rows))
    intervals = [
        [None] * keys + [[n - reach, n + reach] if reach and n is not None else None for n in row[keys:]]
        for row in rows
    ]
    marks = [i in noisy or i in estimated for i in places], [i in estimated for i in places]
    aggregated = [False] * keys + [True] * measures
    return Result(1, list(columns), rows, intervals, marks[0], 1.0, 0.0, "clip", [], marks[1], aggregated)


@pytest.fixture
def drawn(tmp_path):
    def drawn(result):
        result.plot(tmp_path / "a.svg")
        return ElementTree.parse(tmp_path / "a.svg").getroot()

    return drawn


def texts(svg):
    return [each.text for each in svg.iter() if each.text]


def shapes(svg, kind):
    return [shape for group in svg.iter() if f"mark-{kind} role-mark" in group.get("class", "") for shape in group]


@pytest.mark.parametrize(
    ("keys", "kind"),
    [
        ([[]], "bars"),
        ([["b"], ["a"], [None]], "bars"),
        ([[1], [2], [3]], "lines"),
        ([[7], [2], [5]], "bars"),
        ([[day] for day in DAYS], "lines"),
        ([[datetime(2024, 1, 1, hour)] for hour in (3, 1)], "lines"),
        ([[DAYS[0]], [DAYS[0]], [DAYS[1]]], "bars"),
        ([["same", day] for day in DAYS], "lines"),
        ([[name, day] for name in "ab" for day in DAYS], "lines"),
        ([[year, month] for year in (2023, 2024) for month in range(1, 13)], "lines"),
        ([[name, day] for name in "abcdefg" for day in DAYS], "heat map"),
        ([[a, b] for a in "ab" for b in "xy"], "heat map"),
        ([[a, b, c] for a in "ab" for b in "xy" for c in (True, False)], "heat map"),
        ([[1, "a"], [2, "b"], [3, "c"]], "bars"),
    ],
)
def test_the_keys_choose_the_picture(drawn, keys, kind):
    result = answer([*"abc"[: len(keys[0])], "n"], [[*each, 10] for each in keys])
    assert lay_out(result).kind == kind
    assert len(shapes(drawn(result), "symbol" if kind == "lines" else "rect")) == len(keys)


def test_bars_keep_the_answers_order_and_show_intervals(drawn):
    svg = drawn(answer("kn", [["b", 10], [None, 30], ["c", None], ["a", 20]]))
    assert [text for text in texts(svg) if text in ("a", "b", "c", "NULL")][:4] == ["b", "NULL", "c", "a"]
    assert len(shapes(svg, "rule")) == 3
    assert "30 ± 2" in texts(svg)


def test_each_measure_has_a_panel_even_under_one_name(drawn):
    name = 'it\'s a.b["c"]\\'
    svg = drawn(answer([name] * 3, [[day, 1, 2] for day in DAYS], measures=2))
    assert (len(shapes(svg, "line")), len(shapes(svg, "area"))) == (2, 2)
    assert texts(svg).count(name) == 4


@pytest.mark.parametrize("keys", [[["a"], ["b"], ["c"]], [[day] for day in DAYS], ["ax", "ay", "bx", "by"]])
def test_marked_rows_look_different_and_have_a_legend(drawn, keys):
    columns, rows = "ab"[: len(keys[0])] + "n", [[*each, 10] for each in keys]
    legend = {"cannot be told from noise", "estimated, not measured"}
    plain, marked = drawn(answer(columns, rows)), drawn(answer(columns, rows, noisy=[1], estimated=[2]))
    assert not legend & set(texts(plain))
    assert legend <= set(texts(marked))
    before, after = (
        {each.get("fill") for each in shapes(svg, "rect") + shapes(svg, "symbol")} for svg in (plain, marked)
    )
    assert len(after - before) == 2


@pytest.mark.parametrize(
    ("result", "said"),
    [
        (answer("kn", []), "no rows"),
        (answer("k", [[2023], [2024]], measures=0), "no numbers"),
        (answer("kn", [["a", None]]), "no numbers"),
        (answer("kn", [["a", 1]], reach=0), "no intervals"),
        (answer("kn", [[day, 1] for day in [*DAYS, None]]), "1 row where k is NULL"),
        (answer("jkn", [["UK", "a", 1], ["UK", "b", 2]]), "j is UK"),
        (answer("knd", [["a", 1, DAYS[0]]], measures=2, reach=0), "not drawn: d"),
    ],
)
def test_the_picture_says_what_it_lacks(drawn, result, said):
    assert said in " ".join(texts(drawn(result)))


@pytest.mark.parametrize(("mechanism", "said"), [("exact", "Exact"), ("zero", "Not measured")])
def test_only_a_free_answer_from_public_tables_is_called_exact(drawn, mechanism, said):
    free = replace(answer("kn", [["a", 0]], reach=0), epsilon=0.0, mechanism=mechanism)
    assert [text.partition(":")[0] for text in texts(drawn(free)) if "tables" in text or "row is" in text] == [said]


def test_a_public_tables_own_numbers_are_drawn():
    rows = [[7, "pen", 1.5], [3, "ink", 4.0]]
    layout = lay_out(Result(None, ["id", "name", "price"], rows, [[None] * 3] * 2, [False] * 2, 0, 0, "clip", []))
    assert (layout.keys, layout.measures) == ([0, 1], [2])


def test_a_wild_interval_does_not_flatten_the_rest():
    result = answer("kn", [["a", 100], ["b", 50]], noisy=[1])
    result.intervals[1][1] = [0, 1e9]
    spec = result.plot().to_dict()
    [points] = spec["datasets"].values()
    assert 100 < points[1]["high"] <= 200
    assert "cut short" in spec["title"]["subtitle"][-1]


@pytest.mark.parametrize(
    ("keys", "kind", "said"),
    [
        (lambda i: [f"k{i}"], "bars", "The 50 largest of 10,000 rows"),
        (lambda i: [i], "dots", "The 3,000 largest of 10,000 rows"),
        (lambda i: [f"a{i // 100}", f"b{i % 100}"], "heat map", "1,600 of 10,000 cells"),
    ],
)
def test_a_huge_answer_shows_its_largest_values_and_says_so(keys, kind, said):
    rows = [[*keys(i), -500 if i == 7777 else 1] for i in range(10_000)]
    layout = lay_out(answer("abn"[-len(rows[0]) :], rows))
    assert layout.kind == kind
    assert 7777 in layout.rows
    assert said in layout.notes[-1]


def test_long_labels_that_read_the_same_once_cut_keep_their_own_bars(drawn):
    svg = drawn(answer("kn", [["x" * 500 + middle + "x" * 500, 10] for middle in "ab"]))
    assert len({each.get("d") for each in shapes(svg, "rect")}) == 2
    assert max(map(len, texts(svg))) < 80


def test_markup_and_controls_stay_text(drawn, tmp_path):
    result = answer([SCRIPT, "n"], [[SCRIPT, 1], ["\x00\uffff", 2]])
    assert {SCRIPT, r"\x00\uffff"} <= set(texts(drawn(result)))
    result.plot(tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "<script>alert" not in page
    assert not re.search(r"<(script|link)[^>]* (src|href)=", page)
    assert json.loads(re.search(r"^  const spec = (.*);$", page, re.M)[1])["title"]["text"] == f"n by {SCRIPT}"


def test_a_value_is_marked_by_its_own_interval_and_not_by_its_rows():
    result = answer("kab", [["x", 100, 1], ["y", 1, 100]], measures=2, noisy=[1])
    marks = [[each["mark"] for each in points] for points in result.plot().to_dict()["datasets"].values()]
    assert marks == [[CLEAR, NOISY], [NOISY, CLEAR]]


def test_a_long_first_key_leaves_room_for_the_second(drawn):
    svg = drawn(answer("jkn", [["x" * 50 + each, f"second {each} " + "y" * 50, 10] for each in "ab"]))
    assert any(" · second b" in text for text in texts(svg))
