import pytest

from tests.planner import shop
from tests.support import database


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("shop")


@pytest.fixture(scope="session")
def store(folder):
    with database.connect(folder, shop.POLICY, shop.tables(), delta="0.9") as db:
        yield db


@pytest.fixture(scope="session")
def plain(store, folder):
    with database.plain(folder) as connection:
        yield connection


@pytest.fixture(scope="session")
def with_odd(tmp_path_factory):
    with database.connect(tmp_path_factory.mktemp("odd"), shop.POLICY, shop.tables(odd=30), delta="0.9") as db:
        yield db
