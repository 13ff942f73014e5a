"""`hushql init`."""

import os
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hushql.cli.options import DEFAULT_POLICY
from hushql.cli.printing import tell_notes
from hushql.cli.reading import split_commas, with_layout_options
from hushql.cli.streams import show, tell
from hushql.display.text import inert, table
from hushql.errors import Error

if TYPE_CHECKING:
    from hushql.owner.drafting.draft import Draft
    from hushql.sniffing.layout import Hints


@with_layout_options
def init(
    data: Annotated[
        list[str], Argument(metavar="DATA…", help="Files, globs or folders; or one database, by its file or its URL.")
    ],
    *,
    unit: Annotated[
        list[str] | None,
        Option(
            "--unit",
            metavar="TABLE.COLUMN",
            help="The column that names the protected person, or TABLE.A,B for several.",
        ),
    ] = None,
    row_level: Annotated[bool, Option("--row-level", help="Each row is a different person.")] = False,
    public: Annotated[
        list[str] | None, Option("--public", metavar="A,B,…", help="Tables that are about nobody.")
    ] = None,
    public_values: Annotated[
        list[str] | None,
        Option(
            "--public-values",
            metavar="TABLE.COLUMN",
            help="Declare this column's present values public, as a catalogue of products is. Repeat it for others.",
        ),
    ] = None,
    epsilon: Annotated[str, Option("--epsilon", metavar="E", help="The budget for the life of the data set.")] = "10",
    policy: Annotated[Path, Option("--policy", metavar="FILE", help="The file to write.")] = DEFAULT_POLICY,
    hints: "Hints",
) -> None:
    """Draft a policy from your data.

    It finds each file's layout and types, and proposes keys and links. It overwrites nothing.
    """
    from hushql.owner.drafting.catalogues import rarity_warning
    from hushql.owner.drafting.files import write_draft
    from hushql.owner.drafting.proposal import propose
    from hushql.policy.amounts import read_epsilon

    budget = read_epsilon(epsilon)
    if os.path.lexists(policy):
        raise Error(f"{policy} is there already, and is not overwritten. Edit it, or name another with --policy.")
    if not policy.parent.is_dir():
        raise Error(f"There is no folder {policy.parent} for the policy. Create it first.")
    folder = policy.parent.resolve()
    draft = propose(data, unit or (), row_level, split_commas(*public or ()), hints, folder, public_values or ())
    tell_notes(draft.notes)
    for warning in draft.warnings:
        tell(f"Warning: {inert(warning)}")
    if not public and sys.stdin and sys.stdin.isatty():
        _ask_about_public(draft)
    write_draft(draft, budget, policy)
    for warning in filter(None, map(rarity_warning, draft.catalogues)):
        tell(f"Warning: {inert(warning)}")
    show(_summary(draft, policy))


def _ask_about_public(draft: "Draft") -> None:
    for each in draft.tables.values():
        if not (each.has_role or draft.leads_to_people(each)):
            sys.stderr.write(f"No link leads from {each.name} to the unit. May anyone see all its rows? [y/N] ")
            each.public = sys.stdin.readline().strip().lower() in ("y", "yes")


def _guesses(draft: "Draft") -> Iterator[str]:
    for own in (each for each in draft.tables.values() if each.has_role):
        if (link := own.link) and own.has_guessed_link:
            parent = draft.tables[link.target.table]
            yield f"  {own.name}.{own.spelt(link.columns)} links to {parent.name}.{parent.spelt(link.target.columns)}"
        yield from (f"  {own.name}.{own.spelt(key)} is unique" for key in own.guessed_keys)
        yield from (f"  {own.name}.{own.spelt(key)} leads to the row's own owner" for key in own.one_person_per)


def _choices(draft: "Draft") -> Iterator[str]:
    for own in draft.tables.values():
        if own.link and own.why:
            route = ", then ".join(each.name for each in draft.route(own.link))
            yield f"  {own.name} goes by {own.spelt(own.link.columns)} to {route}. {own.why}"


def _summary(draft: "Draft", policy: Path) -> str:
    def role(name: str) -> str:
        own = draft.tables[name]
        if own.link:
            return f"belongs to {own.link.target.table}, by {own.spelt(own.link.columns)}"
        plain = "public" if own.public else "each row is protected alone" if own.row_level else "left out"
        return f"{own.spelt(own.unit)} is the unit" if own.unit else plain

    lines = [f"Wrote {policy}."]
    for each in draft.catalogues:
        count = f"{len(each.people):,} public value{'s' * (len(each.people) > 1)}"
        lines.append(inert(f"Wrote {policy.with_name(each.file)}, with the {count} of {each.name}."))
    lines += ["", table(["table", "role"], [[name, role(name)] for name in draft.tables]), ""]
    if choices := list(_choices(draft)):
        heading = "A row protects one person, so each table takes one way to the unit. Edit `belongs_to` for another:"
        lines += [heading, *map(inert, choices), ""]
    if guesses := list(_guesses(draft)):
        lines += ["These are guesses from names and values. Keep those that hold by design:", *map(inert, guesses), ""]
    left_out = [each for each in draft.tables.values() if not each.has_role]
    if cut_off := [each.name for each in left_out if draft.leads_to_people(each)]:
        lines.append(
            f"Foreign keys lead from {', '.join(cut_off)} to people, but by way of a table that is public or left "
            "out, or a column that is missing or cannot be read. Mend that, or give it a view that has the person's "
            "key."
        )
    if waiting := [each.name for each in left_out if not draft.leads_to_people(each)]:
        lines.append(
            f"No link leads from {', '.join(waiting)} to the unit. Uncomment those that are public, or delete the "
            "policy and run this again with --public A,B."
        )
    needed = {name for each in draft.tables.values() if each.unit or each.link for name in each.declared.reaches}
    if lookups := [name for name in waiting if name in needed]:
        lines.append(
            "People's rows refer to some of them, so joins may need them. If anyone may see all their rows, give "
            f"--public {','.join(lookups)}"
        )
    option = f" --policy {shlex.quote(str(policy))}" * (policy != DEFAULT_POLICY)
    first = next((name for name, each in draft.tables.items() if each.unit), next(iter(draft.tables)))
    query = f'  hushql query{option} --epsilon 0.1 "SELECT COUNT(*) FROM {first}"'
    return "\n".join([*lines, "Next:", f"  hushql check{option}", query])
