"""A query in PostgreSQL's dialect, with the values of its parameters."""

from collections.abc import Sequence
from typing import Self


class PostgresSQL(str):
    """The binder gives this text PostgreSQL's meaning. As a string it is the query's entry in the history.

    That entry ends with the parameters' values in a comment. Only `text` is parsed, and the values enter its syntax
    tree as constants, so no value is ever read as SQL.
    """

    text: str
    types: list[str]
    """Each parameter's type, such as `bigint` or `text[]`. Binding fills in those that are empty."""
    values: Sequence[str | None] | None
    """Each parameter's value as PostgreSQL writes it. Without them, the query can be described but not answered."""
    schemas: Sequence[str]
    """Where to look for a table that is written without its schema."""
    _identity: str

    def __new__(
        cls,
        text: str,
        types: Sequence[str] = (),
        values: Sequence[str | None] | None = (),
        schemas: Sequence[str] = (),
    ) -> Self:
        given = (f"${place} = {'NULL' if each is None else repr(each)}" for place, each in enumerate(values or (), 1))
        sql = super().__new__(cls, f"{text}\n-- {', '.join(given)}" if values else text)
        sql.text, sql.types, sql.values, sql.schemas = text, list(types), values, schemas
        sql._identity = repr((text, tuple(types), values, tuple(schemas)))
        return sql

    # Whatever is remembered under a query's text must not be found for another dialect, or for other types.
    def __repr__(self) -> str:
        return f"PostgresSQL{self._identity}"

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other)

    __ne__ = object.__ne__

    def __hash__(self) -> int:
        return hash(self._identity)
