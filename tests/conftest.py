import gc
import os
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from forks import Forks
from hypothesis import settings

ROOT = Path(__file__).parent.parent
# These files have few tests, but take about as long as a file with this many more.
FEW_BUT_SLOW = {
    45: ("test_connection", "test_faults", "test_runs_on_ray", "test_strength", "test_match_runner"),
    20: ("test_commands", "test_on_services", "test_storage", "test_techniques"),
    10: ("test_distributed", "test_full_disk", "test_hosted", "test_wheel"),
}

# Compiled games are kept between test runs, apart from the user's own cache.
os.environ["SPARRING_CACHE"] = str(ROOT / ".sparring_cache")
# The runs that tests train or trust are signed here, and not in the user's own data directory.
os.environ["XDG_DATA_HOME"] = str(ROOT / ".sparring_cache" / "data")
# A test of `docker:` bots names an engine with storage of its own; none may reach the user's.
os.environ["SPARRING_CONTAINER_ENGINE"] = str(ROOT / "no-container-engine")
# With no keys at hand, the S3 client would ask the cloud's metadata address for some.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# Tests run side by side, and torch's idle threads would spin on each other's cores.
os.environ["OMP_WAIT_POLICY"] = "passive"
# A full collection walks all of torch and Numba, which takes half a second.
gc.set_threshold(2000, 10, 100)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def cli():
    """Run `sparring` as a user would: `cli("games", "--json").json`. Keywords go to `subprocess.run`."""
    with closing(Forks()) as forks:
        yield forks.run


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


def pytest_addoption(parser):
    parser.addoption("--forbid-skips", action="store_true", help="fail on a skipped test, but for GPU tests")


def pytest_collection_modifyitems(items):
    """Long files first, so that the workers finish together. Size stands for length, but for a few."""
    sizes = Counter(item.path for item in items)
    sizes.update({path: more for more, stems in FEW_BUT_SLOW.items() for path in sizes if path.stem in stems})
    items.sort(key=lambda item: (-sizes[item.path], item.path))


def _forbid_skip(config, report, needs_gpu=False):
    if report.skipped and not needs_gpu and config.getoption("--forbid-skips"):
        report.outcome, report.longrepr = (
            "failed",
            f"Skipped, which --forbid-skips forbids: {report.longrepr}",
        )
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _forbid_skip(item.config, (yield), needs_gpu=item.get_closest_marker("gpu") is not None)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _forbid_skip(collector.config, (yield))
