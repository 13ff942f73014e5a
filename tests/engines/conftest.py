import duckdb
import pytest

from hushql.algebra.expressions import Column
from hushql.algebra.relations import Project
from hushql.algebra.tables import rows_of, values
from hushql.algebra.types import INTEGER
from hushql.engines.duckdb import DuckDB
from hushql.engines.duckdb.scalars import type_name
from hushql.errors import EngineError
from hushql.policy import load
from tests.support.database import write


class Bench:
    """Runs algebra on hushql's engine, and SQL on a plain DuckDB, over the same rows."""

    def __init__(self, folder):
        self._policy = load(write(folder, "[tables.t]\npublic = true", {"t": {"x": [1]}}))
        self.engine, self.plain = DuckDB(self._policy), duckdb.connect()

    def run(self, relation):
        try:
            return rows_of(self.engine.run(relation), relation.columns)
        except EngineError:
            log = self._policy.ledger.with_suffix(".ledger.log")
            reason = log.read_text()
            log.unlink()
        pytest.fail(f"the engine raised: {reason[:1000]}", pytrace=False)

    def evaluate(self, expressions, columns=(), rows=((),)):
        """For each expression, its value on each row."""
        number = Column(INTEGER)
        table = values([number, *columns], [(i, *row) for i, row in enumerate(rows)])
        found = self.run(Project(table, {number: number} | {Column(each.type): each for each in expressions}))
        return list(zip(*sorted(found), strict=True))[1:]

    def expected(self, sql, result, columns, rows):
        """Plain DuckDB's value on each row, whose columns are c0, c1 and so on. None where it raises."""
        given = values([*columns, Column(INTEGER)], [(*row, i) for i, row in enumerate(rows)]).rows
        self.plain.register("given", given)
        typed = ", ".join(f"c{i}::{type_name(each.type)} AS c{i}" for i, each in enumerate(columns))
        self.plain.execute(f"CREATE OR REPLACE TABLE t AS SELECT {typed}, c{len(columns)} AS n FROM given")
        value = f"TRY_CAST({sql} AS {type_name(result)})"
        if result.temporal:
            value = f"CASE WHEN year({value}) BETWEEN 1 AND 9999 THEN {value} END"
        table = self.plain.sql(f"SELECT {value} FROM t ORDER BY n").to_arrow_table()
        return [value for (value,) in rows_of(table, [Column(result)])]


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    made = Bench(tmp_path_factory.mktemp("engine"))
    yield made
    made.engine.close()
    made.plain.close()
