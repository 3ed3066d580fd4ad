"""An outside program as an agent."""

from collections.abc import Callable

from sparring.agents.bots.description import Bot, BotLimits
from sparring.agents.bots.player import Player
from sparring.agents.bots.programs import prepare
from sparring.agents.bots.session import BotSession
from sparring.agents.bots.start_ups import StartUps
from sparring.agents.slow import Answer, SlowAgent
from sparring.games.interface import Game
from sparring.processes.waiting import Waiter


class BotAgent(SlowAgent):
    def __init__(self, bot: Bot, game: Game, limits: BotLimits) -> None:
        self.game, self.limits = game, limits
        self.program = prepare(bot, limits)
        self.name = self.program.name
        self._start_ups = StartUps(self.name)

    @property
    def fingerprint(self) -> str:
        return self.program.fingerprint

    def open(self, waiter: Waiter, deliver: Callable[[Answer], None]) -> BotSession:
        return BotSession(
            lambda: Player(self.program, self.game, self.limits, self._start_ups, waiter, deliver), waiter
        )


def load_bot(bot: Bot | str, game: Game, limits: BotLimits | None = None) -> BotAgent:
    """The agent for a bot, or for an AGENT argument that `is_bot`. No process starts until it must move.

    Raises `InputError` if the program is missing, or if isolation is asked for and not available.
    """
    return BotAgent(Bot(bot) if isinstance(bot, str) else bot, game, limits or BotLimits())
