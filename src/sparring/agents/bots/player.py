"""One process of a bot that speaks sparring's line protocol."""

from functools import cached_property
from typing import Any

from sparring.agents.bots.protocol import VERSION, Messages, read_reply, seed_for_bot
from sparring.agents.bots.seat_process import MAX_LINE_BYTES, SeatProcess
from sparring.agents.interface import Turn
from sparring.agents.moves import IllegalMove, Legal, read_move
from sparring.agents.scoresheet import MoveReport, is_number, statistics_in
from sparring.agents.slow import SeatEnding
from sparring.processes.process import Process

SECONDS_TO_READ_THE_END = 0.05


class BotProcess(SeatProcess[dict[str, Any]]):
    _request = _seed = _turns = 0
    _arrays = _record = _history = False
    _legal: Legal

    @cached_property
    def _messages(self) -> Messages:
        return Messages(self._game)

    @cached_property
    def _search_limits(self) -> dict[str, int]:
        return {key: limit for key in ("nodes", "depth") if (limit := getattr(self._terms, key))}

    @property
    def _awaited(self) -> str:
        return f"the reply to request {self._request}"

    def _greeting(self) -> bytes:
        self._request += 1
        return self._messages.hello(self._request, self._limits.start_seconds, self._limits.move_seconds)

    def _move_request(self, turn: Turn, is_new_game: bool) -> bytes:
        start = b""
        if is_new_game:
            self._seed, self._turns = seed_for_bot(turn.serial(0)), 0
            start = self._messages.start(turn.seats.item(), self._seed)
        self._request += 1
        request, self._legal = self._request_for(turn, self._seed)
        self._turns += 1
        return start + request

    def _request_for(self, turn: Turn, seed: int) -> tuple[bytes, Legal]:
        return self._messages.act(
            self._request,
            turn,
            seed,
            self._arrays,
            self._record,
            self._history,
            self._turns,
            self._search_limits,
        )

    def _end_game(self, process: Process, ending: SeatEnding) -> None:
        process.send(self._messages.end(ending))
        process.rest(SECONDS_TO_READ_THE_END)

    def _sort(self, lines: list[bytes]) -> tuple[list[dict[str, Any]], list[bytes]]:
        key = "move" if self._ready else "ready"
        for index, line in enumerate(lines):
            if len(line) <= MAX_LINE_BYTES and (reply := read_reply(line, self._request, key)):
                return [reply], lines[:index] + lines[index + 1 :]
        return [], lines

    def _take(self, reply: dict[str, Any]) -> None:
        assert self._turn is not None
        if reply.get("error"):
            self._crash(str(reply["error"]), str(reply["error"]))
        elif self._ready:
            role = self._spec.role_of(self._turn.seats.item())
            score = reply["score"] if is_number(reply.get("score")) else None
            report = MoveReport(0, score, statistics_in(reply["stats"]) if "stats" in reply else {})
            try:
                self._answer(
                    read_move(reply["move"], role, self._legal, self._spec.action_width), None, report
                )
            except IllegalMove as error:
                self._forfeit(f"illegal move: {error}")
        elif reply.get("protocol", VERSION) != VERSION:
            self._forfeit(
                f"start-up: it speaks protocol {reply['protocol']!r}, and sparring speaks {VERSION}"
            )
        elif reply["ready"] not in (True, 1):
            self._forfeit('start-up: it did not answer "ready": true')
        else:
            self._arrays, self._record = reply.get("arrays") is not False, reply.get("record") is True
            self._history = reply.get("history") is True
            self._become_ready()
