"""The limits on the size, number and running time of requests."""

from dataclasses import dataclass

MAX_BODY = 512 * 1024
BODY_SECONDS = 30
LIGHT_THREADS = 8
"""The number of threads that check tokens. As many again read budgets, past answers and the schema."""
LIGHT_REQUESTS = 256
"""How many token checks one analyst may have under way, and how many such reads."""


@dataclass(frozen=True)
class Limits:
    queries: int = 16
    """How many queries and explanations may run at once."""
    seconds: float = 60
    least_seconds: float = 0
