"""Play two agents until a sequential probability ratio test tells which hypothesis holds."""

import os
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from sparring.arena.entrants.naming import AgentArgument
from sparring.arena.execution.event import open_event
from sparring.arena.execution.runner import TOURNAMENT_SLOTS
from sparring.arena.match import MatchResult, conclude, head_to_head, played, summarise, two_entrants
from sparring.errors import SparringWarning
from sparring.games.loading import GameSource
from sparring.ratings import Sprt, sprt
from sparring.ratings.sprt import sprt_of_leads

DEFAULT_GAMES = 100_000
_FEWEST_A_ROUND = 16


@dataclass(frozen=True)
class SprtResult:
    test: Sprt
    match: MatchResult

    def to_json(self) -> dict[str, Any]:
        return asdict(self.test) | self.match.to_json()


def play_sprt(
    game: GameSource,
    new: AgentArgument,
    old: AgentArgument,
    elo0: float,
    elo1: float,
    model: str = "normalized",
    alpha: float = 0.05,
    beta: float = 0.05,
    out: str | os.PathLike[str] | None = None,
    progress: Callable[[SprtResult], None] | None = None,
    **options: Any,
) -> SprtResult:
    """Play until `ratings.sprt` reaches a decision. `options` are as for `match`, with `games` as a limit.

    The test runs only between rounds, because short games end first and so are a biased sample.
    """
    bounds: dict[str, Any] = {"elo0": elo0, "elo1": elo1, "model": model, "alpha": alpha, "beta": beta}
    sprt([0] * 5, **bounds)  # This refuses bad bounds before any game is played.
    with open_event(
        game, two_entrants(new, old), out, options | {"format": "sprt"}, lambda _: TOURNAMENT_SLOTS
    ) as event:
        ledger, pairing, limit = event.ledger, head_to_head(event), event.plan.games or DEFAULT_GAMES

        def so_far() -> SprtResult:
            match, earned = summarise(event, played(event, pairing, limit))
            if earned and not earned.plain:
                return SprtResult(sprt_of_leads(earned.leads, earned.unit, **bounds), match)
            return SprtResult(sprt(match.pairs, **bounds), match)

        def store_test(result: SprtResult) -> None:
            event.note(
                sprt=bounds
                | asdict(result.test)
                | {"new": result.match.players[0], "pairs": result.match.pairs}
            )

        if progress:
            ledger.report_on_save(lambda: progress(so_far()))
        start, pairs, in_time = 0, None, True
        while in_time and start < limit:
            stop = min(limit, start + 2 * max(_FEWEST_A_ROUND // 2, ledger.runner.width // 2, start // 32))
            fixtures, start = pairing.fixtures(range(start, stop)), stop
            if len(ledger.missing(fixtures)) == len(fixtures):
                store_test(now := so_far())
                if now.test.decision != "continue":
                    break
                if now.match.pairs == pairs:
                    warnings.warn(
                        "stopped, since new games only repeat old ones", SparringWarning, stacklevel=2
                    )
                    break
                pairs = now.match.pairs
            in_time = ledger.play(fixtures)
        now = so_far()
        match = conclude(event, played(event, pairing, limit), now.match, in_time)
        store_test(now)
        return SprtResult(now.test, match)
