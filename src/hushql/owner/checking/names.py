"""What the name of a column suggests: that it is a key, that it names people, or that it refers to a table."""

import re
from collections.abc import Sequence
from functools import cache

from hushql.engines.files.headers import loosely

_KEY_SUFFIX = re.compile(r"(id|key|no|nr|num|number|code|ref|uuid|email|username|login|ssn|sku)$")
_GENERIC_KEY = re.compile("id|key|no|nr|num|number|code|ref|uuid|name")
_PEOPLE = (
    "cust|user|person|people|patient|member|client|employee|student|subscriber|buyer|visitor|respondent|participant"
    "|donor|player|driver"
)
_PERSON = re.compile(f"{_PEOPLE}|account|email|login")
_ROLE = re.compile(
    f"({_PEOPLE}|customer|seller|sender|receiver|recipient|payer|payee|referrer|referee|inviter|invitee|manager|boss"
    "|supervisor|reportsto|owner|author|creator|reviewer|approver|assignee|follower|followee|followed|friend|spouse"
    "|partner|guardian|mother|father|doctor|physician|nurse|teacher|staff|host|guest|rider|passenger|courier|caller"
    "|callee|lender|borrower|landlord|beneficiary|winner|loser|opponent|edby|soldby|paidby|sentby)$"
)
_EDGE_END = re.compile("from|to|src|dst|source|target")
_NO_IDENTIFIER = re.compile(r"(?i)^(is|has|n|num)_|_per_")
_MAKER = re.compile("(creat|add|author|own|post|submit|sen[dt]|plac|upload|report|request).*")
_BYSTANDER = re.compile(
    "(?:last|latest)?(chang|updat|modif|edit|delet|remov|approv|moderat|assign|clos|resolv|refer|invit|verif"
    "|cancel|lock|reviewed|saved)[a-z]*?(by|er|or|ee|to)(user)?"
)
_VERSION = re.compile("version|revision|seq")


def is_key(column: str) -> bool:
    return bool(_KEY_SUFFIX.search(loosely(column))) and not loosely(column).endswith(("paid", "valid"))


def is_person(table: str, column: str) -> bool:
    """Whether the column is a likely choice for the unit."""
    name = plain(column)
    if _GENERIC_KEY.fullmatch(name):
        return bool(_PERSON.search(table)) and is_key(column)
    # Besides the word, there is room for the rest of "customer".
    return bool(_PERSON.search(name)) and (is_key(column) or len(_PERSON.sub("", name)) <= len("omer"))


def is_role(column: str) -> bool:
    """Whether the column is named for a part that a person plays, as seller_id, user_2 and created_by are."""
    unnumbered = re.sub(r"(?i)\d+|_[a-z](?=$|_id$)", "", column)
    return bool(_ROLE.search(_KEY_SUFFIX.sub("", loosely(unnumbered)))) and not _NO_IDENTIFIER.search(column)


def is_maker(column: str) -> bool:
    """Whether the column is named for whoever made or owns the row, as author_id and created_by are."""
    return bool(_MAKER.fullmatch(_part(column))) and (is_role(_part(column)) or _part(column).endswith("er"))


def is_bystander(column: str) -> bool:
    """Whether the column is named for someone who only handled the row, as changed_by and approver_id are."""
    return bool(_BYSTANDER.fullmatch(_part(column)))


def _part(column: str) -> str:
    return _KEY_SUFFIX.sub("", loosely(column)).removesuffix("fk")


def is_edge_end(column: str) -> bool:
    """Whether the column is named for one end of an edge, as from_id and dst are. It may or may not hold people."""
    return bool(_EDGE_END.fullmatch(_KEY_SUFFIX.sub("", loosely(column))))


@cache
def plain(column: str) -> str:
    """The name in lower case, without punctuation or a prefix that stands for the table, as in o_custkey."""
    return loosely(re.sub(r"(?i)^[a-z]{1,2}_(?=.{4})", "", column))


def stem(name: str) -> str:
    """What a column or table is named for: `seller` for seller_id, SellerNo and sellers."""
    return singular(_KEY_SUFFIX.sub("", plain(name)))


def singular(table: str) -> str:
    return re.sub("ies$", "y", loosely(table)).removesuffix("s")


def names_own_rows(table: str, column: str) -> bool:
    """Whether a key is named for its own table's rows. `id` and `order_no` of orders are, and its `user_id` is not."""
    thing = _KEY_SUFFIX.sub("", plain(re.sub(r"(?i)^[a-z]_", "", column)))
    if not thing or _GENERIC_KEY.fullmatch(thing) or thing in loosely(table) or singular(table) in thing:
        return True
    return is_person(table, column) and bool(_ROLE.search(singular(table)) or singular(table).endswith("account"))


@cache
def mentions(column: str, table: str) -> bool:
    """Whether the column is named after the table, as `order` and `last_order_id` are after orders."""
    name = plain(column)
    return name == singular(table) or (
        is_key(column) and _KEY_SUFFIX.sub("", name).endswith((singular(table), loosely(table)))
    )


def is_named_for(column: str, table: str, target: str) -> bool:
    """Whether the column's name suggests that it refers to the target, which is a column of that table."""
    if not _GENERIC_KEY.fullmatch(plain(target)) and plain(column).endswith(plain(target)):
        return True
    return mentions(column, table) and names_own_rows(table, target)


def is_plainly_named_for(column: str, table: str, target: str) -> bool:
    """Whether the name is just that of the target or its table: `customer_id` is, `referring_customer_id` is not."""
    return plain(column) == plain(target) or _KEY_SUFFIX.sub("", plain(column)) == singular(table)


def ends(table: str, column: str) -> bool:
    """Whether the column is named after the last word of the table, as `user_id` is after auth_user."""
    return stem(column) == singular(table.rpartition("_")[2])


def main_column(table: str, key: Sequence[str]) -> str:
    """The column of a key that names the thing itself. The others, such as tenant_id, give its scope."""
    return max(reversed(key), key=lambda column: (names_own_rows(table, column), is_person(table, column)))


def is_part_of_person(table: str, unit: Sequence[str], primary: Sequence[str]) -> bool:
    """Whether a unit seems to name a person only together with the rest of the table's primary key.

    That is so for `id` in users(tenant_id, id). It is not so for `user_id` in orders(user_id, order_no) or for `id` in
    users(id, valid_from), where the whole key would make several people of one.
    """
    rest = [column for column in primary if column not in unit]
    return (
        set(unit) < set(primary)
        and any(names_own_rows(table, column) for column in unit)
        and not any(names_own_rows(table, column) and not is_person(table, column) for column in rest)
        and all((is_key(column) or "tenant" in column) and not _VERSION.search(column) for column in rest)
    )
