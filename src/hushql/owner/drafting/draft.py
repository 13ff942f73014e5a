"""A policy in the making."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from hushql.algebra.types import Value
from hushql.engines.files.values import Typed
from hushql.owner.checking.declared import DeclaredKeys, Names
from hushql.owner.checking.references import Evidence, Reference
from hushql.policy import Layout


@dataclass
class Catalogue:
    """The present values of a column that the owner declares public."""

    name: str
    """The table and the column, as the data spells it."""
    people: dict[Value, int]
    """The values in order, each with the number of people who hold it. Those numbers stay private."""
    file: str = ""


@dataclass
class DraftTable:
    """One table of a draft. In its keys, unit and links, columns are in lower case, as in a loaded policy."""

    name: str
    path: str | None = None
    source_name: str | None = None
    layout: Layout = field(default_factory=Layout)
    types: dict[str, Typed] = field(default_factory=dict)
    """The columns' types, for a file that does not store any."""
    columns: dict[str, str] = field(default_factory=dict)
    """How the data spells each column."""
    declared: DeclaredKeys = field(default_factory=DeclaredKeys)
    identifying: list[str] = field(default_factory=list)
    """The columns that could identify something."""
    unique: list[Names] = field(default_factory=list)
    links: list[Reference] = field(default_factory=list)
    """The links that the table could have."""
    unit: Names = ()
    link: Reference | None = None
    why: str = ""
    """Why it has that link, if there was a choice."""
    one_person_per: list[Names] = field(default_factory=list)
    row_level: bool = False
    public: bool = False
    catalogues: dict[str, Catalogue] = field(default_factory=dict)

    @property
    def has_role(self) -> bool:
        return bool(self.unit or self.link or self.row_level or self.public)

    @property
    def keys(self) -> list[Names]:
        """The keys to which a link can point."""
        nullable = (key for key in self.declared.own.nullable if self.columns.keys() >= set(key))
        return list(dict.fromkeys(filter(None, (self.unit, *self.unique, *nullable))))

    @property
    def guessed_keys(self) -> list[Names]:
        declared = {frozenset(key) for key in (*self.declared.own.unique, *self.declared.own.nullable)}
        return [key for key in self.unique if frozenset(key) not in declared]

    @property
    def has_guessed_link(self) -> bool:
        return self.link is not None and self.link.evidence is not Evidence.DECLARED

    def spelt(self, columns: Iterable[str]) -> str:
        """The columns as the data spells them, for a message."""
        names = [self.columns[name] for name in columns]
        return f"({', '.join(names)})" if len(names) > 1 else names[0]


@dataclass
class Draft:
    tables: dict[str, DraftTable]
    url: str | None = None
    notes: list[str] = field(default_factory=list)
    """Notes for the owner alone. They may quote private values."""
    warnings: list[str] = field(default_factory=list)
    """Warnings about people whom the policy does not protect. They quote no value, so the policy repeats them."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """The tables that are left out because they cannot be read, each with the cause."""

    @property
    def catalogues(self) -> list[Catalogue]:
        return [each for table in self.tables.values() for each in table.catalogues.values()]

    def leave_out(self, name: str, cause: str) -> None:
        self.tables.pop(name, None)
        self.unreadable[name] = cause
        self.notes.append(f"{name} is left out, because it cannot be read: {cause}")

    def route(self, link: Reference) -> list[DraftTable]:
        """The tables to which the link leads, in order."""
        parent = self.tables[link.target.table]
        return [parent, *(self.route(parent.link) if parent.link else ())]

    def leads_to_people(self, table: DraftTable) -> bool:
        """Whether the database declares a chain of foreign keys and views from the table to people's rows."""
        return any(self.tables[name].unit or self.tables[name].link for name in table.declared.reaches)
