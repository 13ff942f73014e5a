"""`hushql audit`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import hushql
from hushql.cli.options import DEFAULT_POLICY, AnyDelta, Form, Format, Mechanism, Policy, Sql, SqlFile, plot_option
from hushql.cli.printing import show_report, tell_notes
from hushql.cli.sql_input import read_sql


def audit(
    sql: Sql = None,
    *,
    epsilon: Annotated[str, Option("--epsilon", metavar="E", help="The claim to test.")],
    delta: AnyDelta = "0",
    mechanism: Mechanism = "auto",
    runs: Annotated[int, Option("--runs", metavar="N", help="How many answers to draw on each side.")] = 20_000,
    neighbours: Annotated[
        list[str] | None,
        Option("--neighbour", metavar="KIND", help="Any of heaviest, typical, rarest, extreme and added. Default all."),
    ] = None,
    remove: Annotated[
        list[str] | None,
        Option("--remove", metavar="WHOM", help="A person's identifier, or COLUMN=VALUE for one of their rows."),
    ] = None,
    false_alarm: Annotated[
        float, Option("--false-alarm", metavar="P", help="The most chance of convicting a true claim.")
    ] = 1e-6,
    plot: Annotated[Path | None, plot_option("Draw the histograms and their ratio: .png, .svg or .html.")] = None,
    file: SqlFile = None,
    policy: Policy = DEFAULT_POLICY,
    form: Form = Format.TABLE,
) -> None:
    """Test the guarantee on neighbouring data. Not private.

    For the data's owner alone. Nothing is charged or changed. The status is 1 if a violation is found.
    """
    text = read_sql(sql, file)
    with hushql.connect(policy) as session:
        found = session.audit(text, epsilon, delta, mechanism, runs, neighbours, remove, false_alarm)
    data = found.to_dict()
    columns = ["neighbour", "unit", "violated", "epsilon_lower_bound", "event", "replay_fault", "replay_use"]
    show_report(form, str(found), data, columns, (each["audit"] | each for each in data["comparisons"]))
    tell_notes(found.notes)
    if plot is not None:
        found.plot(plot)
    if found.violated:
        raise Exit(1)
