"""`hushql check`."""

from dataclasses import asdict, astuple, fields

from typer import Exit

import hushql
from hushql.answer.display import inert
from hushql.cli.options import DEFAULT_POLICY, Form, Format, Policy
from hushql.cli.printing import show_csv, show_json, tell_notes
from hushql.cli.streams import show
from hushql.progress import progress


def check(policy: Policy = DEFAULT_POLICY, form: Form = Format.TABLE) -> None:
    """Hold the data against the policy. Not private.

    For the data's owner alone. Nothing is charged. The status is 1 if a problem is found.
    """
    from hushql.checking import OWNER_ONLY, Finding

    with progress("Opening the data"), hushql.connect(policy) as session:
        found = session.check()
    match form:
        case Format.JSON:
            show_json({"problems": list(map(asdict, found)), "notes": [OWNER_ONLY]})
        case Format.CSV:
            show_csv([each.name for each in fields(Finding)], map(astuple, found))
        case Format.TABLE:
            for each in found:
                place = ".".join(filter(None, [each.table, each.column]))
                example = f"Example: {each.example}" if each.example else ""
                count = f": {each.count:,}" if each.count else ""
                lines = (f"{place}: {each.problem}{count}", example, f"Fix: {each.fix}")
                show("\n  ".join(map(inert, filter(None, lines))) + "\n")
            show(f"{len(found)} problem(s) found." if found else "No problem found.")
    tell_notes([OWNER_ONLY])
    if found:
        raise Exit(1)
