"""Detects accidental damage to the ledger. It does not detect forgery, since the owner is trusted."""

import sqlite3
import zlib

CHECKED = "id, time, epsilon, delta, epsilon_spent, delta_spent"
"""The columns of a charge that its checksum covers."""


class Damage(Exception):
    """The ledger's contents are wrong. Raise it inside a `transaction`, which turns it into a `DataError`."""


def checksum(*fields: object) -> int:
    return zlib.crc32(" ".join(map(str, fields)).encode())


def verify_checksum(crc: int, *fields: object) -> None:
    if crc != checksum(*fields):
        raise Damage("a row does not match its checksum")


def check_pages(connection: sqlite3.Connection) -> None:
    """Has SQLite check every page of the file, and raises `Damage` if one is corrupt."""
    if connection.execute("PRAGMA quick_check(1)").fetchall() != [("ok",)]:
        raise Damage("its pages are corrupt")
