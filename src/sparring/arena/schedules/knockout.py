"""The loser of each meeting goes out."""

from itertools import count

from sparring.arena.schedules.draw import DEFAULT_GAMES, Draw, Rounds, Tie, round_up

TIE_BREAK_PAIRS = 10


def knockout(draw: Draw) -> Rounds:
    """Top seeds get the byes and meet last. A tie plays extra pairs, then goes to the higher seed."""
    seeding = {player: seed for seed, player in enumerate(draw.players)}
    standing = [draw.players[seed] if seed < len(seeding) else "" for seed in bracket_order(len(seeding))]
    games = round_up(draw.games or DEFAULT_GAMES, 2)
    for number in count():
        if len(standing) == 1:
            return
        halves = zip(standing[::2], standing[1::2], strict=True)
        meetings = [tuple(sorted(filter(None, pair), key=seeding.__getitem__)) for pair in halves]
        fixtures = {
            pair: draw.pairing(pair).fixtures(range(games), number) for pair in meetings if len(pair) == 2
        }
        yield [fixture for meeting in fixtures.values() for fixture in meeting]
        for start in range(games, games + 2 * TIE_BREAK_PAIRS, 2):
            level = [pair for pair, meeting in fixtures.items() if draw.score(meeting, pair[0]).score == 0.5]
            if not level:
                break
            for pair in level:
                fixtures[pair] += draw.pairing(pair).fixtures((start, start + 1), number)
            yield [fixture for pair in level for fixture in fixtures[pair][-2:]]
        winners: dict[tuple[str, ...], str] = {}
        for pair, meeting in fixtures.items():
            score = draw.score(meeting, pair[0])
            winners[pair] = pair[0] if score.wins >= score.losses else pair[1]
            draw.bracket.append(Tie(number + 1, (pair[0], pair[1]), score, winners[pair]))
        standing = [winners.get(pair, pair[0]) for pair in meetings]


def bracket_order(players: int) -> list[int]:
    """Seeds from 0 in bracket order, for the next power of two."""
    order = [0]
    while len(order) < players:
        order = [seed for top in order for seed in (top, 2 * len(order) - 1 - top)]
    return order
