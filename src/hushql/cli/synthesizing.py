"""`hushql synthesize`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from hushql.cli.options import DEFAULT_POLICY, Epsilon, Form, Format, Policy, Server, Sql, SqlFile, connected
from hushql.cli.printing import show_json, tell_notes
from hushql.cli.reporting import check_not_data
from hushql.cli.sql_input import read_sql
from hushql.cli.streams import tell
from hushql.display.notes import NoteKind
from hushql.display.progress import progress
from hushql.errors import Error

if TYPE_CHECKING:
    from hushql.answer.synthetic import SyntheticTable


def synthesize(
    sql: Sql = None,
    *,
    epsilon: Epsilon = None,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="Where to write the rows: .csv, .tsv, .csv.gz or .parquet.")
    ],
    rows: Annotated[
        int | None, Option("--rows", metavar="N", help="How many rows to make. The default is a noisy count.")
    ] = None,
    earlier: Annotated[
        int | None, Option("--from", metavar="ID", help="Draw other rows from this past synthetic table's model, free.")
    ] = None,
    file: SqlFile = None,
    policy: Policy = DEFAULT_POLICY,
    server: Server = None,
    form: Form = Format.TABLE,
) -> None:
    """Make up a table that resembles a query's rows, for one charge.

    The query selects rows, such as one for each person or each order. It may have joins and per-person summaries,
    but no identifiers or free text.
    """
    from hushql.answer.synthetic import SyntheticTable

    check_table_destination(output, policy, server)
    if earlier is not None and (sql, file, epsilon) != (None, None, None):
        raise Error("--from draws from a table that has been paid for, so it takes no SQL and no --epsilon.")
    text = read_sql(sql, file) if earlier is None else ""
    with progress("Synthesizing"), connected(policy, server) as session:
        if earlier is None:
            table = session.synthesize(text, epsilon, rows=rows)
        elif isinstance(stored := session.answer(earlier), SyntheticTable):
            table = stored.sample(rows)
        else:
            raise Error(f"Answer {earlier} is not a synthetic table. `hushql budget --show {earlier}` shows it.")
    deliver_table(table, form, output, again=earlier is not None)


def check_table_destination(output: Path, policy: Path, server: str | None) -> None:
    from hushql.display.saving import check_output

    check_output(output, ())
    check_not_data(output, policy, server)


def deliver_table(table: "SyntheticTable", form: Format, output: Path, again: bool) -> None:
    """Writes the rows, and says what they cost even if that fails. JSON describes the table on standard output."""
    from hushql.display.text import exact_text

    cost = f"Synthetic table {table.id} cost epsilon {exact_text(table.epsilon).removesuffix('.0')}"
    try:
        with progress("Writing"):
            table.save(output)
        tell_notes(table.notes)
        tell(f"Wrote {output}, with {len(table):,} row{'s' * (len(table) != 1)}.")
    finally:
        if again:
            tell(f"{cost} when it was made. These rows are free.")
        elif table.has_note(NoteKind.NOT_STORED):
            tell(f"{cost}.")
        else:
            tell(f"{cost}. `hushql synthesize --from {table.id} -o FILE` draws more rows, free.")
    if form is Format.JSON:
        show_json(table.summary())
