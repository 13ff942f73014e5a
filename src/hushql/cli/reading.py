"""The options that say how a file is laid out, where its rows cannot tell."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from hushql.errors import Error

if TYPE_CHECKING:
    from hushql.sniffing.layout import Hints

Names = Annotated[str | None, Option("--names", metavar="A,B,…", help="The columns of a file that has no header.")]
Delimiter = Annotated[str | None, Option("--delimiter", metavar="C", help="The character between fields, or tab.")]
Encoding = Annotated[str | None, Option("--encoding", metavar="NAME", help="Such as utf-8, utf-16 or cp1252.")]
Skip = Annotated[int | None, Option("--skip", metavar="N", min=0, max=10_000, help="The lines above the header.")]
Sheet = Annotated[str | None, Option("--sheet", metavar="NAME", help="Which sheet of a workbook.")]
Missing = Annotated[str | None, Option("--missing", metavar="A,B,…", help="The texts that stand for a missing value.")]
Decimal = Annotated[str | None, Option("--decimal", metavar=".|,", help="The decimal mark.")]
Dates = Annotated[str | None, Option("--dates", metavar="dmy|mdy", help="Whether the day or the month comes first.")]


def hints(
    names: str | None,
    delimiter: str | None,
    encoding: str | None,
    skip: int | None,
    sheet: str | None,
    missing: str | None,
    decimal: str | None,
    dates: str | None,
) -> "Hints":
    from hushql.policy import formats
    from hushql.sniffing.layout import Hints

    if decimal not in (None, ".", ",") or dates not in (None, "dmy", "mdy"):
        raise Error("--decimal must be a point or a comma, and --dates must be dmy or mdy.")
    try:
        option = "--delimiter"
        delimiter = delimiter and formats.delimiter(delimiter)
        option = "--encoding"
        encoding = encoding and formats.encoding(encoding)
    except ValueError as error:
        raise Error(f"{option} {error}") from None
    markers = None if missing is None else listed(missing)
    return Hints(listed(names or ""), delimiter, encoding, skip, sheet, markers, decimal, dates)


def listed(*texts: str) -> tuple[str, ...]:
    return tuple(part.strip() for text in texts for part in text.split(",") if part.strip())
