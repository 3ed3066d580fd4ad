import pytest

from sparring.league.history import History
from sparring.league.settings import LeagueSettings


def test_the_window_stays_bounded_and_covers_the_runs_later_part():
    history = History(LeagueSettings(past_window=8, past_growth=0.1))
    for steps in range(0, 1_000_000, 100):
        if history.is_due(steps):
            history.add(steps, steps)
    assert len(history.members) == 8
    assert 1e6 / 1.1**8 < min(history.members) < 1e6 / 1.1**7


def test_handicaps_span_their_ranges_and_stay_with_their_member():
    settings = LeagueSettings(past_temperature=9, past_frame_skips=[2, 5])
    temperatures, skips = zip(*map(History(settings).handicap, range(4000)), strict=True)
    assert 1 <= min(temperatures) < 1.1 < 8 < max(temperatures) <= 9
    assert 2.6 < sorted(temperatures)[2000] < 3.4
    assert set(skips) == {2, 5}
    assert History(settings).handicap(7) == (temperatures[7], skips[7])
    assert History(LeagueSettings()).handicap(7) == (1, None)


@pytest.mark.parametrize(("text", "skips"), [("2,3", [2, 3]), ("[2, 3]", [2, 3]), (4, [4]), ("", [])])
def test_frame_skips_can_be_given_as_on_a_command_line(text, skips):
    assert LeagueSettings(past_frame_skips=text).past_frame_skips == skips
