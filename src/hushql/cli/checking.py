"""`hushql check`."""

from dataclasses import asdict, fields
from typing import TYPE_CHECKING

from typer import Exit

import hushql
from hushql.cli.options import DEFAULT_POLICY, Form, Format, Policy
from hushql.cli.printing import show_report, tell_notes
from hushql.display.progress import progress
from hushql.display.text import inert

if TYPE_CHECKING:
    from hushql.owner.checking import Finding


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
    text = "\n\n".join([*map(_paragraph, problems + warnings), summary])
    data = {"problems": list(map(asdict, problems)), "warnings": list(map(asdict, warnings)), "notes": [OWNER_ONLY]}
    show_report(form, text, data, [each.name for each in fields(Finding)], map(asdict, found))
    tell_notes([OWNER_ONLY])
    if problems:
        raise Exit(1)


def _paragraph(finding: "Finding") -> str:
    place = ".".join(filter(None, [finding.table, finding.column]))
    count = f": {finding.count:,}" if finding.count else ""
    heading = "Warning: " * finding.is_warning + f"{place}: {finding.problem}{count}"
    example = [f"Example: {finding.example}"] if finding.example else []
    return "\n  ".join(map(inert, [heading, *example, f"Fix: {finding.fix}"]))
