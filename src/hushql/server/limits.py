"""What the owner allows a request to take."""

from dataclasses import dataclass

MAX_BODY = 512 * 1024
BODY_SECONDS = 30


@dataclass(frozen=True)
class Limits:
    queries: int = 16
    """At once, explanations included."""
    seconds: float = 60
    least_seconds: float = 0
