"""One process of an outside program, which holds one seat at a time, whatever protocol it speaks."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, TypeVar

from sparring.agents.bots.description import BotLimits
from sparring.agents.bots.programs import Program
from sparring.agents.interface import Turn
from sparring.agents.scoresheet import GRACE_SECONDS, MoveReport
from sparring.agents.slow import MoveAnswer, SeatEnding
from sparring.agents.start_ups import StartUps
from sparring.agents.terms import Terms
from sparring.errors import SparringError
from sparring.games.interface import Game
from sparring.processes.logs import CappedLog, last_line, printable
from sparring.processes.process import Exit, Process
from sparring.processes.waiting import Waiter

MAX_LINE_BYTES = 1 << 18
RESIGNATION = "resignation"
_NO_REPORT = MoveReport()
_OUT_OF_MEMORY = ("MemoryError", "out of memory", "bad_alloc", "OutOfMemory", "memory allocation of")
Reply = TypeVar("Reply")


class SeatProcess(ABC, Generic[Reply]):
    """Launches the process when it is first needed, and again for the game after a forfeit.

    It keeps the clocks and the log, and judges crashes. A subclass writes and reads one protocol.
    """

    def __init__(
        self,
        program: Program,
        game: Game,
        limits: BotLimits,
        terms: Terms,
        start_ups: StartUps,
        waiter: Waiter,
        deliver: Callable[[MoveAnswer], None],
    ) -> None:
        self.process: Process | None = None
        self.deadline = math.inf
        self._program, self._game, self._spec, self._limits = program, game, game.spec, limits
        self._terms, self._start_ups, self._waiter, self._deliver = terms, start_ups, waiter, deliver
        self._asked_at, self._time_left = math.inf, math.inf
        self._log = CappedLog(limits.log_kb << 10)
        self._ready = False
        self._unfinished_line = b""
        self._line_was_cut = False
        self._turn: Turn | None = None
        self._forget_game()

    def ask(self, turn: Turn) -> None:
        self._turn = turn
        if self._failure:
            self._forfeit(self._failure)
        elif self.process:
            self._request_move()
        elif refusal := self._start_ups.refusal:
            self._forfeit(refusal)
        else:
            self._launch()

    def time_out(self) -> None:
        if self._ready and self._time_left < (self._limits.move_seconds or math.inf):
            reason = f"timeout: its clock of {self._terms.tc} ran out"
        elif self._ready:
            reason = f"timeout: no move within {self._limits.move_seconds:g} s"
        else:
            reason = f"start-up: not ready within {self._limits.start_seconds:g} s"
        if self._unfinished_line:
            reason += ". Its last output has no line end"
        elif self._stray_line:
            reason += f". This is not {self._awaited}: {self._stray_line[:100].decode(errors='replace')}"
        self._forfeit(reason)

    def finish(self, ending: SeatEnding) -> str:
        """Leave the seat, and return the game's log."""
        thinking, self._turn = self._turn, None
        if self.process:
            self.process.drain()
        if thinking:
            self.stop()
        elif self.process:
            self._end_game(self.process, ending)
        self._forget_game()
        return self._log.take()

    def stop(self) -> None:
        process, self.process = self.process, None
        self._ready, self.deadline = False, math.inf
        if process:
            process.drain()
            process.stop()
        self._log.add(self._unfinished_line)
        self._unfinished_line, self._line_was_cut = b"", False

    @abstractmethod
    def _greeting(self) -> bytes:
        """Return what a new process is sent first. `_take` calls `_become_ready` once it has answered."""

    @abstractmethod
    def _move_request(self, turn: Turn, is_new_game: bool) -> bytes:
        """Return what asks for a move. `_take` calls `_answer` or `_forfeit` once it has been answered."""

    @abstractmethod
    def _sort(self, lines: list[bytes]) -> tuple[list[Reply], list[bytes]]:
        """Split the lines that came during a turn into the awaited replies, and text for the log."""

    @abstractmethod
    def _take(self, reply: Reply) -> None:
        """Act on a reply."""

    @property
    @abstractmethod
    def _awaited(self) -> str:
        """Words for the next reply, such as `the reply to request 3`."""

    def _end_game(self, process: Process, ending: SeatEnding) -> None:
        """Tell the process that its game is over, if the protocol has a way to."""

    def _log_text(self, lines: list[bytes]) -> None:
        if lines:
            self._stray_line = lines[-1]
            self._log.add(b"\n".join(lines) + b"\n")

    def _forget_game(self) -> None:
        self._in_game = False
        self._has_moved = self._relaunched = False
        # A process that has played may be about to exit, because some bots exit when their game ends.
        self._inherited = self.process is not None
        self._failure: str | None = None
        self._printed = 0
        self._stray_line = b""

    def _launch(self) -> None:
        self._in_game, self._inherited, self._printed = False, False, 0
        self.process = Process(
            self._program.launch, self._waiter, self._on_output, self._on_errors, self._on_exit
        )
        self.process.send(self._greeting())
        self.deadline = self._waiter.deadline(self._limits.start_seconds)

    def _become_ready(self) -> None:
        self._start_ups.succeeded()
        self._ready = True
        self._request_move()

    def _request_move(self) -> None:
        assert self.process and self._turn is not None
        self._stray_line = b""
        self.process.send(self._move_request(self._turn, not self._in_game))
        self._in_game, self._asked_at, sheet = True, time.monotonic(), self._turn.sheet(0)
        self._time_left = sheet.left[self._turn.seats.item()] + GRACE_SECONDS if sheet else math.inf
        self.deadline = self._waiter.deadline(min(self._limits.move_seconds or math.inf, self._time_left))

    def _on_output(self, data: bytes) -> None:
        *lines, rest = data.split(b"\n")
        if lines:
            lines[0], self._unfinished_line = self._unfinished_line + lines[0], b""
        self._unfinished_line += rest
        text = []
        if lines and self._line_was_cut:
            text.append(lines.pop(0))
            self._line_was_cut = False
        replies, others = self._sort(lines) if self._turn is not None and self.process else ([], lines)
        text += others
        if len(self._unfinished_line) > MAX_LINE_BYTES:
            text.append(self._unfinished_line)
            self._unfinished_line, self._line_was_cut = b"", True
        self._log_text(text)
        self._count_output(len(data) if text or not replies else 0)
        for reply in replies:
            if self.process:
                self._take(reply)

    def _on_errors(self, data: bytes) -> None:
        self._log.add(data)
        self._count_output(len(data))

    def _count_output(self, size: int) -> None:
        self._printed += size
        if self._printed > self._limits.output_mb << 20 and self.process:
            self._forfeit(f"output: printed more than {self._limits.output_mb} MB in one game")

    def _on_exit(self, ended: Exit) -> None:
        """Handle a process that ended by itself."""
        was_ready = self._ready
        self.stop()
        if self._turn is None and not self._has_moved:
            return  # The bot was between games.
        isolation = self._program.isolation
        doubtful = ended.fault or self._inherited or (isolation and not was_ready)
        if doubtful and not self._has_moved and not self._relaunched:
            self._relaunched = True
            self._launch()
            return
        if fault := ended.fault or self._program.isolation_fault(ended.status, self._log.text(), was_ready):
            raise SparringError(
                f"{self._program.name} could not be kept running, through no fault of its own: {fault}"
            )
        if ended.out_of_memory:
            self._forfeit(f"memory: used more than {self._limits.memory_mb} MB")
        else:
            log = self._log.text()
            self._crash(f"{ended}. {last_line(log)}".removesuffix(". "), log, was_ready)

    def _crash(self, details: str, evidence: str, was_ready: bool = False) -> None:
        if self._program.isolation and any(sign in evidence for sign in _OUT_OF_MEMORY):
            self._forfeit(f"memory: needed more than {self._limits.memory_mb} MB ({details})")
        else:
            self._forfeit(f"{'crash' if self._ready or was_ready else 'start-up'}: {details}")

    def _forfeit(self, reason: str) -> None:
        """Forfeit now if the bot is being asked for a move, or else at its next turn in this game."""
        self.stop()
        reason = printable(" ".join(reason[:400].split()))
        if reason.startswith("start-up"):
            self._start_ups.failed(reason)
        if self._turn is not None:
            self._answer([0.0] * self._spec.action_width, reason)
        elif self._has_moved:
            self._failure = reason

    def _answer(
        self, action: list[float], forfeit: str | None = None, report: MoveReport = _NO_REPORT
    ) -> None:
        """A move is charged until it was last known to be missing, or by its own account if longer."""
        assert self._turn is not None
        admitted = min(report.seconds, time.monotonic() - self._asked_at)
        seconds = max(self._waiter.quiet_until - self._asked_at, admitted, 0)
        if seconds > self._time_left and not forfeit:
            self.time_out()
            return
        self._deliver(MoveAnswer(self._turn, action, forfeit, MoveReport(seconds, *report[1:])))
        self._turn, self._has_moved, self.deadline, self._asked_at = None, True, math.inf, math.inf
        if self.process:
            self.process.rest()
