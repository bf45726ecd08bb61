from itertools import groupby

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--slice", type=int, default=1, metavar="N", help="run every Nth test of each file")


def pytest_collection_modifyitems(config, items):
    files = groupby(items, lambda item: item.path)
    items[:] = [item for _, tests in files for item in list(tests)[:: config.getoption("slice")]]


def pytest_runtest_setup(item):
    """ECOS is optional, so a test that has it as a parameter skips without it."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    if any(isinstance(value, str) and value.startswith("ECOS") for value in parameters):
        pytest.importorskip("ecos")
