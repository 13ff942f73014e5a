"""Checks that a join means the same when it is done one owner at a time, and orders inner joins so that it is."""

from dataclasses import replace
from itertools import product

from hushql.algebra.build import all_of, any_of
from hushql.algebra.expressions import Call, Column, Expression, columns_of, conjuncts, equated
from hushql.algebra.relations import Join, Project, Relation, Scan, walk, where
from hushql.analysis.facts import PERSON, Analyzer, Facts, keeps_owners, same_owner
from hushql.analysis.one_person import OnePersonPer
from hushql.core.units.stability import matched
from hushql.errors import Place, QueryRefused
from hushql.policy import Key, TableKey


def factored(condition: Expression) -> list[Expression]:
    """Conditions that together mean the same, with what all branches of an OR share standing by itself."""
    if not (isinstance(condition, Call) and condition.operator == "or"):
        return [condition]
    branches = [conjuncts(each) for each in condition.arguments]
    shared = [part for part in branches[0] if all(part in branch for branch in branches)]
    return [*shared, any_of(all_of(part for part in branch if part not in shared) for branch in branches)]


def implied_for(relation: Relation, conditions: list[Expression]) -> list[Expression]:
    """What ORs over several inputs imply for one of them, so that it can be narrowed before it is joined."""
    own, found = set(relation.columns), []
    for condition in conditions:
        if isinstance(condition, Call) and condition.operator == "or":
            branches = [[part for part in conjuncts(each) if columns_of(part) <= own] for each in condition.arguments]
            found += [any_of(map(all_of, branches))] if all(branches) else []
    return found


def arranged(inputs: list[tuple[Relation, Place | None]], conditions: list[Expression], facts: Analyzer) -> Relation:
    """The inner join of the inputs, with each private one joined by a condition that implies one owner."""
    left = sorted(inputs, key=lambda each: not facts(each[0]).private)
    result, _ = left.pop(0)
    while left:
        joins = []
        for right, place in left:
            available = {*result.columns, *right.columns}
            own = [each for each in conditions if columns_of(each) <= available]
            joins.append((Join(result, right, "inner", all_of(own), place=place), own))
        best = min(range(len(left)), key=lambda i: _awkwardness(*joins[i], facts))
        join, used = joins[best]
        result, conditions = checked(join, facts), [each for each in conditions if each not in used]
        del left[best]
    return where(result, conditions)


def _awkwardness(join: Join, conditions: list[Expression], facts: Analyzer) -> int:
    if facts(join.right).private:
        if same_owner(facts(join.left), facts(join.right), join.condition):
            return 0
        return 5 if not conditions else 2 if facts.mixing else 4
    return 1 if conditions else 3


def checked(join: Join, facts: Analyzer) -> Join:
    left, right = facts(join.left), facts(join.right)
    if facts.mixing or keeps_owners(join, left, right):
        return replace(join, objection=None)
    both = left.private and right.private
    raise QueryRefused(*((join.objection or _mixing(join, facts)) if both else _public_preserved(join)), join.place)


def _public_preserved(join: Join) -> tuple[str, str]:
    if join.pairs_rows:
        return (
            "this outer join keeps a public row only when nobody matches it, which one person could change.",
            "Use a plain JOIN. Or LEFT JOIN from the public table, GROUP BY its columns in the same SELECT, and "
            "aggregate the private table's.",
        )
    if join.objection and not columns_of(join.condition) & set(join.left.columns):
        return join.objection[0], "Use EXISTS or NOT EXISTS, with an equality between the two tables."
    return (
        "this asks whether anyone at all has a matching row, which one person could change.",
        "Count the matching rows instead: JOIN, GROUP BY the public table's columns, and test COUNT(*) in HAVING.",
    )


def _missing_equalities(join: Join, left: Facts, right: Facts) -> str:
    """In words, what the join's condition lacks to keep to one owner. A key that it has in part is preferred."""
    written, options = set(equated(conjuncts(join.condition), "eq")), []
    for (label, ours), (other, theirs) in product(left.identifiers, right.identifiers):
        if label == other and (label == PERSON or isinstance(label, TableKey | OnePersonPer)):
            missing = [(a.label, b.label) for a, b in zip(ours, theirs, strict=True) if (a, b) not in written]
            options.append((len(missing) - len(ours), label != PERSON, len(missing), missing))
    if not options:
        return "an equality on the person's key"
    *_, missing = min(options)
    if any(a == b for a, b in missing):
        return f"an equality of the two sides' {' and '.join(a if a == b else f'{a} with {b}' for a, b in missing)}"
    return f"`{' AND '.join(f'{a} = {b}' for a, b in missing)}`"


def _mixing(join: Join, facts: Analyzer) -> tuple[str, str]:
    left, right = facts(join.left), facts(join.right)
    if left.population != right.population:
        return (
            "this join pairs rows that the policy protects separately, so one row could change any number of others.",
            "Aggregate each side first, or have the policy link the tables with belongs_to.",
        )
    whom = f"rows of {left.population}" if left.population else "people"
    link = _missing_equalities(join, left, right)
    what = "join" if join.pairs_rows else "subquery"
    return (
        f"this {what} pairs rows that belong to different {whom}, so one of them could change any number of rows.",
        f"Add {link}, or aggregate one side across everyone first (for example with COUNT, AVG or MAX)."
        + _declaration_advice(join, facts),
    )


def _declaration_advice(join: Join, facts: Analyzer) -> str:
    """The sentence that advises `one_person_per`, if the join equates stored columns for which it could be true."""
    scans = [node for node in walk(join) if isinstance(node, Scan)]
    stored = {column: Key(scan.table, name) for scan in scans for column, name in scan.names.items()}
    for node in walk(join):
        if isinstance(node, Project):
            stored |= {new: stored[old] for new, old in node.items.items() if isinstance(old, Column) and old in stored}

    def could_be(column: Column) -> bool:
        key, tables = stored.get(column), facts.catalog.tables
        if key is None or not tables[key.table].ties:
            return False
        return (key.column,) != facts.catalog.person_columns(key.table)

    pairs = [(stored[a], stored[b]) for a, b, nulls in matched(join) if not nulls and could_be(a) and could_be(b)]
    if not pairs or any(a != b and a.table == b.table for a, b in pairs):
        return ""
    names = " and ".join(dict.fromkeys(str(key) for pair in pairs for key in pair))
    return f" If rows that share {names} are always one person's, the policy can say so with one_person_per."
