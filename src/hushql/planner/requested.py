"""A released table that carries its request."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from hushql.algebra.expressions import Column
from hushql.algebra.relations import Aggregate, Relation, Released, walk
from hushql.algebra.rewrite import copied, rebuilt, with_inputs
from hushql.core.request import KeyList, Method, Request
from hushql.display.notes import Note
from hushql.planner.breakdowns import AddedUp, Breakdown


@dataclass(frozen=True, eq=False)
class Requested(Released):
    """The table that a request will release. It has no position among the releases until `collect` gives it one."""

    request: Request
    notes: Sequence[Note] = ()
    differs: str = ""
    is_inner: bool = False
    """Whether the table feeds a later step here, rather than being shown."""


def added_up(source: Requested, keys: Sequence[Column]) -> Requested:
    """The table that the source's cells make when they are added up by these of its keys."""
    request = source.request
    assert isinstance(request, Breakdown)
    columns, (copy, names) = (*keys, *(level.known for level in request.layout.levels(keys))), copied(source)
    lists = [KeyList(columns, Aggregate(copy, tuple(names[each] for each in columns), {}))] if keys else []
    assert isinstance(copy, Requested)
    summed = AddedUp(request.rows, tuple(lists), None, request.totals, method=Method.ZERO, source=copy)
    return Requested(summed.heading, 0, len(columns), summed)


def sources_of(request: Request) -> list[Relation]:
    """The relations through which a request can need earlier releases."""
    return [request.source if isinstance(request, AddedUp) else request.rows, *(each.source for each in request.lists)]


def requested_in(*relations: Relation) -> list[Requested]:
    """Each use of a release in the relations, after those that its own request reads."""
    seen: set[Request] = set()

    def visit(relation: Relation) -> Iterator[Requested]:
        for node in (each for each in walk(relation) if isinstance(each, Requested)):
            if (request := node.request) not in seen:
                seen.add(request)
                for source in sources_of(request):
                    yield from visit(source)
            yield node

    return [node for relation in relations for node in visit(relation)]


def as_inner(relation: Relation, requests: Collection[Request]) -> Relation:
    """The relation, with its uses of those requests marked as feeding a later step."""

    def mark(node: Relation, inputs: list[Relation]) -> Relation:
        if isinstance(node, Requested) and node.request in requests:
            return replace(node, is_inner=True)
        return with_inputs(node, inputs)

    return rebuilt(relation, mark)
