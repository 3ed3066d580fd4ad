import numpy as np

from sparring.league.history import History
from sparring.league.settings import LeagueSettings


def test_the_window_stays_bounded_covers_the_runs_later_part_and_is_drawn_evenly():
    history = History(LeagueSettings(past_window=8, past_growth=0.1))
    for steps in range(0, 1_000_000, 100):
        if history.is_due(steps):
            history.add(steps, steps)
    generator = np.random.default_rng(0)
    drawn, counts = np.unique([history.draw(generator) for _ in range(8000)], return_counts=True)
    assert drawn.tolist() == list(history.members)
    assert 1e6 / 1.1**8 < drawn[0] < 1e6 / 1.1**7
    assert (abs(counts - 1000) < 120).all()
