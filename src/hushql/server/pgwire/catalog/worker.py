"""A process that answers one analyst's queries of the catalog, a line of JSON for each.

It is told only what the analyst may know. It never opens the policy, the ledger or the data, and its DuckDB can
reach no file. DuckDB's own limit on memory does not hold for every function, nor for translating the query, so the
process has one too.
"""

import json
import os
import sys
from importlib.resources import files
from pathlib import Path
from typing import Any

import duckdb

from hushql.deadline import stopping
from hushql.errors import QueryRefused
from hushql.server.limits import CATALOG_SECONDS
from hushql.sql.postgres.catalog import catalog_query
from hushql.sql.postgres.statement import PostgresSQL

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    # In DuckDB 2.0.1 it can take two uses of a view for one, although they read different columns.
    "disabled_optimizers": "common_subplan",
    "threads": 1,
    "memory_limit": "256MB",
    "temp_directory": "",
}
_MOST_MEMORY = 2**29
_MOST_ROWS = 200_000
_MOST_BYTES = 2**25
_KINDS = {"boolean": "boolean", "double": "double", "float": "double", "decimal": "numeric", "blob": "char"}
_KINDS |= {"date": "date", "timestamp": "timestamp", "uinteger": "oid"}
_KINDS |= dict.fromkeys(("tinyint", "smallint", "integer", "bigint", "hugeint", "ubigint"), "bigint")
_AS_THEY_ARE = ("boolean", "double", "bigint", "oid")


def main() -> None:
    sys.setrecursionlimit(6_000)
    database = duckdb.connect(config=_SETTINGS)
    database.execute((files("hushql.server.pgwire.catalog") / "schema.sql").read_text())
    database.execute("SET integer_division = true; SET enable_external_access = false; SET lock_configuration = true")
    if sys.platform == "linux":
        import resource

        most = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize() + _MOST_MEMORY
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))
    for line in sys.stdin:
        request = json.loads(line)
        for name, rows in request["tables"].items():
            _load(database, name, rows)
        # The server stops a slow query sooner, unless it has been killed itself.
        with stopping(lambda: os._exit(1), 2 * CATALOG_SECONDS):
            print(_reply(database, request), flush=True)


def _reply(database: duckdb.DuckDBPyConnection, request: dict[str, Any]) -> str:
    """The reply is empty for a query of the data."""
    sql = PostgresSQL(request["text"], request["types"], request["values"])
    database.execute("BEGIN TRANSACTION READ ONLY")
    try:
        if (query := catalog_query(sql, request["data_tables"])) is None:
            return "{}"
        answer = _answer(database, query.sql, request["wants_rows"])
        known = {"names": query.names or answer["names"], "types": sql.types, "settings": query.settings}
        if len(reply := json.dumps(answer | known)) > _MOST_BYTES:
            raise MemoryError
        return reply
    except MemoryError:
        return json.dumps({"error": "Out of Memory"})
    except QueryRefused as refusal:
        return json.dumps({"refusal": refusal.args})
    except Exception as error:
        return json.dumps({"error": str(error).partition("\n")[0][:300]})
    finally:
        database.execute("ROLLBACK")


def _load(database: duckdb.DuckDBPyConnection, name: str, rows: list[dict[str, Any]]) -> None:
    table = database.table(name)
    shape = json.dumps([dict(zip(table.columns, map(str, table.types), strict=True))])
    database.execute(f"DELETE FROM {name}")
    given = ("'" + each.replace("'", "''") + "'" for each in (json.dumps(rows), shape))
    database.execute(f"INSERT INTO {name} SELECT unnest(from_json({', '.join(given)}), max_depth := 2)")


def _answer(database: duckdb.DuckDBPyConnection, sql: str, wants_rows: bool) -> dict[str, Any]:
    if [each.type for each in database.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
        raise duckdb.PermissionException("It is not one SELECT")
    relation = database.sql(sql)
    kinds = list(map(_kind, relation.types))
    columns = (
        f"#{place}" + ("" if kind.removesuffix("[]") in _AS_THEY_ARE else "::TEXT" + "[]" * kind.endswith("[]"))
        for place, kind in enumerate(kinds, 1)
    )
    rows = relation.project(", ".join(columns)).limit(_MOST_ROWS + 1).fetchall() if wants_rows else []
    if len(rows) > _MOST_ROWS:
        raise MemoryError
    return {"names": relation.columns, "kinds": kinds, "rows": rows}


def _kind(column: Any) -> str:
    if column.id == "list":
        kind = _kind(column.child)
        return f"{kind if kind in _AS_THEY_ARE else 'text'}[]"
    return "json" if str(column) == "JSON" else _KINDS.get(column.id, "text")


if __name__ == "__main__":
    main()
