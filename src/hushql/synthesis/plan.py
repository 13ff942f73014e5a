"""Turns a row-level query into the rows to imitate, with what public facts say of each column."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import any_of, call
from hushql.algebra.expressions import Call, Column, Expression
from hushql.algebra.ranges import Range
from hushql.algebra.relations import Aggregate, Limit, Project, Query, Relation, Scan, keep, walk
from hushql.algebra.types import INTEGER, JSON, TEXT, Kind, Value
from hushql.analysis.facts import Analyzer
from hushql.analysis.outline import Outline
from hushql.core.request import Method, Request
from hushql.core.units.ownership import is_public
from hushql.display.notes import Note
from hushql.errors import PastLimit, QueryRefused
from hushql.planner import make_plan
from hushql.planner.keys.domains import Domains
from hushql.planner.plan import PublicData
from hushql.planner.strategies import CLIP

MAX_COLUMNS = 40
MAX_VALUES = 10_000
"""Of one column. A longer list is not used, and no more than this are discovered."""
MIN_EPSILON = Decimal("0.001")

_PERSONAL = re.compile(
    r"^(\w |(customer|client|user|patient|member|employee|person|student|contact|full|display) ?)?name$"
    r"|\b((first|last|given|family|middle|maiden|sur|fore) ?name|e ?mail|(tele|cell ?)?phone|ssn|passport|iban|uuid"
    r"|guid|address|street|url|comments?|notes?|remarks?|description|message|body|bio|review|feedback|(free ?)?text)"
    r"( ?(no|number|line)? ?\d?)$"
)
_SERIAL = re.compile(
    r"^id$|\b(customer|client|user|patient|member|employee|person|student|account|invoice|order|transaction|receipt"
    r"|booking|ticket|session) ?(id|no|nr|number|key|ref)$"
)
"""These two match the names of columns whose values are seldom shared. A name is public, and the values are not."""


@dataclass(frozen=True)
class Source:
    """One column of the query."""

    name: str
    column: Column
    listed: Sequence[Value] | None
    """Its possible values other than NULL, if public facts give them."""
    range: Range


@dataclass(frozen=True)
class SynthesisPlan:
    rows: Relation
    sources: list[Source]
    is_single: bool
    """Whether the policy implies that nobody has two rows."""
    earlier: tuple[Request, ...]
    """The releases that the rows read, such as a mean to compare with. Their epsilons add up to under 1."""
    notes: tuple[Note, ...]


def plan_synthesis(query: Query, epsilon: Decimal, public: PublicData) -> SynthesisPlan:
    """Plans a count that reads every column, and so takes its rows with the planner's joins, checks and guards."""
    _check_form(query, epsilon, public.facts)
    items: dict[Column, Expression] = {Column(column.type, name): column for name, column in query.outputs}
    named = Project(query.relation, items)
    sources = _sources(named, public)
    count, reading = Column(INTEGER), any_of(call("is_null", each) for each in items)
    counted = Aggregate(named, (), {count: Aggregation("count", call("case", reading, 1, None))})
    plan = make_plan(Query(counted, (("rows", count),)), Decimal(1), Decimal(0), CLIP.name, True, public)
    *earlier, last = plan.requests
    if any(each.method is not Method.CLIP for each in earlier):
        raise QueryRefused(
            "these rows read totals across people that are added up from one another.",
            "Ask for the totals with `hushql query` first, and write them into this query as numbers.",
        )
    return SynthesisPlan(keep(last.rows, items), sources, public.facts(named).single, tuple(earlier), plan.notes)


def _check_form(query: Query, epsilon: Decimal, facts: Analyzer) -> None:
    if epsilon < MIN_EPSILON:
        raise QueryRefused("epsilon is too small to be shared among a table's columns.", f"Give {MIN_EPSILON} or more.")
    if len(query.outputs) > MAX_COLUMNS:
        raise PastLimit(
            f"{len(query.outputs)} columns are past the limit of {MAX_COLUMNS} for a synthetic table.",
            "Select those that matter: each one takes epsilon from the others.",
        )
    names = [name.lower() for name, _ in query.outputs]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise QueryRefused(f"two columns are named {repeated}.", "Rename one with AS.")
    if is_public(query.relation, facts.catalog):
        raise QueryRefused("this reads only public tables.", "`hushql query` gives their real rows, free.")
    if not facts(query.relation).private:
        raise QueryRefused(
            "each of these rows stands for many people, and a synthetic table imitates individuals' rows.",
            "Leave out DISTINCT and aggregates, or GROUP BY the person's key too. For totals, use `hushql query`.",
        )
    node = query.relation
    while isinstance(node, Project):
        node = node.input
    if query.order or isinstance(node, Limit):
        raise QueryRefused(
            "a synthetic table takes no ORDER BY or LIMIT, since its rows are drawn at random.",
            "Leave them out. --rows, or rows= in Python, sets the number of rows.",
        )


def _sources(named: Project, public: PublicData) -> list[Source]:
    outline = Outline(public.facts).add(named)
    domains, keys, sources = Domains(outline, public.fetch), set(_keys(named, public.facts)), []
    for column in named.columns:
        # A range of numbers is not turned into a list, since a value outside it counts as the nearest end.
        found = domains.of_value(outline.inlined(column), most=0) if column.type.kind is not Kind.NULL else []
        listed = None if found is None or len(found) > MAX_VALUES else [each for each in found if each is not None]
        sources.append(Source(column.label, column, listed, outline.range(column)))
    open_ended = [each for each in sources if each.listed is None]
    if names := [each.name for each in open_ended if not keys.isdisjoint(_origins(each.column, outline))]:
        raise QueryRefused(
            f"a synthetic table cannot have identifiers, and the policy says that these are: {', '.join(names)}.",
            "Leave them out. A join or GROUP BY may still use them, and you can number the synthetic rows afterwards.",
        )
    if names := [each.name for each in open_ended if _looks_personal(each.column)]:
        raise QueryRefused(
            f"these look like identifiers or free text, which too few people share: {', '.join(names)}.",
            "Leave them out, or select a category or length(…) instead. That is judged by the name, so if many people "
            "do share its values, have the policy list them, or give the column another name with AS.",
        )
    return sources


def _keys(rows: Relation, facts: Analyzer) -> Iterator[Column]:
    """The stored columns that lead to a person, or that alone name a private row or a thing of one person's."""
    for scan in (each for each in walk(rows) if isinstance(each, Scan)):
        table = facts.catalog.tables[scan.table]
        names = {*table.ties, *(key[0] for key in (*table.unique, *table.one_person_per) if len(key) == 1)}
        yield from (column for column, name in scan.names.items() if name in names and not table.public)


def _origins(column: Column, outline: Outline) -> Iterator[Column]:
    """The columns whose values this one passes on, perhaps in another type or letter case."""
    value = outline.inlined(column)
    while isinstance(value, Call) and value.operator in ("cast", "lower", "upper", "ltrim", "rtrim", "coalesce"):
        value = value.arguments[0]
    if isinstance(value, Column):
        yield value
        for inner, source in outline.branches.get(value, ()):
            yield from _origins(source, inner)


def _looks_personal(column: Column) -> bool:
    words = re.sub(r"[\W_]+", " ", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.label)).lower().strip()
    if column.type.kind in (Kind.TEXT, Kind.INTEGER) and _SERIAL.search(words):
        return True
    return column.type == TEXT and (column.type.meaning is JSON.meaning or bool(_PERSONAL.search(words)))
