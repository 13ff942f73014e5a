"""Finds the parts of structs among a scope's names. The catalog has each as a column, named as in `event.kind`."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from sqlglot import exp

from hushql.algebra.expressions import Expression
from hushql.algebra.types import TEXT, Meaning
from hushql.errors import QueryRefused, suggestion
from hushql.sql.parse import refuse
from hushql.sql.scope import Name, Scope

Step = str | int
"""A key, or the index of an element."""


@dataclass(frozen=True)
class Located:
    """A path that starts at a column."""

    names: Sequence[Name]
    """That column and its parts."""
    steps: Sequence[Step]
    """The column's name, and the steps into it."""
    table: list[str]
    """The words before the column's name, such as a schema and a table."""

    @property
    def path(self) -> str:
        return _joined(self.steps)

    @property
    def is_in_struct(self) -> bool:
        """Whether only the column's parts can be read, and not the column itself."""
        return not any(_is_readable(each) for each in self.names if each.name.lower() == _joined(self.steps[:1]))

    @property
    def parts(self) -> dict[str, Expression]:
        """The readable parts below the path, each under the rest of its name."""
        below = (each for each in self.names if each.name.lower().startswith(f"{self.path}.") and _is_readable(each))
        return {each.name[len(self.path) :]: each.value for each in below if not isinstance(each.value, str)}

    def value(self, node: exp.Expr, length: int | None = None) -> Expression | None:
        """The readable column that the path names, or that its first `length` steps do."""
        steps = self.steps[:length]
        if any(isinstance(each, int) or "." in each for each in steps[1:]):
            return None
        found = [each for each in self.names if each.name.lower() == _joined(steps) and _is_readable(each)]
        return (
            Scope(tuple(found)).find(node, found[0].name, found[0].table if len(found) == 1 else None)
            if found
            else None
        )

    def within_text(self, node: exp.Expr) -> tuple[Expression, Sequence[Step]]:
        """Gives the text column on the path, and the steps that remain. It refuses a path that meets none."""
        known = [each.name for each in self.names if "." in each.name and _is_readable(each)]
        for length in range(len(self.steps) - 1, 0, -1):
            if (value := self.value(node, length)) is None:
                continue
            start, rest = _joined(self.steps[:length]), self.steps[length:]
            if value.type != TEXT:
                raise refuse(node, f"{start} is {value.type}, which has no parts.", f"Write {start} alone.")
            if isinstance(rest[0], int) and value.type.meaning is not Meaning.JSON:
                advice = f"For a character use substring, and for an element of JSON write {start}->>{rest[0]}."
                raise refuse(node, "text cannot be indexed.", advice)
            keys = [each.lower()[len(start) + 1 :] for each in known if each.lower().startswith(f"{start}.")]
            if not self.parts and (near := get_close_matches(_joined(rest), keys, 1, 0.75)):
                advice = f"Did you mean {start}.{near[0]}? For a key that the policy does not list, use ->>."
                raise refuse(node, f"there is no column {self.path}.", advice)
            return value, rest
        raise self._refusal(node, known)

    def _refusal(self, node: exp.Expr, known: list[str]) -> QueryRefused:
        if self.parts:
            example = self.path + next(iter(self.parts))
            return refuse(
                node, f"{self.path} is a struct, which is read part by part.", f"Name one, such as {example}."
            )
        advice = "Lists and maps cannot be read. The data's owner can store the value as a column, or as JSON."
        if known:
            column, rest = self.steps[0], _joined(self.steps[1:])
            ends = {each.partition(".")[2].lower(): each for each in known}
            near = get_close_matches(rest, ends, 1, 0.7)
            advice = f"Did you mean {ends[near[0]]}?" if near else f"{suggestion('', known)} {advice}"
            return refuse(node, f"{column} has no part {rest} that hushql can read.", advice)
        return refuse(node, f"{self.steps[0]} has no parts that hushql can read.", advice)


def split_path(node: exp.Expr) -> tuple[exp.Expr, list[Step]]:
    """Takes the constant steps off the end of `x.a['b'][0]`. A column's own dots are left on it."""
    steps: list[Step] = []
    while True:
        match node:
            case exp.Paren():
                node = node.this
            case exp.Dot(expression=exp.Identifier() as key):
                node, steps = node.this, [key.name, *steps]
            case exp.Bracket(expressions=[exp.Expr() as key]) if key.is_string or key.is_int:
                node, steps = node.this, [key.to_py(), *steps]
            case exp.Anonymous(expressions=[inner, key]) if node.name.lower() == "struct_extract" and key.is_string:
                node, steps = inner, [key.name, *steps]
            case _:
                return node, steps


def located(node: exp.Expr, scope: Scope | None, more: Sequence[Step] = ()) -> Located | None:
    """Finds the column at which a path starts. As in DuckDB, a name is first tried as a table's."""
    start, steps = split_path(node)
    if not isinstance(start, exp.Column) or start.is_star:
        return None
    words = [each.name for each in start.parts]
    while scope is not None:
        for skipped in (each for each in (1, 0, 2, 3) if each < len(words)):
            table, column = words[skipped - 1].lower() if skipped else None, words[skipped].lower()
            names = [
                each
                for each in scope.names
                if (each.table == table if table else not each.merged)
                and f"{each.name.lower()}.".startswith(f"{column}.")
            ]
            if names:
                return Located(names, [*words[skipped:], *steps, *more], words[:skipped])
        scope = scope.outer
    return None


def passed_on(item: exp.Expr, select: exp.Select, scope: Scope) -> tuple[bool, dict[str, Expression]]:
    """Gives the parts that go with a selected struct, if the SELECT is a table for another. Each has its name's end.

    The flag says that the struct itself cannot be read. One that can is JSON text, of which only the parts that the
    statement mentions are passed on, and only where the rows are neither merged nor matched with another SELECT's.
    """
    outer, is_alone = select.parent, True
    while isinstance(outer, exp.Subquery | exp.SetOperation):
        outer, is_alone = outer.parent, is_alone and isinstance(outer, exp.Subquery)
    place = located(item.unalias(), scope) if isinstance(outer, exp.CTE | exp.From | exp.Join) else None
    if place is None or not place.parts:
        return False, {}
    if place.is_in_struct and place.value(item) is None:
        return True, place.parts
    if not is_alone or select.args.get("group") or select.args.get("distinct"):
        return False, {}
    words = {each.name.lower() for each in select.root().find_all(exp.Column, exp.Dot, exp.Literal)}
    return False, {end: value for end, value in place.parts.items() if end.rpartition(".")[2].lower() in words}


def _joined(steps: Sequence[Step]) -> str:
    return ".".join(map(str, steps)).lower()


def _is_readable(name: Name) -> bool:
    return not isinstance(name.value, str) and name.value.type.meaning is not Meaning.UNREADABLE
