"""One process of a chess engine that speaks UCI, with sparring as its GUI."""

import math
import re
from typing import Any

from sparring.agents.bots.seat_process import MAX_LINE_BYTES, RESIGNATION, SeatProcess
from sparring.agents.interface import Turn
from sparring.agents.scoresheet import MATE_SCORE, MoveReport
from sparring.errors import InputError, unknown
from sparring.formats.uci import NO_MOVES, EngineOption, read_info, read_option
from sparring.games.adapters.spiel_chess import WHITE, from_uci, native, uci_name

DEFAULT_SECONDS = 0.1
"""How long an engine thinks if nothing limits its search."""
_STATISTICS = ("depth", "nodes", "nps")
# These lines would crowd everything else out of the log.
_PROGRESS = re.compile(rb"^info (?!string)[^\n]*\n", re.MULTILINE)


class UciProcess(SeatProcess[str]):
    """A game begins with `isready`, so that the engine clears its tables before its clock starts."""

    _expected = "uciok"
    _held = b""
    """What the engine has printed during this search. It is read only once the move has come."""
    _options: dict[str, EngineOption]
    _info: dict[str, int]
    _position: str
    _followed: Any
    """The position that `_position` leads to."""

    def stop(self) -> None:
        held, self._held, self._expected = self._held, b"", ""
        self._log_text(_PROGRESS.sub(b"", held).splitlines())
        super().stop()

    @property
    def _awaited(self) -> str:
        return f"UCI's `{self._expected}`"

    def _greeting(self) -> bytes:
        self._expected, self._options = "uciok", {}
        return b"uci\n"

    def _request_move(self) -> None:
        if self._in_game:
            super()._request_move()
            return
        assert self.process and self._turn is not None
        state, self._known_moves = _state(self._turn), 0
        rules, fen = state.get_game(), state.start_fen()
        self._followed = rules.new_initial_state(fen) if fen else rules.new_initial_state()
        self._position = f"position fen {fen}" if fen else "position startpos"
        self._expected, self._ready = "readyok", False
        self.process.send(b"ucinewgame\nisready\n")
        self.deadline = self._waiter.deadline(self._limits.start_seconds)

    def _move_request(self, turn: Turn, is_new_game: bool) -> bytes:
        known = self._known_moves
        for move in (
            [move for _, move in turn.moves[known:]] if turn.history else _state(turn).history()[known:]
        ):
            self._position += f"{' ' if self._known_moves else ' moves '}{uci_name(self._followed, move)}"
            self._followed.apply_action(move)
            self._known_moves += 1
        self._expected, self._info = "bestmove", {}
        return f"{self._position}\ngo{self._search_limits(turn)}\n".encode()

    def _search_limits(self, turn: Turn) -> str:
        terms, seat, sheet = self._terms, turn.seats.item(), turn.sheet(0)
        text = f" nodes {terms.nodes}" * bool(terms.nodes) + f" depth {terms.depth}" * bool(terms.depth)
        if sheet and (own := sheet.controls[seat]):
            for colour, side in (("w", WHITE), ("b", 1 - WHITE)):
                # A rival with no clock is shown with the engine's own.
                control = sheet.controls[side]
                text += f" {colour}time {max(int(1000 * sheet.left[side if control else seat]), 1)}"
                if increment := (control or own).increment:
                    text += f" {colour}inc {int(1000 * increment)}"
            text += f" movestogo {sheet.moves_to_go(seat)}" if own.moves else ""
        seconds = terms.seconds or (0 if text else DEFAULT_SECONDS)
        return f"{text} movetime {math.ceil(1000 * seconds)}" if seconds else text

    def _on_output(self, data: bytes) -> None:
        data, self._held = self._held + data, b""
        is_thinking = self._expected == "bestmove" and not self._unfinished_line
        if is_thinking and b"bestmove" not in data and len(data) < MAX_LINE_BYTES:
            self._held = data
            return
        if self._expected == "bestmove":
            data = self._without_progress(data)
        super()._on_output(data)

    def _without_progress(self, data: bytes) -> bytes:
        """Keep the last score of the best line, and drop the other whole lines about the search."""
        data, self._unfinished_line = self._unfinished_line + data, b""
        end = data.rfind(b"\n")
        while (at := data.rfind(b" score ", 0, max(end, 0))) >= 0:
            end = data.rfind(b"\n", 0, at)
            info = read_info(data[end + 1 : data.index(b"\n", at)].decode(errors="replace"))
            if info.get("multipv", 1) == 1 and ("cp" in info or "mate" in info):
                self._info = info
                break
        rest = _PROGRESS.sub(b"", data)
        self._count_output(len(data) - len(rest))
        return rest

    def _sort(self, lines: list[bytes]) -> tuple[list[str], list[bytes]]:
        replies: list[str] = []
        text = []
        for line in filter(bytes.strip, lines):
            words = " ".join(line.decode(errors="replace").split())
            if words.partition(" ")[0] == self._expected and not replies:
                replies.append(words)
            elif self._expected != "uciok" or not words.startswith(("id ", "option ")):
                text.append(line)
            elif option := read_option(words):
                self._options[option.name.lower()] = option
        return replies, text

    def _take(self, reply: str) -> None:
        assert self.process
        expected, self._expected = self._expected, ""
        if expected == "uciok":
            self.process.send("".join(map(self._setting, self._terms.options.items())).encode())
            self._request_move()
        elif expected == "readyok":
            self._in_game = True
            self._become_ready()
        else:
            self._take_move([*reply.split(), ""][1])

    def _setting(self, given: tuple[str, str]) -> str:
        (name, value), engine = given, self._program.name
        if not (option := self._options.get(name.lower())):
            raise unknown("option", name, [option.name for option in self._options.values()], engine)
        try:
            return option.command(value) + "\n"
        except ValueError as error:
            raise InputError(
                f"{engine}: option '{option.name}' should be {error}, not {value!r:.40}"
            ) from None

    def _take_move(self, text: str) -> None:
        assert self._turn is not None
        state, info = _state(self._turn), self._info
        if text.lower() in NO_MOVES:
            self._forfeit(f"{RESIGNATION}: the engine answered `bestmove {text}`")
        elif (move := from_uci(state, text)) is None:
            self._forfeit(f"illegal move: {text!r:.40} in {state}")
        else:
            score = info.get("cp")
            if (mate := info.get("mate")) is not None:
                score = (MATE_SCORE if mate > 0 else -MATE_SCORE) - mate
            stats = {name: info[name] for name in _STATISTICS if name in info}
            self._answer([move], report=MoveReport(info.get("time", 0) / 1000, score, stats))


def _state(turn: Turn) -> Any:
    return native(turn.states, turn.slots.item())
