"""Games needed to find the best player: adaptive pairing against round robin, under one stopping rule."""

from itertools import combinations

import numpy as np
from simulated_players import names, normal_field, play

from sparring.ratings import Results, find_best, fit_ratings, next_pairings

CONFIDENCE = 0.95


def adaptive_against_round_robin(trials, players=32, spread=200, max_games=500_000):
    """Fields are drawn at random, so in some the best two are too close to part within `max_games`."""
    outcomes = {"adaptive": [], "round_robin": []}
    for trial in range(trials):
        elo = normal_field(np.random.default_rng(trial), players, spread)
        for schedule, found in outcomes.items():
            found.append(search(np.random.default_rng([trial, 1]), elo, schedule, max_games))
    figures = {"trials": trials}
    for schedule, found in outcomes.items():
        games, verdicts = zip(*found, strict=True)
        figures[f"{schedule}_median_games"] = float(np.median(games))
        figures[f"{schedule}_mean_games"] = float(np.mean(games))
        figures[f"{schedule}_verdicts"] = {kind: verdicts.count(kind) for kind in ("right", "wrong", "open")}
    for average in ("median", "mean"):
        figures[f"ratio_of_{average}s"] = (
            figures[f"adaptive_{average}_games"] / figures[f"round_robin_{average}_games"]
        )
    return figures


def false_verdicts(trials, players, schedule, max_games):
    """The hardest case for the stopping rule: the best leads all the others by next to nothing."""
    elo = np.append(0.01, np.zeros(players - 1))
    verdicts = [search(np.random.default_rng(trial), elo, schedule, max_games)[1] for trial in range(trials)]
    return {"trials": trials, "wrong_share": verdicts.count("wrong") / trials}


def search(random, elo, schedule, max_games):
    """Both schedules play pairs of games, and ask the stopping rule each time the games have grown by 10%."""
    players = len(elo)
    everyone = random.permutation(list(combinations(range(players), 2)))
    counts = np.zeros((players, players, 2), dtype=int)
    ratings, pairs_played = fit_ratings(Results.of([], names(players))), 0
    while 2 * pairs_played < max_games:
        batch = max(players // 2, pairs_played // 10)
        if schedule == "adaptive":
            chosen = [[ratings.index(a), ratings.index(b)] for a, b in next_pairings(ratings, min(batch, 32))]
            pairings = np.resize(chosen, (batch, 2))
        else:
            pairings = everyone[(pairs_played + np.arange(batch)) % len(everyone)]
        games = play(random, elo, pairings.ravel(), pairings[:, ::-1].ravel(), seat=40)
        np.add.at(counts, (games.first, games.second, games.score.astype(int)), 1)
        pairs_played += batch
        first, second, score = counts.nonzero()
        ratings = fit_ratings(
            Results(games.names, first, second, score.astype(float), counts[first, second, score])
        )
        if best := find_best(ratings, CONFIDENCE).best:
            return 2 * pairs_played, "right" if ratings.index(best) == elo.argmax() else "wrong"
    return 2 * pairs_played, "open"
