"""Connects to PostgreSQL, or says why it cannot."""

from typing import Any, TypeAlias

import psycopg
from psycopg.types.string import StrDumper

from hushql.errors import DataError
from hushql.policy import Source

Connection: TypeAlias = psycopg.Connection[tuple[Any, ...]]

_OLDEST = 15
_CHECK_URL = "Check the url under [source]."
_FULL = (
    "the server, the database or the user has reached its limit of connections. Each running query takes one. "
    "Try again, or raise max_connections or the CONNECTION LIMIT."
)
_NOT_READY = "the server is starting, stopping or recovering. Try again in a moment."
_CERTIFICATE = "the SSL certificates do not match. Check sslmode, sslrootcert, sslcert and the host's name in the url."
_MALFORMED = "the URL is malformed. Write postgresql://user:password@host:5432/database under [source]."
_FAULTS = {
    "too many connections": _FULL,
    "too many clients": _FULL,
    "connection slots are reserved": _FULL,
    "no more connections allowed": _FULL,
    "the database system is": _NOT_READY,
    "not currently accepting connections": "the database does not accept connections. See its ALLOW_CONNECTIONS.",
    "not permitted to log in": "the user may not log in. Give the role LOGIN.",
    "does not support SSL": "the url requires SSL, which the server does not offer. Turn it on, or change sslmode.",
    "SSL required": "the server requires SSL. Put sslmode=require in the url.",
    "password": f"the user or the password is wrong, or the password is missing. {_CHECK_URL}",
    "certificate": _CERTIFICATE,
    "private key file": _CERTIFICATE,
    "pg_hba": "the server does not admit this user from here with this sslmode. Check it against pg_hba.conf.",
    "channel binding": "the url requires channel binding, which needs SSL and SCRAM. Change channel_binding.",
    "SSL error": "the server and this machine could not agree on SSL. Check sslmode and the versions of TLS.",
    "SSL negotiation": f"what answers at that port does not speak PostgreSQL's protocol. {_CHECK_URL}",
    "does not exist": f"the database or the user does not exist. {_CHECK_URL}",
    "no such database": f"the database does not exist. {_CHECK_URL}",
    "permission denied": "the user may not connect to that database. Grant it CONNECT.",
    "resolve host": f"the server cannot be reached, because its host name is not known. {_CHECK_URL}",
    "timeout expired": f"the server cannot be reached within connect_timeout. {_CHECK_URL}",
    "invalid": _MALFORMED,
}
"""By words of the driver's message. The first that is found counts."""


def connected(source: Source) -> Connection:
    """Opens a connection in autocommit mode. No error quotes the URL or the driver, which could show the password."""
    try:
        given = psycopg.conninfo.conninfo_to_dict(source.url)
        settings: dict[str, Any] = {
            "connect_timeout": 10,
            "application_name": "hushql",
            **given,
            "client_encoding": "UTF8",
        }
        connection: Connection = psycopg.connect(**settings, autocommit=True, cursor_factory=psycopg.RawCursor)
    except psycopg.ProgrammingError:
        fault = _MALFORMED
    except psycopg.Error as error:
        known = (fault for words, fault in _FAULTS.items() if words in str(error))
        fault = next(known, f"the server cannot be reached. {_CHECK_URL}")
    else:
        # With its type stated, a parameter that a statement turns out not to need is no error.
        connection.adapters.register_dumper(str, StrDumper)
        info = connection.info
        if info.server_version >= _OLDEST * 10_000 and info.parameter_status("server_encoding") == "UTF8":
            return connection
        connection.close()
        # In another encoding, one row's text could fail to convert.
        fault = f"it must be version {_OLDEST} or newer, and the database's encoding UTF8. {_CHECK_URL}"
    raise DataError(f"Cannot use PostgreSQL: {fault}")
