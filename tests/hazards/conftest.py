import pytest

from tests.hazards.world import World


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    made = World(tmp_path_factory)
    yield made
    made.close()


@pytest.fixture(scope="session")
def db(world):
    return world.ordinary
