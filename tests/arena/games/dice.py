"""Each seat is dealt a number, and the higher wins whatever they do."""


class Dice:
    moves = ("wait",)

    def __init__(self, rng):
        self.dealt, self.seat, self.played = [rng.random(), rng.random()], 0, 0

    def legal_moves(self):
        return self.moves

    def apply(self, move):
        self.played += 1
        self.seat = self.played % 2

    def outcome(self):
        return self.dealt if self.played == 2 else None

    def observe(self, seat):
        return self.dealt
