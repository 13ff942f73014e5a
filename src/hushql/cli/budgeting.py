"""`hushql budget`, `hushql backup` and `hushql rewind`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import hushql
from hushql.cli.options import DEFAULT_POLICY, Form, Format, Plot, Policy, Server, connected, ledger_of
from hushql.cli.reporting import Title, check_destination, deliver
from hushql.cli.streams import tell
from hushql.cli.synthesizing import check_table_destination, deliver_table
from hushql.errors import Error

_SHOWN_ROWS = 20


def budget(
    analyst: Annotated[
        str | None, Option("--analyst", metavar="NAME", help="Show this analyst's budget and history.")
    ] = None,
    since: Annotated[
        str | None, Option("--since", metavar="DATE", help="List the charges from this day on, as 2027-01-31, in UTC.")
    ] = None,
    answer: Annotated[int | None, Option("--show", metavar="ID", help="Print this past answer again, free.")] = None,
    plot: Plot = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Write a past report or synthetic table to this file."),
    ] = None,
    title: Title = None,
    policy: Policy = DEFAULT_POLICY,
    server: Server = None,
    form: Form = Format.TABLE,
) -> None:
    """Show what is spent, what remains, and the history."""
    from hushql.cli.balances import print_budget
    from hushql.cli.results import print_answer

    is_filtered = analyst is not None or since is not None
    if (plot or output) and answer is None:
        raise Error("--plot and --output take one past answer. Say which with --show ID; `hushql budget` lists them.")
    if is_filtered and answer is not None:
        raise Error(
            "--analyst and --since choose from the history, and --show prints one answer. Give one or the other."
        )
    if analyst is not None and server is not None:
        raise Error("--analyst is for the data's owner. A server shows only your own budget, so leave it out.")
    with connected(policy, server) as session:
        if answer is None:
            if isinstance(session, hushql.Client):
                print_budget(session.budget(since=since), form, is_filtered)
            else:
                print_budget(session.budget(analyst=analyst, since=since), form, is_filtered)
            return
        result = session.answer(answer)
    if isinstance(result, hushql.SyntheticTable):
        if plot is not None:
            raise Error(f"Answer {answer} is a synthetic table, which has no plot. Use --output FILE.csv for its rows.")
        if output is not None:
            check_table_destination(output, policy, server)
            deliver_table(result, form, output, again=True)
            return
        result = result.as_result(_SHOWN_ROWS if form is Format.TABLE else len(result))
    if isinstance(result, hushql.Report):
        check_destination(output, policy, server)
        if plot is not None:
            raise Error(f"Answer {answer} is a report. For a page with its charts, use --output FILE.html.")
        deliver(result, form, output, title, again=True)
        return
    if output is not None:
        raise Error(f"Answer {answer} is not a report. Use --plot FILE for a picture, or --format csv for a table.")
    print_answer(result, form, again=True)
    if plot is not None:
        result.plot(plot)


def backup(
    file: Annotated[Path, Argument(metavar="FILE", help="A new file, or an earlier backup of this ledger.")],
    policy: Policy = DEFAULT_POLICY,
) -> None:
    """Copy the ledger, even while it is in use.

    The copy holds every query and answer, so only you can read it.
    """
    from hushql.owner.backup import back_up

    charges = back_up(ledger_of(policy), file)
    tell(f"Wrote {file}, with {charges:,} charge{'s' * (charges != 1)}. Restoring it would forget any later ones.")


def rewind(policy: Policy = DEFAULT_POLICY) -> None:
    """Let budgets renew again after the clock ran ahead.

    Correct the clock first. It gives no budget back: what was charged under a later date counts in the present period.
    """
    if reached := ledger_of(policy).rewind():
        tell(f"The ledger had reached {reached}, and follows the clock again. What was spent stays spent.")
    else:
        tell("The ledger is not ahead of the clock, so nothing has changed.")
