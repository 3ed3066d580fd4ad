import numpy as np
import pytest
from held_memory import with_bytes_held

from sparring.ratings import Finishes, fit_ratings, information, variances


def covered(results, elo):
    ratings = fit_ratings(results)
    return np.abs(ratings.elo - (elo - elo.mean())) < 1.96 * ratings.error


@pytest.mark.parametrize("drawishness", [0, 0.7])
def test_intervals_cover_the_truth_95_percent_of_the_time(play, random, drawishness):
    fields = random.normal(0, 150, (80, 25))
    hits = [covered(play(elo, 1500, seat=40, drawishness=drawishness), elo) for elo in fields]
    assert 0.93 < np.mean(hits) < 0.97


@pytest.mark.parametrize("only_the_winner_counts", [False, True])
def test_intervals_from_finishing_orders_allow_for_the_luck_shared_in_a_game(random, only_the_winner_counts):
    hits = []
    for elo in random.normal(0, 0 if only_the_winner_counts else 150, (100, 15)):
        players = random.random((200, 15)).argsort(axis=1)[:, :5]
        places = -(elo[players] * np.log(10) / 400 + random.gumbel(size=players.shape))
        if only_the_winner_counts:
            places = 1.0 * (places > places.min(axis=1, keepdims=True))
        hits.append(covered(Finishes(tuple(map(str, range(15))), players, places), elo))
    assert 0.93 < np.mean(hits) < 0.97


def fit_with_limits(monkeypatch, results, anchor, always_factor, max_factor):
    for module in (information, variances):
        monkeypatch.setattr(module, "ALWAYS_FACTOR_PLAYERS", always_factor)
        monkeypatch.setattr(module, "MAX_FACTOR_PLAYERS", max_factor)
    return fit_ratings(results, anchor=anchor)


@pytest.mark.parametrize("anchor", [None, "5"])
def test_series_for_a_well_mixed_field_matches_the_exact_errors(monkeypatch, play, random, anchor):
    results = play(random.normal(0, 150, 400), 150_000, seat=30, drawishness=0.3)
    quick, exact = (
        fit_ratings(results, anchor=anchor),
        fit_with_limits(monkeypatch, results, anchor, 400, 400),
    )
    assert quick.approximate and not exact.approximate
    assert quick.error == pytest.approx(exact.error, rel=1e-3)


def test_series_is_not_used_for_two_crowds_that_hardly_met(play, random):
    crowd = play(np.zeros(300), 100_000)
    first, second = (
        np.concatenate([side, side + 300, [end]]) for side, end in ((crowd.first, 0), (crowd.second, 300))
    )
    ratings = fit_ratings(play(np.zeros(600), pairings=(first, second)))
    assert not ratings.approximate
    assert ratings.error.min() > 100


@pytest.mark.parametrize("anchor", [None, "5"])
@pytest.mark.parametrize("pattern", ["mixed", "chain", "chain too wide for a band", "several groups"])
def test_sampled_errors_are_near_the_exact_ones(monkeypatch, play, chain, pattern, anchor):
    if pattern == "chain too wide for a band":
        monkeypatch.setattr(information, "_MAX_BAND_CELLS", 0)
    games = {"mixed": 3000, "several groups": 400}.get(pattern)
    results = play(np.zeros(300), games) if games else play(np.zeros(300), pairings=chain(300, 20))
    exact = fit_with_limits(monkeypatch, results, anchor, 300, 300)
    sampled = fit_with_limits(monkeypatch, results, anchor, 10, 10)
    assert sampled.approximate
    assert sampled.elo == pytest.approx(exact.elo, abs=0.01)
    assert sampled.error == pytest.approx(
        exact.error, rel=0.02 if (pattern, anchor) == ("mixed", None) else 0.15
    )


def test_ratings_of_a_long_chain_hold_no_square_matrix_and_still_compare(play, chain):
    results = play(np.zeros(800), pairings=chain(800, 20))
    ratings, held = with_bytes_held(lambda: fit_ratings(results, anchor="0"))
    assert held < 800 * 800
    assert ratings.compare("799", "0").high == pytest.approx(ratings["799"].high, rel=1e-3)


def test_ladder_too_tall_for_floating_point_odds_is_still_rated(play, chain):
    ratings = fit_ratings(play(np.arange(2500) * 200, pairings=chain(2500, 100)), anchor="0")
    assert ratings["2499"].elo == pytest.approx(2499 * 200, rel=0.02)
