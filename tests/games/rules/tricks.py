"""A small trick-taking game as a class, with a shuffled deck and a die, and no `redeal`."""


class Tricks:
    perfect_information = False

    def __init__(self, rng, cards=12, hand=4):
        deck = list(range(cards))
        rng.shuffle(deck)
        self.hands = [sorted(deck[:hand]), sorted(deck[hand : 2 * hand])]
        self.moves, self.seat, self.led, self.played, self.points = list(range(cards)), 0, None, set(), [0, 0]

    def legal_moves(self):
        return self.hands[self.seat]

    def apply(self, card, rng):
        self.hands[self.seat].remove(card)
        self.played.add(card)
        if self.led is None:
            self.led, self.seat = card, 1 - self.seat
            return
        self.seat = self.seat if card > self.led else 1 - self.seat
        self.points[self.seat] += rng.randint(1, 2)
        self.led = None

    def outcome(self):
        return None if any(self.hands) else self.points

    def observe(self, seat):
        rows = self.hands[seat], self.played, [self.led]
        return [card in row for row in rows for card in self.moves] + [
            self.points[seat],
            self.points[1 - seat],
        ]
