"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

import hushql
from hushql.cli.anonymizing import anonymize, risk
from hushql.cli.budgeting import backup, budget, rewind
from hushql.cli.drafting import init
from hushql.cli.options import (
    DEFAULT_POLICY,
    AnyDelta,
    Delta,
    Epsilon,
    Form,
    Format,
    Mechanism,
    Plot,
    Policy,
    Raw,
    Server,
    Sql,
    SqlFile,
    Within,
    connected,
    plot_option,
)
from hushql.cli.preparing import prepare
from hushql.cli.printing import show_report, tell_notes
from hushql.cli.publishing import published, tables
from hushql.cli.reporting import report
from hushql.cli.serving import analyst, serve
from hushql.cli.sql_input import read_sql
from hushql.cli.streams import show
from hushql.cli.synthesizing import synthesize
from hushql.display.progress import progress
from hushql.display.text import inert
from hushql.errors import Error

if TYPE_CHECKING:
    from hushql.owner.checking import Finding

app = Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        show(f"hushql {version('hushql')}")
        raise Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Ordinary SQL in, differentially private answers with error bars out.

    To see it work, run `hushql demo`.
    """


@app.command()
def query(
    sql: Sql = None,
    *,
    epsilon: Epsilon = None,
    delta: Delta = "0",
    mechanism: Mechanism = "auto",
    raw: Raw = False,
    within: Within = None,
    reuse: Annotated[
        bool, Option("--reuse", help="If you have asked the same before, give the stored answer, free.")
    ] = False,
    plot: Plot = None,
    file: SqlFile = None,
    policy: Policy = DEFAULT_POLICY,
    server: Server = None,
    form: Form = Format.TABLE,
) -> None:
    """Answer a query, and charge its epsilon to the budget."""
    from hushql.cli.results import print_answer

    text = read_sql(sql, file)
    with progress("Answering"), connected(policy, server) as session:
        result = session.query(text, epsilon, delta=delta, mechanism=mechanism, raw=raw, within=within, reuse=reuse)
    print_answer(result, form)
    if plot is not None:
        result.plot(plot)


app.command()(report)
app.command()(synthesize)
app.add_typer(published, name="published")
app.command()(tables)


@app.command()
def explain(
    sql: Sql = None,
    *,
    epsilon: Epsilon = None,
    delta: Delta = "0",
    mechanism: Mechanism = "auto",
    file: SqlFile = None,
    policy: Policy = DEFAULT_POLICY,
    server: Server = None,
    form: Form = Format.TABLE,
) -> None:
    """Show how a query would be answered, free.

    Prints the plan, the split of epsilon and the engine's SQL. It reads no private row.
    """
    from hushql.cli.results import print_explanation

    text = read_sql(sql, file)
    with progress("Planning"), connected(policy, server) as session:
        explanation = session.explain(text, epsilon, delta=delta, mechanism=mechanism)
    print_explanation(explanation, form)


@app.command()
def evaluate(
    sql: Sql = None,
    *,
    epsilon: Annotated[
        list[str] | None,
        Option("--epsilon", metavar="E", help="One epsilon, or several: 0.1,1 or the option repeated."),
    ] = None,
    synthetic: Annotated[
        str | None,
        Option("--synthetic", metavar="ID|FILE", help="Compare this synthetic table with the query's real rows."),
    ] = None,
    runs: Annotated[
        int | None,
        Option("--runs", metavar="N", help="How many answers to draw for each row. Default 100, or 1 synthetic table."),
    ] = None,
    mechanism: Annotated[
        list[str] | None,
        Option("--mechanism", metavar="M", help="One mechanism, several (auto,clip), or all, the default."),
    ] = None,
    delta: AnyDelta = "0",
    raw: Raw = False,
    plot: Annotated[Path | None, plot_option("Draw the comparison, as .png, .svg or .html.")] = None,
    file: SqlFile = None,
    policy: Policy = DEFAULT_POLICY,
    form: Form = Format.TABLE,
) -> None:
    """Compare mechanisms with the true answer. Not private.

    For the data's owner alone. Nothing is charged. For a row-level query, it compares a synthetic table with the real
    one.
    """
    from hushql.cli.results import print_evaluation

    text = read_sql(sql, file)
    with progress("Evaluating"), hushql.connect(policy) as session:
        table = int(synthetic) if synthetic and synthetic.isdecimal() else synthetic
        evaluation = session.evaluate(text, epsilon or None, runs, mechanism or "all", delta, raw, synthetic=table)
    print_evaluation(evaluation, form)
    if plot is not None:
        evaluation.plot(plot)


app.command()(init)


@app.command()
def check(policy: Policy = DEFAULT_POLICY, form: Form = Format.TABLE) -> None:
    """Hold the data against the policy. Not private.

    For the data's owner alone. Nothing is charged. The status is 1 if a problem is found. A warning leaves it 0.
    """
    from hushql.owner.checking import OWNER_ONLY, Finding

    with progress("Opening the data"), hushql.connect(policy) as session:
        found = session.check()
    problems = [each for each in found if not each.is_warning]
    warnings = [each for each in found if each.is_warning]
    summary = f"{len(problems)} problem(s) found." if problems else "No problem found."
    summary += f" Read the {len(warnings)} warning(s) above." if warnings else ""
    first = {each.fix: each for each in reversed(problems + warnings)}
    text = "\n\n".join([*(_paragraph(each, first[each.fix]) for each in problems + warnings), summary])
    data = {"problems": list(map(asdict, problems)), "warnings": list(map(asdict, warnings)), "notes": [OWNER_ONLY]}
    show_report(form, text, data, [each.name for each in fields(Finding)], map(asdict, found))
    tell_notes([OWNER_ONLY])
    if problems:
        raise Exit(1)


def _place(finding: "Finding") -> str:
    return ".".join(filter(None, [finding.table, finding.column]))


def _paragraph(finding: "Finding", first: "Finding") -> str:
    """`first` is the first finding with the same fix."""
    fix = finding.fix if finding is first else f"As for {_place(first)}."
    count = f": {finding.count:,}" if finding.count else ""
    heading = "Warning: " * finding.is_warning + f"{_place(finding)}: {finding.problem}{count}"
    example = [f"Example: {finding.example}"] if finding.example else []
    return "\n  ".join(map(inert, [heading, *example, f"Fix: {fix}"]))


@app.command()
def audit(
    sql: Sql = None,
    *,
    epsilon: Annotated[str, Option("--epsilon", metavar="E", help="The claim to test.")],
    delta: AnyDelta = "0",
    mechanism: Mechanism = "auto",
    within: Within = None,
    runs: Annotated[
        int | None,
        Option("--runs", metavar="N", help="Answers to draw on each side. Default 20000, or 4 synthetic tables."),
    ] = None,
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
    report_file: Annotated[
        Path | None, Option("--report", metavar="FILE", help="Audit this report file, in place of one query.")
    ] = None,
    policy: Policy = DEFAULT_POLICY,
    form: Form = Format.TABLE,
) -> None:
    """Test the guarantee on neighbouring data. Not private.

    For the data's owner alone. Nothing is charged or changed. The status is 1 if a violation is found.
    """
    if report_file is not None and (sql, file) != (None, None):
        raise Error("Give one query or --report, not both.")
    asked = report_file or read_sql(sql, file)
    with hushql.connect(policy) as session:
        found = session.audit(asked, epsilon, delta, mechanism, runs, neighbours, remove, false_alarm, within=within)
    data = found.to_dict()
    columns = ["neighbour", "unit", "violated", "epsilon_lower_bound", "event", "replay_fault", "replay_use"]
    show_report(form, str(found), data, columns, (each["audit"] | each for each in data["comparisons"]))
    tell_notes(found.notes)
    if plot is not None:
        found.plot(plot)
    if found.violated:
        raise Exit(1)


app.command()(anonymize)
app.command()(risk)
app.command()(prepare)
app.command()(serve)
app.add_typer(analyst, name="analyst")
app.command()(budget)
app.command()(backup)
app.command()(rewind)


@app.command()
def demo(
    folder: Annotated[Path, Argument(metavar="DIR", help="Where the shop is kept.")] = Path("hushql-demo"),
) -> None:
    """Write a small made-up shop, and answer a few queries.

    Running it again reuses the shop and its ledger. It overwrites no file.
    """
    from hushql.cli.tour import tour

    tour(folder)
