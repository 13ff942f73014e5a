"""Binds paths into JSON documents, such as `properties->>'plan'`, and into structs, such as `event.kind`."""

import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sqlglot import exp

from hushql.algebra.build import cast, meant_as, present, when
from hushql.algebra.expressions import Call, Expression, Literal, TypeMismatch
from hushql.algebra.types import JSON, TEXT, UNTYPED, Meaning
from hushql.sql.parse import refuse, text_of
from hushql.sql.structs import Located, Step, located, split_path
from hushql.sql.tables import is_qualifier

if TYPE_CHECKING:
    from hushql.sql.expressions import Binder

_AS_JSON = ("json_extract", "json_extract_path", "jsonb_extract_path")
_AS_TEXT = ("json_extract_string", "json_extract_path_text", "jsonb_extract_path_text", "get_json_object")
JSON_FUNCTIONS = (*_AS_JSON, *_AS_TEXT, "json_exists", "json_valid", "struct_extract")

_STEP = re.compile(r'\."((?:[^"\\]|\\["\\])+)"|\.(?!\*)([^.["][^.[]*)|\[(?:#(?=-))?(-?[0-9]{1,9})\]')
_PATH_ADVICE = "Write a key such as 'plan', or a path such as '$.items[0].price'. Wildcards are not supported."


def bind_path(node: exp.Expr, binder: "Binder") -> Expression | None:
    """Binds an operator, function or cast of JSON or of a struct. Gives None for any other node."""
    match node:
        case exp.JSONExtract() | exp.JSONExtractScalar():
            steps = _steps(_constant(node.expression, binder))
            return _extracted(node.this, steps, isinstance(node, exp.JSONExtractScalar), binder)
        case exp.JSONBExtract() | exp.JSONBExtractScalar():
            listed = re.fullmatch(r'\{([^"{}\\]+)\}', str(_constant(node.expression, binder)))
            if not listed:
                raise TypeMismatch("the path is not a plain list", "Write one such as '{items,0,price}'.")
            steps = [_key_or_index(each.strip()) for each in listed[1].split(",")]
            return _extracted(node.this, steps, isinstance(node, exp.JSONBExtractScalar), binder)
        case exp.JSONBContainsTopKey():
            return _has(node.this, [str(_constant(node.expression, binder))], binder)
        case exp.Cast() | exp.ParseJSON() if _is_cast_to_json(node):
            value = binder.typer.shared(_document(binder(node.this)))
            return meant_as(when(present(binder.typer.call("json_extract", value)), value), JSON)
        case exp.Anonymous() if node.name.lower() in JSON_FUNCTIONS:
            return _function(node, node.name.lower(), binder)
        case exp.Dot() | exp.Bracket():
            return _member(node, binder)
    return None


def bind_part(node: exp.Expr, binder: "Binder") -> Expression | None:
    """Binds a name such as `event.kind`, if its start names a column. What the catalog lacks is looked for as JSON."""
    if (place := _located(node, (), binder)) is None:
        return None
    if (part := place.value(node)) is not None:
        return part
    if len(place.steps) == 1 and not place.parts:
        return None
    value, steps = place.within_text(node)
    return _call(value, steps, value.type.meaning is not Meaning.JSON, binder)


def unquoted(value: Expression, target: exp.DataType, binder: "Binder") -> Expression:
    """Prepares a value for a cast. JSON that becomes anything but text first loses its quotes, so "12" is 12."""
    is_needed = value.type.meaning is Meaning.JSON and not target.is_type(*exp.DataType.TEXT_TYPES)
    return _call(value, (), True, binder) if is_needed else value


def check_compared(values: Sequence[Expression]) -> None:
    """Refuses `properties->'plan' = 'pro'`, which is never true, since the JSON keeps its quotes."""
    if any(each.type.meaning is Meaning.JSON for each in values):
        for text in (each.value for each in values if isinstance(each, Literal) and isinstance(each.value, str)):
            try:
                json.loads(text)
            except (ValueError, RecursionError):
                raise TypeMismatch(f"{text[:40]!r} is not JSON", "Use ->> in place of ->, to get plain text.") from None


def _function(node: exp.Anonymous, name: str, binder: "Binder") -> Expression:
    arguments = node.expressions
    if name == "json_valid" and len(arguments) == 1:
        return _has(arguments[0], (), binder)
    if name == "json_valid" or len(arguments) < 2 or (len(arguments) > 2 and "_path" not in name):
        raise TypeMismatch(f"it does not take {len(arguments)} arguments")
    if name == "struct_extract":
        return _member(node, binder)
    given = [_constant(each, binder) for each in arguments[1:]]
    steps = _steps(given[0]) if len(given) == 1 else [_key_or_index(str(each)) for each in given]
    if name == "json_exists":
        return _has(arguments[0], steps, binder)
    return _extracted(arguments[0], steps, name in _AS_TEXT, binder)


def _has(node: exp.Expr, steps: Sequence[Step], binder: "Binder") -> Expression:
    value = binder.typer.shared(_document(binder(node)))
    return when(present(value), present(_call(value, steps, False, binder)))


def _member(node: exp.Expr, binder: "Binder") -> Expression:
    """Binds `x.key`, `x['key']` or `x[0]`, where x is a struct or JSON."""
    if (part := bind_part(node, binder)) is not None:
        return part
    start, steps = split_path(node)
    if not steps:
        advice = "Name a part with a constant, as in event.kind or event['kind']. For a piece of text, use substring."
        raise refuse(node, f"{text_of(node)[:60]} is not supported.", advice)
    value = binder(start)
    if value.type.meaning is not Meaning.JSON:
        raise refuse(node, f"{text_of(start)[:60]} is neither a struct nor JSON.", "If it holds JSON, use ->>.")
    return _call(value, steps, False, binder)


def _extracted(node: exp.Expr, steps: Sequence[Step], as_text: bool, binder: "Binder") -> Expression:
    node = node.unnest() if isinstance(node, exp.Paren) else node
    if isinstance(node, exp.JSONExtract):
        return _extracted(node.this, [*_steps(_constant(node.expression, binder)), *steps], as_text, binder)
    if _is_cast_to_json(node):
        return _extracted(node.this, steps, as_text, binder)
    if steps and (place := _located(node, steps, binder)):
        part = place.value(node)
        if (
            as_text
            and part is not None
            and (place.is_in_struct or (part.type == TEXT and _has_values(place.path, binder)))
        ):
            return binder.typer.converted(part, TEXT)
        if part is None and place.is_in_struct:
            return _call(*place.within_text(node), as_text, binder)
    return _call(_document(binder(node)), steps, as_text, binder)


def _located(node: exp.Expr, steps: Sequence[Step], binder: "Binder") -> Located | None:
    place = located(node, binder.scope, steps)
    return place if place and (len(place.table) < 2 or is_qualifier(place.table, binder.environment.context)) else None


def _is_cast_to_json(node: exp.Expr) -> bool:
    return isinstance(node, exp.ParseJSON) or (isinstance(node, exp.Cast) and node.to.is_type("json", "jsonb"))


def _has_values(path: str, binder: "Binder") -> bool:
    """Whether the policy lists the values of this part of a document. `->>` then reads the part, to get its keys."""
    return any(own[path].values for own in binder.environment.context.facts.catalog.fields.values() if path in own)


def _call(value: Expression, steps: Sequence[Step], as_text: bool, binder: "Binder") -> Expression:
    """Takes the steps into a document. A path into the result of another is joined to it, so that both parse once."""
    earlier: Sequence[Expression] = ()
    if isinstance(value, Call) and value.operator == "json_extract":
        value, *earlier = value.arguments
    found = binder.typer.call("json_extract_string" if as_text else "json_extract", value, *earlier, *steps)
    return found if as_text else meant_as(found, JSON)


def _document(value: Expression) -> Expression:
    if value.type not in (TEXT, UNTYPED):
        raise TypeMismatch(f"it reads JSON or text, not {value.type}", "Check the column's name.")
    return cast(value, TEXT)


def _constant(node: exp.Expr, binder: "Binder") -> Step:
    advice = "Write it out, as in x->>'plan'. To cast the result, put it in parentheses: (x->>'n')::INTEGER."
    path = None if isinstance(node, exp.Cast | exp.Array) else binder.typer.folded(binder(node))
    if not isinstance(path, Literal) or isinstance(path.value, bool) or not isinstance(path.value, str | int):
        raise TypeMismatch("a JSON path must be one constant key, path or index", advice)
    return path.value


def _key_or_index(word: str) -> Step:
    return int(word) if re.fullmatch(r"-?[0-9]{1,9}", word) else word


def _steps(path: Step) -> list[Step]:
    """Reads a path as DuckDB does: an index, a JSONPath that starts with $, or else one key."""
    if isinstance(path, int):
        return [path]
    if path.startswith("/"):
        words = [each.replace("~1", "/").replace("~0", "~") for each in path[1:].split("/")]
        if any(each.isdigit() for each in words):
            raise TypeMismatch("a number in a JSON pointer could be a key or an index", _PATH_ADVICE)
        return list(words)
    if not path.startswith("$"):
        return [path] if path else []
    steps: list[Step] = []
    position = 1
    while found := _STEP.match(path, position):
        inside, plain, index = found.groups()
        steps.append(int(index) if index else plain or re.sub(r"\\(.)", r"\1", inside))
        position = found.end()
    if position < len(path):
        raise TypeMismatch(f"the path {path[:60]!r} is not supported", _PATH_ADVICE)
    return steps
