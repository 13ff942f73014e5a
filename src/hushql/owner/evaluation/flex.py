"""Elastic sensitivity as Flex published it. For more than one value it is not private, so no query may use it."""

from hushql.core.mechanisms.noise import surprise
from hushql.core.release import Sampler
from hushql.core.request import Request

FLEX = "flex"
CAUTION = "This is elastic with Flex's own beta, which does not keep its delta on more than one value."


class FlexSampler(Sampler):
    def smoothing(self, request: Request) -> float:
        return float(request.epsilon) / (2 * surprise(request.delta / 2))
