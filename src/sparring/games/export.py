"""Any of our games as a PettingZoo environment."""

from typing import Any

from sparring.errors import missing_extra, unknown
from sparring.games.loading import GameSource, make_game


def to_pettingzoo(game: GameSource, parallel: bool = False, render_mode: str | None = None) -> Any:
    """Give a game as an `AECEnv`, or as a `ParallelEnv` that ignores actions made out of turn.

    Reward terms are summed. An illegal action ends the game, and pays its agent −1.
    """
    try:
        from sparring.games.adapters import exported
    except ImportError:
        raise missing_extra("to_pettingzoo", "pettingzoo") from None
    if render_mode is not None and render_mode not in exported.RENDER_MODES:
        raise unknown("render mode", render_mode, exported.RENDER_MODES)
    return (exported.ParallelGame if parallel else exported.CycleGame)(make_game(game), render_mode)
