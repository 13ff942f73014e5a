"""A policy in the making."""

from dataclasses import dataclass, field

from hushql.files.sniff_types import Typed
from hushql.policy import Layout


@dataclass(frozen=True)
class Link:
    column: str
    table: str
    target: str


@dataclass
class DraftTable:
    """Columns are spelt as the data spells them."""

    name: str
    path: str | None = None
    source_name: str | None = None
    layout: Layout = field(default_factory=Layout)
    types: dict[str, Typed] = field(default_factory=dict)
    """Only for a file that has none of its own."""
    columns: list[str] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)
    """The columns that could identify something."""
    unique: list[str] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    """Best first."""
    unit: str | None = None
    link: Link | None = None
    row_level: bool = False
    public: bool = False

    @property
    def has_role(self) -> bool:
        return bool(self.unit or self.link or self.row_level or self.public)


@dataclass
class Draft:
    tables: dict[str, DraftTable]
    url: str | None = None
    notes: list[str] = field(default_factory=list)
    """For the owner's eyes. They may quote values."""
