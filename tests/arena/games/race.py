"""Three seats each add 1 to 3 to a score of their own, twice. Higher scores finish ahead."""


class Race:
    seats = 3
    moves = (1, 2, 3)
    max_steps = 6

    def __init__(self):
        self.scores, self.seat, self.played = [0, 0, 0], 0, 0

    def legal_moves(self):
        return self.moves

    def apply(self, move):
        self.scores[self.seat] += move
        self.played += 1
        self.seat = self.played % 3

    def outcome(self):
        return self.scores if self.played == 6 else None

    def observe(self, seat):
        return self.scores

    def scripted(self, rng):
        return 3

    def __str__(self):
        return f"scores {self.scores}"
