"""Upper limits on numbers of rows, if the policy's `unique` and `max_frequency` are true. Infinity means no limit."""

import math
from collections.abc import Iterable

from hushql.algebra.expressions import Call, Column, Expression
from hushql.algebra.relations import Aggregate, Capped, Filter, Join, Project, Relation, Scan, Union, Window
from hushql.algebra.types import common
from hushql.analysis.facts import Analyzer
from hushql.core.units.stability import join_keys
from hushql.policy import Table, TableKey


def _declared(table: Table, *columns: str) -> float:
    """The most rows that share values, other than NULL, in all those columns."""
    if any(set(key) <= set(columns) for key in table.unique):
        return 1
    limits = (table.columns[name].max_frequency for name in columns if name in table.columns)
    return min(filter(None, limits), default=math.inf)


def unwidened(value: Expression) -> Expression:
    """Strips casts to a wider type from the value, since they keep different values different."""
    match value:
        case Call("cast", (source,)) if common(source.type, value.type) == value.type:
            return unwidened(source)
    return value


def most_sharing(node: Relation, columns: Iterable[Column], facts: Analyzer, nulls: bool = False) -> float:
    """Gives the most rows that can agree in all the columns. Columns that the relation lacks are ignored.

    With `nulls`, NULL agrees with NULL.
    """
    held = set(columns) & set(node.columns)
    if any(key <= held for key in facts(node).keys):
        return 1
    nulls = nulls and not held <= facts(node).required

    def below(part: Relation, columns: Iterable[Column]) -> float:
        return most_sharing(part, columns, facts, nulls)

    match node:
        case Scan() if not nulls:
            return min((_declared(facts.catalog.tables[node.table], node.names[c]) for c in held), default=math.inf)
        case Project():
            sources = (unwidened(node.items[column]) for column in held)
            return below(node.input, (each for each in sources if isinstance(each, Column)))
        case Union():
            places = [node.heading.index(column) for column in held]
            return sum(below(each, (each.columns[i] for i in places)) for each in node.branches)
        case Join() if node.pairs_rows:
            ours, theirs, same = join_keys(node)
            options = [below(node.left, held) * most_sharing(node.right, theirs, facts, same)]
            if node.kind == "inner":
                options.append(below(node.right, held) * most_sharing(node.left, ours, facts, same))
            return math.inf if node.kind == "full" else min(options)
        case Join() | Filter() | Window() | Aggregate() | Capped():
            return below(node.inputs[0], held)
    return math.inf


def is_join_key(node: Relation, column: Column, facts: Analyzer) -> bool:
    """Whether the column comes unchanged from a table's column whose frequency the policy limits."""
    if isinstance(node, Scan):
        return _declared(facts.catalog.tables[node.table], node.names[column]) < math.inf
    source = unwidened(node.items[column]) if isinstance(node, Project) else column
    padded = isinstance(node, Join) and node.kind in ("left", "full")
    return (
        isinstance(source, Column)
        and not padded
        and any(is_join_key(each, source, facts) for each in node.inputs if source in each.columns)
    )


def most_owned(node: Relation, facts: Analyzer) -> float:
    """Gives the most rows that one owner can have, in a relation that does not mix owners."""
    if facts(node).single:
        return 1
    if not facts(node).private:
        return math.inf
    match node:
        case Scan():
            return math.prod(_declared(table, *table.ties) for table in path_to_owner(node.table, facts))
        case Join() if node.pairs_rows:
            left, right = (most_owned(each, facts) for each in node.inputs)
            if node.kind == "full":
                return left * right + left + right
            if facts.matches_one(node.right, node.condition):
                return left
            return right if node.kind == "inner" and facts.matches_one(node.left, node.condition) else left * right
        case Union():
            return sum(most_owned(each, facts) for each in node.branches)
    return most_owned(node.inputs[0], facts)


def path_to_owner(name: str, facts: Analyzer) -> list[Table]:
    """The tables whose unit or link leads from a row of the named table to its owner."""
    table = facts.catalog.tables[name]
    if table.link is None or facts.catalog.person_columns(name):
        return [table] if table.ties else []
    return [table, *path_to_owner(table.link.target.table, facts)]


def undeclared(name: str, facts: Analyzer) -> list[str]:
    """Names the units and links, on the way from a table to its owner, whose frequency the policy does not limit."""
    path = path_to_owner(name, facts)
    return [str(TableKey(table.name, table.ties)) for table in path if _declared(table, *table.ties) == math.inf]
