"""Reads a column's `values` from a file of their own."""

from pathlib import Path

from hushql.algebra.types import Value
from hushql.policy import document, schema
from hushql.policy.mistake import Mistake, Where
from hushql.policy.model import FileAsRead


def read_values(path: Path, where: Where) -> tuple[tuple[Value, ...], FileAsRead]:
    """Gives the values that the file lists, with None if NULL is one of them, and the file as it was read."""
    if path.suffix.lower() != ".toml":
        raise Mistake(
            where,
            f"{path.name} must be a .toml file that says `values = [...]`. To take the values from a data file, list "
            'it as a public table, and write values = "table.column".',
        )
    try:
        content = path.read_bytes()
    except OSError as error:
        raise Mistake(where, f"{path} cannot be read: {error.strerror}. Restore it, or correct the path.") from None
    try:
        listed = schema.shaped(schema.ValuesFile, document.parse(content, "the list"))
    except Mistake as mistake:
        raise Mistake(where, f"in {path.name}, {mistake}") from None
    if not (values := listed.values + (None,) * listed.null):
        raise Mistake(where, f"{path.name} lists no value, so every row would be left out. List some.")
    return values, FileAsRead(path, content)
