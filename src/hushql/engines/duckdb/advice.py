"""What `hushql check` says about how a table's files are stored. It reads rows, and quotes them."""

from pathlib import Path
from tempfile import TemporaryDirectory

from hushql.engines.engine import Finding
from hushql.engines.files.locate import FileKind, Files
from hushql.engines.files.multiline import find_spanning
from hushql.policy import Table


def line_break_advice(table: Table, files: Files) -> list[Finding]:
    """Advises on a `layout.multiline` that is missing or does not fit the rows, if any quote spans lines."""
    if files.kind is not FileKind.DELIMITED:
        return []
    with TemporaryDirectory(prefix="hushql-") as scratch:
        found = find_spanning(files, table.layout, Path(scratch))
    real, swallowed, allowed, advice = found.real, found.swallowed, table.layout.multiline, []
    if real.count and allowed is None:
        fix = (
            "They are read whole, but so is all that follows a quote which one row never closes. Set `layout.multiline "
            "= true` to accept that, or export the file without line breaks and set it to false."
        )
        advice.append(("records that span lines, with no `layout.multiline`", real, fix))
    if real.count and allowed is False:
        fix = (
            "Their first lines are left out, and their other lines may be taken for rows. Set `layout.multiline = "
            "true`, or export the file without line breaks."
        )
        advice.append(("records that `layout.multiline = false` cuts", real, fix))
    if swallowed.count and allowed is not False:
        fix = (
            "They are read as part of the line that opens it. Mend that line. If no field has a line break, set "
            "`layout.multiline = false`, so that a bad line harms only itself."
        )
        advice.append(("rows inside an unclosed quote", swallowed, fix))
    return [Finding(table.name, None, problem, rows.count, rows.example, fix) for problem, rows, fix in advice]
