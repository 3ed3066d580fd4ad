import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparring.web.play.ladder import after_game, first_standing, with_opponent

FIELD = {"a": 0.0, "b": 100.0, "c": 300.0, "d": 420.0, "e": 900.0}


def played(scores, field=FIELD):
    standing = first_standing("ann", field)
    for score in scores:
        standing = with_opponent(after_game(standing, field[standing.opponent], score), field)
    return standing


def test_a_newcomer_is_level_with_the_median_agent_and_meets_it():
    assert (played([]).rating, played([]).opponent) == (300, "c")


def test_a_game_moves_the_rating_with_a_k_of_16():
    assert played([1]).rating == 308
    assert played([1, 0]).rating == pytest.approx(308 - 16 / (1 + 10 ** (-8 / 400)))


def test_the_opponent_stays_for_ten_games_and_is_beaten_by_over_half_the_points():
    assert played([1] * 9).opponent == "c"
    assert (played([1, 0] * 5).beaten, played([1, 0] * 5).opponent) == ([], "c")
    won = played([1, 0] * 4 + [1, 0.5])
    assert (won.beaten, won.opponent, won.scores, won.games) == (["c"], "d", [], 10)


def test_losing_leads_down_the_ladder():
    assert played([0] * 20).opponent == "b"


@given(st.dictionaries(st.text(min_size=1), st.floats(-3000, 3000), min_size=1, max_size=6))
def test_winning_every_game_beats_each_agent_once_and_ends_the_ladder(field):
    standing = played([1] * 10 * len(field), field)
    assert sorted(standing.beaten) == sorted(field) and standing.opponent is None
    assert with_opponent(standing, field | {"": 0}).opponent == ""


def test_a_set_against_a_pruned_agent_starts_afresh_and_the_rating_stays():
    before = played([1, 1])
    after = with_opponent(before, {name: elo for name, elo in FIELD.items() if name != "c"})
    assert (after.opponent, after.scores, after.rating) == ("d", [], before.rating)
