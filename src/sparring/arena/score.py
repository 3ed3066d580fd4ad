"""One player's score in the games of a pairing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from sparring.store.records import Counts, Result


def count_score(results: Iterable[Result], player: str) -> Counts:
    counts = Counter(result.score_of(player) for result in results)
    return Counts(counts[1.0], counts[0.5], counts[0.0])


def count_pairs(results: Sequence[Result], player: str) -> list[int]:
    """How many openings, played from both sides, gave 0, ½, 1, 1½ and 2 points.

    A deterministic pair that repeats an earlier one move for move is no new evidence, and is left out.
    """
    openings = defaultdict(list)
    for result in sorted(results, key=lambda result: result.number):
        openings[result.number // 2].append(result)
    counts, seen = [0] * 5, set()
    for pair in (games for games in openings.values() if len(games) == 2):
        lines = frozenset((game.players, game.line) for game in pair)
        if pair[0].line and lines in seen:
            continue
        seen.add(lines)
        counts[round(2 * sum(game.score_of(player) for game in pair))] += 1
    return counts
