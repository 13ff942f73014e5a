"""Bad messages end only their own connection, and every length and count has a limit."""

import random
import socket
import struct
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import pytest

from hushql.answer import size
from hushql.core.ledger.analysts import Analysts
from hushql.errors import Error
from hushql.server import limits
from hushql.server.pgwire import port
from hushql.server.pgwire.commands import read_statements
from hushql.server.pgwire.messages import BINARY, read_message, read_opening
from hushql.server.pgwire.values import TYPES, cell, oid_of, parameter_text
from tests.server.pgwire.conftest import BY_TOWN, EXACTLY

psycopg = pytest.importorskip("psycopg")


def message(kind, *parts):
    body = b"".join(each.encode() + b"\0" if isinstance(each, str) else each for each in parts)
    return kind + struct.pack("!i", len(body) + 4) + body


def startup(user, version=3 << 16):
    return message(b"", struct.pack("!i", version), "user", user, "database", "hushql", "")


def parse(sql, name="", oids=()):
    return message(b"P", name, sql, struct.pack(f"!H{len(oids)}i", len(oids), *oids))


def bind(*values, name="", statement="", form=0, results=()):
    sized = (struct.pack("!i", len(each)) + each for each in values)
    formats = struct.pack(f"!H{len(results)}h", len(results), *results)
    return message(b"B", name, statement, struct.pack("!hhH", 1, form, len(values)), *sized, formats)


def execute(rows=0):
    return message(b"E", "", struct.pack("!i", rows))


SYNC, DESCRIBE = message(b"S"), message(b"D", b"P", "")
SOUND = [
    *(parse("SELECT n + $1 FROM days", oids=[23]), bind(b"\0\0\0\1", form=1), message(b"D", b"S", ""), DESCRIBE),
    *(execute(1), message(b"C", b"P", ""), SYNC, message(b"Q", "BEGIN; SET a = E'b'; /* c */ SHOW a; SELECT $$d$$")),
]
_WORDS = "set reset show fetch declare cursor for close to = , ; all local e' ' \" $$ $1 /* */ -- a 1 é ٣"


class Raw:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=120)
        self.file = self.socket.makefile("rb")

    def send(self, *messages):
        """Gives the replies' types until the server is ready or has closed, with the code of each error."""
        self.socket.sendall(b"".join(messages))
        replies = []
        with suppress(ConnectionResetError):
            while replies[-1:] != ["Z"] and (head := self.file.read(5)):
                body = self.file.read(int.from_bytes(head[1:]) - 4)
                replies.append(body.partition(b"\0C")[2][:5].decode() if head[:1] == b"E" else chr(head[0]))
        return [each for each in replies if each not in "SN"]

    def close(self):
        self.file.close()
        self.socket.close()


@contextmanager
def signed_in(analyst):
    with closing(Raw(analyst.port)) as raw:
        assert raw.send(startup(analyst.name), message(b"p", analyst.token)) == ["R", "R", "K", "Z"]
        yield raw


def mangled(data, pick):
    data = bytearray(data)
    for _ in range(pick.randint(1, 3)):
        start = pick.randrange(len(data) + 1)
        new = pick.choice([b"", b"\0", b"\xff\xff", b"\xff\xff\xff\xf0", b"\x7f\xff\xff\xff", pick.randbytes(2), b"'"])
        data[start : start + pick.choice([0, 1, len(new)])] = new
    return bytes(data)


def test_the_readers_raise_only_their_own_errors():
    pick, accepted = random.Random(0), 0
    values = {"numeric": Decimal("-12345.678"), "text[]": ["a", None], "bigint[]": [1, 2], "interval": timedelta(1)}
    words = [*_WORDS.split(), "\n"]
    for _ in range(3000):
        sound, (kind, value), other = pick.choice(SOUND), pick.choice(list(values.items())), pick.choice(TYPES)
        for read, arguments in (
            (read_message, (sound[:1], mangled(sound[5:], pick))),
            (read_opening, (mangled(startup("ann")[4:], pick),)),
            (parameter_text, (mangled(cell(value, kind, BINARY), pick), oid_of(kind), BINARY)),
            (parameter_text, (pick.randbytes(max(other.size, 0) or 10), other.oid, BINARY)),
            (read_statements, (" ".join(pick.choices(words, k=pick.randint(1, 7))),)),
        ):
            with suppress(Error):
                accepted += read(*arguments) is not None
    assert 3000 < accepted < 12_000


def test_mangled_conversations_end_only_themselves(ann, caplog):
    pick = random.Random(1)
    with ann.connect() as bystander:
        for _ in range(40):
            with signed_in(ann) as raw, suppress(ConnectionError):
                sent = [each if pick.random() < 0.7 else message(each[:1], mangled(each[5:], pick)) for each in SOUND]
                raw.socket.sendall(b"".join([*sent, pick.randbytes(pick.randrange(9))]))
                raw.socket.shutdown(socket.SHUT_WR)
                assert b"CXX000" not in raw.file.read()
        assert bystander.execute("SELECT 7 / 2").fetchone() == (3,)
    assert (caplog.records, ann.charges) == ([], [])


@pytest.mark.parametrize(
    ("sent", "code"),
    [
        (b"Q" + struct.pack("!i", limits.MAX_BODY + 5), "54000"),
        (b"Q\xff\xff\xff\xff", "54000"),
        (b"Q\0\0\0\3", "08P01"),
        (message(b"Q", b"SELECT 1"), "08P01"),
        (message(b"Q", "SELECT 1", "more"), "08P01"),
        (message(b"F", bytes(10)), "08P01"),
        (message(b"B", "", "", struct.pack("!hhih", 0, 1, -8, 0)), "08P01"),
        (message(b"B", "", "", struct.pack("!hH", 0, 65535)), "08P01"),
        (parse("SELECT 1", "n" * 256), "08P01"),
        (message(b"p", "again"), "08P01"),
    ],
)
def test_a_malformed_or_oversized_message_ends_its_connection(ann, sent, code):
    with signed_in(ann) as raw:
        assert raw.send(sent) == [code]


def test_signing_in(site, ann):
    tls, other = struct.pack("!ii", 8, 80877103), site.add()
    for sent, replies in [
        ([b"GET / HTTP/1.1\r\n\r\n"], ["54000"]),
        ([startup(ann.name, 2 << 16)], ["0A000"]),
        ([startup(ann.name), message(b"p", "wrong")], ["R", "28P01"]),
        ([startup(ann.name), message(b"p", other.token)], ["R", "28P01"]),
        ([startup(ann.name), message(b"Q", "SELECT 1")], ["R", "08P01"]),
        ([startup(ann.name), b"p" + struct.pack("!i", limits.MAX_OPENING + 5)], ["R", "54000"]),
        ([startup(ann.name, (3 << 16) + 2), message(b"p", ann.token)], ["v", "R", "R", "K", "Z"]),
    ]:
        with closing(Raw(ann.port)) as raw:
            assert raw.send(*sent) == replies
    with closing(Raw(ann.port)) as raw:
        raw.socket.sendall(tls * 3)
        assert raw.file.read().startswith(b"NNNE")
    for wrong, reason in ({"dbname": "postgres"}, "only database"), ({"options": "-c hushql.epsilon=0"}, "at least"):
        with pytest.raises(psycopg.OperationalError, match=reason):
            ann.connect(**wrong)


def test_connections_are_limited_and_strangers_keep_nobody_out(site, ann, monkeypatch):
    monkeypatch.setattr(port, "MAX_CONNECTIONS", 1)
    monkeypatch.setattr(port, "MAX_ARRIVING", 2)
    with closing(Raw(ann.port)) as oldest, closing(Raw(ann.port)), signed_in(ann), signed_in(site.add()):
        assert oldest.send() == []
        with pytest.raises(psycopg.OperationalError, match="which is the limit"):
            ann.connect()


def test_a_revoked_token_gets_no_more_pages_and_keeps_nobody_out(ann, monkeypatch):
    monkeypatch.setattr(port, "MAX_CONNECTIONS", 1)
    with signed_in(ann) as raw:
        assert raw.send(message(b"Q", "BEGIN")) == ["C", "Z"]
        assert raw.send(parse(BY_TOWN), bind(), execute(1), SYNC) == list("12DsZ")
        Analysts(ann.ledger).revoke(ann.name)
        with signed_in(replace(ann, token=Analysts(ann.ledger).add(ann.name, "1e12", 0))):
            assert raw.send(execute(1), SYNC) == ["28P01"]


@pytest.mark.parametrize(("first", "within"), [("days", ""), ("days", "0.1"), ("(SELECT 1) t", "")])
def test_a_huge_exact_answer_is_refused_before_it_is_fetched(ann, first, within, monkeypatch):
    monkeypatch.setattr(size, "MAX_CELLS", 1_000)
    monkeypatch.setattr(size, "MAX_CHARACTERS", 100)
    pairs = f"FROM {first}, generate_series(1, 100) a, generate_series(1, 100) b"
    with ann.connect() as db:
        db.execute(f"SET hushql.within = '{within}'")
        assert len(db.execute(f"SELECT a, b {pairs} LIMIT 500").fetchall()) == 500
        for sql in (f"SELECT a, b {pairs} LIMIT 501", f"SELECT 'text' || a {pairs} LIMIT 21"):
            with pytest.raises(psycopg.errors.ProgramLimitExceeded):
                db.execute(sql)


def test_a_long_list_of_parameters(ann):
    with ann.connect() as db:
        assert db.execute(f"SELECT n FROM days WHERE n IN ({', '.join(['%b'] * 1000)})", range(3, 1003)).fetchall() == [
            (7,)
        ]


def test_what_a_connection_keeps_is_limited(ann):
    with signed_in(ann) as raw:
        portals = (bind(name=f"p{each}") for each in range(limits.MAX_PORTALS + 1))
        assert raw.send(parse("SELECT 1"), *portals, SYNC)[-3:] == ["2", "54000", "Z"]
        wide = parse("SELECT " + ", ".join(["generate_series"] * 101) + " FROM generate_series(1, 10000)")
        assert raw.send(wide, bind(), execute(1), parse("SELECT 1"), bind(name="b"), message(b"Q", "SELECT 1")) == [
            *"12Ds12",
            *("54000", "Z"),
        ]
        large = (parse("SELECT 1" + " " * 500_000, f"s{each}") for each in range(17))
        assert raw.send(*large, SYNC) == ["1"] * 16 + ["54000", "Z"]
        for sql in ("BEGIN;" * 101, "SELECT $10001", f"SET a = '{'b' * 1001}'"):
            assert raw.send(message(b"Q", sql)) == ["54000", "Z"]
        assert raw.send(message(b"Q", "".join(f"SET a{each} = 1;" for each in range(100))))[-2:] == ["C", "Z"]
        assert raw.send(message(b"Q", "SET b = 1")) == ["54000", "Z"]


def test_a_portal_is_charged_once_and_only_when_it_is_executed(ann):
    with signed_in(ann) as raw:
        assert raw.send(message(b"Q", "SET hushql.reuse = off;;"), message(b"H")) == ["C", "Z"]
        assert raw.send(parse(BY_TOWN), message(b"D", b"S", ""), bind(), DESCRIBE, SYNC) == list("1tT2TZ")
        assert raw.send(bind(results=[0, 1, 0]), execute(), execute(), SYNC) == ["2", "08P01", "Z"]
        assert raw.send(bind(b"1"), execute(), SYNC) == ["08P01", "Z"]
        assert ann.charges == []
        assert raw.send(bind(), execute(1), DESCRIBE, execute(1), execute(1), execute(), SYNC) == list("2DsTDsCCZ")
        assert raw.send(execute(), SYNC) == ["34000", "Z"]
        assert raw.send(message(b"Q", " -- nothing")) == ["I", "Z"]
    assert ann.charges == [EXACTLY]


@pytest.mark.parametrize("mark", ["%t", "%b"])
def test_values_come_back_as_they_were_sent(ann, mark):
    values = [
        *(None, True, -32768, 2**31, -(2**63), 10**30, 0.1, -1e300, 5e-324, "", "é\U0001f600"),
        *map(Decimal, ("0", "0.00", "-0.00012", "10000", "12345678.9", "99999999999999999999999.00000000000001")),
        *(date(1, 1, 1), date(9999, 12, 31), datetime(1999, 12, 31, 23, 59, 59, 999990), time(0, 0, 1, 500)),
        *(timedelta(0), timedelta(days=1), timedelta(days=-2, microseconds=1), timedelta(hours=100)),
    ]
    with ann.connect() as db:
        found = db.execute(f"SELECT {', '.join([mark] * len(values))}", values, binary=mark == "%b").fetchone()
    assert list(found) == values
