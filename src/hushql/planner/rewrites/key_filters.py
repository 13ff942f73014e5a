"""Applies an outer query's conditions on group keys before the groups are measured, so that fewer of them are."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from hushql.algebra.build import all_of, any_of
from hushql.algebra.expressions import Expression, can_inline, columns_of, conjuncts, substitute
from hushql.algebra.relations import Aggregate, Filter, Join, Project, Query, Relation, where
from hushql.algebra.rewrite import rebuilt, with_inputs
from hushql.analysis.facts import Analyzer
from hushql.planner.rewrites.repeats import fingerprint


def with_key_filters(query: Query, facts: Analyzer) -> Query:
    """All uses of one aggregate get the same filter, which passes what any of them wants, so they share a release."""
    found = list(_wanted(query.relation, [], facts))
    if not any(conditions for _, conditions in found):
        return query
    uses = defaultdict[Hashable, list[tuple[Aggregate, list[Expression]]]](list)
    for node, conditions in found:
        uses[fingerprint(node)].append((node, conditions))
    filters = {
        node: any_of(substitute(all_of(own), dict(zip(other.keys, node.keys, strict=True))) for other, own in alike)
        for alike in uses.values()
        if all(conditions for _, conditions in alike)
        for node, _ in alike
    }

    def rule(node: Relation, inputs: list[Relation]) -> Relation:
        return with_inputs(node, [where(inputs[0], conjuncts(filters[node]))] if node in filters else inputs)

    return replace(query, relation=rebuilt(query.relation, rule))


def _wanted(
    node: Relation, conditions: Sequence[Expression], facts: Analyzer
) -> Iterator[tuple[Aggregate, list[Expression]]]:
    """Each aggregate across people, with the conditions on its keys that a group must meet to be of any use."""
    available = set(node.keys if isinstance(node, Aggregate) else node.columns)
    own = [each for each in conditions if frozenset() < columns_of(each) <= available]
    match node:
        case Aggregate():
            if node.keys and facts(node.input).private and not facts(node).private:
                yield node, own
            yield from _wanted(node.input, own, facts)
        case Project():
            short = (substitute(each, node.items) for each in own if can_inline(node.items, each))
            yield from _wanted(node.input, list(short), facts)
        case Filter() | Join(kind="inner"):
            for each in node.inputs:
                yield from _wanted(each, [*own, *conjuncts(node.condition)], facts)
        case _:
            for each in node.inputs:
                yield from _wanted(each, [], facts)
