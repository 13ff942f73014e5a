"""The property tests run in seeded batches of 25 cases. `--batches 0:800` runs 20,000 of each."""

import gc

import pytest

from benchmarks.data import generate_tpch


def pytest_addoption(parser):
    parser.addoption("--batches", default="0:3", help="the range of seeds for the property tests, as FIRST:END")


def pytest_generate_tests(metafunc):
    if "batch" in metafunc.fixturenames:
        metafunc.parametrize("batch", range(*map(int, metafunc.config.getoption("batches").split(":"))))


def pytest_collection_finish():
    """Otherwise each full collection of garbage would walk all that has been imported."""
    gc.freeze()


@pytest.fixture(scope="session")
def small_tpch(tmp_path_factory):
    return generate_tpch(0.05, tmp_path_factory.mktemp("tpch") / "data")
