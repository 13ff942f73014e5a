"""Elastic sensitivity as Flex published it. For more than one value it is not private, so no query may use it."""

import math

from hushql.core.request import Request
from hushql.core.sampler import Sampler

FLEX = "flex"
CAUTION = "This is elastic with Flex's own beta, which does not keep its delta on more than one value."


class FlexSampler(Sampler):
    def smoothing(self, request: Request) -> float:
        return float(request.cost.epsilon) / (2 * (math.log(2) + request.cost.log_inverse_delta))
