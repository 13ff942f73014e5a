"""`hushql report`, and writing a report to a file."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hushql.cli.options import DEFAULT_POLICY, Delta, Epsilon, Form, Format, Mechanism, Policy, Raw, Server, connected
from hushql.cli.publishing import tell_published
from hushql.cli.sql_input import read_sql
from hushql.cli.streams import tell
from hushql.display.notes import NoteKind
from hushql.display.progress import progress
from hushql.display.report.files import check_output
from hushql.errors import Error

if TYPE_CHECKING:
    from hushql.answer.report import Report

Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="Also write the report as a page (.html) or a workbook (.xlsx)."),
]
Title = Annotated[str | None, Option("--title", metavar="TEXT", help="The title of the page or the workbook.")]


def report(
    file: Annotated[
        Path, Argument(metavar="FILE.sql", help="Queries that end in semicolons, or - to read standard input.")
    ],
    *,
    epsilon: Epsilon = None,
    explain: Annotated[
        bool, Option("--explain", help="Only show how epsilon would be split, and the errors to expect. It is free.")
    ] = False,
    publish: Annotated[
        str | None,
        Option("--publish", metavar="NAME", help="For the owner: make the answers public tables, NAME.QUERY."),
    ] = None,
    output: Output = None,
    title: Title = None,
    delta: Delta = "0",
    mechanism: Mechanism = "auto",
    raw: Raw = False,
    policy: Policy = DEFAULT_POLICY,
    server: Server = None,
    form: Form = Format.TABLE,
) -> None:
    """Answer a file of queries for one charge.

    What they share is measured once, and parts add up to their totals. Before a query may stand `-- name: revenue`,
    and `-- weight: 2` if it matters more than the others. If any query is refused, all are.
    """
    from hushql.cli.results import print_split
    from hushql.display.report.wording import heading
    from hushql.sql.named import NamedQueries

    check_destination(output, policy, server)
    named = NamedQueries.parse(read_sql(None, file))
    if explain:
        with progress("Planning"), connected(policy, server) as session:
            split = session.explain_report(named.sql, epsilon, delta, mechanism, weights=named.weights)
        print_split(split, form)
        if output is not None:
            tell(f"{output} was not written, because --explain answers nothing.")
        if publish is not None:
            tell("Nothing was published, because --explain answers nothing.")
        return
    with progress("Answering"), connected(policy, server) as session:
        found = session.report(named.sql, epsilon, delta, mechanism, raw, weights=named.weights, publish=publish)
    if publish is not None:
        tell_published(publish)
    deliver(found, form, output, title or (None if file == Path("-") else heading(file.stem)))


def check_destination(output: Path | None, policy: Path, server: str | None) -> None:
    """Fail if a report could not be written there, or would replace a workbook that the policy reads."""
    if output is not None:
        check_output(output)
        check_not_data(output, policy, server)


def check_not_data(output: Path, policy: Path, server: str | None) -> None:
    """Fail if writing there would replace a file that the policy reads."""
    from hushql.engines.files.locate import matches
    from hushql.policy import load

    if server is None and output.exists():
        for name, table in load(policy).tables.items():
            if table.path and any(os.path.samefile(output, each) for each in matches(table.path)):
                raise Error(f"{output} holds the table {name}, and data is never overwritten. Name another file.")


def deliver(found: "Report", form: Format, output: Path | None, title: str | None, again: bool = False) -> None:
    """Print a report, and write its file even if printing fails."""
    from hushql.cli.results import print_answer

    try:
        print_answer(found, form, again)
    finally:
        if output is not None:
            _write(found, output, title)


def _write(found: "Report", output: Path, title: str | None) -> None:
    try:
        with progress("Writing"):
            found.save(output, title)
    except Error as error:
        if found.id is None or found.has_note(NoteKind.NOT_STORED):
            raise
        raise Error(
            f"{error} `hushql budget --show {found.id} --output FILE` writes this report again, free."
        ) from None
    tell(f"Wrote {output}.")
