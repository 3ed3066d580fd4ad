"""Check that a game's `redeal` keeps what a seat knows."""

from collections.abc import Iterator

import numpy as np

from sparring.games.checks.trials import random_steps, started
from sparring.games.classes import ClassGame
from sparring.games.dealing import Dealer
from sparring.games.interface import Game, features
from sparring.games.seeds import derive

_GAMES, _MOST_STEPS = 16, 64


def redeal_problems(game: Game) -> Iterator[str]:
    rules = getattr(game, "original", game)
    has_own = (
        hasattr(rules.rules, "redeal") if isinstance(rules, ClassGame) else game.sources and game.can_redeal
    )
    if not (has_own and game.spec.plain_moves):
        return
    batch, dealt = started(game, derive(8, np.arange(_GAMES))), game.batch(_GAMES)
    for number, step in zip(range(_MOST_STEPS), random_steps(batch), strict=False):
        slots, seats = step.slots, step.seats
        Dealer(batch).deal(dealt, slots, slots, derive(9, number, slots))
        seen, masks = features(dealt.observe(slots, seats)), dealt.legal(slots, seats)
        if not (np.array_equal(seen, step.seen) and np.array_equal(masks, step.masks)):
            yield "`redeal` changed what its seat sees, or its legal moves. It may change only what is hidden"
            return
        dealt.play_out(slots)
