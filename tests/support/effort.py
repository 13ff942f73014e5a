"""How hard the tests try."""

import os

import pytest

THOROUGH = bool(os.environ.get("HUSHQL_THOROUGH"))
"""Set the variable for the long run, after changing how operators are rendered or upgrading an engine."""


def require(present, reason):
    if not present:
        (pytest.fail if os.environ.get("HUSHQL_EVERY_SUITE") else pytest.skip)(reason)
