"""Nim as an ordinary class: take stones from one heap. Whoever takes the last stone wins.

sparring check examples/nim.py
sparring train examples/nim.py --out runs/nim --minutes 1
"""

import copy


class Nim:
    def __init__(self, heaps=3, largest=5):
        self.largest = largest
        self.heaps = {chr(ord("a") + heap): largest - heap for heap in range(heaps)}
        self.seat = 0
        self.moves = self.legal_moves()  # Every move there is: heaps only shrink.

    def legal_moves(self):
        return [(heap, take) for heap, stones in self.heaps.items() for take in range(1, stones + 1)]

    def apply(self, move):
        heap, take = move
        self.heaps[heap] -= take
        self.seat = 1 - self.seat

    def outcome(self):
        """None while the game goes on, then a score for each seat."""
        if any(self.heaps.values()):
            return None
        return (0, 1) if self.seat == 0 else (1, 0)

    def observe(self, seat):
        return [stones == count for stones in self.heaps.values() for count in range(self.largest + 1)]

    def copy(self):
        """Optional, and several times faster than the deep copy that search makes without it."""
        twin = copy.copy(self)
        twin.heaps = dict(self.heaps)
        return twin

    def __str__(self):
        return "\n".join(f"{heap} {'o' * stones}" for heap, stones in self.heaps.items())
