"""One version of a Delta Lake table, as its log gives it. The `deltalake` library reads the log, and no data file.

Whether a table is refused follows from its protocol and settings, and never from which rows it has or has lost.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

import pyarrow as pa

from hushql.errors import DataError, not_installed

LOG = "_delta_log"
_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview", "v2Checkpoint"),
    *("vacuumProtocolCheck", "variantType", "variantType-preview"),
}
"""The reader features that are honoured. A variant is a column that cannot be read."""
_PHYSICAL_NAME = b"delta.columnMapping.physicalName"


@dataclass(frozen=True)
class Snapshot:
    folder: str
    commit: str
    """The path of the log's entry for this version."""
    schema: pa.Schema
    stored: pa.Schema
    """The same columns, under the names that the files have for them."""
    keys: tuple[str, ...]
    """The stored names of the partition columns."""
    files: Mapping[str, Mapping[str, str | None]]
    """By path, the text of each partition column, under its stored name in lower case."""
    table: Any

    def kept_rows(self) -> dict[str, pa.Array]:
        """By path, whether each row is still in the table, for the files that have a deletion vector."""
        if "deletionVectors" not in (self.table.protocol().reader_features or ()):
            return {}
        try:
            vectors = pa.table(self.table.deletion_vectors())
        except Exception:
            raise _unreadable(self.folder) from None
        paths = {os.path.realpath(path): path for path in self.files}
        return {
            paths[os.path.realpath(_path_of(uri.as_py(), self.folder))]: rows.values
            for uri, rows in zip(vectors["filepath"], vectors["selection_vector"], strict=True)
        }


def is_delta(folder: str | os.PathLike[str]) -> bool:
    return os.path.isdir(os.path.join(folder, LOG))


def newest(folder: str) -> Snapshot:
    try:
        from deltalake import DeltaTable
    except ImportError:
        raise DataError(f"{folder} is a Delta table. {not_installed('the delta extra', 'hushql[delta]')}") from None
    try:
        table = DeltaTable(folder)
        metadata, schema = table.metadata(), pa.schema(table.schema().to_arrow())
        mapping = metadata.configuration.get("delta.columnMapping.mode", "none").lower()
        _check_features(folder, table.protocol(), mapping)
        stored = pa.schema(map(_as_stored, schema)) if mapping == "name" else schema
        keys = {name: stored.names[schema.names.index(name)] for name in metadata.partition_columns}
        added = pa.table(table.get_add_actions(flatten=False)).flatten()
        paths = [_path_of(each, folder) for each in added["path"].to_pylist()]
        values = {key.lower(): _texts(added[f"partition.{name}"]) for name, key in keys.items() if paths}
    except DataError:
        raise
    except Exception:
        raise _unreadable(folder) from None
    files = {path: {key: each[i] for key, each in values.items()} for i, path in enumerate(paths)}
    commit = os.path.join(folder, LOG, f"{table.version():020}.json")
    return Snapshot(folder, commit, schema, stored, tuple(keys.values()), files, table)


def _unreadable(folder: str) -> DataError:
    """Has none of the library's own words, which could quote a partition's value."""
    return DataError(
        f"The log of the Delta table {folder} cannot be read. It is damaged, or needs a feature that the deltalake "
        "library lacks. Open it with deltalake.DeltaTable to see why."
    )


def _check_features(folder: str, protocol: Any, mapping: str) -> None:
    unknown = sorted(set(protocol.reader_features or ()) - _FEATURES)
    unknown += [f"column mapping by {mapping}"] * (mapping not in ("none", "name"))
    unknown += [f"reader version {protocol.min_reader_version}"] * (protocol.min_reader_version > 3)
    if unknown:
        raise DataError(
            f"The Delta table {folder} uses {' and '.join(unknown)}, which hushql cannot read. Copy it to a table "
            "without that, or query it by its `name` on Spark."
        )


def _as_stored(field: pa.Field) -> pa.Field:
    kind = pa.struct(map(_as_stored, field.type)) if pa.types.is_struct(field.type) else field.type
    return pa.field(field.metadata[_PHYSICAL_NAME].decode(), kind)


def _path_of(uri: str, folder: str) -> str:
    """The log names a file by a URI, which is usually relative to the table."""
    return os.path.join(folder, unquote(urlsplit(uri).path if uri.startswith("file:") else uri))


def _texts(values: pa.ChunkedArray) -> list[str | None]:
    if pa.types.is_binary(values.type):
        return [None if each is None else each.decode(errors="backslashreplace") for each in values.to_pylist()]
    return list(values.cast(pa.string()).to_pylist())
