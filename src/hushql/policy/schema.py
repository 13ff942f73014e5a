"""The keys that a policy file may have, and the shape of each value."""

import math
import re
from datetime import date, datetime, time
from decimal import Decimal
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)

from hushql.algebra import types
from hushql.algebra.types import Type, Value
from hushql.algebra.zones import zone_names
from hushql.policy import formats
from hushql.policy.mistake import Mistake, spelling_advice
from hushql.policy.periods import Period

VERSION = 1

_PLAIN_TYPES = {
    type_.name: type_
    for type_ in (
        *(types.TEXT, types.INTEGER, types.FLOAT, types.BOOLEAN),
        *(types.DATE, types.TIMESTAMP, types.TIME, types.DURATION),
    )
} | {types.ROUGH_DURATION.meaning.value: types.ROUGH_DURATION}

# Pydantic's own messages speak of Python's types; these speak of TOML's.
_PROBLEMS = {
    "missing": "this key is required. Add it.",
    "model_type": "must be a section of keys and values.",
    "dict_type": 'must be a section of keys and values, such as { name = "value" }.',
    "list_type": "must be a list, in square brackets.",
    "string_type": "must be text, in quotes.",
    "bool_type": "must be true or false, without quotes.",
    "int_type": "must be a whole number, without quotes.",
    "greater_than": "must be greater than {gt}.",
    "greater_than_equal": "must be at least {ge}.",
    "less_than_equal": "must be at most {le}.",
    "literal_error": "must be {expected}.",
    "value_error": "{error}",
}


def _name(text: str) -> str:
    if not text or "\0" in text:
        raise ValueError("must not be empty or hold a NUL character.")
    return text


def _amount(raw: object) -> Decimal:
    if isinstance(raw, bool) or not isinstance(raw, int | Decimal):
        raise ValueError("must be a number, without quotes.")
    amount = Decimal(raw)
    if not math.isfinite(amount):
        raise ValueError("must be a finite number, at most 1e308.")
    if amount and not float(amount):
        raise ValueError("is too close to zero to work with.")
    return amount or Decimal(0)


def _positive(raw: object) -> Decimal:
    if (amount := _amount(raw)) <= 0:
        raise ValueError("must be greater than 0.")
    return amount


def _period(raw: object) -> Period:
    if raw not in list(Period):
        raise ValueError(f"must be one of {', '.join(Period)}, in quotes.")
    return Period(str(raw))


def _memory(raw: object) -> int:
    size = re.fullmatch(r"([0-9]{1,6}(?:\.[0-9]{1,9})?) ?([MG])B", raw.upper()) if isinstance(raw, str) else None
    if not size or (amount := int(float(size[1]) * 1000 ** (2 if size[2] == "M" else 3))) < 10**8:
        raise ValueError('must be a size of at least 100 MB, in quotes, such as "500MB" or "4GB".')
    return amount


def _time_zone(raw: str) -> str:
    names, wanted = zone_names(), raw.strip().lower().replace(" ", "_")
    if wanted in names:
        return names[wanted]
    near = [name for name in names if name.endswith(f"/{wanted}")] or get_close_matches(wanted, names, 1, 0.8)
    advice = f'Did you mean "{names[near[0]]}"?' if near else 'Name a region and a city, such as "America/New_York".'
    raise ValueError(f"unknown time zone `{raw}`. {advice}")


def _delta(raw: object) -> Decimal:
    if not 0 <= (delta := _amount(raw)) < 1:
        raise ValueError("must be at least 0 and less than 1.")
    return delta


def _type(raw: object) -> Type:
    if not isinstance(raw, str):
        raise ValueError('must be the name of a type in quotes, such as "integer".')
    name = raw.strip().lower()
    if name in _PLAIN_TYPES:
        return _PLAIN_TYPES[name]
    if sizes := re.fullmatch(r"decimal\s*\(\s*(\d+)\s*,\s*(\d+)\s*\)", name):
        try:
            return types.decimal(int(sizes[1]), int(sizes[2]))
        except ValueError as error:
            raise ValueError(f"{error}.") from None
    raise ValueError(f"unknown type `{raw}`. {spelling_advice(name, [*_PLAIN_TYPES, 'decimal(p,s)'])}")


def _value(raw: object) -> Value:
    match raw:
        case Decimal() if not math.isfinite(raw):
            raise ValueError(f"{raw} is not a finite number. Use one that is, or leave it out.")
        case Decimal():
            return float(raw)
        case datetime() if raw.tzinfo is not None:
            raise ValueError(f"{raw.isoformat()} has a time zone. Write the timestamp without one.")
        case time():
            return raw.isoformat()
        case bool() | int() | str() | date():
            return raw
    raise ValueError("a value must be a number, text, true or false, a date, a time or a timestamp.")


def _values(raw: object) -> tuple[Value, ...] | str | Path:
    match raw:
        case str():
            return raw
        case {"file": str(path), **others} if not others:
            return Path(_name(path))
        case []:
            raise ValueError("the list is empty, so every row would be left out. List the values, or remove it.")
        case list():
            return _list(raw)
    raise ValueError('must be a list of values, a public column written as "table.column", or { file = "list.toml" }.')


def _key_value(raw: object) -> Value:
    """A group key must match exactly, so a number stays a decimal if a float would change it."""
    value = _value(raw)
    return raw if isinstance(raw, Decimal) and Decimal(repr(value)) != raw else value


def _list(raw: object) -> tuple[Value, ...]:
    if not isinstance(raw, list):
        raise ValueError(_PROBLEMS["list_type"])
    values = tuple(map(_key_value, raw))
    seen: set[Value] = set()
    for value in values:
        if value in seen:
            raise ValueError(f"`{value}` is listed twice. List each value once.")
        seen.add(value)
    return values


def _key(raw: object) -> tuple[str, ...]:
    columns: list[Any] = raw if isinstance(raw, list) else [raw]
    if not columns or not all(isinstance(column, str) and column for column in columns):
        raise ValueError('each entry must be a column or a list of columns, as in ["id", ["day", "shop"]].')
    return tuple(dict.fromkeys(column.lower() for column in columns))


def _unit(raw: object) -> tuple[str, ...]:
    columns: list[Any] = raw if isinstance(raw, list) else [raw]
    if not columns or not all(isinstance(column, str) for column in columns):
        raise ValueError('must be text, in quotes, or a list of columns such as ["tenant_id", "id"].')
    names = tuple(_name(column).lower() for column in columns)
    if len(set(names)) < len(names):
        raise ValueError("lists a column twice. List each column once.")
    return names


_Name = Annotated[str, AfterValidator(_name)]
_Keys = list[Annotated[tuple[str, ...], PlainValidator(_key)]]


class _Section(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _has_known_keys(cls, raw: object) -> object:
        for key in raw if isinstance(raw, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key `{key}`. {spelling_advice(key, cls.model_fields)}")
        return raw


class ColumnSection(_Section):
    type: Annotated[Type | None, PlainValidator(_type)] = None
    values: Annotated[tuple[Value, ...] | str | Path | None, PlainValidator(_values)] = None
    min: Annotated[Value, PlainValidator(_value)] = None
    max: Annotated[Value, PlainValidator(_value)] = None
    max_frequency: int | None = Field(default=None, gt=0)
    format: _Name | None = None


class LayoutSection(_Section):
    delimiter: Annotated[str, AfterValidator(formats.delimiter)] | None = None
    encoding: Annotated[str, AfterValidator(formats.encoding)] | None = None
    sheet: _Name | None = None
    skip: int = Field(default=0, ge=0, le=10_000)
    header: bool | None = None
    names: list[_Name] = Field(default_factory=list)
    missing: list[_Name] = Field(default_factory=list)
    footer: list[_Name] = Field(default_factory=list)
    multiline: bool | None = None
    partitions: list[_Name] | None = None
    units: dict[str, _Name] = Field(default_factory=dict)


class TableSection(_Section):
    path: _Name | None = None
    name: _Name | None = None
    unit: Annotated[tuple[str, ...], PlainValidator(_unit)] = ()
    belongs_to: dict[str, str] | None = None
    row_level: bool = False
    public: bool = False
    unique: _Keys = Field(default_factory=list)
    one_person_per: _Keys = Field(default_factory=list)
    missing_unit: Literal["drop", "row"] | None = None
    columns: dict[str, ColumnSection] = Field(default_factory=dict)
    layout: LayoutSection = LayoutSection()


class SourceSection(_Section):
    url: _Name | None = None
    timeout: Annotated[Decimal | None, PlainValidator(_positive)] = None
    memory: Annotated[int | None, PlainValidator(_memory)] = None
    time_zone: Annotated[str, AfterValidator(_time_zone)] = "UTC"


class BudgetSection(_Section):
    epsilon: Annotated[Decimal, PlainValidator(_positive)]
    delta: Annotated[Decimal, PlainValidator(_delta)] = Decimal(0)
    renews: Annotated[Period, PlainValidator(_period)] = Period.NEVER
    lifetime: Annotated[Decimal | None, PlainValidator(_positive)] = None
    ledger: _Name = "hushql.ledger"


class PolicyFile(_Section):
    version: int
    source: SourceSection = SourceSection()
    budget: BudgetSection
    tables: dict[str, TableSection]


class ValuesFile(_Section):
    values: Annotated[tuple[Value, ...], PlainValidator(_list)]
    null: bool = False
    """Whether NULL is a value too. TOML has no way to write one in the list."""


_S = TypeVar("_S", bound=_Section)


def validate(document: dict[str, Any]) -> PolicyFile:
    # The version comes first, because another version's keys would only look misspelt.
    version = document.get("version", VERSION)
    if type(version) is not int or version != VERSION:
        raise Mistake(("version",), f"this hushql reads only policies that say `version = {VERSION}`.")
    return shaped(PolicyFile, document)


def shaped(shape: type[_S], document: dict[str, Any]) -> _S:
    """Check the shape of a document, and report its first fault."""
    try:
        return shape.model_validate(document)
    except ValidationError as error:
        fault = error.errors()[0]
    if fault["loc"] == ("version",):
        raise Mistake((), f"the version is missing. Make the first line `version = {VERSION}`.")
    if fault["type"] not in _PROBLEMS:
        raise Mistake(fault["loc"], f"{fault['msg']}.")
    raise Mistake(fault["loc"], _PROBLEMS[fault["type"]].format_map(fault.get("ctx", {})))
