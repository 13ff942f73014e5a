"""`connect`, and what can be done with a connection."""

import os
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any, Self, overload

from hushql.amounts import Amount
from hushql.catalog import suggestion
from hushql.client import Client
from hushql.engines.opening import open_engine
from hushql.errors import Error, PolicyError
from hushql.files.frames import from_frame
from hushql.ledger import Ledger
from hushql.policy import load
from hushql.querying import Querying

if TYPE_CHECKING:
    from hushql.audit import QueryAudit
    from hushql.checking import Finding
    from hushql.evaluation.report import Evaluation


_Policy = str | PathLike[str] | Mapping[str, Any]


@overload
def connect(policy: str, *, token: str) -> Client: ...
@overload
def connect(policy: _Policy = ..., tables: Mapping[str, Any] | None = ..., spark: Any = ...) -> "Session": ...
def connect(
    policy: _Policy = "hushql.toml",
    tables: Mapping[str, Any] | None = None,
    spark: Any = None,
    *,
    token: str | None = None,
) -> "Session | Client":
    """Open the data that a policy describes, or with a URL and a `token`, a server.

    `tables` gives some of the data as pandas, Polars or Arrow tables. `spark` is the caller's own SparkSession, in
    place of the policy's source.
    """
    if token is not None or (isinstance(policy, str) and policy.startswith(("http://", "https://"))):
        if tables or spark is not None:
            raise Error("A server has its own data, so it takes no tables or spark.")
        return Client(str(policy), token or os.environ.get("HUSHQL_TOKEN"))
    if not isinstance(policy, str | PathLike | Mapping):
        raise Error(f"policy must be a file's path or a mapping, not {type(policy).__name__}. Frames go in tables=.")
    if not isinstance(tables, Mapping | None):
        raise Error('tables must map names to frames, as in tables={"orders": frame}.')
    loaded, frames = load(policy, spark is not None), {}
    for name, frame in (tables or {}).items():
        if (key := str(name).lower()) not in loaded.tables:
            raise PolicyError(f"The policy does not list the table {name}. {suggestion(key, loaded.tables)}")
        frames[key] = from_frame(frame, f"Table {name}")
    return Session(loaded, open_engine(loaded, frames, spark), Ledger(loaded.ledger, loaded.epsilon, loaded.delta))


class Session(Querying):
    """The data in this process, with the owner's tools."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._open = False
        self._engine.close()

    def evaluate(
        self,
        sql: str,
        epsilon: Amount | Iterable[Amount],
        runs: int = 100,
        mechanism: str | Iterable[str] = "all",
        delta: Amount = 0,
        raw: bool = False,
    ) -> "Evaluation":
        """Compare mechanisms with the true answer. For the data's owner alone: it is not private, and not charged."""
        from hushql.evaluation.compare import compare

        self._check_open()
        with self._engine.snapshot():
            return compare(self._engine, sql, epsilon, runs, mechanism, delta, raw)

    def audit(
        self,
        sql: str,
        epsilon: Amount,
        delta: Amount = 0,
        mechanism: str = "auto",
        runs: int = 20_000,
        neighbours: str | Iterable[str] | None = None,
        remove: object = None,
        false_alarm: float = 1e-6,
    ) -> "QueryAudit":
        """Test the guarantee on neighbours of the data. For its owner alone: it is not private, and not charged."""
        from hushql.audit.query import audit_query

        self._check_open()
        with self._engine.snapshot():
            return audit_query(self._engine, sql, epsilon, delta, mechanism, runs, neighbours, remove, false_alarm)

    def check(self) -> "list[Finding]":
        """Where the data does not keep to the policy. For its owner alone: the findings quote private values."""
        from hushql.checking import findings

        self._check_open()
        with self._engine.snapshot():
            return findings(self._engine)
