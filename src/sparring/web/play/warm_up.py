"""Load an opponent within the server's limits, and warm it up if it plays against the clock."""

import gc
import sys
from functools import cache
from typing import Any

from sparring.agents.interface import Agent
from sparring.games.controls import Pad
from sparring.web.play.advice import sims_of
from sparring.web.play.duel import Duel
from sparring.web.play.opponents import Opponent, load_opponent, most_sims
from sparring.web.play.rooms import Room

_SWITCH_SECONDS = 0.0005


def ready_agent(room: Room, opponent: Opponent, options: dict[str, Any]) -> Agent:
    game = room.game()
    agent, most = load_opponent(opponent, game, options), most_sims(game)
    if game.controls:
        _rehearse(agent)
    return agent.with_sims(most) if (sims_of(agent) or 0) > most else agent


def _rehearse(agent: Agent) -> None:
    """A first step compiles and loads things, and the clock would not wait for that."""
    duel = Duel(agent, agent.name, "", 0)
    duel.steer(Pad())
    duel.sight()
    _shorten_pauses(agent.game.name, type(agent))


@cache
def _shorten_pauses(game: str, kind: type) -> None:
    """Once for each game and kind of agent, since each brings more objects that are here to stay."""
    # A full collection would otherwise walk all of torch and Numba, and stop every game meanwhile.
    gc.freeze()
    # A step lets go of Python's lock many times, and each time waits this long behind a busy thread.
    sys.setswitchinterval(min(sys.getswitchinterval(), _SWITCH_SECONDS))
