"""Average the numbers that players report about themselves."""

import re

from sparring.agents.scoresheet import MOST_STATISTICS, statistics_in
from sparring.store.records import Result

# This is psyleague's way for a bot to print a statistic.
_PRINTED = re.compile(r"\[PDATA\] *([\w.-]{1,40}) *= *(-?\d{1,18}(?:\.\d{1,30})?(?:[eE][+-]?\d{1,2})?)")


class Statistics:
    """`totals` holds a sum and a count of games, by player and then by name."""

    def __init__(self, totals: dict[str, dict[str, list[float]]] | None = None) -> None:
        self.totals = totals or {}

    def add(self, result: Result) -> None:
        for player, numbers in zip(result.players, result.stats, strict=True):
            for name, number in numbers.items():
                own = self.totals.setdefault(player, {})
                if name in own or len(own) < MOST_STATISTICS:
                    total, games = own.get(name, (0, 0))
                    own[name] = [total + number, games + 1]

    def means(self) -> dict[str, dict[str, float]]:
        return {
            player: {name: total / games for name, (total, games) in own.items()}
            for player, own in sorted(self.totals.items())
        }


def printed_statistics(log: str) -> dict[str, float]:
    """Give the last value that a game's log has for each name."""
    return statistics_in({name: float(number) for name, number in _PRINTED.findall(log)}) if log else {}
