"""What the owner allows a request to take."""

from dataclasses import dataclass

MAX_BODY = 512 * 1024
BODY_SECONDS = 30
LIGHT_THREADS = 8
"""For checking tokens, and as many again for reading budgets, past answers and the schema."""
LIGHT_REQUESTS = 256
"""How many of either kind one analyst may have under way."""


@dataclass(frozen=True)
class Limits:
    queries: int = 16
    """At once, explanations included."""
    seconds: float = 60
    least_seconds: float = 0
