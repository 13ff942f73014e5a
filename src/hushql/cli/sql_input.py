"""The analyst's SQL, from an argument, a file or standard input."""

import sys
from io import BytesIO
from pathlib import Path

from hushql.errors import Error


def read_sql(argument: str | None, file: Path | None) -> str:
    from hushql.sql.reading import read_file, read_stream

    if (argument is None) == (file is None):
        raise Error("Give the SQL once: as an argument, with --file, or as - for standard input.")
    if argument is not None and argument != "-":
        return read_stream(BytesIO(argument.encode("utf-8", "surrogateescape")), "the SQL")
    if file is None or file == Path("-"):
        if sys.stdin is None:
            raise Error("Cannot read the SQL: standard input is closed.")
        return read_stream(sys.stdin.buffer, "standard input")
    return read_file(file)
