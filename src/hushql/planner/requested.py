"""A released table that carries its request, and the pass that collects those requests in the order they must run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from hushql.algebra.relations import Relation, Released, walk
from hushql.algebra.rewrite import rebuilt, with_inputs
from hushql.core.request import Request
from hushql.display.notes import Note
from hushql.planner.plan import Plan, PublicData


@dataclass(frozen=True, eq=False)
class Requested(Released):
    """The table that a request will release. It has no position among the releases until `collect` gives it one."""

    request: Request
    notes: Sequence[Note] = ()
    differs: str = ""
    is_inner: bool = False
    """Whether the table feeds a later step here, rather than being shown."""


def requested_in(*relations: Relation) -> list[Requested]:
    """Each use of a release in the relations, after those that its own request reads."""
    seen: set[Request] = set()

    def visit(relation: Relation) -> Iterator[Requested]:
        for node in (each for each in walk(relation) if isinstance(each, Requested)):
            if (request := node.request) not in seen:
                seen.add(request)
                for source in (request.rows, *(each.source for each in request.lists)):
                    yield from visit(source)
            yield node

    return [node for relation in relations for node in visit(relation)]


def collect(plan: Plan, public: PublicData) -> Plan:
    """Lists the outputs' requests, each once, and leaves plain `Released` nodes that refer to them by position."""
    uses = requested_in(*(each.query.relation for each in plan.outputs))
    places = {request: place for place, request in enumerate(dict.fromkeys(each.request for each in uses))}

    def number(node: Relation, inputs: list[Relation]) -> Relation:
        if isinstance(node, Requested):
            return Released(node.heading, places[node.request], node.key_count)
        return node if all(a is b for a, b in zip(inputs, node.inputs, strict=True)) else with_inputs(node, inputs)

    requests = tuple(
        replace(
            request,
            rows=rebuilt(request.rows, number),
            lists=tuple(replace(each, source=rebuilt(each.source, number)) for each in request.lists),
        )
        for request in places
    )
    outputs = (
        replace(each, query=replace(each.query, relation=rebuilt(each.query.relation, number))) for each in plan.outputs
    )
    return replace(
        plan,
        outputs=tuple(outputs),
        requests=requests,
        inner=frozenset(places[each.request] for each in uses if each.is_inner),
        notes=(*plan.notes, *(note for each in uses for note in each.notes)),
        differences=(*plan.differences, *(each.differs for each in uses)),
    )


def as_inner(relation: Relation, request: Request) -> Relation:
    """The relation, with its uses of that request marked as feeding a later step."""

    def mark(node: Relation, inputs: list[Relation]) -> Relation:
        if isinstance(node, Requested) and node.request is request:
            return replace(node, is_inner=True)
        return with_inputs(node, inputs)

    return rebuilt(relation, mark)
