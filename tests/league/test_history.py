from sparring.league.history import History
from sparring.league.settings import LeagueSettings


def test_the_window_stays_bounded_and_covers_the_runs_later_part():
    history = History(LeagueSettings(past_window=8, past_growth=0.1))
    for steps in range(0, 1_000_000, 100):
        if history.is_due(steps):
            history.add(steps, steps)
    assert len(history.members) == 8
    assert 1e6 / 1.1**8 < min(history.members) < 1e6 / 1.1**7
