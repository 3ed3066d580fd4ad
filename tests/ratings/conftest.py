import numpy as np
import pytest

from sparring.ratings import Results


@pytest.fixture
def random():
    return np.random.default_rng(7)


@pytest.fixture
def play(random):
    """Games among players of known Elo, named by number: `games` random pairings, or the given ones."""

    def play(elo, games=0, pairings=None, seat=0.0, drawishness=0.0):
        elo = np.asarray(elo, dtype=float)
        if pairings is None:
            first = random.integers(len(elo), size=games)
            pairings = first, (first + random.integers(1, len(elo), size=games)) % len(elo)
        first, second = pairings
        expected = 1 / (1 + 10 ** ((elo[second] - elo[first] - seat) / 400))
        half_draw = drawishness * np.minimum(expected, 1 - expected)
        luck = random.random(len(first))
        score = 0.5 * (luck < expected - half_draw) + 0.5 * (luck < expected + half_draw)
        return Results(tuple(map(str, range(len(elo)))), first, second, score)

    return play


@pytest.fixture
def chain():
    """Pairings in which each player meets only the next, equally often from each seat."""

    def chain(players, games):
        lower, swap = np.repeat(np.arange(players - 1), games), np.arange((players - 1) * games) % 2
        return lower + swap, lower + 1 - swap

    return chain
