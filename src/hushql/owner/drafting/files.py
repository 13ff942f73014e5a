"""Writes a draft's policy and its lists of values: all of them, or none."""

import os
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path

from hushql.errors import Error
from hushql.owner.drafting.draft import Draft
from hushql.owner.drafting.inputs import sql_name
from hushql.owner.drafting.text import policy_text, values_text

_LONGEST_NAME = 40
"""The characters of a table's or a column's name that go into a file's name."""


def write_draft(draft: Draft, epsilon: Decimal, policy: Path) -> None:
    """Gives each list a file beside the policy, named after the policy, the table and the column."""
    texts: dict[Path, str] = {}
    for table in draft.tables.values():
        for column, catalogue in table.catalogues.items():
            stem = f"{policy.stem}.{table.name[:_LONGEST_NAME]}.{sql_name(column)[:_LONGEST_NAME]}"
            catalogue.file = f"{stem}.toml"
            if policy.with_name(catalogue.file) in texts:
                catalogue.file = f"{stem}.{len(texts) + 1}.toml"
            texts[policy.with_name(catalogue.file)] = values_text(catalogue)
    # The policy comes last, so that it never names a list that is not there yet.
    _create_all(texts | {policy: policy_text(draft, epsilon)})


def _create_all(texts: Mapping[Path, str]) -> None:
    if taken := [str(path) for path in texts if os.path.lexists(path)]:
        raise Error(
            f"Nothing was written, because that would overwrite {', '.join(taken)}. Delete what is no longer in use, "
            "or name another policy with --policy."
        )
    unfinished: list[Path] = []
    try:
        for path, text in texts.items():
            with path.open("xb") as file:
                unfinished.append(path)
                file.write(text.encode())
        unfinished.clear()
    except OSError as error:
        raise Error(f"Cannot write {path}: {error.strerror}. Name another file with --policy.") from None
    finally:
        for each in unfinished:
            each.unlink()
