class Guess:
    """Each seat guesses a hidden digit."""

    moves = range(10)
    perfect_information = False

    def __init__(self, rng):
        self.secret, self.seat, self.said = rng.randrange(10), 0, []

    def legal_moves(self):
        return self.moves

    def apply(self, move):
        self.said.append(move)
        self.seat = 1 - self.seat

    def outcome(self):
        return [move == self.secret for move in self.said] if len(self.said) == 2 else None

    def observe(self, seat):
        return [0.0]

    def __str__(self):
        return f"secret={self.secret}"
