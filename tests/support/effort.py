"""How hard the seeded tests try."""

import os

THOROUGH = bool(os.environ.get("HUSHQL_THOROUGH"))
"""Set the variable for the long run, after changing how operators are rendered or upgrading DuckDB."""
