"""The pass that lists the requests in the order in which they must run, and finds what each query needs of them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from hushql.algebra.expressions import Column, columns_of
from hushql.algebra.relations import Relation, Released, walk
from hushql.algebra.rewrite import pruned, replaced
from hushql.core.request import Request
from hushql.planner.breakdowns import AddedUp
from hushql.planner.plan import Output, Plan, PublicData
from hushql.planner.requested import Requested, requested_in, sources_of


def collect(plan: Plan, public: PublicData) -> Plan:
    """Drops unused work, lists each request once, and leaves plain `Released` nodes that refer to them by position."""
    relations = [pruned(each.query.relation, each.query.wanted) for each in plan.outputs]
    places = {request: place for place, request in enumerate({each.request: 0 for each in requested_in(*relations)})}

    def placed(node: Released) -> Released:
        assert isinstance(node, Requested)
        return Released(node.heading, places[node.request], node.key_count)

    def number(node: Relation) -> Relation:
        return placed(node) if isinstance(node, Requested) else node

    def numbered(request: Request) -> Request:
        lists = tuple(replace(each, source=replaced(each.source, number)) for each in request.lists)
        if isinstance(request, AddedUp):
            request = replace(request, source=placed(request.source))
        return replace(request, rows=replaced(request.rows, number), lists=lists)

    reads = [_reads(relation, each.query.wanted) for relation, each in zip(relations, plan.outputs, strict=True)]
    unread = {request: _unread(request, reads) for request in places}

    def collected(output: Output, relation: Relation, own: Mapping[Request, set[Column]]) -> Output:
        uses = requested_in(relation)
        columns = {request: found | unread[request] for request, found in own.items()}
        return replace(
            output.noting(*(note for each in uses for note in each.notes)),
            query=replace(output.query, relation=replaced(relation, number)),
            differences=(*output.differences, *(each.differs for each in uses)),
            requests=tuple(sorted(places[each] for each in own)),
            reads=frozenset(
                (places[each], place) for each in own for place, c in enumerate(each.heading) if c in columns[each]
            ),
            inner=frozenset(places[each.request] for each in uses if each.is_inner),
        )

    outputs = tuple(map(collected, plan.outputs, relations, reads))
    return replace(plan, outputs=outputs, requests=tuple(map(numbered, places)))


def _reads(relation: Relation, shown: Iterable[Column]) -> dict[Request, set[Column]]:
    """The requests that the relation needs, each with the columns of its heading that are read on the way."""
    requests = dict.fromkeys(each.request for each in requested_in(relation))
    nodes = list(walk(relation, *(source for each in requests for source in sources_of(each))))
    read = columns_of(*shown, *(each for node in nodes for each in node.reads))
    found: dict[Request, set[Column]] = {each: set() for each in requests}
    for node in (each for each in nodes if isinstance(each, Requested)):
        found[node.request] |= {
            own for own, used in zip(node.request.heading, node.heading, strict=True) if used in read
        }
    for request, columns in found.items():
        # A quantile is judged by the count of its rows.
        columns.update(*(each.rows.heading for each in request.quantiles if not columns.isdisjoint(each.heading)))
        if isinstance(request, AddedUp):
            found[requested_in(request.source)[-1].request] |= columns
    return found


def _unread(request: Request, reads: Iterable[Mapping[Request, set[Column]]]) -> set[Column]:
    """The columns of the measurements that no query computes with. They serve the notes and marks of all."""
    read = {column for each in reads for column in each.get(request, ())}
    own = () if isinstance(request, AddedUp) else request.measurements
    return {column for each in own if read.isdisjoint(each.heading) for column in each.heading}
