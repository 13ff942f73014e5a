"""Hierarchies as files: one for each column, with a line for each value, from the leaf to the root."""

import csv
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any

from hushql.display.writing import as_text, replacing, unescaped
from hushql.engines.files.delimited import SEP_LINE, rows_in
from hushql.engines.files.encoding import decoded, sniff_encoding
from hushql.engines.files.headers import find, loosely, tidy
from hushql.errors import DataError, Error
from hushql.owner.anonymity.hierarchy import Line, Tree, leaf_text

Hierarchies = str | PathLike[str] | Mapping[str, Any] | None
_SUFFIXES = (".csv", ".txt", ".tsv")


def trees_for(given: Hierarchies, columns: Sequence[str], known: Sequence[str]) -> dict[str, Tree]:
    """Read the hierarchies of `columns` from a folder, or from a mapping of `known` columns to files or to lines."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        return {name: read_tree(path) for name in columns if (path := _file_for(name, Path(given)))}
    trees = {}
    for name, source in given.items():
        if (column := find(str(name), known)) is None:
            raise Error(f"A hierarchy is given for {name!r}, which is not a column of the table.")
        if column in columns and isinstance(source, str | PathLike):
            trees[column] = read_tree(Path(source))
        elif column in columns:
            rows = source.itertuples(index=False) if hasattr(source, "itertuples") else source
            lines = ([leaf_text(cell) if cell is not None else "" for cell in row] for row in rows)
            trees[column] = _tree(enumerate(lines, 1), f"the hierarchy of {column}")
    return trees


def _file_for(column: str, folder: Path) -> Path | None:
    """Find a column's file. For age it may be age.csv or adult_hierarchy_age.csv, but not hierarchy_parent_age.csv."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder. Give the one that holds a hierarchy file for each column.")
    name = re.escape(loosely(column))
    pattern = re.compile(rf"{name}|{name}hierarch(y|ies)|.*hierarch(y|ies)(of|for)?{name}")
    files = sorted(path for path in folder.iterdir() if path.suffix.lower() in _SUFFIXES and path.name[0] not in ".~")
    found = [path for path in files if pattern.fullmatch(loosely(path.stem))]
    if len(found) > 1:
        raise DataError(f"{found[0]} and {found[1].name} are both hierarchies of {column}. Keep one.")
    return found[0] if found else None


def read_tree(path: Path) -> Tree:
    with decoded(path, sniff_encoding(path)) as text:
        lines = list(text)
    told = SEP_LINE.fullmatch(lines[0]) if lines else None
    filled = [line for line in lines if line.strip()]
    delimiter = told[1] if told else max(";\t,", key=lambda each: sum(each in line for line in filled))
    reader = rows_in(iter(["\n", *lines[1:]] if told else lines), delimiter)
    try:
        rows = [(reader.line_num, [unescaped(tidy(cell)) for cell in row]) for row in reader]  # type: ignore[attr-defined]
    except csv.Error as error:
        raise DataError(f"{path} is not a CSV file ({error}). Save it as one.") from None
    return _tree(rows, str(path))


def _tree(rows: Iterable[tuple[int, list[str]]], source: str) -> Tree:
    lines: dict[str, Line] = {}
    parents: dict[tuple[int, str], tuple[str, int]] = {}
    first: tuple[int, Line] | None = None
    for number, row in rows:
        while row and not row[-1]:
            row.pop()
        if not row:
            continue
        first = first or (number, row)
        place = f"{source}, line {number}"
        if len(row) != len(first[1]) or len(row) < 2 or not all(row[1:]):
            unlike = f", and line {first[0]} has {len(first[1])}" * (number != first[0])
            raise DataError(
                f"{place}: it fills {sum(map(bool, row))} level(s){unlike}. Each line "
                "needs a value and the same number of ancestors, separated by ; or a comma, with no title or header."
            )
        if row[-1] != first[1][-1]:
            raise DataError(
                f"{place}: it ends in {row[-1][:60]!r} and line {first[0]} in {first[1][-1][:60]!r}, so this is not a "
                "tree. End every line with one root, such as *, and remove any header."
            )
        for level, (label, parent) in enumerate(pairwise(row)):
            earlier, line = parents.setdefault((level, label), (parent, number))
            if earlier != parent:
                raise DataError(
                    f"{place}: {label[:60]!r} is under {parent[:60]!r}, but under {earlier[:60]!r} on line {line}, so "
                    "this is not a tree. Give it one parent."
                )
        lines[row[0]] = row
    if not lines:
        raise DataError(f"{source} is empty. Give it a line for each value, or remove it to have one built.")
    return Tree(lines, source)


def write_trees(trees: Mapping[str, Tree], folder: Path) -> list[Path]:
    paths = {name: folder / (re.sub(r"[^\w -]", "_", name) + ".csv") for name in trees}
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Error(f"Cannot make the folder {folder}: {error.strerror}. Name another.") from None
    for name, path in paths.items():
        if there := (path if path.exists() else _file_for(name, folder)):
            raise Error(
                f"{there} is there already, and is not overwritten. Use --hierarchies {folder}, or name another."
            )
    for name, path in paths.items():
        with replacing(path) as unfinished, unfinished.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=";", lineterminator="\n").writerows(
                map(as_text, line) for line in trees[name].lines.values()
            )
    return list(paths.values())
