"""Quoted timestamps with a time zone, and which columns give that zone a meaning.

Beside a column with a time zone, '2024-01-02 00:00:00-05' is 05:00 in UTC. Beside one without, the databases ignore the
offset. The algebra has one type for both, so the binder remembers which columns are of the first kind.
"""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from hushql.algebra.expressions import Call, Column, Expression, TypeMismatch
from hushql.algebra.relations import Aggregate, Project, Relation, Union, Window, walk
from hushql.algebra.types import TIMESTAMP

_ZONED = re.compile(r"(.*\d:\d\d(?:\.\d+)?) *([+-]\d[\d:]*|[A-Za-z]\S*)\s*")
_OFFSET = re.compile(r"([+-])(\d\d?):?(\d\d)?:?(\d\d)?")


def split_zone(text: str) -> tuple[str, str]:
    """Splits a timestamp's text into the local time and the zone, which is empty if there is none."""
    found = _ZONED.fullmatch(text)
    return (found[1], found[2]) if found else (text, "")


def in_utc(local: datetime, zone: str) -> datetime:
    """Converts a local time in the zone to UTC. Where clocks change it takes the later reading, as SQL does."""
    try:
        moments = (local.replace(tzinfo=_zone(zone), fold=fold).astimezone(UTC) for fold in (0, 1))
        return max(moments).replace(tzinfo=None)
    except (OverflowError, ValueError, LookupError):
        raise TypeMismatch(f"{local} {zone} is not a known moment. Give an offset, such as -05:00") from None


def _zone(name: str) -> tzinfo:
    if offset := _OFFSET.fullmatch(name):
        hours, minutes, seconds = (int(each or 0) for each in offset.groups()[1:])
        return timezone(int(f"{offset[1]}1") * timedelta(hours=hours, minutes=minutes, seconds=seconds))
    if name.upper() in ("Z", "UTC", "GMT"):
        return UTC
    return ZoneInfo({each.lower(): each for each in available_timezones()}[name.lower()])


class ZonedColumns:
    """The columns of one statement that hold timestamps with a time zone."""

    def __init__(self) -> None:
        self._columns: set[Column] = set()
        self._followed: set[Relation] = set()

    def add(self, columns: Iterable[Column]) -> None:
        self._columns.update(columns)

    def includes(self, value: Expression) -> bool:
        """Whether the value is a timestamp that gets its zone from such a column. A cast gives one without a zone."""
        if value.type != TIMESTAMP:
            return False
        if isinstance(value, Call):
            return value.operator != "cast" and any(map(self.includes, value.arguments))
        return value in self._columns

    def follow(self, relation: Relation) -> None:
        """Adds the columns that the relation computes from known ones."""
        for node in walk(relation, leaves=self._followed) if self._columns else ():
            self._followed.add(node)
            match node:
                case Project():
                    self.add(new for new, old in node.items.items() if self.includes(old))
                case Aggregate() | Window():
                    items = node.items if isinstance(node, Aggregate) else {node.column: node.item}
                    self.add(new for new, item in items.items() if item.argument and self.includes(item.argument))
                case Union():
                    for branch in node.branches:
                        pairs = zip(node.heading, branch.columns, strict=True)
                        self.add(new for new, old in pairs if self.includes(old))
