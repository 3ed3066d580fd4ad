"""An outside program as an agent."""

from collections.abc import Callable
from typing import Any

from sparring.agents.amqp.address import is_address
from sparring.agents.amqp.roles import require_hunt
from sparring.agents.bots.description import GTP, UCI, Bot, BotLimits
from sparring.agents.bots.gtp import GtpProcess, require_board
from sparring.agents.bots.player import BotProcess
from sparring.agents.bots.programs import prepare
from sparring.agents.bots.seat_process import SeatProcess
from sparring.agents.bots.session import BotSession
from sparring.agents.bots.sources import split
from sparring.agents.bots.uci import UciProcess
from sparring.agents.scoresheet import GRACE_SECONDS
from sparring.agents.slow import MoveAnswer, SlowAgent
from sparring.agents.start_ups import StartUps
from sparring.agents.terms import Terms, split_terms
from sparring.games.adapters.spiel_chess import require_chess
from sparring.games.interface import Game
from sparring.processes.waiting import Waiter


class BotAgent(SlowAgent):
    def __init__(self, bot: Bot, game: Game, limits: BotLimits, terms: Terms) -> None:
        if speaks_uci := bot.command.startswith(UCI):
            require_chess(game, "a `uci:` engine", ". Other variants can play through --referee")
        self.game, self.limits, self.terms = game, limits, terms.over(terms_of(bot))
        self.time_control, seconds = self.terms.tc, self.terms.seconds
        # With no time to go by, an engine plays a book's line in the same way each time that it comes round.
        self.deterministic = (
            speaks_uci and bool(self.terms.nodes or self.terms.depth) and not (self.terms.tc or seconds)
        )
        if seconds and limits.move_seconds:  # An engine answers only after the time that it was given.
            enough = max(limits.move_seconds, seconds + max(GRACE_SECONDS, seconds / 10))
            self.limits = limits.model_copy(update={"move_seconds": enough})
        self.program = prepare(bot, limits, game=game)
        self.name, self.role = self.program.name, self.program.role
        self.speaks_amqp = self.per_match = self.program.speaks_amqp
        self.is_function = self.program.is_function
        self.is_engine = bot.command.startswith((GTP, UCI))
        self.takes_its_time = self.is_engine or bool(self.terms.tc)
        self._player: type[SeatProcess[Any]] = BotProcess
        if speaks_uci:
            self._player = UciProcess
        elif self.is_engine:
            require_board(game)
            self._player = GtpProcess
        elif self.program.speaks_amqp:
            from sparring.agents.bots.bridged import BridgedPlayer

            require_hunt(game, self.name)
            self._player = BridgedPlayer
        self._start_ups = StartUps(self.name)

    @property
    def fingerprint(self) -> str:
        return self.program.fingerprint

    def open(self, waiter: Waiter, deliver: Callable[[MoveAnswer], None]) -> BotSession:
        return BotSession(
            lambda: self._player(
                self.program, self.game, self.limits, self.terms, self._start_ups, waiter, deliver
            ),
            waiter,
        )


def terms_of(bot: Bot) -> Terms:
    """Give the terms that stand in a UCI engine's own command."""
    return split_terms(split(bot.command.removeprefix(UCI)))[1] if bot.command.startswith(UCI) else Terms()


def load_bot(
    bot: Bot | str, game: Game, limits: BotLimits | None = None, terms: Terms | None = None
) -> SlowAgent:
    """Return the agent for a bot, or for an AGENT argument that `is_bot`. No process starts until it moves.

    Raises `InputError` if the program is missing, or if it needs isolation that is not available. A broker
    that does not answer raises `SparringError`.
    """
    bot, limits = Bot(bot) if isinstance(bot, str) else bot, limits or BotLimits()
    if is_address(bot.command):
        from sparring.agents.amqp.agent import AmqpAgent  # This import needs pika.

        return AmqpAgent(bot.command, game, limits.start_seconds, limits.move_seconds, bot.name)
    return BotAgent(bot, game, limits, terms or Terms())
