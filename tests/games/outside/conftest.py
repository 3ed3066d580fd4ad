import shlex
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from sparring.games.loading import make_game
from sparring.games.outside import ports

STAND_INS = Path(__file__).with_name("stand_ins")


@pytest.fixture
def command():
    """The command line of a stand-in."""
    return lambda name, *words: shlex.join(map(str, (sys.executable, "-S", STAND_INS / name, *words)))


@pytest.fixture
def load():
    """`make_game`, for a game whose programs are ended after the test."""
    with ExitStack() as stack:
        yield lambda reference, **options: stack.enter_context(make_game(reference, **options))


@pytest.fixture
def started():
    def start(game, size=1):
        batch = game.batch(size)
        batch.reset(np.arange(size), np.arange(size, dtype=np.uint64))
        return batch

    return start


@pytest.fixture
def busy_port(monkeypatch):
    """The first port that sparring picks is taken before its program can listen. Gives the ports picked."""
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        picked, pick = [], ports.free_port

        def free_port():
            picked.append(pick() if picked else stranger.getsockname()[1])
            return picked[-1]

        monkeypatch.setattr(ports, "free_port", free_port)
        yield picked
