"""The facts that are kept about a relation, and how a condition, a projection or a full join changes them."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice, product

from hushql.algebra.expressions import Call, Column, Expression, Literal, columns_of, conjuncts, equated
from hushql.algebra.relations import Join
from hushql.analysis.conditions import Columns, needed_for, never_null

Identifier = tuple[Hashable, tuple[Column, ...]]
"""A label, such as `PERSON` or a table's key, and the columns that hold its values. Rows with equal values under one
label have the same owner."""

PERSON = "person"
MARKER = "marker"
"""The `owner` operator is a constant that counts as an identifier. Grouping or joining by it asks for the
group or join to be done one owner at a time, which the ownership rules then enforce."""
_MOST_IDENTIFIERS, _MOST_COPIES = 500, 64
"""Equalities and copied columns multiply the identifiers of several columns. These limits keep planning quick."""


@dataclass(frozen=True)
class Facts:
    private: bool = False
    population: str | None = None
    required: Columns = frozenset()
    """The columns that are never NULL."""
    keys: frozenset[Columns] = frozenset()
    """The unique keys. An empty key means that there is at most one row."""
    identifiers: frozenset[Identifier] = frozenset()
    padded: Columns = frozenset()
    """The columns that may be NULL for any owner: an outer join's padding, or a link's target outside `unique`."""
    partners: frozenset[Columns] = frozenset()
    """The pairs of columns that a full join equated. In each row, at least one of a pair is not padding."""
    per_owner: Columns = frozenset()
    """The columns that have one value in all of an owner's rows."""
    single: bool = False
    """Whether there is at most one row for each owner."""
    mixed: bool = False
    """Whether a row may depend on several units, or on one's absence. Only an analyzer with `mixing` sets it."""

    def identifying(self, columns: Iterable[Column]) -> list[Identifier]:
        """Gives the identifiers among the columns that are not padded, so that grouping by them separates owners."""
        solid = set(columns) - self.padded
        return [each for each in self.identifiers if solid.issuperset(each[1])]


def after_full_join(facts: Facts, node: Join) -> Facts:
    pairs = (frozenset(pair) for pair in equated(conjuncts(node.condition), "eq") if facts.padded.isdisjoint(pair))
    return Facts(
        facts.private,
        facts.population,
        identifiers=facts.identifiers,
        padded=frozenset(node.columns),
        partners=frozenset(
            pair for pair in pairs if not pair.isdisjoint(node.left.columns) and not pair.isdisjoint(node.right.columns)
        ),
    )


def after_condition(facts: Facts, condition: Expression) -> Facts:
    """Gives the facts about the rows that meet the condition. A column that equals an identifier becomes one."""
    needed, identifiers, per_owner = needed_for(condition), set(facts.identifiers), set(facts.per_owner)
    pairs = list(equated(conjuncts(condition), "eq"))
    for _ in range(min(len(pairs), 4)):
        identifiers |= {
            (label, tuple(b if column is a else column for column in columns))
            for label, columns in identifiers
            if len(columns) == 1 or len(identifiers) < _MOST_IDENTIFIERS
            for a, b in pairs
            if a in columns
        }
        per_owner |= {b for a, b in pairs if a in per_owner}
    return replace(
        facts,
        required=facts.required | needed,
        padded=facts.padded - needed,
        identifiers=frozenset(identifiers).union(_narrowed(identifiers, condition)),
        per_owner=frozenset(per_owner),
    )


def _narrowed(identifiers: Iterable[Identifier], condition: Expression) -> Iterator[Identifier]:
    """Yields the rest of each identifier of which the condition fixes a part, as `tenant_id = 1` does."""
    constants = {
        column: value
        for part in conjuncts(condition)
        if isinstance(part, Call) and part.operator == "eq"
        for column, value in (part.arguments, part.arguments[::-1])
        if isinstance(value, Literal)
    }
    for label, columns in identifiers:
        rest = tuple(column for column in columns if column not in constants)
        if 0 < len(rest) < len(columns):
            yield (label, tuple(map(constants.get, columns))), rest


def _coalesced(identifiers: frozenset[Identifier], merged: Mapping[Column, Call]) -> Iterator[Identifier]:
    """Yields the identifiers that are a COALESCE of others with one label, such as FULL JOIN … USING makes."""
    for label, columns in identifiers:
        options = ([new for new, value in merged.items() if value.arguments[0] is column] for column in columns)
        for found in islice(product(*options), _MOST_COPIES):
            arguments = [merged[new].arguments for new in found]
            if len(set(map(len, arguments))) == 1 and all(
                (label, each) in identifiers for each in zip(*arguments, strict=True)
            ):
                yield label, found


def after_projection(facts: Facts, items: Mapping[Column, Expression]) -> Facts:
    copies: dict[Column, list[Column]] = {}
    for new, old in items.items():
        if isinstance(old, Column):
            copies.setdefault(old, []).append(new)

    def carried(columns: Iterable[Column]) -> list[tuple[Column, ...]]:
        options = [copies.get(column, []) for column in columns]
        if len(options) == 1:
            return [(new,) for new in options[0]]
        return list(islice(product(*options), _MOST_COPIES))

    identifiers = {(label, new) for label, old in facts.identifiers for new in carried(old)}
    padded = {new for old in facts.padded for new in copies.get(old, [])}
    merged: dict[Column, Call] = {}
    for new, value in items.items():
        if isinstance(value, Call) and value.operator == "owner" and facts.private:
            identifiers.add((MARKER, (new,)))
        elif isinstance(value, Call) and value.operator == "coalesce":
            merged[new] = value
            if value.columns <= facts.padded and not any(pair <= value.columns for pair in facts.partners):
                padded.add(new)
    return replace(
        facts,
        required=frozenset(new for new, value in items.items() if never_null(value, facts.required)),
        keys=frozenset(frozenset(new) for key in facts.keys for new in carried(key)),
        identifiers=frozenset(identifiers).union(_coalesced(facts.identifiers, merged)),
        padded=frozenset(padded),
        partners=frozenset(frozenset(new) for pair in facts.partners for new in carried(pair)),
        per_owner=frozenset(new for new, value in items.items() if columns_of(value) <= facts.per_owner),
    )
