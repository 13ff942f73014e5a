"""Lists the tables that can be queried. All of it is public knowledge, and none of it is a path or a source's name."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from hushql.algebra.expressions import Column
from hushql.policy.catalog import Catalog

if TYPE_CHECKING:
    from hushql.sql.published import Published, PublishedTable


@dataclass(frozen=True)
class TableInfo:
    name: str
    role: str
    """One of `unit`, `belongs_to` and `row_level`, which are private, or else `public` or `published`."""
    unit: str | list[str] | None
    belongs_to: dict[str, str] | None
    columns: list[dict[str, str]]
    """Each column's `name` and `type`."""
    extra_columns: list[dict[str, str]] = field(default_factory=list)
    """A published table's intervals and marks. A query can name them, but `*` leaves them out."""

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "extra_columns" or value}


def list_tables(catalog: Catalog, published: "Published") -> list[TableInfo]:
    """The policy's tables, and then the published ones."""
    answers = (table for report in published.values() for table in report.values())
    return [*(_declared(catalog, name) for name in catalog.tables), *map(_published, answers)]


def _declared(catalog: Catalog, name: str) -> TableInfo:
    table = catalog.tables[name]
    role = "public" if table.public else "row_level" if table.row_level else "unit" if table.unit else "belongs_to"
    link = {column: str(target) for column, target in table.link.pairs.items()} if table.link else None
    unit = list(table.unit) if len(table.unit) > 1 else next(iter(table.unit), None)
    columns = (Column(each.type, each.name) for each in catalog.fields[name].values())
    return TableInfo(name, role, unit, link, _described(columns))


def _published(table: "PublishedTable") -> TableInfo:
    return TableInfo(table.name, "published", None, None, _described(table.columns), _described(table.extra_columns))


def _described(columns: Iterable[Column]) -> list[dict[str, str]]:
    return [{"name": each.label, "type": each.type.name} for each in columns]
