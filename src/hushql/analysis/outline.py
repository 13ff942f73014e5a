"""An outline of a private relation: where each column comes from, and the conditions that every row meets."""

from dataclasses import dataclass, field
from fractions import Fraction

from hushql.algebra.build import cast, present
from hushql.algebra.expressions import Column, Expression, can_inline, columns_of, conjuncts, substitute
from hushql.algebra.ranges import Range, hull, implied_by, range_of
from hushql.algebra.relations import (
    Aggregate,
    Filter,
    Join,
    Project,
    Relation,
    Released,
    Scan,
    Union,
    Window,
    keep,
    walk,
)
from hushql.algebra.rewrite import copied
from hushql.algebra.tables import ONE_ROW
from hushql.analysis.conditions import needed_for
from hushql.analysis.facts import Analyzer
from hushql.analysis.frequencies import most_sharing
from hushql.core.units.ownership import is_public
from hushql.policy import Key
from hushql.policy.catalog import Field

_MAX_COUNT = 10_000
"""A count with a higher limit would make too many keys to list."""


@dataclass
class Outline:
    facts: Analyzer
    definitions: dict[Column, Expression] = field(default_factory=dict)
    conditions: list[Expression] = field(default_factory=list)
    required: set[Column] = field(default_factory=set)
    public: list[Relation] = field(default_factory=list)
    """The public relations that were joined in. Each row matches one row of each, in that relation's columns."""
    fields: dict[Column, Field] = field(default_factory=dict)
    branches: dict[Column, list[tuple["Outline", Column]]] = field(default_factory=dict)
    """For a column that takes its values from other relations (or is NULL), their outlines and columns."""
    counts: dict[Column, Range] = field(default_factory=dict)
    """The ranges of the counts and row numbers that the policy's frequencies limit."""
    _ranges: dict[tuple[Expression, bool, bool], Range] = field(default_factory=dict)
    """A cache for `range`, which must be called only once the outline is complete."""

    def inlined(self, expression: Expression) -> Expression:
        return substitute(expression, self.definitions)

    def range(self, expression: Expression, declared: bool = True, filtered: bool = True) -> Range:
        """Gives the expression's range, using the policy's limits if `declared` and the conditions if `filtered`."""
        if (question := (expression, declared, filtered)) not in self._ranges:
            self._ranges[question] = self._range(self.inlined(expression), declared, filtered)
        return self._ranges[question]

    def _range(self, expression: Expression, declared: bool, filtered: bool) -> Range:
        known = implied_by(self.conditions) if filtered else {}
        for column in columns_of(expression):
            within = known.get(column, Range())
            if declared and column in self.fields:
                within &= self.fields[column].range
            if declared and column in self.counts:
                within &= self.counts[column]
            if column in self.branches:
                within &= hull([outline.range(source, declared, filtered) for outline, source in self.branches[column]])
            known[column] = within
        return range_of(expression, known)

    def listed_in(self, column: Column) -> tuple[Relation, Column] | None:
        """Gives the public relation and column that the policy names as this column's `values`, if it names one."""
        key = self.fields[column].values if column in self.fields else None
        if not isinstance(key, Key):
            return None
        stored, value = Column(self.facts.catalog.fields[key.table][key.column].type), column.twin()
        converted = Project(Scan(key.table, {stored: key.column}), {value: cast(stored, column.type)})
        return Filter(converted, present(value)), value

    def add(self, node: Relation) -> "Outline":
        if is_fetchable := self._fetchable(node):
            self.public.append(node)
        match node:
            case _ if is_fetchable or isinstance(node, Scan):
                self.fields |= _declared(node, self.facts)
                self.required |= self.facts(node).required
            case Filter():
                self.add(node.input)._restrict(node.condition)
            case Project():
                self.add(node.input)
                # Nothing is known of a column whose definition would be too long to write out.
                short = {new: old for new, old in node.items.items() if can_inline(self.definitions, old)}
                self.definitions |= {new: self.inlined(old) for new, old in short.items() if new is not old}
            case Join():
                self._join(node)
            case Aggregate():
                self.add(node.input).required |= self.facts(node).required & set(node.items)
                for column, item in node.items.items():
                    if item.function == "count":
                        self._count(column, 0, node.input, node.keys)
                    if item.function in ("min", "max", "first", "mode", "quantile_disc") and item.argument:
                        outline = Outline(self.facts).add(Project(node.input, {column: item.argument}))
                        self.branches[column] = [(outline, column)]
            case Window() if node.item.function == "row_number" and self.facts.mixing:
                self.add(node.input).required.add(node.column)
                self._count(node.column, 1, node.input, node.partition)
            case Union():
                outlines = [Outline(self.facts).add(branch) for branch in node.branches]
                for i, column in enumerate(node.heading):
                    self.branches[column] = [(o, b.columns[i]) for o, b in zip(outlines, node.branches, strict=True)]
                self.required |= self.facts(node).required
            case _:
                for each in node.inputs:
                    self.add(each)
        return self

    def _count(self, column: Column, least: int, rows: Relation, keys: tuple[Column, ...]) -> None:
        if self.facts.mixing and (most := most_sharing(rows, keys, self.facts, nulls=True)) <= _MAX_COUNT:
            self.counts[column] = Range(Fraction(least), Fraction(most))

    def _fetchable(self, node: Relation) -> bool:
        return is_public(node, self.facts.catalog) and not any(isinstance(each, Released) for each in walk(node))

    def _restrict(self, condition: Expression) -> None:
        inlined = self.inlined(condition)
        self.conditions += conjuncts(inlined)
        self.required |= needed_for(inlined)

    def _join(self, node: Join) -> None:
        padded = {"left": [node.right], "full": [node.left, node.right]}.get(node.kind, [])
        if node.kind != "full":
            self.add(node.left)
        if node.kind == "inner" or (node.kind == "semi" and self._fetchable(node.right)):
            self.add(node.right)._restrict(node.condition)
        if node.mark:
            self.required.add(node.mark)
        for side in padded:
            if self._fetchable(side):
                copy, names = copied(side)
                nulls = Project(ONE_ROW, {column.twin(): cast(None, column.type) for column in side.columns})
                self.public.append(Union(side.columns, (keep(copy, map(names.__getitem__, side.columns)), nulls)))
                self.fields |= _declared(side, self.facts)
            else:
                outline = Outline(self.facts).add(side)
                self.branches |= {column: [(outline, column)] for column in side.columns}


def _declared(node: Relation, facts: Analyzer) -> dict[Column, Field]:
    scans = (each for each in walk(node) if isinstance(each, Scan))
    return {column: facts.catalog.fields[scan.table][name] for scan in scans for column, name in scan.names.items()}
