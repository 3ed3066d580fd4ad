"""Games played by the user's own referee program, between bots that speak its protocol.

with RefereePool(Referee("./referee {bot1} {bot2} --seed {seed}"), bots, limits) as pool:
    pool.start("game 1", seating=[0, 1], seed=7)  # As many at once as there are cores.
    while pool.running:
        for key, verdict in pool.advance(): ...
"""

import os
import re
import shlex
import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from sparring.agents.bots.description import Bot, BotLimits
from sparring.agents.bots.programs import prepare
from sparring.agents.bots.protocol import seed_for_bot
from sparring.agents.bots.verdicts import RefereeVerdict, read_verdict
from sparring.agents.slow import LONGEST_WAIT
from sparring.errors import InputError, unknown
from sparring.processes.launch import Launch
from sparring.processes.logs import CappedLog, last_line
from sparring.processes.process import Process
from sparring.processes.waiting import Waiter

_PLACEHOLDER = re.compile(r"\{([a-z]+\d*)\}")
_RESULT_BYTES = 1 << 16


@dataclass(frozen=True)
class Referee:
    command: str
    """The referee's command, which is split as a shell would split it but never run by one.

    `{bot1}`, `{bot2}`… become the command line of the bot in that seat, `{name1}`… its name, and `{seed}` the
    game's seed. With no `{bot1}`, the bots are appended.
    """
    seats: int = 2
    seconds: float = 600
    """Seconds for a whole game. The referee keeps any move clocks itself."""


class RefereePool:
    """Runs any number of refereed games at once, with no threads."""

    def __init__(self, referee: Referee, bots: Sequence[Bot], limits: BotLimits | None = None) -> None:
        self._referee, self._limits = referee, limits or BotLimits()
        self._program = prepare(Bot("cmd:" + referee.command.removeprefix("cmd:")), BotLimits())
        # A referee is the user's own program, so it keeps the user's variables. Each bot's command sets its
        # own.
        inherited = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
        self._variables = inherited | dict(self._program.launch.environment)
        self._template = _template(self._program.launch.arguments, referee.seats)
        self.programs = [prepare(bot, self._limits, hosted=False) for bot in bots]
        self.names = [bot.name for bot in self.programs]
        assert self._program.contents
        self.fingerprint = self._program.contents.without_data[0]
        """The fingerprint of the referee, without the bots."""
        self._waiter = Waiter()
        self._games: dict[Hashable, _RefereedGame] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def running(self) -> int:
        return len(self._games)

    def start(self, key: Hashable, seating: Sequence[int], seed: int) -> None:
        """Begin a game. `seating` holds each seat's index into `bots`; the verdict comes with `key`."""
        values = {"seed": str(seed_for_bot(seed))}
        for seat, index in enumerate(seating, 1):
            values[f"bot{seat}"] = shlex.join(self.programs[index].standalone_arguments)
            values[f"name{seat}"] = self.names[index]
        arguments = [_PLACEHOLDER.sub(lambda found: values[found[1]], word) for word in self._template]
        launch = Launch(arguments, environment=self._variables)
        self._games[key] = _RefereedGame(launch, self._waiter, self._referee, self._limits)

    def advance(self) -> list[tuple[Any, RefereeVerdict]]:
        """Return the games that have ended since the last call, each with its key. Waits 0.1 s at most."""
        self._waiter.wait(LONGEST_WAIT)
        ended = [(key, verdict) for key, game in self._games.items() if (verdict := game.verdict())]
        for key, _ in ended:
            del self._games[key]
        return ended

    def close(self) -> None:
        """End every referee and bot. Games under way are dropped."""
        while self._games:
            self._games.popitem()[1].process.stop()
        self._waiter.close()


class _RefereedGame:
    def __init__(self, launch: Launch, waiter: Waiter, referee: Referee, limits: BotLimits) -> None:
        self._referee = referee
        self._log = CappedLog(limits.log_kb << 10)
        self._output = b""
        self._began = time.monotonic()
        self.process = Process(launch, waiter, self._keep_output, self._log.add)
        self.process.close_input()

    def verdict(self) -> RefereeVerdict | None:
        ending = self.process.exit
        if not ending and time.monotonic() - self._began < self._referee.seconds:
            return None
        self.process.stop()
        log = self._log.text()
        if not ending:
            return RefereeVerdict(None, f"the referee did not finish within {self._referee.seconds:g} s", log)
        if ending.status != 0:
            return RefereeVerdict(None, f"the referee {ending}. {last_line(log)}".strip(), log)
        return read_verdict(self._output.decode(errors="replace"), self._referee.seats, log)

    def _keep_output(self, data: bytes) -> None:
        self._log.add(data)
        self._output = (self._output + data)[-_RESULT_BYTES:]


def _template(arguments: Sequence[str], seats: int) -> list[str]:
    arguments = [re.sub(r"%P(\d+)%", r"{bot\1}", word) for word in arguments]  # This is psyleague's spelling.
    if any("%DIR%" in word or "%ALL_PLAYERS%" in word for word in arguments):
        raise InputError(
            "--referee: leave out %DIR% and %ALL_PLAYERS%. The bots' commands are added at the end"
        )
    bots = [f"bot{seat}" for seat in range(1, seats + 1)]
    known = ["seed", *bots, *(f"name{seat}" for seat in range(1, seats + 1))]
    used = {name for word in arguments for name in _PLACEHOLDER.findall(word)}
    if unexpected := sorted(used.difference(known)):
        raise unknown("placeholder", unexpected[0], known, "--referee")
    missing = [f"{{{bot}}}" for bot in bots if bot not in used]
    if 0 < len(missing) < seats:
        raise InputError(f"--referee: the command lacks {missing[0]}")
    return [*arguments, *missing]
