import random

import pytest

from tests.properties import world
from tests.support import database


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """hushql and plain DuckDB over the same forty people."""
    rng, folder = random.Random(5), tmp_path_factory.mktemp("shop")
    rows = world.merged(world.ordinary(rng), *(world.person(rng, who, rng.randrange(5)) for who in range(20, 50)))
    policy = world.POLICY.format(age="", orders="", status="", items="", product="", visits="")
    with database.connect(folder, policy, world.tables(rows, rng)) as db, database.plain(folder) as plain:
        yield db, plain
