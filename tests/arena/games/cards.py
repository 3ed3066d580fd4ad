"""Each seat sees only its own card, and the higher wins."""


class Cards:
    moves = ("low", "high")
    perfect_information = False

    def __init__(self, rng):
        self.dealt, self.seat, self.played = rng.sample(range(1000), 2), 0, 0

    def legal_moves(self):
        return self.moves

    def apply(self, move):
        self.played += 1
        self.seat = self.played % 2

    def outcome(self):
        return [float(card == max(self.dealt)) for card in self.dealt] if self.played == 2 else None

    def observe(self, seat):
        return [self.dealt[seat]]
