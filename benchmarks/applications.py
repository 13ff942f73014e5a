"""Drafts a policy for Django's and Superset's own schemas, and holds five-table joins against the database.

Both are installed in an environment of their own. It fails unless every answer agrees. Give `django` or `superset` to
run only one.
"""

import math
import os
import sqlite3
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg

import hushql
from benchmarks import postgres
from benchmarks.peers import run_peer

REQUIREMENTS = [
    *("django==5.2.20", "django-allauth[socialaccount]==65.23.4", "psycopg2-binary"),
    *("apache-superset==6.1.0", "flask-caching==2.3.1", "cachetools", "rich"),
]
UNITS = {"django": "auth_user.id", "superset": "ab_user.id"}
JOINS = {
    "django": [
        """SELECT u.is_staff, count(*), sum(l.action_flag) FROM auth_user u JOIN django_admin_log l ON l.user_id = u.id
        JOIN auth_user_groups g ON g.user_id = u.id JOIN account_emailaddress e ON e.user_id = u.id
        JOIN account_emailconfirmation c ON c.email_address_id = e.id GROUP BY 1 ORDER BY 1""",
        """SELECT count(*), count(DISTINCT u.id) FROM socialaccount_socialtoken t
        JOIN socialaccount_socialaccount a ON a.id = t.account_id JOIN auth_user u ON u.id = a.user_id
        JOIN auth_user_user_permissions p ON p.user_id = u.id LEFT JOIN auth_user_groups g ON g.user_id = u.id
        WHERE a.date_joined >= '2024-03-01'""",
    ],
    "superset": [
        """SELECT d.published, count(*) FROM ab_user u JOIN dashboards d ON d.created_by_fk = u.id
        JOIN dashboard_slices ds ON ds.dashboard_id = d.id JOIN slices s ON s.id = ds.slice_id
        JOIN slice_user su ON su.slice_id = s.id WHERE d.published IS NOT NULL GROUP BY 1 ORDER BY 1""",
        """SELECT count(*), sum(m.id), avg(t.id) FROM ab_user u JOIN dbs b ON b.created_by_fk = u.id
        JOIN tables t ON t.database_id = b.id JOIN table_columns c ON c.table_id = t.id
        JOIN sql_metrics m ON m.table_id = t.id""",
        """SELECT count(*), count(DISTINCT u.id) FROM report_execution_log x
        JOIN report_schedule r ON r.id = x.report_schedule_id JOIN ab_user u ON u.id = r.created_by_fk
        JOIN query q ON q.user_id = u.id JOIN tab_state t ON t.latest_query_id = q.client_id""",
    ],
}
Ask = Callable[[str], list[tuple[object, ...]]]


@contextmanager
def database(kind: str, folder: Path) -> Iterator[tuple[str, Ask]]:
    """The URL of an empty database, and a way to ask it."""
    if kind == "SQLite":
        with closing(sqlite3.connect(folder / "app.db")) as file:
            yield f"sqlite:///{folder / 'app.db'}", lambda sql: file.execute(sql).fetchall()
    else:
        with postgres.running() as server, psycopg.connect(server.url("owner"), autocommit=True) as connection:
            yield server.url("owner"), lambda sql: connection.execute(sql.encode()).fetchall()


def agrees(ours: list[list[object]], theirs: list[tuple[object, ...]]) -> bool:
    """An empty join would agree with anything, so it does not count."""
    pairs = [pair for rows in zip(ours, theirs, strict=True) for pair in zip(*rows, strict=True)]
    return bool(theirs[0][-1]) and all(math.isclose(float(a), float(b), rel_tol=1e-4) for a, b in pairs)


def main(applications: list[str]) -> int:
    failures = 0
    print(
        "| Application | Database | Tables with an owner | Problems | Warnings | Joins that agree |",
        "|---" * 6 + "|",
        sep="\n",
    )
    for name in applications:
        for kind in ("PostgreSQL", "SQLite"):
            with tempfile.TemporaryDirectory() as folder, database(kind, Path(folder)) as (url, ask):
                run_peer("applications", REQUIREMENTS, name, url)
                os.environ["HUSHQL_URL"], policy = url, Path(folder) / "hushql.toml"
                init = ["init", "${HUSHQL_URL}", "--unit", UNITS[name], "--epsilon", "1e12", "--policy", policy]
                subprocess.run([sys.executable, "-m", "hushql", *init], check=True, input="", capture_output=True)
                with hushql.connect(policy) as db:
                    warnings = [each.is_warning for each in db.check()]
                    right = sum(agrees(db.query(sql, 1e9).rows, ask(sql)) for sql in JOINS[name])
                    found = f"{len(db.tables())} | {warnings.count(False)} | {warnings.count(True)}"
                print(f"| {name.title()} | {kind} | {found} | {right} of {len(JOINS[name])} |")
                failures += len(JOINS[name]) - right
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(UNITS)))
