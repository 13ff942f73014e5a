"""A table of events to write as folders, and the steps from `init` to an answer."""

from contextlib import contextmanager
from datetime import date, datetime, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa

import hushql
from hushql.owner.drafting.files import write_draft
from hushql.owner.drafting.proposal import propose
from hushql.sniffing.layout import Hints
from tests.hazards.world import about, answer

REGIONS = ["north", "a/b=c é+%20", "NA", None]
_ROWS = range(480)
EVENTS = pa.table(
    {
        "UserId": [i // 2 for i in _ROWS],
        "amount": [i % 7 + 0.5 for i in _ROWS],
        "price": pa.array([Decimal(i % 5) / 4 for i in _ROWS], pa.decimal128(9, 2)),
        "seen": [datetime(2024, 1, 1) + timedelta(hours=i) for i in _ROWS],
        "year": [2023 + i % 3 // 2 for i in _ROWS],
        "region": [REGIONS[i % 4] for i in _ROWS],
        "day": [date(2024, 1, 1 + i % 2) for i in _ROWS],
    }
)
QUERIES = (
    "SELECT year, region, count(*), sum(amount), sum(price) FROM ev GROUP BY 1, 2 ORDER BY 1, 2",
    "SELECT count(*) FROM ev WHERE year > 2023 AND day = DATE '2024-01-02' AND seen < TIMESTAMP '2024-01-09 12:00:00'",
)


def drafted(folder, data, unit="ev.userid", **hints):
    """Runs `init --unit` on `data`, which is in the folder. Gives the draft, whose policy is then in hushql.toml."""
    draft = propose([str(folder / data)], [unit], False, [], Hints(**hints), folder)
    write_draft(draft, Decimal("1e12"), folder / "hushql.toml")
    return draft


@contextmanager
def initialised(folder, data, **options):
    drafted(folder, data, **options)
    with hushql.connect(folder / "hushql.toml") as db:
        yield db


def assert_plain(db, queries=QUERIES, **tables):
    """The answers agree with plain SQL's on the rows that were written."""
    with duckdb.connect() as plain:
        for name, rows in {"ev": EVENTS, **tables}.items():
            plain.register(name, rows)
        for sql in queries:
            rows = plain.execute(sql).fetchall()
            assert rows and _floats(answer(db, sql)) == [
                [about([[x]])[0][0] if isinstance(x, float) else x for x in row] for row in _floats(rows)
            ]


def spoil(paths):
    """Overwrites the rows of Parquet files. Their footers stay sound, so only a query that reads those rows fails."""
    for path in paths:
        content = path.read_bytes()
        footer = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
        path.write_bytes(content[:4] + b"\xff" * (footer - 4) + content[footer:])


def _floats(rows):
    return [[float(x) if isinstance(x, Decimal) else x for x in row] for row in rows]
