"""Counts the rows that break what the policy says of a table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hushql.algebra.aggregates import Aggregation
from hushql.algebra.build import all_equal, all_of, any_of, call, cast, present
from hushql.algebra.clock import read_time
from hushql.algebra.expressions import Column, Expression, Literal
from hushql.algebra.relations import Aggregate, Filter, Join, Limit, Relation, keep, where
from hushql.algebra.tables import Row, rows_of, values
from hushql.algebra.types import INTEGER, TEXT, Meaning, common
from hushql.core.units.ownership import with_owner
from hushql.display.text import exact_text
from hushql.engines import Engine
from hushql.engines.engine import Finding
from hushql.owner.checking.references import count_rows
from hushql.policy import Key, Table, TableKey
from hushql.policy.catalog import Field


class RowChecks:
    def __init__(self, engine: Engine, table: Table) -> None:
        self._engine, self._table, self._fields = engine, table, engine.catalog.fields[table.name]
        self._catalog = engine.catalog

    def all(self) -> Iterator[Finding]:
        table, lost = self._table, self._engine.unread(self._table.name, None)
        fix = "They are left out. Mend them, or correct the table's layout, such as its encoding or footer."
        yield Finding(table.name, None, "malformed rows", lost.count, lost.example, fix)
        for key in table.unique:
            yield from self._check_unique(key)
        for key in table.one_person_per:
            yield from self._check_one_person(key)
            yield from self._check_other_tables(key)
        yield from self._check_owners()
        for name, field in self._fields.items():
            lost = self._engine.unread(table.name, name)
            fix = "They are read as NULL. Mend them, or correct the column's type or format."
            if field.type.meaning is Meaning.DURATION:
                fix = (
                    'If they have months, declare type = "interval with months", since adding them to a date would '
                    "take each month for 30 days. Any others are read as NULL."
                )
            yield Finding(
                table.name, field.name, f"values that are not {field.type.name}", lost.count, lost.example, fix
            )
            if name in table.columns:
                yield from self._check_column(name, field)

    def _finding(
        self,
        names: Sequence[str],
        problem: str,
        fix: str,
        rows: Relation,
        shown: Sequence[Column] = (),
        weight: Expression | None = None,
    ) -> Finding:
        """A finding that counts the rows, or sums their `weight`. Its example is the `shown` columns of one row."""
        count = Aggregation("sum", weight) if weight else Aggregation("count")
        [[total]] = self._rows(Aggregate(rows, (), {Column(count.type): count}))
        examples = self._rows(Limit(keep(rows, shown), (), 1)) if total and shown else []
        example = ", ".join(map(exact_text, examples[0]))[:200] if examples else None
        label = ", ".join(self._fields[name].name for name in names)
        return Finding(self._table.name, label, problem, total if isinstance(total, int) else 0, example, fix)

    def _rows(self, relation: Relation) -> list[Row]:
        return rows_of(self._engine.run(relation), relation.columns)

    def _nulls(self, names: Sequence[str], problem: str, fix: str) -> Finding:
        """A finding for the rows with a NULL in any of the columns. Its example shows other columns of such a row."""
        others = [name for name in self._fields if name not in names][:3]
        scan, columns = self._catalog.scan(self._table.name, *names, *others)
        rows = Filter(scan, any_of(call("is_null", each) for each in columns[: len(names)]))
        return self._finding(names, problem, fix, rows, columns[len(names) :])

    def _repeated_values(self, names: Sequence[str], limit: int) -> tuple[Relation, list[Column], Column]:
        (scan, columns), count = self._catalog.scan(self._table.name, *names), Column(INTEGER)
        groups = Aggregate(Filter(scan, all_of(map(present, columns))), tuple(columns), {count: Aggregation("count")})
        return Filter(groups, call("lt", limit, count)), columns, count

    def _check_unique(self, names: tuple[str, ...]) -> Iterator[Finding]:
        fix = "Answers that rely on the key are wrong. Remove the repeats, or take it out of `unique`."
        is_target = TableKey(self._table.name, names) in self._catalog.targets
        if is_target and names != self._table.unit:
            fix += " Rows that link to a repeated value can belong to several people, and are not protected with any."
        yield self._finding(names, "rows that share a unique key", fix, *self._repeated_values(names, 1))
        if names != self._table.unit:
            # A foreign key may point to columns that can be NULL, and `unique` is the only way to declare those.
            is_warning = is_target and len(names) > 1
            fix = "Fill it in, or take it out of `unique`."
            if is_warning:
                fix = "Nothing can link to them, and a query that groups by the whole key keeps them apart."
            yield replace(self._nulls(names, "rows with no value for a unique key", fix), is_warning=is_warning)

    def _owned(self, table: Table, names: Sequence[str], named_only: bool) -> tuple[Relation, list[Column], Column]:
        """The table's rows that have an owner, the named columns and the owner. `named_only` drops self-owned rows."""
        scan, columns = self._catalog.scan(table.name, *names, *table.ties)
        rows, owner = with_owner(scan, self._catalog)
        return where(rows, map(present, [owner, *columns[len(names) :] * named_only])), columns[: len(names)], owner

    def _check_one_person(self, names: tuple[str, ...]) -> Iterator[Finding]:
        def shared(problem: str, fix: str, named_only: bool, is_filled: bool = True) -> Finding:
            rows, key, owner = self._owned(self._table, names, named_only)
            filled, count, owners = all_of(map(present, key)), Column(INTEGER), Column(INTEGER)
            items = {count: Aggregation("count"), owners: Aggregation("count", owner, distinct=True)}
            groups = Aggregate(Filter(rows, filled if is_filled else call("not", filled)), tuple(key), items)
            return self._finding(names, problem, fix, Filter(groups, call("lt", 1, owners)), key * is_filled, count)

        effect = "Joins and groups on the key keep them apart, so those answers are wrong, though still private."
        fix = f"{effect} Correct them, or take the key out of `one_person_per`."
        yield (broken := shared("rows that share a `one_person_per` key with another person's", fix, True))
        if self._table.missing_unit == "row" and not broken.count:
            fix = f"Each row that names nobody counts as a person. {effect} A `belongs_to` can give them one owner."
            found = shared("rows that share a `one_person_per` key with a row that names nobody", fix, False)
            yield replace(found, is_warning=True)
        fix = "They join nothing on it. A query that groups by the key makes a group of them for each person."
        yield replace(shared("rows with no value for a `one_person_per` key", fix, False, False), is_warning=True)

    def _check_other_tables(self, names: tuple[str, ...]) -> Iterator[Finding]:
        """Compares the key with other tables' keys that seem the same: by their names, or by agreeing on most rows."""
        population = self._catalog.population(self._table.name)
        for other in self._catalog.tables.values():
            if other.name == self._table.name or other.public or self._catalog.population(other.name) != population:
                continue
            namesakes = [names for key in (*other.one_person_per, *other.unique) if set(key) == set(names)]
            for key in namesakes[:1] or (each for each in other.one_person_per if len(each) == len(names)):
                (rows, ours, owner), (others, theirs, person) = (
                    self._owned(*each, named_only=True) for each in ((self._table, names), (other, key))
                )
                if any(common(a.type, b.type) is None for a, b in zip(ours, theirs, strict=True)):
                    continue
                same, differing = (
                    Join(rows, others, "semi", all_of([all_equal(ours, theirs), call(test, owner, person)]))
                    for test in ("eq", "ne")
                )
                problem = f"rows whose value is another person's in {TableKey(other.name, key)}"
                fix = "A join of the two on this key leaves those pairs out. If it should not, use `belongs_to`."
                found = self._finding(names, problem, fix, differing, ours)
                if namesakes or found.count < count_rows(self._engine, same):
                    yield replace(found, is_warning=True)

    def _check_owners(self) -> Iterator[Finding]:
        table = self._table
        if table.ties and table.missing_unit == "drop":
            fix = 'They are left out. If no two can be one person\'s, missing_unit = "row" protects each alone.'
            yield self._nulls(table.ties, "rows with no owner", fix)
        if table.link:
            target = table.link.target
            scan, ties = self._catalog.scan(table.name, *table.ties)
            parents, key = self._catalog.scan(target.table, *target.columns)
            rows = Join(Filter(scan, all_of(map(present, ties))), parents, "anti", all_equal(ties, key))
            fate = "They count, except in joins with it" if self._catalog.names_people(target) else "They are left out"
            fix = f"{fate}. Add the missing rows to {target.table}, or correct `belongs_to`."
            yield self._finding(table.ties, f"links to no row of {target}", fix, rows, ties)

    def _check_column(self, name: str, field: Field) -> Iterator[Finding]:
        declared, (scan, [column]) = self._table.columns[name], self._catalog.scan(self._table.name, name)
        if field.values is not None:
            allowed: Relation
            if isinstance(field.values, Key):
                allowed, [key] = self._catalog.scan(field.values.table, field.values.column)
            else:
                allowed = values([key := column.twin()], [(each,) for each in field.values])
            rows = Join(Filter(scan, present(column)), allowed, "anti", call("eq", column, key))
            fix = "They are left out of answers grouped by it. Add the value, if it is public knowledge."
            yield self._finding([name], "rows outside `values`", fix, rows, [column])
        for word, end in (("min", declared.min), ("max", declared.max)):
            if end is not None:
                limit = cast(Literal(str(end), TEXT), column.type) if column.type.temporal else end
                limit = read_time(Literal(end, TEXT)) if column.type.is_time and isinstance(end, str) else limit
                limit = call("from_local", limit, field.time_zone) if field.has_zone else limit
                beyond = call("lt", column, limit) if word == "min" else call("lt", limit, column)
                fix = "They are clamped in aggregates, and left out as keys. Widen it from public knowledge."
                yield self._finding([name], f"rows beyond `{word}`", fix, Filter(scan, beyond), [column])
        if most := declared.max_frequency:
            groups, shown, count = self._repeated_values([name], most)
            fix = "Joins that mix units leave them out. Raise it to a round number."
            if TableKey(self._table.name, (name,)) in self._catalog.targets and (name,) != self._table.unit:
                fix = "Rows that link to a repeated value can belong to several people. Remove the repeats."
            yield self._finding([name], "rows past `max_frequency`", fix, groups, shown, call("subtract", count, most))
