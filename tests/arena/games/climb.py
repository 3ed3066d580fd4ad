class Climb:
    """One seat picks five numbers. Each scores itself, but a 3 straight after a 3 costs 10."""

    moves = (1, 2, 3)
    seats = 1

    def __init__(self):
        self.seat, self.picked = 0, ()

    def legal_moves(self):
        return self.moves

    def apply(self, move):
        self.picked += (move,)

    def outcome(self):
        doubles = sum(pair == (3, 3) for pair in zip(self.picked, self.picked[1:], strict=False))
        return [sum(self.picked) - 10 * doubles] if len(self.picked) == 5 else None

    def observe(self, seat):
        return [len(self.picked), *(self.picked[-1:] or [0])]
