"""`hushql anonymize` and `hushql risk`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from hushql.cli.options import Form, Format, plot_option
from hushql.cli.printing import show_report, tell_notes
from hushql.cli.reading import split_commas, with_layout_options
from hushql.cli.streams import tell
from hushql.display.plot.files import drawn_to
from hushql.display.progress import progress
from hushql.errors import Error

if TYPE_CHECKING:
    from hushql.owner.anonymity import Anonymized
    from hushql.sniffing.layout import Hints

_Input = Annotated[str, Argument(metavar="INPUT", help="A CSV, Parquet, JSON Lines or xlsx file.")]
_Qi = Annotated[
    list[str], Option("--qi", metavar="A,B,…", help="The quasi-identifiers: columns that an outsider could know.")
]
_Sensitive = Annotated[str | None, Option("--sensitive", metavar="COLUMN", help="The column that l and t are about.")]
_Unit = Annotated[
    str | None, Option("--unit", metavar="COLUMN", help="Says whose each row is, so that k counts people, not rows.")
]


@with_layout_options
def anonymize(
    source: _Input,
    *,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help=".csv or .parquet. Without it, only the report.")
    ] = None,
    k: Annotated[str, Option("--k", metavar="K", help="The least class size. Several, as in 5,10,50, are compared.")],
    qi: _Qi,
    unit: _Unit = None,
    renumber: Annotated[
        bool, Option("--renumber", help="Keep the unit as random numbers, new in each class. Otherwise it is left out.")
    ] = False,
    hierarchies: Annotated[
        Path | None, Option("--hierarchies", metavar="DIR", help="A file for each column. Others are built.")
    ] = None,
    write_hierarchies: Annotated[
        Path | None, Option("--write-hierarchies", metavar="DIR", help="Write the built ones there, for editing.")
    ] = None,
    suppress: Annotated[
        float | None,
        Option("--suppress", metavar="SHARE", help="The most rows, and people, to leave out. Default 0.05."),
    ] = None,
    algorithm: Annotated[str, Option("--algorithm", metavar="A", help="optimal, datafly or mondrian.")] = "optimal",
    sensitive: _Sensitive = None,
    diversity: Annotated[int | None, Option("--l", metavar="L", help="The fewest sensitive values in a class.")] = None,
    closeness: Annotated[
        float | None, Option("--t", metavar="T", help="The furthest that a class's mix may be from the whole's.")
    ] = None,
    drop: Annotated[
        list[str] | None, Option("--drop", metavar="A,B,…", help="Direct identifiers to leave out.")
    ] = None,
    time_limit: Annotated[float, Option("--time-limit", metavar="SECONDS", help="For each search.")] = 60,
    plot: Annotated[Path | None, plot_option("Draw the costs: .png, .svg or .html.")] = None,
    form: Form = Format.TABLE,
    hints: "Hints",
) -> None:
    """Write a k-anonymous copy of a table.

    This is weaker than differential privacy, and has nothing to do with the policy or its budget.
    """
    from hushql.display.saving import check_output, save_table
    from hushql.engines.files.locate import locate
    from hushql.owner.anonymity.anonymize import Job
    from hushql.owner.anonymity.hierarchy_files import write_trees
    from hushql.owner.anonymity.plot import chart

    if not (texts := split_commas(k)) or not all(each.isascii() and each.isdigit() for each in texts):
        raise Error(f"--k must be a whole number, or several as in 5,10,50, not {k[:40]!r}.")
    if output and len(texts) > 1:
        raise Error("Several values of k are only compared. Give one with -o, or leave out -o.")
    if output:
        check_output(output, [*locate(source).paths, *map(str, hierarchies.glob("*") if hierarchies else ())])
    job = Job(_read(source, hints, qi, sensitive, unit), qi, hierarchies, sensitive, drop or (), unit, renumber)
    for path in write_trees(job.built_trees, write_hierarchies) if write_hierarchies else ():
        tell(f"Wrote {path}. It lists the column's values, so keep it as private as the data.")
    results = []
    for each in texts:
        with progress(f"Anonymizing, k = {each}"):
            result = job.run(int(each), algorithm, suppress, diversity, closeness, time_limit)
            if output:
                save_table(result.table, output)
        results.append(replace(result, table=None))
    _print(results, form)
    tell(
        f"Wrote {results[0].after.rows:,} rows to {output}." if output else "No table was written. -o FILE writes one."
    )
    if plot:
        drawn_to(plot, lambda: chart(results))


@with_layout_options
def risk(
    source: _Input,
    *,
    qi: _Qi,
    unit: _Unit = None,
    sensitive: _Sensitive = None,
    form: Form = Format.TABLE,
    hints: "Hints",
) -> None:
    """Show how identifiable a table's rows are."""
    from hushql.owner import anonymity

    found = anonymity.risk(_read(source, hints, qi, sensitive, unit), qi, sensitive, unit)
    record = found.record()
    show_report(form, str(found), found.to_dict(), list(record), [record])
    tell_notes(found.notes)


def _read(source: str, hints: "Hints", qi: list[str], sensitive: str | None, unit: str | None) -> Any:
    from hushql.sniffing.tables import read_table

    named = [*qi, *filter(None, [sensitive, unit])]
    with progress("Reading"):
        table, notes = read_table(source, hints, [*named, *split_commas(*named)])
    tell_notes(notes)
    return table


def _print(results: list["Anonymized"], form: Format) -> None:
    from hushql.owner.anonymity.report import WEAKER, comparison

    records, reports = [each.record() for each in results], [each.to_dict() for each in results]
    text, data = (comparison(results), reports) if len(results) > 1 else (str(results[0]), reports[0])
    show_report(form, text, data, list(records[0]), records)
    notes = [note for each in results for note in each.notes]
    # The other formats hold this warning themselves.
    tell_notes(dict.fromkeys([*notes, WEAKER] if form is Format.CSV else notes))
