"""The limits on the size, number and running time of requests."""

from dataclasses import dataclass

MAX_BODY = 512 * 1024
BODY_SECONDS = 30
LIGHT_THREADS = 8
"""The number of threads that check tokens. As many again read budgets, past answers and the schema."""
LIGHT_REQUESTS = 256
"""How many token checks one analyst may have under way, and how many such reads."""
LOGGED_REFUSALS = 120
"""How many of one analyst's refusals are written to the owner's log in a minute."""

# The rest are for PostgreSQL's protocol.
MAX_OPENING = 10 * 1024
"""The size of a message from a client that has not signed in."""
MAX_ARRIVING = 128
"""How many connections may be signing in at once."""
MAX_CONNECTIONS = 64
"""For each analyst."""
MAX_STATEMENTS = 100
"""In one message."""
MAX_PARAMETERS = 10_000
MAX_PREPARED = 1_000
MAX_PORTALS = 32
MAX_KEPT = 8 * 2**20
"""The text and values of a connection's prepared statements, and as much again for its portals."""
MAX_UNFETCHED = 1_000_000
"""While a connection's unfinished portals hold more cells than this, it can run no other query."""
MAX_SETTINGS = 100
MAX_SETTING = 1_000
SEND_SECONDS = 300
BUSY_SECONDS = 60
CATALOG_SECONDS = 20


@dataclass(frozen=True)
class Limits:
    queries: int = 16
    """How many queries and explanations may run at once."""
    seconds: float = 60
    least_seconds: float = 0
