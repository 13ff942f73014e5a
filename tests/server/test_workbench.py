"""What the routes give the console: examples, spelt names, charts, and reports from text."""

from contextlib import closing
from datetime import date

import pytest

import hushql
from hushql.server.examples import examples_of
from hushql.server.http.serving import open_dataset
from hushql.sql.named import NamedQueries
from hushql.sql.words import spelt
from tests.support import database

AWKWARD = """
[tables.order]
unit = ["tenant", "user id"]
[tables."line items"]
belongs_to = { t = "order.tenant", "from" = "order.user id" }
[tables.events]
row_level = true
[tables.select]
public = true
"""


def test_every_example_runs_whatever_the_names_are(tmp_path):
    order = {"tenant": [1], "user id": [1], "email": ["a"], "group": ["a"], "month": [date(2024, 1, 1)], 'a"b': [1.5]}
    lines = {"t": [1], "from": [1], "current_date": [True], "n": [2]}
    tables = {"order": order, "line items": lines, "events": {"true": [1]}, "select": {"x": [1]}}
    path = database.write(
        tmp_path, AWKWARD.replace('"line items"]', '"line items"]\npath = "line items.parquet"'), tables
    )
    with hushql.connect(path) as db:
        db.report({"all of them": "SELECT count(*) AS n FROM events"}, 1, publish="monthly")
        with closing(open_dataset(path)) as dataset:
            examples = examples_of(dataset.current(), 60)
        answers = {each.title: db.report(NamedQueries.parse(each.sql).sql, 1e9) for each in examples}
    assert len(answers) == 13
    assert answers["order by group"]["query_1"].columns == ["group", "n"]
    assert answers["line items by order.group, with a join"]["query_1"].columns == ["group", "n"]
    assert answers["The published table monthly.all of them, free"].id is None


@pytest.mark.parametrize(
    ("name", "sql"),
    [("town", "town"), ("Año", "Año"), ("order", '"order"'), ("NULL", '"NULL"'), ("1st", '"1st"'), ('a"b', '"a""b"')],
)
def test_a_name_is_quoted_only_if_it_must_be(name, sql):
    assert spelt(name) == sql


def test_a_report_may_be_sent_as_text_which_is_never_a_path(site):
    token = site.add("reporter", 1)

    def send(**body):
        return site.send(site.url, "POST", "/v1/report?form=drawn", token, {"epsilon": 0.5, **body})

    assert send(sql=str(site.policy))[0] == send(sql="FROM days", queries={"a": "FROM days"})[0] == 422
    answers = send(sql="-- name: towns\nSELECT town, count(*) AS n FROM people GROUP BY 1; FROM days")[1]["answers"]
    assert {name: [each["kind"] for each in own["charts"]] for name, own in answers.items()} == {
        "towns": ["bars"],
        "query_2": [],
    }


@pytest.mark.parametrize(
    "rows",
    [
        "('a', 1.7e308), ('b', -1.7e308)",
        "(DATE '0001-01-01', 1), (DATE '9999-12-31', NULL), (NULL, 2)",
        "(1, INTERVAL 1 DAY), (2, INTERVAL 3 HOUR), (3, NULL)",
        "(NULL, NULL), (NULL, NULL)",
    ],
)
def test_odd_values_do_not_keep_an_answer_from_being_drawn(site, request, rows):
    body = {"sql": f"SELECT k, max(v) AS v FROM (VALUES {rows}) t(k, v) GROUP BY 1", "epsilon": 1}
    token = site.add(f"odd {request.node.callspec.indices['rows']}", 1)
    status, found = site.send(site.url, "POST", "/v1/query?form=drawn", token, body)
    assert (status, len(found["charts"])) == (200, int(len(found["rows"]) > 1))
