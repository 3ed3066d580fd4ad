"""Each round pairs players with like scores who have not met yet."""

import math
from collections import Counter
from collections.abc import Container, Sequence

from sparring.arena.schedules.draw import DEFAULT_GAMES, Draw, Rounds


def swiss_rounds(draw: Draw) -> int:
    players = len(draw.players)
    return draw.rounds or min(math.ceil(math.log2(players)) + 2, players - 1 + players % 2)


def swiss(draw: Draw) -> Rounds:
    """A meeting is worth the share of its points. In an odd field one player sits out, for half a point."""
    points = dict.fromkeys(draw.players, 0.0)
    meetings: Counter[frozenset[str]] = Counter()
    byes: Counter[str] = Counter()
    games = draw.games or DEFAULT_GAMES
    for number in range(swiss_rounds(draw)):
        order = sorted(draw.players, key=lambda player: -points[player])
        if len(order) % 2:
            resting = min(reversed(order), key=lambda player: byes[player])
            order.remove(resting)
            byes[resting] += 1
            points[resting] += 0.5
        fixtures = {}
        for pair in pair_neighbours(order, meetings):
            start = games * meetings[frozenset(pair)]
            meetings[frozenset(pair)] += 1
            fixtures[pair] = draw.pairing(pair).fixtures(range(start, start + games), number)
        yield [fixture for meeting in fixtures.values() for fixture in meeting]
        for (a, b), meeting in fixtures.items():
            share = draw.score(meeting, a).score
            points[a] += share
            points[b] += 1 - share


def pair_neighbours(order: Sequence[str], met: Container[frozenset[str]]) -> list[tuple[str, str]]:
    """From the top, each with the nearest that it has not met. Failing that, two pairs trade partners."""

    def fresh(a: str, b: str) -> bool:
        return frozenset((a, b)) not in met

    waiting, pairs = list(order), list[tuple[str, str]]()
    while waiting:
        a = waiting.pop(0)
        b = next((other for other in waiting if fresh(a, other)), waiting[0])
        waiting.remove(b)
        trades = (
            (index, c, d)
            for index in reversed(range(len(pairs)))
            for c, d in (pairs[index], pairs[index][::-1])
            if fresh(c, a) and fresh(d, b)
        )
        if not fresh(a, b) and (trade := next(trades, None)):
            index, c, d = trade
            pairs[index], a = (c, a), d
        pairs.append((a, b))
    return pairs
