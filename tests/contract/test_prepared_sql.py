"""On an engine that hushql never writes to, `prepare` prints SQL and policy lines that give the same answers."""

import re
import tomllib
from functools import partial

import hushql
from tests.owner.test_preparing import POLICY, TOTAL, exact, tables

JOINED = """SELECT count(*), sum(weight) FROM parts JOIN lines USING (line_id) JOIN orders USING (order_id)
WHERE person < 10"""


def edited(policy, sql):
    """Does to the policy what the comments say."""
    for table, lines in re.findall(r"-- Under \[tables\.(\w+)\].*\n((?:--   .*\n?)+)", sql):
        own = policy["tables"][table]
        for key in ("belongs_to", "name", "path"):
            own.pop(key, None)
        own |= tomllib.loads(lines.replace("--   ", ""))
    return policy


def test_the_printed_sql_stores_the_owners(remote, tmp_path, request):
    with remote.connect(tmp_path, POLICY, tables()) as db:
        wanted, sql = [exact(db, each) for each in (TOTAL, JOINED)], db.prepare().sql
    assert not list(tmp_path.glob("*.prepared"))
    statements = re.sub(r"(?m)^--.*", "", sql).split(";")[:-1]
    for number, statement in enumerate(statements):
        if remote.server:
            name = re.search(r"VIEW (.*) AS", statement)[1]
            remote.server.execute(f"{statement}; GRANT SELECT ON {name} TO reader")
        else:
            located = statement.replace(" AS\n", f" LOCATION '{tmp_path / str(number)}' AS\n", 1)
            spark, name = request.getfixturevalue("spark"), re.search(r"TABLE (.*) USING", statement)[1]
            spark.sql(located)
            request.addfinalizer(partial(spark.sql, f"DROP TABLE {name}"))
    policy = edited(tomllib.loads((tmp_path / "hushql.toml").read_text()), sql)
    policy["budget"]["ledger"] = str(tmp_path / "ledger")
    for table in (each for each in policy["tables"].values() if "path" in each):
        table["path"] = str(tmp_path / table["path"])
    with hushql.connect(policy) as db:
        assert [exact(db, each) for each in (TOTAL, JOINED)] == wanted == [[(400, 800)], [(80, 160)]]
        assert db.prepare().sql == ""
