"""`hushql tables` and `hushql published`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

import hushql
from hushql.cli.options import DEFAULT_POLICY, Form, Format, Policy, Server, connected
from hushql.cli.printing import show_report
from hushql.cli.streams import tell
from hushql.display.text import inert, table

if TYPE_CHECKING:
    from hushql.stored.listing import TableInfo

published = Typer(no_args_is_help=True, rich_markup_mode=None, help="Say which reports anyone may query, free.")
_Name = Annotated[str, Argument(metavar="NAME", help="The report's tables are NAME.QUERY.")]
_ROLES = {"unit": "private", "belongs_to": "private", "row_level": "private, by row"}


def tables(policy: Policy = DEFAULT_POLICY, server: Server = None, form: Form = Format.TABLE) -> None:
    """List the tables and their columns, published ones included, free."""
    with connected(policy, server) as session:
        found = session.tables()
    records: Iterator[dict[str, str | bool]] = (
        {"table": each.name, "role": each.role, "column": column["name"], "type": column["type"], "extra": is_extra}
        for each in found
        for is_extra, columns in ((False, each.columns), (True, each.extra_columns))
        for column in columns
    )
    text, data = "\n\n".join(map(_paragraph, found)), {"tables": [each.to_dict() for each in found]}
    show_report(form, text, data, ["table", "role", "column", "type", "extra"], records)


def _paragraph(found: "TableInfo") -> str:
    lines = [f"{inert(found.name)} ({inert(_ROLES.get(found.role, found.role))})"]
    _, _, *columns = table(["", ""], [[each["name"], each["type"]] for each in found.columns]).splitlines()
    if extra := ", ".join(each["name"] for each in found.extra_columns):
        columns.append(f"Also, by name: {inert(extra)}")
    return "\n  ".join(lines + columns)


@published.command()
def add(
    name: _Name,
    *,
    report: Annotated[int, Option("--report", metavar="ID", help="The report's id, which `hushql budget` lists.")],
    policy: Policy = DEFAULT_POLICY,
) -> None:
    """Publish a report that was measured earlier, free."""
    with hushql.connect(policy) as session:
        session.publish(name, report)
    tell_published(name)


def tell_published(name: str) -> None:
    tell(f"Published: anyone with access can query each answer as {name.lower()}.QUERY. `hushql tables` lists them.")


@published.command("list")
def list_publications(policy: Policy = DEFAULT_POLICY, form: Form = Format.TABLE) -> None:
    """Show every publication, with those that were replaced or withdrawn."""
    with hushql.connect(policy) as session:
        found = session.publications()
    names, records = ["name", "report", "time", "status"], [each.to_dict() for each in found]
    text = table(names, [[getattr(each, name) for name in names] for each in found])
    show_report(form, text if found else "No report has been published.", {"publications": records}, names, records)


@published.command()
def withdraw(name: _Name, policy: Policy = DEFAULT_POLICY) -> None:
    """Stop a published report from being queried."""
    with hushql.connect(policy) as session:
        session.withdraw(name)
    tell(f"{name.lower()} is withdrawn. Whoever has read it keeps what they read, and its cost stays spent.")
