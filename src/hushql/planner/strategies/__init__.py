"""The ways to bound what one unit adds, one to a file."""

from hushql.planner.strategies.cap import Cap
from hushql.planner.strategies.clip import Clip
from hushql.planner.strategies.elastic import Elastic
from hushql.planner.strategies.pinq import Pinq
from hushql.planner.strategies.strategy import Strategy
from hushql.planner.strategies.wpinq import Wpinq
from hushql.planner.strategies.zero import Zero

CLIP, CAP, ZERO = Clip(), Cap(), Zero()
STRATEGIES: dict[str, Strategy] = {each.name: each for each in (CLIP, CAP, Elastic(), Pinq(), Wpinq(), ZERO)}
AUTO = "auto"
MECHANISMS = (AUTO, *STRATEGIES)
"""What an analyst may give as the `mechanism`."""
