"""Rewrites expressions over text that has a collation, so that each operator gives the source database's result."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from hushql.algebra.build import call, literal
from hushql.algebra.expressions import Call, Column, Expression, Literal
from hushql.algebra.types import TEXT
from hushql.errors import QueryRefused
from hushql.policy.collation import CASE_FOLDS, TYPE_FOLDS, Collation, Fold, Order

_SEARCHES = ("contains", "starts_with", "ends_with", "position")
_ONE_CASE = frozenset({Fold.CASE})
_PLAIN_VIEW = "Or the data's owner can give the column as plain text, in a view."
_DIGITS = re.compile(r"[0-9][0-9 :-]*")
_MOST_LABELS_SHOWN = 10


@dataclass(frozen=True)
class Collated:
    """A collation, and the name of the stored column that it comes from."""

    column: str
    collation: Collation

    def refusal(self, problem: str, advice: str) -> QueryRefused:
        return QueryRefused(f"{self.column} is {self.collation.name}, {problem}.", advice)


@dataclass(frozen=True)
class Term:
    """An expression that has been rewritten, and its collation if it has one."""

    expression: Expression
    collated: Collated | None = None

    @property
    def collation(self) -> Collation:
        return self.collated.collation if self.collated else Collation("plain text")

    @property
    def constant(self) -> str | None:
        constant = self.expression.value if isinstance(self.expression, Literal) else None
        return constant if isinstance(constant, str) else None


class Collator:
    """Rewrites expressions, given the collations of their columns."""

    def __init__(self, columns: Mapping[Column, Collated]) -> None:
        self._columns = dict(columns)
        self._done: dict[Call, Term] = {}

    def define(self, column: Column, collated: Collated | None) -> None:
        if collated:
            self._columns[column] = collated

    def __call__(self, expression: Expression) -> Term:
        if isinstance(expression, Column):
            return Term(expression, self._columns.get(expression))
        if isinstance(expression, Literal):
            return Term(expression)
        if expression not in self._done:
            self._done[expression] = self._call(expression, [self(each) for each in expression.arguments])
        return self._done[expression]

    def _call(self, use: Call, values: list[Term]) -> Term:
        operator, arguments, result = use.operator, [each.expression for each in values], None
        if operator == "cast" and arguments[0].type == use.type:
            is_changed = is_changed_by_cast(values[0].collation)
            return Term(arguments[0], self.of_function("a cast", values)) if is_changed else values[0]
        if operator in ("is_null", "cast") or not any(each.collated for each in values):
            pass
        elif operator in ("eq", "ne", "same", "in"):
            for each in values:
                check_equality(each.collated)
            arguments, _ = self.unify(values)
        elif operator in ("lt", "le"):
            return Term(self._less_than(operator, values))
        elif operator in ("least", "greatest"):
            return self._least_or_greatest(operator, values)
        elif operator == "coalesce":
            arguments, result = self.unify(values)
        elif operator == "case":
            (*arguments[1::2], arguments[-1]), result = self.unify([*values[1::2], values[-1]])
        elif operator in ("like", "ilike"):
            arguments = _like_arguments(operator, *values)
        elif operator in _SEARCHES and not any(each.collation.yields_to_text for each in values):
            arguments = self._search_arguments(operator, values)
        else:
            result = self.of_function(operator, values)
        return Term(Call(operator, tuple(arguments), use.type), result if use.type == TEXT else None)

    def unify(self, values: Sequence[Term], respell: bool = True) -> tuple[list[Expression], Collated | None]:
        """Respells the values so that equal ones have equal bytes. Gives them, and the collation that they share.

        Without `respell` they are all left folded, rather than spelt as the policy's `values` are.
        """
        known = [each.collated for each in values if each.collated]
        if not known:
            return [each.expression for each in values], None
        first = max(known, key=lambda each: (each.collation.equality == "unknown", len(each.collation.folds)))
        shared, variables = first.collation, [each for each in values if not isinstance(each.expression, Literal)]
        if not respell or any(each.collation.respelt != shared.respelt for each in variables):
            shared = replace(shared, spellings=())
        if shared.folds <= TYPE_FOLDS and any(each.collation.folds != shared.folds for each in variables):
            # Beside other text, a uuid or a char(n) is plain text too.
            return [each.expression for each in values], self.of_function("coalesce", values)
        expressions = [_respelt_for(each, Collated(first.column, shared)) for each in values]
        constants = {each.value for each in expressions if isinstance(each, Literal)} - {None}
        is_one_enum = all(each.collation.labels == shared.labels for each in variables)
        if shared.order == "labels" and not (is_one_enum and constants <= set(shared.labels)):
            shared = replace(shared, order="bytes", labels=())
        if shared.order == "bytes" and any(each.collation.order == "language" for each in known):
            shared = replace(shared, order="language")
        return expressions, Collated(first.column, shared)

    def of_function(self, operator: str, values: Sequence[Term]) -> Collated | None:
        """Gives the collation of a function's result. Refuses a function that needs the spelling before folding."""
        results = []
        for collated in (each.collated for each in values if each.collated):
            own = collated.collation
            order: Order = "language" if own.order == "language" else "bytes"
            lost = frozenset() if own.is_stored_folded or own.equality == "unknown" else own.folds - TYPE_FOLDS
            # Composed accents look as the original does.
            lost -= {Fold.COMPOSITION}
            if lost and not (lost <= CASE_FOLDS and operator in ("lower", "upper", "length")):
                advice = f"Apply it to lower({collated.column}) instead." if lost <= CASE_FOLDS else "Use = or LIKE."
                problem = f"so hushql reads one spelling for all equal values, and {operator} needs the original"
                raise collated.refusal(problem, f"{advice} {_PLAIN_VIEW}")
            if own.equality == "unknown":
                results.append(collated)
            elif own.folds & CASE_FOLDS and not own.yields_to_text and operator == "lower":
                lowered = replace(own, is_stored_folded=True, spellings=(), order=order, labels=())
                results.append(Collated(collated.column, lowered))
            elif order == "language":
                results.append(Collated(collated.column, Collation(own.name, order=order)))
        return max(results, key=lambda each: each.collation.equality == "unknown", default=None)

    def _search_arguments(self, operator: str, values: Sequence[Term]) -> list[Expression]:
        for each in values:
            check_equality(each.collated)
            if Fold.TRAILING_SPACES in each.collation.folds:
                self.of_function(operator, [each])
        return self.unify(values, respell=False)[0]

    def _less_than(self, operator: str, values: Sequence[Term]) -> Expression:
        """Rewrites `<` or `<=`. An enum against a constant becomes an IN list, which the planner can use as keys."""
        # Every language puts digits in the same order, so codes and dates that are kept as text can be compared.
        if not (any(_DIGITS.fullmatch(each.constant or "") for each in values) and _is_only_language(values)):
            _check_order(values)
        enum = next((each for each in values if each.collation.order == "labels"), None)
        if enum is None or enum.collated is None or Literal(None, TEXT) in (each.expression for each in values):
            return call(operator, *self.unify(values, respell=False)[0])
        labels, other = enum.collation.labels, values[1] if enum is values[0] else values[0]
        if other.constant is None or other.constant not in labels:
            if enum.collation.yields_to_text and other.collation.labels != labels:
                return call(operator, *(each.expression for each in values))
            return call(operator, *_ranks(values, enum.collated))

        def passing(order: Sequence[str]) -> list[str]:
            ranked = list(order) if enum is values[0] else list(order)[::-1]
            within = ranked[: ranked.index(str(other.constant)) + (operator == "le")]
            return [each for each in labels if each in within]

        kept = passing(labels)
        if enum.collation.yields_to_text and kept != passing(sorted(labels)):
            raise enum.collated.refusal(
                "which DuckDB sorts by its labels' order but compares with a constant alphabetically. Here they differ",
                f"List the labels that you mean. By the enum's order, that is {enum.collated.column} IN "
                f"({_listed(kept) or 'NULL'}).",
            )
        return call("in", enum.expression, *kept) if kept else call("ne", enum.expression, enum.expression)

    def _least_or_greatest(self, operator: str, values: Sequence[Term]) -> Term:
        _check_order(values)
        for collated in (each.collated for each in values if each.collated and each.collation.order == "labels"):
            if collated.collation.yields_to_text and any(each.constant is not None for each in values):
                break
            return Term(label_at(call(operator, *_ranks(values, collated)), collated), collated)
        # DuckDB takes the greatest by the original spelling, whatever the collation.
        return Term(call(operator, *(each.expression for each in values)), self.of_function(operator, values))


def is_changed_by_cast(collation: Collation) -> bool:
    """Whether the collation belongs to a type, such as an enum or citext, which a cast to text leaves behind."""
    return collation.order in ("labels", "private") or (collation.yields_to_text and bool(collation.folds & CASE_FOLDS))


def check_equality(collated: Collated | None) -> None:
    """Refuses to compare or group text whose equality hushql cannot reproduce."""
    if collated and collated.collation.equality == "unknown":
        raise collated.refusal(
            "and hushql cannot tell which of its values are equal",
            f"Match it with ILIKE or a regular expression, in a CASE to make groups. {_PLAIN_VIEW}",
        )


def _is_only_language(values: Sequence[Term]) -> bool:
    """Whether the values differ from plain text in nothing but a language's order."""
    return all(
        each.collation.equality != "unknown" and each.collation.order in ("bytes", "language") for each in values
    )


def _check_order(values: Sequence[Term]) -> None:
    for each in values:
        check_equality(each.collated)
        _check_public_order(each.collated)
        if each.collated and each.collation.order == "type":
            raise each.collated.refusal(
                "and hushql reads it as text, which has another order",
                "Use =, IN or LIKE. For the addresses in a network, write ip << '10.0.0.0/8'.",
            )
        if each.collated and each.collation.order == "language":
            raise each.collated.refusal(
                "so its order follows a language's rules, which hushql cannot reproduce",
                "Use IN, LIKE or a regular expression, or CAST it to a number or a date. "
                "Or the data's owner can give the column a binary collation, in a view.",
            )


def _check_public_order(collated: Collated | None) -> None:
    if collated and collated.collation.order == "private":
        raise collated.refusal(
            "and the order of its labels is not public",
            f"List the labels in the policy, lowest first: columns.{collated.column}.values = […].",
        )


def _respelt_for(value: Term, target: Collated) -> Expression:
    """Gives the value as a scan under the target's collation would spell it, or refuses if that cannot be done."""
    expression, own, wanted = value.expression, value.collation, target.collation
    if isinstance(expression, Literal):
        folded = value.constant and wanted.folded(value.constant)
        return Literal(wanted.respelt.get(folded, folded), TEXT) if folded else expression
    if own.folds == wanted.folds or wanted.equality == "unknown":
        return expression if own.respelt == wanted.respelt else _folded(value)
    if wanted.folds <= _ONE_CASE | {Fold.COMPOSITION} and own.folds <= wanted.folds and not wanted.yields_to_text:
        return call("lower", expression) if Fold.CASE in wanted.folds else expression
    if wanted.folds == {Fold.FULL_CASE} and not own.folds and not wanted.yields_to_text:
        dotted, final = "\N{LATIN CAPITAL LETTER I WITH DOT ABOVE}", "\N{GREEK SMALL LETTER FINAL SIGMA}"
        for letter in (dotted, final):
            expression = call("replace", expression, letter, wanted.folded(letter))
        return call("lower", expression)
    advice = "Put lower(…) around both." if wanted.folds <= CASE_FOLDS else "Compare it with constants."
    raise target.refusal("and here it meets text that is compared in another way", f"{advice} {_PLAIN_VIEW}")


def _folded(value: Term) -> Expression:
    """Gives the value in its folded spelling, in place of the spelling in the policy's `values`."""
    if not (respelt := value.collation.respelt):
        return value.expression
    branches = (each for old, new in respelt.items() for each in (call("eq", value.expression, new), old))
    return call("case", *branches, value.expression)


def _like_arguments(operator: str, value: Term, pattern: Term, escape: Term) -> list[Expression]:
    """Gives the arguments for LIKE or ILIKE. The pattern is folded as the value is, but keeps its spaces."""
    own = value.collation
    if own.equality == "unknown" and operator == "ilike":
        return [value.expression, pattern.expression, escape.expression]
    check_equality(value.collated)
    if value.collated and Fold.TRAILING_SPACES in own.folds:
        raise value.collated.refusal("so hushql reads it without its trailing spaces, which LIKE sees", _PLAIN_VIEW)
    folded = replace(own, folds=own.folds - TYPE_FOLDS).folded(pattern.constant or "")
    return [_folded(value), Literal(folded, TEXT), escape.expression]


def rank(value: Term) -> Expression | None:
    """Gives an enum value's position among its labels, from 0, or None if the value is not an enum."""
    _check_public_order(value.collated)
    if not (labels := value.collation.labels):
        return None
    branches = (each for place, label in enumerate(labels) for each in (call("eq", value.expression, label), place))
    return call("case", *branches, None)


def label_at(place: Expression, enum: Collated) -> Expression:
    """Gives the enum's label at a position. It is the inverse of `rank`."""
    branches = (each for i, label in enumerate(enum.collation.labels) for each in (call("eq", place, i), label))
    return call("case", *branches, None)


def _ranks(values: Sequence[Term], enum: Collated) -> list[Expression]:
    """The rank of each value, which must be of that enum or one of its labels."""
    labels, ranks = enum.collation.labels, list[Expression]()
    for each in values:
        if each.constant is not None and each.constant in labels:
            ranks.append(literal(labels.index(each.constant)))
        elif each.collation.labels == labels and (place := rank(each)) is not None:
            ranks.append(place)
        else:
            raise enum.refusal("so only its own labels have a place in its order", f"They are {_listed(labels)}.")
    return ranks


def _listed(labels: Sequence[str]) -> str:
    shown = ["'" + each.replace("'", "''") + "'" for each in labels[:_MOST_LABELS_SHOWN]]
    return ", ".join(shown + ["…"] * (len(labels) > _MOST_LABELS_SHOWN))
