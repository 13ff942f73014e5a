import pytest

from tests.support import database
from tests.synthesis import shop


@pytest.fixture(scope="package")
def db(tmp_path_factory):
    with database.connect(tmp_path_factory.mktemp("synthesis"), shop.POLICY, shop.tables(3_000)) as opened:
        yield opened
