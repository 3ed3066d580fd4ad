from collections import Counter
from itertools import permutations

import numpy as np
import pytest

from sparring.errors import InputError
from sparring.ratings import Results, find_best, fit_ratings, next_pairings
from sparring.ratings.best import decisive_z_squared


def expected_round_robin(elo, games):
    """Every pairing scores just what the ratings predict."""
    rows = []
    for a, b in permutations(elo, 2):
        wins = round(games / (1 + 10 ** ((elo[b] - elo[a]) / 400)))
        rows += [(a, b, 1)] * wins + [(a, b, 0)] * (games - wins)
    return fit_ratings(Results.of(rows))


def test_clear_leader_is_the_best():
    assert find_best(expected_round_robin({"b": 0, "a": 200, "c": 0}, 50)).best == "a"


def test_close_rivals_stay_tied_and_the_rest_drop_out():
    ratings = expected_round_robin({"c": -300, "b": 0, "a": 20}, 50)
    verdict = find_best(ratings)
    assert (verdict.best, verdict.tied) == (None, ("a", "b"))
    assert find_best(ratings, among=["c", "b"]).best == "b"


def test_player_who_has_not_met_the_leader_s_group_is_still_tied():
    ratings = fit_ratings(Results.of([("a", "b", 1), ("b", "a", 0)] * 100, names=["new"]))
    assert find_best(ratings).tied == ("a", "new")


def test_confidence_must_be_a_fraction():
    with pytest.raises(InputError, match="confidence"):
        find_best(expected_round_robin({"a": 0, "b": 0}, 2), 95)


def test_looking_after_every_game_keeps_false_verdicts_within_the_confidence(random):
    games, elo_per_game = np.arange(1, 3001), 800 / np.log(10)
    z_squared = random.normal(size=(1000, 3000)).cumsum(axis=1) ** 2 / games
    assert 0.01 < (z_squared > decisive_z_squared(elo_per_game**2 / games, 0.95)).any(axis=1).mean() < 0.05
    assert (z_squared > 1.96**2).any(axis=1).mean() > 0.4


def sweep(a, b, pairs):
    return [(a, b, 1), (b, a, 0)] * pairs


def test_clean_sweeps_settle_the_best_once_they_are_long_enough():
    assert find_best(fit_ratings(Results.of(sweep("a", "b", 2)))).best is None
    assert find_best(fit_ratings(Results.of(sweep("a", "b", 10) + sweep("b", "c", 10)))).best == "a"


def test_longer_sweep_of_a_common_opponent_does_not_settle_the_best():
    assert find_best(fit_ratings(Results.of(sweep("a", "c", 1000) + sweep("b", "c", 5)))).tied == ("a", "b")


def test_first_pairings_join_all_players():
    pairings = next_pairings(fit_ratings(Results.of([], names="abcdef")), 5)
    assert fit_ratings(Results.of([(a, b, 0.5) for a, b in pairings], names="abcdef")).group.max() == 1


def test_games_go_to_the_doubt_that_the_goal_is_about():
    ratings = expected_round_robin({"a": 300, "b": 240, "c": 0, "d": -200, "e": -200}, 100)
    for goal, pair in (("best", "ab"), ("ranking", "de")):
        assert Counter(map(frozenset, next_pairings(ratings, 10, goal))).most_common(1)[0][0] == set(pair)


def test_each_pairing_allows_for_those_chosen_before_it():
    ratings = expected_round_robin({"a": 30, "b": 20, "c": 10, "d": 0, "e": -50}, 5)
    assert len(set(next_pairings(ratings, 8))) > 1


def test_adaptive_pairing_finds_the_best_and_spends_most_games_near_the_top(play):
    elo, games = np.append(np.linspace(-400, 100, 11), 160), []
    names = list(map(str, range(12)))
    ratings = fit_ratings(Results.of(games, names))
    while not find_best(ratings).best and len(games) < 10_000:
        pairs = np.array(next_pairings(ratings, 12), dtype=int)
        played = play(elo, pairings=(pairs.ravel(), pairs[:, ::-1].ravel()))
        games += zip(map(str, played.first), map(str, played.second), played.score, strict=True)
        ratings = fit_ratings(Results.of(games, names))
    assert find_best(ratings).best == "11"
    assert ratings.games[-3:].sum() > ratings.games[:-3].sum()
