"""Forked processes that race or die. They start at once, and keep the clock that the test has set."""

import multiprocessing
import os
import signal
import sqlite3
import sys
from itertools import count

from hushql import BudgetExceeded

_FORK = multiprocessing.get_context("fork")
_EXCEEDED = 4


def _started(work, *arguments):
    process = _FORK.Process(target=work, args=arguments)
    process.start()
    return process


def _status(process):
    process.join()
    return process.exitcode


def ended(work):
    """The exit status of a process that does the work."""
    return _status(_started(work))


def killed_at(statement, work):
    """Work that kills its process as it starts the SQL statement of that number."""

    def doomed():
        numbers, connect = count(), sqlite3.connect

        def traced(*arguments, **options):
            connection = connect(*arguments, **options)
            # With so small a cache, pages reach the file before the commit.
            connection.execute("PRAGMA cache_size = 1")
            connection.set_trace_callback(lambda _: next(numbers) == statement and os.kill(os.getpid(), signal.SIGKILL))
            return connection

        sqlite3.connect = traced
        work()

    return doomed


def together(processes, charge):
    """Calls `charge` with each number at once, each in a process. Gives how many were not refused."""
    barrier = _FORK.Barrier(processes)

    def race(number):
        barrier.wait()
        try:
            charge(number)
        except BudgetExceeded:
            sys.exit(_EXCEEDED)

    statuses = list(map(_status, [_started(race, number) for number in range(processes)]))
    assert set(statuses) <= {0, _EXCEEDED}
    return statuses.count(0)
