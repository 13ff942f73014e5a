"""Writes a relation as one SQL statement, with a SELECT for each node. Each engine fills in what it spells its way."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime

from hushql.algebra import relations as rel
from hushql.algebra.aggregates import SortKey
from hushql.algebra.build import all_of, present
from hushql.algebra.expressions import Call, Column, Expression, Literal, conjuncts
from hushql.algebra.types import Type
from hushql.engines.compiler.fences import fenced
from hushql.engines.compiler.ordering import order_by, ordering
from hushql.engines.compiler.owner_join import lowered

_COMPARISONS = {"eq": "=", "lt": "<", "le": "<="}
_CALENDAR_ENDS = (date.min, date.max, datetime.min, datetime.max)


def select_list(items: Iterable[str]) -> str:
    """Joins the items of a SELECT. SQL needs at least one, so a relation with no columns gets a dummy."""
    return ", ".join(items) or "TRUE AS nothing"


def _compared_with_constant(condition: Expression) -> Column | None:
    """Gives the column that the condition compares with a constant, unless that is NULL or an end of the calendar."""
    match condition:
        case Call("eq" | "lt" | "le", (Column() as column, Literal(value)) | (Literal(value), Column() as column)):
            return None if value is None or value in _CALENDAR_ENDS else column
    return None


class Renderer(ABC):
    """Renders one statement. `sql` renders its expressions, and `kept` names tables that hold some nodes' rows."""

    def __init__(
        self,
        sql: Callable[[Expression], str],
        owner_join: Callable[[rel.OwnerJoin], rel.Relation],
        kept: Mapping[rel.Relation, str] = {},
    ) -> None:
        self._sql, self._owner_join, self._kept = sql, owner_join, kept
        self._names: dict[rel.Relation, str] = {}

    def statement(self, relation: rel.Relation, order: tuple[SortKey, ...] = ()) -> str:
        """Gives SQL for the relation's rows in that order, with the columns named o0, o1 and so on."""
        relation = lowered(relation, self._owner_join)
        nodes = list(rel.walk(relation, leaves=self._kept))
        uses = Counter(each for node in nodes if node not in self._kept for each in node.inputs)
        steps = self._steps(nodes, [node for node in nodes if uses[node] > 1], fenced(nodes))
        typed = (f"{self._cast(self._sql(each), each.type)} AS o{i}" for i, each in enumerate(relation.columns))
        last = f"SELECT {select_list(typed)} FROM {self._names[relation]}{order_by(ordering(self._sql, order))}"
        return "WITH " + ",\n".join(steps) + "\n" + last if steps else last

    def _columns(self, columns: Iterable[Column], *more: str) -> str:
        return select_list([*map(self._sql, columns), *more])

    def _select(self, node: rel.Relation) -> str:
        sql, source = self._sql, self._names.get(node.inputs[0], "") if node.inputs else ""
        if node in self._kept:
            items = (f"o{i} AS {sql(column)}" for i, column in enumerate(node.columns))
            return f"SELECT {select_list(items)} FROM {self._kept[node]}"
        match node:
            case rel.Scan():
                return self._scan(node)
            case rel.Values() | rel.Released():
                return self._supplied_rows(node)
            case rel.Numbered():
                number = f"{self._row_number(node.input.columns)} AS {sql(node.number)}"
                return f"SELECT {self._columns(node.input.columns, number)} FROM {source}"
            case rel.Filter(rel.Scan() as scan):
                return self._filtered_scan(scan, node.condition)
            case rel.Filter():
                return f"SELECT {self._columns(node.columns)} FROM {source} WHERE {sql(node.condition)}"
            case rel.Project():
                items = (sql(new) if new is old else f"{sql(old)} AS {sql(new)}" for new, old in node.items.items())
                return f"SELECT {select_list(items)} FROM {source}"
            case rel.Join(mark=Column() as mark):
                found = f"{self._exists(node.right, node.condition)} AS {sql(mark)}"
                return f"SELECT {self._columns(node.left.columns, found)} FROM {source} AS a"
            case rel.Join():
                return f"SELECT {self._columns(node.columns)} FROM {self._join(node)}"
            case rel.Aggregate():
                return self._aggregate(node, source)
            case rel.Window():
                return self._window(node, source)
            case rel.Limit():
                keys = order_by(ordering(sql, node.order, node.columns))
                return f"SELECT {self._columns(node.columns)} FROM {source}{keys}{self._limit(node.count, node.offset)}"
            case rel.Union():
                return " UNION ALL ".join(self._renamed(branch, node.heading) for branch in node.branches)
            case rel.Capped() | rel.OwnerJoin():
                raise AssertionError("this node is spelt out before it is run")

    def _renamed(self, node: rel.Relation, heading: Sequence[Column]) -> str:
        items = (f"t.{self._sql(old)} AS {self._sql(new)}" for old, new in zip(node.columns, heading, strict=True))
        return f"SELECT {select_list(items)} FROM {self._names[node]} AS t"

    def _exists(self, node: rel.Relation, condition: Expression) -> str:
        return f"EXISTS (SELECT 1 FROM {self._names[node]} AS b WHERE {self._sql(condition)})"

    def _scan(self, scan: rel.Scan, tests: Iterable[str] = ()) -> str:
        items = select_list(f"{self._sanitized(scan, column)} AS {self._sql(column)}" for column in scan.columns)
        table, own_tests = self._table(scan)
        where = " AND ".join([*own_tests, *tests])
        return f"SELECT {items} FROM {table} AS t{' WHERE ' if where else ''}{where}"

    def _filtered_scan(self, scan: rel.Scan, condition: Expression) -> str:
        """Filters a scan, comparing constants with stored values where that keeps the same rows.

        Sanitizing hides a column from indexes and statistics. It moves no date past a constant that is strictly inside
        the calendar. It turns a number that is not finite into NULL, so those rows are still left out afterwards.
        """
        early, late = list[str](), list[Expression]()
        for each in conjuncts(condition):
            column = _compared_with_constant(each)
            if column and column in scan.names and (stored := self._comparable(scan, column)):
                assert isinstance(each, Call)
                left, right = (stored if side is column else self._sql(side) for side in each.arguments)
                early.append(f"{left} {_COMPARISONS[each.operator]} {right}")
                late += [] if column.type.temporal else [present(column)]
            else:
                late.append(each)
        rows = self._scan(scan, early)
        return f"SELECT {self._columns(scan.columns)} FROM ({rows}) AS s WHERE {self._sql(all_of(late))}"

    def _row_number(self, columns: Sequence[Column]) -> str:
        return "row_number() OVER ()"

    def _limit(self, count: int | None, offset: int) -> str:
        return f" LIMIT {'ALL' if count is None else int(count)} OFFSET {int(offset)}"

    @abstractmethod
    def _steps(self, nodes: list[rel.Relation], shared: list[rel.Relation], fences: set[rel.Relation]) -> list[str]:
        """Puts in `_names` how a FROM clause refers to each node, and gives the common table expressions for that.

        `nodes` has inputs first. Those in `shared` have several uses, and those in `fences` must not be inlined.
        """

    @abstractmethod
    def _table(self, scan: rel.Scan) -> tuple[str, list[str]]:
        """Gives the stored table, which the scan calls `t`, and the tests that its rows must pass to be read."""

    @abstractmethod
    def _sanitized(self, scan: rel.Scan, column: Column) -> str:
        """Gives the column of `t` in the catalog's type: finite, inside the calendar, and compared by bytes."""

    @abstractmethod
    def _comparable(self, scan: rel.Scan, column: Column) -> str | None:
        """Gives the column of `t` as it is stored, if it is a date, time or decimal that can be compared so."""

    @abstractmethod
    def _supplied_rows(self, node: rel.Values | rel.Released) -> str: ...

    @abstractmethod
    def _join(self, node: rel.Join) -> str:
        """Gives what follows FROM, for any kind of join but `mark`."""

    @abstractmethod
    def _aggregate(self, node: rel.Aggregate, source: str) -> str: ...

    @abstractmethod
    def _window(self, node: rel.Window, source: str) -> str: ...

    @abstractmethod
    def _cast(self, sql: str, kind: Type) -> str: ...
