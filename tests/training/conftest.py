import pytest

import sparring

# Small enough to train in a moment.
TINY = {
    "cores": 1,
    "network.width": 32,
    "network.depth": 1,
    "search.sims": 8,
    "self_play.games": 64,
    "self_play.round_moves": 4,
    "learn.batch": 128,
    "learn.window": 5000,
    "evaluation.games": 8,
}


@pytest.fixture
def tiny():
    return dict(TINY)


@pytest.fixture
def tiny_flags():
    return [word for key, value in TINY.items() for word in ("--set", f"{key}={value}")]


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """A Connect 4 run, for tests that only read it."""
    run = tmp_path_factory.mktemp("runs") / "connect4"
    sparring.train("connect4", run, steps=4000, seed=3, settings=TINY | {"evaluation.seconds": 0.001})
    return run
