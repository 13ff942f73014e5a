"""The options that state a file's layout, for what cannot be detected from its rows."""

from collections.abc import Callable
from functools import wraps
from inspect import Signature, signature
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from hushql.errors import Error

if TYPE_CHECKING:
    from hushql.sniffing.layout import Hints


def with_layout_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of `_hints`. The command receives them, checked, in its parameter `hints`."""
    options = signature(_hints).parameters
    own = [each for each in signature(command).parameters.values() if each.name != "hints"]

    @wraps(command, assigned=("__name__", "__doc__"))
    def run(**given: Any) -> None:
        hints = _hints(**{name: given.pop(name) for name in options})
        command(**given, hints=hints)

    # Typer reads a command's options from its signature.
    run.__signature__ = Signature([*own, *options.values()])  # type: ignore[attr-defined]
    return run


def _hints(
    *,
    names: Annotated[str | None, Option(metavar="A,B,…", help="The columns of a file that has no header.")] = None,
    delimiter: Annotated[str | None, Option(metavar="C", help="The character between fields, or tab.")] = None,
    encoding: Annotated[str | None, Option(metavar="NAME", help="Such as utf-8, utf-16 or cp1252.")] = None,
    skip: Annotated[int | None, Option(metavar="N", min=0, max=10_000, help="The lines above the header.")] = None,
    sheet: Annotated[str | None, Option(metavar="NAME", help="Which sheet of a workbook.")] = None,
    missing: Annotated[str | None, Option(metavar="A,B,…", help="The texts that stand for a missing value.")] = None,
    decimal: Annotated[str | None, Option(metavar=".|,", help="The decimal mark.")] = None,
    dates: Annotated[str | None, Option(metavar="dmy|mdy", help="Whether the day or the month comes first.")] = None,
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
    markers = None if missing is None else split_commas(missing)
    return Hints(split_commas(names or ""), delimiter, encoding, skip, sheet, markers, decimal, dates)


def split_commas(*texts: str) -> tuple[str, ...]:
    return tuple(part.strip() for text in texts for part in text.split(",") if part.strip())
