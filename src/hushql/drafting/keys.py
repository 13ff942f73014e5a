"""Finds unique keys, and the links between tables."""

import re
from itertools import permutations

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import call, present
from hushql.algebra.expressions import Column
from hushql.algebra.relations import Aggregate, Filter, Join, Relation, Scan
from hushql.algebra.types import INTEGER, TEXT, Type
from hushql.drafting.draft import Draft, DraftTable, Link
from hushql.engines import Engine
from hushql.files.headers import loosely

_KEY = re.compile(r"(id|key|no|nr|num|number|code|ref|uuid|email|username|login|ssn|sku)$")
_PERSON = re.compile(
    "cust|user|person|people|patient|member|client|account|employee|student|subscriber|buyer|visitor|respondent"
    "|participant|donor|player|driver|email|login"
)
_BARE = re.compile("id|key|no|nr|num|number|code|ref|uuid|name")
_MATCHED, _MATCHED_UNNAMED = 0.5, 0.9
"""The share of a column's values that must be found in a key, if the names suggest a link and if they do not."""
_FEWEST_UNNAMED = 10


def find_keys(draft: Draft, engine: Engine) -> None:
    fields = engine.catalog.fields
    for name, table in draft.tables.items():
        shared = {_core(each.name) for other, own in fields.items() if other != name for each in own.values()}
        shared |= {_singular(other) for other in fields}
        table.columns = [each.name for each in fields[name].values()]
        table.keys = [
            each.name
            for each in fields[name].values()
            if _can_identify(each.type)
            and (_is_key(each.name) or _is_person(table, each.name) or _core(each.name) in shared)
        ]
        undeclared = [column for column in table.keys if _is_key(column) and column not in table.unique]
        table.unique += [column for column in undeclared if is_unique(engine, name, column)]


def is_unique(engine: Engine, table: str, column: str) -> bool:
    scan, key = _scan(engine, table, column)
    rows = _count(engine, scan)
    return rows > 1 and rows == _count(engine, _values(scan, key))


def likely_units(draft: Draft, people_only: bool = False) -> list[str]:
    """Best first."""
    ranked = [
        (not _is_person(table, column), column not in table.unique, f"{table.name}.{column}")
        for table in draft.tables.values()
        for column in table.keys
        if _is_key(column) or _is_person(table, column)
    ]
    people = [each for each in ranked if not each[0]]
    return [name for *_, name in sorted(people if people or people_only else ranked)]


def find_links(draft: Draft, engine: Engine) -> None:
    """To a unique key or to a unit column. Numbers overlap by chance, so theirs must also be alike in name."""
    merits: dict[str, list[tuple[bool, bool, float, Link]]] = {name: [] for name in draft.tables}
    for child, parent in permutations(draft.tables.values(), 2):
        for target in dict.fromkeys([*parent.unique, *filter(None, [parent.unit])]):
            for column in child.columns:
                (rows, tie), (parents, key) = _scan(engine, child.name, column), _scan(engine, parent.name, target)
                named = _is_named_for(column, parent.name, target)
                comparable = _can_identify(tie.type) and (tie.type == TEXT) == (key.type == TEXT)
                if not (comparable and (named or (tie.type == TEXT and column in child.keys))):
                    continue
                total = _count(engine, _values(rows, tie))
                share = _count(engine, Join(_values(rows, tie), parents, "semi", call("eq", tie, key))) / max(total, 1)
                if share >= _MATCHED if named else share >= _MATCHED_UNNAMED and total >= _FEWEST_UNNAMED:
                    # customer_id names the owner, and referring_customer_id someone else.
                    plain = _core(column) == _core(target) or _KEY.sub("", _core(column)) == _singular(parent.name)
                    merits[child.name].append((named, plain, share, Link(column, parent.name, target)))
    for name, found in merits.items():
        # A foreign key may refer to a column that can be NULL, which a policy's key cannot.
        declared = draft.tables[name].links
        declared[:] = [each for each in declared if each.target in draft.tables[each.table].unique]
        draft.tables[name].links += [link for *_, link in sorted(found, key=lambda each: each[:3], reverse=True)]


def _can_identify(kind: Type) -> bool:
    return kind == TEXT or (kind.numeric and not kind.scale)


def _is_key(column: str) -> bool:
    return bool(_KEY.search(loosely(column))) and not loosely(column).endswith(("paid", "valid"))


def _is_person(table: DraftTable, column: str) -> bool:
    core = _core(column)
    if _BARE.fullmatch(core):
        return bool(_PERSON.search(table.name)) and _is_key(column)
    # Besides the word, there is room for the rest of "customer".
    return bool(_PERSON.search(core)) and (_is_key(column) or len(_PERSON.sub("", core)) <= len("omer"))


def _core(column: str) -> str:
    """Without a prefix that stands for the table, as in o_custkey."""
    return loosely(re.sub(r"(?i)^[a-z]{1,2}_(?=.{4})", "", column))


def _singular(table: str) -> str:
    return re.sub("ies$", "y", loosely(table)).removesuffix("s")


def _is_named_for(column: str, table: str, target: str) -> bool:
    ours, theirs = _core(column), _core(target)
    if not _BARE.fullmatch(theirs) and ours.endswith(theirs):
        return True
    return ours == _singular(table) or (
        _is_key(column) and _KEY.sub("", ours).endswith((_singular(table), loosely(table)))
    )


def _scan(engine: Engine, table: str, column: str) -> tuple[Scan, Column]:
    scan, [key] = engine.catalog.scan(table, column.lower())
    return scan, key


def _values(rows: Relation, column: Column) -> Relation:
    return Aggregate(Filter(rows, present(column)), (column,), {})


def _count(engine: Engine, rows: Relation) -> int:
    return int(engine.run(Aggregate(rows, (), {Column(INTEGER): Aggregation("count")})).column(0)[0].as_py())
