"""`hushql serve` and `hushql analyst`."""

import gc
import json
import math
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from hushql.cli.options import DEFAULT_POLICY, Form, Format, Policy, ledger_of
from hushql.cli.streams import show, tell
from hushql.display.text import inert
from hushql.errors import Error, not_installed
from hushql.server.limits import Limits

if TYPE_CHECKING:
    from hushql.core.ledger.analysts import Analysts
    from hushql.dataset import Opened

analyst = Typer(no_args_is_help=True, rich_markup_mode=None, help="Say who may use the server, and how much.")
_Name = Annotated[str, Argument(metavar="NAME")]
_EPSILON = Option("--epsilon", metavar="E", help="Their budget, inside the data set's. If it renews, for each period.")
_DELTA = Option("--delta", metavar="D", help="Their delta, if the policy allows any. It never renews.")
_RENEWS = Option("--renews", metavar="P", help="day, week, month, quarter, year or never.")
_Lifetime = Annotated[str | None, Option("--lifetime", metavar="L", help="The most epsilon over all periods, or none.")]
_QueryEpsilon = Annotated[
    str | None, Option("--query-epsilon", metavar="Q", help="What a query costs if they do not say, or none.")
]


def serve(
    host: Annotated[str, Option("--host", metavar="H", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option("--port", metavar="P", min=0, max=65535, help="0 takes a free one.")] = 8000,
    certificate: Annotated[Path | None, Option("--certificate", metavar="FILE", help="For TLS, in PEM.")] = None,
    key: Annotated[Path | None, Option("--key", metavar="FILE", help="The certificate's private key.")] = None,
    queries: Annotated[
        int, Option("--max-queries", metavar="N", min=1, help="How many may run at once, shared among the analysts.")
    ] = Limits.queries,
    seconds: Annotated[float, Option("--timeout", metavar="SECONDS", help="For each query.")] = Limits.seconds,
    least: Annotated[float, Option("--min-time", metavar="SECONDS", help="No query is answered sooner.")] = 0,
    policy: Policy = DEFAULT_POLICY,
    pg_port: Annotated[
        int | None, Option("--pg-port", metavar="P", min=0, max=65535, help="Also speak PostgreSQL's protocol, here.")
    ] = None,
) -> None:
    """Serve analysts who cannot see the data."""
    if not (0 < seconds < 1e6 and 0 <= least < math.inf):
        raise Error("--timeout must be from above 0 to under a million seconds, and --min-time 0 or more.")
    if not all(map(find_spec, ("fastapi", "uvicorn", "altair", "vl_convert", "django_ace"))):
        raise not_installed("the server extra", "hushql[server]")
    from hushql.server.http import serving

    # What has been imported lives for ever, and most of a query's objects die without the collector's help.
    gc.freeze()
    gc.set_threshold(20_000)
    serving.serve(policy, host, port, certificate, key, Limits(queries, seconds, least), tell, pg_port, _advise)


def _advise(opened: "Opened") -> None:
    from hushql.owner.preparing import preparing_advice

    for each in preparing_advice(opened.policy, opened.engine):
        tell(inert(f"Note on table {each.table}: {each.problem}. {each.fix}"))


def _analysts(policy: Path) -> "Analysts":
    from hushql.core.ledger.analysts import Analysts

    return Analysts(ledger_of(policy))


@analyst.command()
def add(
    name: _Name,
    *,
    epsilon: Annotated[str, _EPSILON],
    delta: Annotated[str, _DELTA] = "0",
    renews: Annotated[str, _RENEWS] = "never",
    lifetime: _Lifetime = None,
    query_epsilon: _QueryEpsilon = None,
    policy: Policy = DEFAULT_POLICY,
    form: Form = Format.TABLE,
) -> None:
    """Add an analyst, and print their token, once.

    Their budget renews only with --renews, whether or not the data set's does.
    """
    token = _analysts(policy).add(name, epsilon, delta, renews=renews, lifetime=lifetime, query_epsilon=query_epsilon)
    # The token must be printed exactly, so it does not go through the CSV writer, which marks some texts.
    show({Format.JSON: json.dumps({"token": token}), Format.CSV: f"token\n{token}", Format.TABLE: token}[form])
    tell(f"Give this token to {name}. It is stored only as a hash, so it cannot be shown again.")


@analyst.command("set")
def set_budget(
    name: _Name,
    *,
    epsilon: Annotated[str | None, _EPSILON] = None,
    delta: Annotated[str | None, _DELTA] = None,
    renews: Annotated[str | None, _RENEWS] = None,
    lifetime: _Lifetime = None,
    query_epsilon: _QueryEpsilon = None,
    policy: Policy = DEFAULT_POLICY,
    form: Form = Format.TABLE,
) -> None:
    """Change an analyst's budget, at once.

    They keep their token, what they have spent, and each setting that is not given.
    """
    from hushql.cli.balances import print_analysts

    changed = _analysts(policy).set(name, epsilon, delta, renews=renews, lifetime=lifetime, query_epsilon=query_epsilon)
    print_analysts([changed], form)


@analyst.command("list")
def list_analysts(policy: Policy = DEFAULT_POLICY, form: Form = Format.TABLE) -> None:
    """Show each analyst's budget, whether they are suspended, and the ids of their failed queries."""
    from hushql.cli.balances import print_analysts

    print_analysts(_analysts(policy).all(), form)


@analyst.command()
def revoke(name: _Name, policy: Policy = DEFAULT_POLICY) -> None:
    """Stop an analyst's token from working, at once."""
    _analysts(policy).revoke(name)
    tell(f"{name} is revoked. What they spent stays spent.")


@analyst.command()
def resume(name: _Name, policy: Policy = DEFAULT_POLICY) -> None:
    """Lift an analyst's suspension.

    Read their failed queries first, with `hushql budget`: a failure can reveal something about one person.
    """
    if failed := _analysts(policy).resume(name):
        tell(f"These failed queries no longer count against {name}: {', '.join(map(str, failed))}.")
    else:
        tell(f"{name} has no failed queries, so nothing has changed.")
