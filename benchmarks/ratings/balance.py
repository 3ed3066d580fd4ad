"""How often the 95% intervals of `balance` hold a planted seat advantage."""

from functools import partial

import numpy as np

import sparring


class LoadedDie:
    """After a move each, a die picks the winning seat by `shares`. The rest of its chances is a draw."""

    moves = ("left", "right")

    def __init__(self, first=0.5, others=0.5, seats=2):
        self.shares, self.seats, self.path, self.winner = [first] + [others] * (seats - 1), seats, [], None

    @property
    def seat(self):
        return len(self.path) % self.seats

    def legal_moves(self):
        return self.moves

    def apply(self, move, rng):
        self.path.append(move)
        if len(self.path) == self.seats:
            (self.winner,) = rng.choices(range(self.seats + 1), [*self.shares, 1 - sum(self.shares)])

    def outcome(self):
        return None if self.winner is None else [seat == self.winner for seat in range(self.seats)]

    def observe(self, seat):
        return [len(self.path)]


def coverage(games, trials=1500, **options):
    game = sparring.make_game(LoadedDie, **options)
    seats = [sparring.balance(game, "random", games, seed=seed).seats[0] for seed in range(trials)]
    share = float(np.mean([seat.low <= options["first"] <= seat.high for seat in seats]))
    return {"coverage": share, "trials": trials, "passed": 0.93 <= share <= 0.97}


CASES = {
    "slight": partial(coverage, 400, first=0.55, others=0.45),
    "few_games": partial(coverage, 50, first=0.7, others=0.3),
    "draws": partial(coverage, 200, first=0.3, others=0.1),
    "4_seats": partial(coverage, 200, first=0.4, others=0.2, seats=4),
}
