"""`hushql prepare`."""

from typing import Annotated

from typer import Option

from hushql.cli.options import DEFAULT_POLICY, Policy
from hushql.cli.streams import show, tell
from hushql.display.progress import progress
from hushql.display.text import inert


def prepare(
    remove: Annotated[bool, Option("--remove", help="Delete the prepared copies.")] = False,
    policy: Policy = DEFAULT_POLICY,
) -> None:
    """Store tables with their owners, for quicker queries.

    The copies are private, and stand beside the ledger. Answers stay the same, and nothing is charged. On PostgreSQL
    and Spark it prints SQL for you to run.
    """
    from contextlib import closing

    from hushql.engines.duckdb.copies import folder_of
    from hushql.engines.opening import open_engine
    from hushql.owner import preparing
    from hushql.owner.preparing.copies import remove_copies
    from hushql.policy import load

    loaded = load(policy)
    if remove:
        tell(f"Deleted {remove_copies(loaded)} prepared file(s).")
        return
    with progress("Opening the data"):
        engine = open_engine(loaded, {})
    with closing(engine):
        result = preparing.prepare(loaded, engine, lambda name, outcome: show(inert(f"Table {name} {outcome}.")))
    if result.sql:
        show("\n".join(map(inert, result.sql.splitlines())))
    elif not result.tables:
        tell("Every private table names its people itself, so there is nothing to prepare.")
    elif (folder := folder_of(loaded)).is_dir():
        tell(f"The copies are in {folder}. They hold private rows. Run this again when the data changes.")
