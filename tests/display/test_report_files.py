"""A report as a page, a workbook and a notebook's cell."""

import re
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from html.parser import HTMLParser
from xml.etree import ElementTree
from zipfile import ZipFile

from python_calamine import CalamineWorkbook

from hushql import Note, NoteKind, Report, Result

MARKUP = '</td><script>alert(1)</script><img src="x"> id="a'
COMMON, WEAK = Note("Everything is clipped."), Note("This answer is mostly noise.", NoteKind.MOSTLY_NOISE)


def counts(keys, notes=(COMMON,), **fields):
    rows = [[key, 1000 + i] for i, key in enumerate(keys)]
    spans = [[None, [n - 10, n + 10]] for _, n in rows]
    return Result(7, ["key", "n"], rows, spans, [False] * len(rows), 1.0, 0.0, "clip", list(notes), **fields)


def report_of(**answers):
    sql = dict.fromkeys(answers, f"SELECT '{MARKUP}'")
    return Report(7, 1.0, 0.0, answers, sql, datetime(2024, 3, 5, 9, 30, tzinfo=UTC))


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += f"{data}\n"


def page_of(report, folder, title=None):
    report.save(folder / "r.html", title)
    return Page((folder / "r.html").read_text("utf-8"))


def test_a_page_stands_alone_and_text_stays_text(tmp_path):
    grid = [[a, b, 5] for a in ("x", "y") for b in ("p", MARKUP)]
    heat = Result(7, [MARKUP, "b", "n"], grid, [[None, None, [4, 6]]] * 4, [False] * 4, 1.0, 0.0, "clip", [MARKUP])
    report = report_of(one=heat, two=heat, total=counts([MARKUP]), none=counts([]))
    page = page_of(report, tmp_path, MARKUP)
    assert page.tags.count("svg") == 2
    assert not {"script", "img", "link"} & {*page.tags, *Page(report._repr_html_()).tags}
    assert MARKUP in page.text
    ids = [value for name, value in page.attributes if name == "id"]
    targets = [value for name, value in page.attributes if name in ("href", "src") or "url(" in (value or "")]
    assert len(set(ids)) == len(ids)
    assert {re.sub(r"^(url\()?#|\)$", "", each) for each in targets} <= set(ids)


def test_a_page_says_a_common_note_once_and_warns_first(tmp_path):
    answers = {"sound": counts(["a"]), "small_towns": counts(["a"], [WEAK, COMMON]), "b": counts(["a"], [WEAK])}
    text = page_of(report_of(**answers), tmp_path).text
    assert (text.count(COMMON), text.count(WEAK), "5 March 2024" in text) == (1, 2, True)
    assert re.search(r"Mostly noise\.\s+Do not base a decision on\s+Small towns\s+,\s+B\s", text).end() < text.index(
        "Sound"
    )


def test_a_long_table_is_cut_and_says_so(tmp_path):
    long = replace(counts(map(str, range(1500))), aggregated=[False, False])
    page = page_of(report_of(long=long), tmp_path)
    assert (page.tags.count("tr"), "first 1,000 of 1,500 rows" in page.text) == (1001, True)


def test_a_workbook_has_numbers_dates_intervals_and_no_formula(tmp_path):
    kept = [
        "=1+1",
        "<r><t>a</t></r>",
        " 007 ",
        "_x0041_ <&>",
        date(2024, 1, 31),
        datetime(2024, 1, 31, 12, 30),
        True,
        12,
    ]
    changed = {Decimal("1.50"): 1.5, 10**17 + 1: "100000000000000001", date(1850, 1, 1): "1850-01-01", "\x1b": r"\x1b"}
    answers = {"notes": counts([*kept, *changed], [WEAK]), "a" * 40: counts([]), "a" * 41: counts([None])}
    report_of(**answers).save(tmp_path / "r.xlsx", "=Title")
    book = CalamineWorkbook.from_path(tmp_path / "r.xlsx")
    assert book.sheet_names == ["Notes", "notes #1", f"{'a' * 26} #2", f"{'a' * 26} #3"]
    head, *rows = book.get_sheet_by_index(1).to_python()
    assert (head, rows[0][1:]) == (["key", "n", "n_low", "n_high", "noisy"], [1000, 990, 1010, False])
    assert [row[0] for row in rows] == [*kept, *changed.values()]
    notes = book.get_sheet_by_index(0).to_python()
    assert (notes[0][0], ["notes #1", WEAK] in notes) == ("=Title", True)
    with ZipFile(tmp_path / "r.xlsx") as archive:
        parts = [ElementTree.fromstring(archive.read(name)) for name in archive.namelist()]
    assert not any(part.findall(".//{*}f") for part in parts)
