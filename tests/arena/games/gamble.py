class Gamble:
    """Against safe play, bold wins 1 chip nine times in ten, and else loses 20."""

    moves = ("bold", "safe")
    perfect_information = False
    scored = True

    def __init__(self, rng):
        self.unlucky, self.seat, self.chosen = rng.random() < 0.1, 0, []

    def legal_moves(self):
        return self.moves

    def apply(self, move):
        self.chosen.append(move)
        self.seat = 1 - self.seat

    def outcome(self):
        if len(self.chosen) < 2:
            return None
        first, second = ((move == "bold") * (-20 if self.unlucky else 1) for move in self.chosen)
        return first - second, second - first

    def observe(self, seat):
        return [0.0]
