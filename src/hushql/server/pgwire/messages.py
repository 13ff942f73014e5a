"""The messages of version 3.0 of the protocol. A client's must fill their stated length exactly."""

import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from hushql.display.text import inert_lines
from hushql.server.pgwire.problems import NOT_SUPPORTED, PROTOCOL_VIOLATION, Fatal

_T = TypeVar("_T")
_MAX_NAME = 255
_CANCEL, _TLS, _GSS = 80877102, 80877103, 80877104
TEXT, BINARY = 0, 1


@dataclass(frozen=True)
class Startup:
    minor_version: int
    parameters: dict[str, str]


@dataclass(frozen=True)
class Encrypt:
    is_tls: bool


@dataclass(frozen=True)
class Cancel:
    key: bytes


@dataclass(frozen=True)
class Password:
    text: str


@dataclass(frozen=True)
class Query:
    text: str


@dataclass(frozen=True)
class Parse:
    name: str
    text: str
    oids: list[int]


@dataclass(frozen=True)
class Bind:
    portal: str
    statement: str
    formats: list[int]
    values: list[bytes | None]
    result_formats: list[int]


@dataclass(frozen=True)
class Describe:
    is_portal: bool
    name: str


@dataclass(frozen=True)
class Execute:
    portal: str
    most_rows: int


@dataclass(frozen=True)
class Close:
    is_portal: bool
    name: str


class Sync:
    pass


class Flush:
    pass


class Terminate:
    pass


Message = Password | Query | Parse | Bind | Describe | Execute | Close | Sync | Flush | Terminate


def malformed(what: str) -> Fatal:
    return Fatal(PROTOCOL_VIOLATION, f"The message is malformed: {what}.", "Use a client for PostgreSQL.")


class Reader:
    """Takes values from the front of some bytes. It only moves forward, and raises rather than pass their end."""

    def __init__(self, data: bytes) -> None:
        self._data, self._place = data, 0

    def take(self, count: int) -> bytes:
        if not 0 <= count <= len(self._data) - self._place:
            raise malformed("it is shorter than its contents")
        self._place += count
        return self._data[self._place - count : self._place]

    def integer(self, size: int = 4, signed: bool = True) -> int:
        return int.from_bytes(self.take(size), signed=signed)

    def text(self) -> str:
        """Bytes that are not UTF-8 become lone surrogates, which the binder refuses."""
        text = self.take(self._data.find(0, self._place) - self._place)
        self._place += 1
        return text.decode(errors="surrogateescape")

    def name(self) -> str:
        if len(name := self.text()) > _MAX_NAME:
            raise malformed(f"a name is past the limit of {_MAX_NAME} characters")
        return name

    def value(self) -> bytes | None:
        return None if (size := self.integer()) == -1 else self.take(size)

    def format(self) -> int:
        if (code := self.integer(2)) not in (TEXT, BINARY):
            raise malformed("a format is neither text nor binary")
        return code

    def is_portal(self) -> bool:
        if (kind := self.take(1)) not in b"SP":
            raise malformed("it names neither a statement nor a portal")
        return kind == b"P"

    def counted(self, item: Callable[[], _T]) -> list[_T]:
        return [item() for _ in range(self.integer(2, signed=False))]

    def ending_with(self, whole: _T) -> _T:
        if self._place != len(self._data):
            raise malformed("it is longer than its contents")
        return whole


_READERS: dict[bytes, Callable[[Reader], Message]] = {
    b"p": lambda r: Password(r.text()),
    b"Q": lambda r: Query(r.text()),
    b"P": lambda r: Parse(r.name(), r.text(), r.counted(r.integer)),
    b"B": lambda r: Bind(r.name(), r.name(), r.counted(r.format), r.counted(r.value), r.counted(r.format)),
    b"D": lambda r: Describe(r.is_portal(), r.name()),
    b"E": lambda r: Execute(r.name(), r.integer()),
    b"C": lambda r: Close(r.is_portal(), r.name()),
    b"S": lambda _: Sync(),
    b"H": lambda _: Flush(),
    b"X": lambda _: Terminate(),
}


def read_message(kind: bytes, body: bytes) -> Message:
    if kind not in _READERS:
        raise malformed(f"its type {kind!r} is not one that hushql takes")
    reader = Reader(body)
    return reader.ending_with(_READERS[kind](reader))


def read_opening(body: bytes) -> Startup | Encrypt | Cancel:
    """Reads a connection's first message, which has no type."""
    reader = Reader(body)
    if (code := reader.integer()) == _CANCEL:
        return reader.ending_with(Cancel(reader.take(8)))
    if code in (_TLS, _GSS):
        return reader.ending_with(Encrypt(code == _TLS))
    if code >> 16 != 3:
        raise Fatal(NOT_SUPPORTED, "hushql speaks only version 3 of PostgreSQL's protocol.")
    return reader.ending_with(Startup(code & 0xFFFF, {name: reader.text() for name in iter(reader.name, "")}))


def encoded(text: str) -> bytes:
    """PostgreSQL's text cannot hold a NUL, and clients would take it for the end."""
    return text.replace("\0", "\ufffd").encode(errors="replace")


def _message(kind: bytes, *parts: bytes | str) -> bytes:
    body = b"".join(encoded(each) + b"\0" if isinstance(each, str) else each for each in parts)
    return kind + (len(body) + 4).to_bytes(4) + body


ASK_PASSWORD, SIGNED_IN = _message(b"R", (3).to_bytes(4)), _message(b"R", bytes(4))
PARSED, BOUND, CLOSED, NO_DATA, SUSPENDED, EMPTY = (_message(bytes([each])) for each in b"123nsI")


def older_version(unknown_options: Sequence[str]) -> bytes:
    return _message(b"v", struct.pack("!ii", 3 << 16, len(unknown_options)), *unknown_options)


def cancel_key(key: bytes) -> bytes:
    return _message(b"K", key)


def setting(name: str, value: str) -> bytes:
    return _message(b"S", name, value)


def ready(in_transaction: bool) -> bytes:
    return _message(b"Z", b"T" if in_transaction else b"I")


def complete(tag: str) -> bytes:
    return _message(b"C", tag)


def parameter_description(oids: Sequence[int]) -> bytes:
    return _message(b"t", struct.pack(f"!H{len(oids)}i", len(oids), *oids))


def row_description(columns: Sequence[tuple[str, int, int, int]]) -> bytes:
    """Takes each column's name, its type's number and size, and its format."""
    parts: list[bytes | str] = [len(columns).to_bytes(2)]
    for name, oid, size, form in columns:
        parts += [name, struct.pack("!ihihih", 0, 0, oid, size, -1, form)]
    return _message(b"T", *parts)


def sized(value: bytes | None) -> bytes:
    return b"\xff" * 4 if value is None else len(value).to_bytes(4) + value


def data_row(cells: Sequence[bytes | None]) -> bytes:
    return _message(b"D", len(cells).to_bytes(2), *map(sized, cells))


def report(severity: str, fields: Mapping[str, str]) -> bytes:
    """An error or a notice. A terminal will show it, so nothing in it can steer one."""
    parts = (letter + inert_lines(text) for letter, text in {"S": severity, "V": severity, **fields}.items() if text)
    return _message(b"E" if severity in ("ERROR", "FATAL") else b"N", *parts, b"\0")
