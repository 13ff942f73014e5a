"""Separates a query into private parts, which are released with noise, and the rest, which runs on the results."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from hushql.algebra.aggregates import SortKey
from hushql.algebra.expressions import Column, Expression, columns_of, conjuncts, substitute
from hushql.algebra.relations import (
    Aggregate,
    Filter,
    Join,
    Limit,
    Project,
    Query,
    Relation,
    Union,
    Window,
    extend,
    keep,
    walk,
    where,
)
from hushql.algebra.rewrite import copied, pruned, with_inputs
from hushql.algebra.tables import ONE_ROW
from hushql.algebra.types import INTEGER
from hushql.analysis.outline import Outline
from hushql.core.request import Method
from hushql.core.units.ownership import is_public
from hushql.display.notes import Note, NoteKind
from hushql.errors import Place
from hushql.planner.aggregates.groups import SIFTED, Groups, Needs
from hushql.planner.aggregates.releases import Release
from hushql.planner.aggregates.residuals import ratios_in
from hushql.planner.aggregates.selections import Selected, selected
from hushql.planner.keys.emptiness import Doubtful, Doubts, ignores_empty_groups
from hushql.planner.keys.lists import Demand, demand_of, demanded
from hushql.planner.merge import Asked, merge
from hushql.planner.plan import Output, Plan, PublicData
from hushql.planner.refusals import check_confined, lists_individuals
from hushql.planner.requested import as_inner, requested_in
from hushql.planner.rewrites.completed import Completed
from hushql.planner.rewrites.cutoffs import cutoff_of
from hushql.planner.rewrites.distinct import as_distinct_count
from hushql.planner.rewrites.joins import arranged, checked, factored, implied_for
from hushql.planner.rewrites.mixing import distinct_first, simplified
from hushql.planner.rewrites.repeats import fingerprint
from hushql.planner.strategies import CLIP
from hushql.planner.strategies.strategy import Strategy
from hushql.planner.windows import compares_groups, over_shown_groups
from hushql.planner.work import Work


@dataclass(frozen=True)
class _Use:
    """What will be done with a relation's rows."""

    last: bool = False
    """They become the result, with no aggregate or join still to come."""
    inner: bool = False
    """They are aggregated again or looked up, so a group with no rows must not appear."""
    demand: Demand | None = None
    aggregated: bool = False
    """An aggregate is still to come."""
    doubtful: Doubtful = Doubtful.SHOWN
    """What a LIMIT, a join or a window needs done with groups that may be empty. `inner` overrides it."""
    windows: tuple[Window, ...] = ()
    """The windows that they go through before any aggregate."""
    null_keys: bool = False
    """They complete public rows, whose keys may be NULL."""

    def needing(self, doubtful: Doubtful) -> "_Use":
        return replace(self, doubtful=max(self.doubtful, doubtful))


_AGGREGATED = _Use(inner=True, aggregated=True)


def separate(plan: Plan, public: PublicData) -> Plan:
    """Puts a requested table in place of each aggregate across people.

    Each query is first separated as if it were alone. Where aggregates turn out to be over the same rows, they are
    merged, and their queries are separated again.
    """
    planned: dict[Hashable, Groups] = {}

    def work_for(strategy: Strategy, relation: Relation) -> Work:
        facts = public.facts_for(strategy)
        return Work(facts, public.fetch, plan.epsilon, plan.delta, plan.raw, strategy, ratios_in([relation]))

    def separated(output: Output, merged: Mapping[Aggregate, Groups]) -> tuple[Output, list[Asked]]:
        work = work_for(output.strategy, output.query.relation)
        separator = _Separator(output.query, work, planned, merged)
        relation = separator.visit(output.query.relation, _Use(last=True))
        if work.facts(relation).private:
            raise lists_individuals(relation, work.facts)
        if work.uncut and all(each.request.method is Method.CLIP for each in requested_in(relation)):
            raise work.uncut
        return replace(output, query=replace(output.query, relation=relation)).noting(*work.notes), separator.asked()

    def separate_rows(rows: Relation, reads: Sequence[Expression]) -> tuple[Relation, Work]:
        work, read = work_for(CLIP, rows), Project(rows, {Column(each.type): each for each in reads})
        query = Query(read, tuple(("", each) for each in read.columns))
        return _Separator(query, work, planned, {}).visit(rows, _AGGREGATED), work

    alone = [separated(each, {}) for each in plan.outputs]
    merged = merge([asked for _, asked in alone], separate_rows)
    outputs = (
        separated(output, merged)[0] if any(each.node in merged for each in asked) else first
        for output, (first, asked) in zip(plan.outputs, alone, strict=True)
    )
    return replace(plan, outputs=tuple(outputs))


class _Separator:
    def __init__(
        self, query: Query, work: Work, planned: dict[Hashable, Groups], merged: Mapping[Aggregate, Groups]
    ) -> None:
        """`planned` has the releases that other queries have made and this one may use, and is added to."""
        self.work, self._facts, self._planned, self._merged = work, work.facts, planned, merged
        self._needed = {column for node in walk(pruned(query.relation, query.wanted)) for column in node.columns}
        self._uses: dict[Hashable, list[Aggregate]] = {}
        for node in self._aggregates(query.relation):
            self._uses.setdefault(fingerprint(node), []).append(node)
        self._doubts = Doubts()
        self._incomplete: dict[Aggregate, Sequence[Column]] = {}
        self._released: dict[Hashable, Groups] = {}
        self._asked: list[Asked] = []
        self._feeding: set[Hashable] = set()
        """The marks of the aggregates that another one's rows read."""
        limits = (cutoff_of(node, query) for node in walk(query.relation) if isinstance(node, Limit))
        self._cutoffs = {each.groups: each for each in limits if each}

    def asked(self) -> list[Asked]:
        """The aggregates across people that no private row depends on."""
        return [each for each in self._asked if fingerprint(each.node) not in self._feeding]

    def _aggregates(self, node: Relation) -> Iterator[Aggregate]:
        if not is_public(node, self._facts.catalog):
            yield from [node] if isinstance(node, Aggregate) else []
            for each in node.inputs:
                yield from self._aggregates(each)

    def visit(self, node: Relation, use: _Use, conditions: Sequence[Expression] = ()) -> Relation:
        """The node's rows that meet the conditions, with releases in place of aggregates across owners."""
        if is_public(node, self._facts.catalog):
            return where(node, conditions)
        match node:
            case Filter():
                return self.visit(node.input, use, [*conditions, *conjuncts(node.condition)])
            case Join(kind="inner"):
                return self._inner(node, use, list(conditions))
            case Join() if self._facts.mixing and (simpler := simplified(node, conditions, self._facts)):
                self.work.notes += [Note(simpler.note, NoteKind.APPROXIMATE)] if simpler.note else []
                conditions = [substitute(each, simpler.constants) for each in conditions]
                return extend(self.visit(simpler.relation, use, conditions), simpler.constants)
            case Join():
                return self._outer(node, use, conditions)
            case Project():
                pairs = (
                    {
                        old: use.demand.pairs[new]
                        for new, old in node.items.items()
                        if isinstance(old, Column) and new in use.demand.pairs
                    }
                    if use.demand
                    else {}
                )
                rows = self.visit(node.input, replace(use, demand=use.demand and Demand(use.demand.outer, pairs)))
                result: Relation = replace(
                    node, input=rows, items={**node.items, **{c: c for c in self._doubts.of(rows)}}
                )
            case Aggregate():
                result = self._aggregate(node, use)
                if isinstance(self._released.get(fingerprint(node)), Selected):
                    conditions = [each for each in conditions if each not in conjuncts(self._cutoffs[node].condition)]
            case _:
                result = self._over_inputs(node, replace(use, demand=None))
                check_confined(result, use.last, self._facts)
        if (conditions or isinstance(node, Limit)) and not self._facts(result).private:
            self.work.note(
                NoteKind.CHOSEN_BY_NOISE,
                "Rows were chosen by noisy values, so those near the cut-off could have gone either way.",
            )
        return where(result, conditions)

    def _over_inputs(self, node: Relation, use: _Use) -> Relation:
        """Separates the inputs of a union, a limit or a window."""
        if isinstance(node, Limit):
            use = use.needing(Doubtful.GRADED)
        elif isinstance(node, Window):
            use = replace(use, windows=(*use.windows, node))
            use = use if ignores_empty_groups(node) else self._unless_surely_empty(use)
        inputs = [self.visit(each, use) for each in node.inputs]
        if isinstance(node, Window):
            window = replace(node, input=inputs[0])
            return over_shown_groups(node, window, self._incomplete, self.work)
        if isinstance(node, Union):
            return self._doubts.united(node, inputs)
        if isinstance(node, Limit) and self._doubts.of(rows := inputs[0]) and not self._facts(rows).private:
            grade = Column(INTEGER)
            if not self.work.has_ample_epsilon:
                self.work.note(
                    NoteKind.LEFT_OUT, "Groups that cannot be told from empty only fill what room the LIMIT has left."
                )
            rows = extend(rows, {grade: self._doubts.worst(rows)})
            return keep(replace(node, input=rows, order=(SortKey(grade), *node.order)), inputs[0].columns)
        return with_inputs(node, inputs)

    def _joining(self, parts: Iterable[Relation], use: _Use) -> _Use:
        """The use of a join's inputs. Groups that are only labelled or scaled stay, as do those under a window."""
        if sum(map(self._has_groups, parts)) > 1 and not use.windows:
            return use.needing(Doubtful.LEFT_OUT)
        return self._unless_surely_empty(use)

    def _unless_surely_empty(self, use: _Use) -> _Use:
        """The use that keeps every group, except those that the noise is too small to hide a row in."""
        return use.needing(Doubtful.GRADED) if self.work.has_ample_epsilon else use

    def _has_groups(self, node: Relation) -> bool:
        if isinstance(node, Aggregate):
            return bool(node.keys) and not is_public(node, self._facts.catalog)
        return any(map(self._has_groups, node.inputs))

    def _inner(self, node: Join, use: _Use, conditions: list[Expression]) -> Relation:
        inputs: list[tuple[Relation, Place | None]] = []

        def gather(part: Relation, place: Place | None) -> None:
            if isinstance(part, Filter) or (isinstance(part, Join) and part.kind == "inner"):
                conditions.extend(conjuncts(part.condition))
                for each in part.inputs:
                    gather(each, place if isinstance(part, Filter) else part.place)
            else:
                inputs.append((part, place))

        gather(node, node.place)
        use = self._joining((part for part, _ in inputs), use)
        conditions = [part for each in conditions for part in factored(each)]
        done: list[tuple[Relation, Place | None]] = []
        others: Relation | None = None
        for part, place in sorted(inputs, key=lambda each: any(True for _ in self._aggregates(each[0]))):
            own = [each for each in conditions if columns_of(each) <= set(part.columns)]
            conditions = [each for each in conditions if each not in own]
            own += implied_for(part, conditions)
            demand = demand_of(others, part, conditions) if others else None
            done.append((self.visit(part, replace(use, last=False, demand=demand), own), place))
            others = Join(others, done[-1][0]) if others else done[-1][0]
        return arranged(done, conditions, self._facts)

    def _outer(self, node: Join, use: _Use, conditions: Sequence[Expression]) -> Relation:
        full = node.kind == "full"
        early = [each for each in conditions if not full and columns_of(each) <= set(node.left.columns)]
        kept = replace(self._joining(node.inputs, use), last=False, inner=use.inner or full, demand=None)
        left = self.visit(node.left, kept, early)
        demand = None if full else demand_of(left, node.right, conjuncts(node.condition))
        if isinstance(node, Completed):
            whole = _Use(demand=demand, windows=use.windows, null_keys=True)
            right = self.visit(node.right, self._unless_surely_empty(whole))
            # The public row is there even if its group is doubtful, so a LIMIT must not put it last.
            right = keep(right, [each for each in right.columns if each not in self._doubts.of(right)])
        else:
            right = self.visit(node.right, _Use(False, True, demand, use.aggregated))
        return where(
            checked(replace(node, left=left, right=right), self._facts),
            [each for each in conditions if each not in early],
        )

    def _aggregate(self, node: Aggregate, use: _Use) -> Relation:
        own = {column: item for column, item in node.items.items() if column in self._needed}
        if not (own or node.keys):
            return ONE_ROW
        needs = Needs(use.inner or not own, use.doubtful, any(map(compares_groups, use.windows)), use.null_keys)
        groups = self._merged.get(node) or self._released.get(fingerprint(node)) or self._release(node, use, needs)
        if isinstance(groups, Aggregate):
            return groups
        self.work.notes += groups.notes
        is_narrowed = use.demand and demanded(use.demand, node.keys, self._facts, self.work.fetch)
        wanted = as_distinct_count(replace(node, items=own), self._needed, self._facts)
        self._asked.append(
            Asked(node, wanted, needs, groups, not (is_narrowed or self._facts.mixing), self.work.ratios)
        )
        return self._rows(node, use, needs, groups)

    def _release(self, node: Aggregate, use: _Use, needs: Needs) -> Groups | Aggregate:
        """Plans the aggregate for all its uses in this query. One that needs no noise is given back as it is."""
        mark, work = fingerprint(node), self.work
        uses, notes, asked = self._uses[mark], len(work.notes), len(self._asked)
        places = frozenset(i for each in uses for i, column in enumerate(each.items) if column in self._needed)
        items = {column: item for i, (column, item) in enumerate(node.items.items()) if i in places}
        wanted = as_distinct_count(replace(node, items=items), self._needed, self._facts)
        wanted = replace(wanted, input=self.visit(wanted.input, _AGGREGATED))
        wanted = distinct_first(wanted) if self._facts.mixing else wanted
        if self._stays_exact(wanted, use):
            return wanted
        self._feeding.update(fingerprint(each.node) for each in self._asked[asked:])
        cutoff, demand = (self._cutoffs.get(node), use.demand) if len(uses) == 1 else (None, None)
        needs |= Needs(sift=len(uses) > 1)
        # What a cut-off or a demand shapes is of use to this aggregate alone.
        terms = node if cutoff or demand else (mark, places, needs, work.strategy)
        if terms not in self._planned:
            chosen = cutoff and selected(wanted, cutoff, use.inner, work)
            groups = chosen or Release(wanted, needs, work, demand, cutoff).groups()
            self._planned[terms] = replace(groups, columns=node.columns, notes=work.notes[notes:])
        self._released[mark] = self._planned[terms]
        return self._released[mark]

    def _rows(self, node: Aggregate, use: _Use, needs: Needs, groups: Groups) -> Relation:
        """The groups that this use keeps, under the aggregate's own columns."""
        rows = (needs.sift and groups.sifted) or groups.shown
        if needs.sift and groups.sifted:
            self.work.note(NoteKind.LEFT_OUT, SIFTED)
        rows = as_inner(rows, groups.requests) if use.inner else rows
        pairs = zip(node.columns, groups.columns, strict=True)
        outputs = {new: old for new, old in pairs if old and old in rows.columns}
        if use.doubtful and not needs.sift and groups.graded:
            rows, outputs[self._doubts.new()] = groups.graded.rows(use.doubtful), groups.graded.doubt
            if use.doubtful is Doubtful.LEFT_OUT:
                self.work.note(
                    NoteKind.LEFT_OUT, "Groups too small to tell from noise are treated as absent, unless all are."
                )
        if not isinstance(groups, Selected):
            sifts = needs.sift or use.doubtful is Doubtful.LEFT_OUT
            self._incomplete[node] = [key for key in node.keys if sifts or outputs[key] in groups.discovered]
        copy, names = copied(rows)
        return Project(copy, {new: names[old] for new, old in outputs.items()})

    def _stays_exact(self, node: Aggregate, use: _Use) -> bool:
        rows = self._facts(node.input)
        if not rows.private or (self._facts.mixing and use.aggregated and node.keys):
            return True
        return bool(rows.identifying(node.keys)) and not (use.last and self._has_listed_owners(node))

    def _has_listed_owners(self, node: Aggregate) -> bool:
        """Whether the policy makes the identifiers that the query groups by public."""
        outline = Outline(self._facts).add(node.input)
        sources = (outline.inlined(c) for _, columns in self._facts(node.input).identifying(node.keys) for c in columns)
        return all(
            isinstance(each, Column) and each in outline.fields and outline.fields[each].values for each in sources
        )
