"""`hushql check`."""

from dataclasses import asdict, astuple, fields

from typer import Exit

import hushql
from hushql.cli.options import DEFAULT_POLICY, Form, Format, Policy
from hushql.cli.printing import show_csv, show_json, tell_notes
from hushql.cli.streams import show
from hushql.display.progress import progress
from hushql.display.text import inert


def check(policy: Policy = DEFAULT_POLICY, form: Form = Format.TABLE) -> None:
    """Hold the data against the policy. Not private.

    For the data's owner alone. Nothing is charged. The status is 1 if a problem is found. A warning leaves it 0.
    """
    from hushql.owner.checking import OWNER_ONLY, Finding

    with progress("Opening the data"), hushql.connect(policy) as session:
        found = session.check()
    problems, warnings = ([each for each in found if each.is_warning == kind] for kind in (False, True))
    match form:
        case Format.JSON:
            listed = {"problems": list(map(asdict, problems)), "warnings": list(map(asdict, warnings))}
            show_json({**listed, "notes": [OWNER_ONLY]})
        case Format.CSV:
            show_csv([each.name for each in fields(Finding)], map(astuple, found))
        case Format.TABLE:
            for each in problems + warnings:
                place = ".".join(filter(None, [each.table, each.column]))
                example = f"Example: {each.example}" if each.example else ""
                count = f": {each.count:,}" if each.count else ""
                lines = ("Warning: " * each.is_warning + f"{place}: {each.problem}{count}", example, f"Fix: {each.fix}")
                show("\n  ".join(map(inert, filter(None, lines))) + "\n")
            summary = f"{len(problems)} problem(s) found." if problems else "No problem found."
            show(summary + f" Read the {len(warnings)} warning(s) above." * bool(warnings))
    tell_notes([OWNER_ONLY])
    if problems:
        raise Exit(1)
