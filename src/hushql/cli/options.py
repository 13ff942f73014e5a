"""The arguments and options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import hushql
from hushql.display.plot.files import check_target

if TYPE_CHECKING:
    from hushql.core.ledger import Ledger

DEFAULT_POLICY = Path("hushql.toml")


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def connected(policy: Path, server: str | None) -> "hushql.Session | hushql.Client":
    return hushql.connect(policy) if server is None else hushql.connect(server, token="")


def ledger_of(policy: Path) -> "Ledger":
    """The policy's ledger. The data is not opened, so it need not be there."""
    from hushql.core.ledger import Ledger
    from hushql.policy import load

    return Ledger.for_policy(load(policy))


def plot_option(description: str) -> Any:
    """A `--plot` option. It fails before the command starts, and so before any charge, if the file is unusable."""

    def checked(path: Path | None) -> Path | None:
        if path is not None:
            check_target(path)
        return path

    return Option("--plot", metavar="FILE", help=description, callback=checked)


Sql = Annotated[str | None, Argument(metavar="SQL", help="One SELECT, or - to read it from standard input.")]
SqlFile = Annotated[Path | None, Option("--file", metavar="FILE", help="Read the SQL from this file.")]
Policy = Annotated[Path, Option("--policy", metavar="FILE", help="The data owner's policy.")]
Server = Annotated[
    str | None, Option("--server", metavar="URL", help="Ask this server, with the token in HUSHQL_TOKEN.")
]
Form = Annotated[Format, Option("--format", help="How to print the result.")]
Plot = Annotated[Path | None, plot_option("Also draw the answer, as .png, .svg or .html.")]

# Amounts stay text, so that the ledger is charged the decimal that was typed.
Epsilon = Annotated[
    str | None,
    Option(
        "--epsilon",
        metavar="E",
        help="The whole cost. More buys less noise. Required, unless a server has one for you.",
    ),
]
Delta = Annotated[str, Option("--delta", metavar="D", help="The query's delta, if the policy allows any.")]
AnyDelta = Annotated[
    str, Option("--delta", metavar="D", help="For mechanisms that need one. The budget need not allow it.")
]
Within = Annotated[
    str | None,
    Option(
        "--within",
        metavar="R",
        help="Spend only what this accuracy takes, up to E. With 0.05, the median cell is to be within 5%.",
    ),
]
Raw = Annotated[bool, Option("--raw", help="Give the unbiased noisy values, without clamping at zero or denoising.")]
Mechanism = Annotated[
    str,
    Option(
        "--mechanism",
        metavar="M",
        help="How to bound what one unit adds: auto, clip, cap, elastic, pinq, wpinq or zero.",
    ),
]
