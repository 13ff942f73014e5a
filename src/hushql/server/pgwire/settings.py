"""A connection's settings. Only `hushql.…` and `search_path` do anything. The others are kept for clients to read."""

import re
from collections.abc import Callable, Mapping
from importlib.metadata import version

from hushql.errors import suggestion
from hushql.planner.strategies import MECHANISMS
from hushql.policy.amounts import read_delta, read_epsilon
from hushql.server.limits import MAX_SETTING, MAX_SETTINGS
from hushql.server.pgwire.problems import BAD_VALUE, NOT_SUPPORTED, PAST_LIMIT, Problem
from hushql.within.target import read_within

_ON, _OFF = ("on", "true", "yes", "1", "t", "y"), ("off", "false", "no", "0", "f", "n")
_REPORTED = (
    *("application_name", "client_encoding", "DateStyle", "integer_datetimes", "IntervalStyle", "is_superuser"),
    *("server_encoding", "server_version", "session_authorization", "standard_conforming_strings", "TimeZone"),
)
_FIXED = {
    "client_encoding": "UTF8",
    "datestyle": "ISO, MDY",
    "integer_datetimes": "on",
    "intervalstyle": "postgres",
    "is_superuser": "off",
    "lc_collate": "C",
    "lc_ctype": "C",
    "max_identifier_length": "63",
    "max_index_keys": "32",
    "role": "none",
    "server_encoding": "UTF8",
    "server_version": f"15.0 (hushql {version('hushql')})",
    "server_version_num": "150000",
    "standard_conforming_strings": "on",
    "transaction_read_only": "on",
}
_ALSO_TAKEN = {
    "client_encoding": "utf-?8|unicode|sql_ascii",
    "datestyle": "iso.*",
    "standard_conforming_strings": "true",
}
"""Other spellings of a fixed value."""
_DEFAULTS = {
    "hushql.epsilon": "",
    "hushql.delta": "0",
    "hushql.within": "",
    "hushql.mechanism": "auto",
    "hushql.intervals": "off",
    "hushql.raw": "off",
    "hushql.reuse": "on",
    "application_name": "",
    "bytea_output": "hex",
    "client_min_messages": "notice",
    "default_transaction_isolation": "read committed",
    "default_transaction_read_only": "off",
    "extra_float_digits": "1",
    "idle_in_transaction_session_timeout": "0",
    "jit": "off",
    "lock_timeout": "0",
    "search_path": '"$user", public',
    "statement_timeout": "0",
    "transaction_isolation": "read committed",
}
_CHECKS: dict[str, Callable[[str], object]] = {
    "hushql.epsilon": lambda text: text and read_epsilon(text, "hushql.epsilon"),
    "hushql.delta": lambda text: read_delta(text, allowed=read_epsilon(1)),
    "hushql.within": lambda text: text and read_within(text),
}


class Settings:
    def __init__(self, analyst: str, time_zone: str, parameters: Mapping[str, str]) -> None:
        """`parameters` are those of the client's first message. What they say of a fixed setting is passed over."""
        self._fixed = _FIXED | {"session_authorization": analyst, "timezone": time_zone}
        self._first: dict[str, str] = {}
        self._lasting: dict[str, str] = {}
        self._local: dict[str, str] = {}
        given = {name: value for name, value in parameters.items() if name not in ("user", "database", "options")}
        for name, value in (_options(parameters.get("options", "")) | given).items():
            if name.lower() not in self._fixed:
                self.set(name.lower(), value, False)
        self._first, self._lasting = self._lasting, {}

    def all(self) -> dict[str, str]:
        return _DEFAULTS | self._first | self._lasting | self._local | self._fixed

    def __getitem__(self, name: str) -> str:
        if name not in (known := self.all()):
            raise _unknown(name)
        return known[name]

    def reported(self) -> dict[str, str]:
        """The settings that a client is told of, at first and whenever they change."""
        known = self.all()
        return {name: known[name.lower()] for name in _REPORTED}

    def schemas(self) -> list[str]:
        return [each.strip(' "') for each in self["search_path"].split(",")]

    def set(self, name: str | None, value: str | None, is_local: bool) -> str | None:
        """No name stands for all, and no value for the first one. Gives a warning if the value is not taken."""
        if name is None:
            self._lasting, self._local = {}, {}
        elif name in self._fixed:
            return None if value is None else self._declined(name, value)
        else:
            value = _checked(name, (_DEFAULTS | self._first).get(name, "") if value is None else value)
            if max(len(name), len(value)) > MAX_SETTING or len(self._lasting | self._local | {name: ""}) > MAX_SETTINGS:
                raise Problem(PAST_LIMIT, f"The limit is {MAX_SETTINGS} settings, of {MAX_SETTING:,} characters each.")
            self._local.pop(name, None)
            (self._local if is_local else self._lasting)[name] = value
        return None

    def end_transaction(self) -> None:
        self._local = {}

    def _declined(self, name: str, value: str) -> str | None:
        own = self._fixed[name]
        if value.lower() == own.lower() or re.fullmatch(_ALSO_TAKEN.get(name, "(?!)"), value.lower()):
            return None
        if name in ("client_encoding", "standard_conforming_strings", "role", "session_authorization"):
            raise Problem(NOT_SUPPORTED, f"{name} is always {own} here.", "Leave it as it is.")
        return f"{name} stays {own}, since hushql cannot change it for one connection."


def _checked(name: str, value: str) -> str:
    if not name.startswith("hushql."):
        # Keeping and ignoring `epsilon` would leave the analyst paying another amount than they think.
        if (meant := "hushql." + re.split("[._]", name)[-1]) in _DEFAULTS:
            raise Problem("42704", f"There is no setting {name[:80]}.", f"Did you mean {meant}?")
        return value
    if name not in _DEFAULTS:
        raise _unknown(name)
    if name in _CHECKS:
        _CHECKS[name](value)
        return value
    allowed = MECHANISMS if name == "hushql.mechanism" else ("on", "off")
    word = "on" if value.lower() in _ON else "off" if value.lower() in _OFF else value.lower()
    if word not in allowed:
        raise Problem(BAD_VALUE, f"{name} cannot be {value[:40]!r}.", f"Use one of {', '.join(allowed)}.")
    return word


def _unknown(name: str) -> Problem:
    return Problem(
        "42704", f"There is no setting {name[:80]}.", suggestion(name[:80], _DEFAULTS, "SHOW ALL lists them.")
    )


def _options(text: str) -> dict[str, str]:
    """Reads `-c name=value` and `--name=value`, in which a backslash protects a space."""
    option = r"\s*+(?:-c\s*+|--)([^\s=]++)=((?:\\.|\S)*+)"
    if not re.fullmatch(rf"(?:{option})*+\s*+", text):
        raise Problem(BAD_VALUE, "The connection's options cannot be read.", "Write them as -c hushql.epsilon=0.1.")
    return {name.replace("-", "_"): re.sub(r"\\(.)", r"\1", value) for name, value in re.findall(option, text)}
