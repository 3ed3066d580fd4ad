"""One process of an engine that speaks GTP, with sparring as its controller."""

import math
from collections import deque

from sparring.agents.bots.seat_process import RESIGNATION, SeatProcess
from sparring.agents.interface import Turn
from sparring.errors import InputError
from sparring.formats.gtp import COLOURS, PASS, RESIGN, Response, board_size, move_at, read_response, vertex
from sparring.games.interface import Game
from sparring.games.state import State

# GTP has no command for these limits. These are sparring's, KataGo's and Fuego's, and then GNU Go's.
_LIMIT_COMMANDS = {
    "nodes": ("sparring-nodes", "kata-set-param maxVisits", "uct_param_player max_games"),
    "depth": ("level",),
}


def require_board(game: Game) -> int:
    """Return the size of the game's board, or refuse a game that GTP cannot describe."""
    spec = game.spec
    suits = spec.uniform_moves and len(spec.seats) == 2 and spec.perfect_information and spec.deterministic
    if not (suits and (size := board_size(spec.move_names()))):
        raise InputError(
            "GTP needs a game for two whose moves are the points of a square board, such as go, othello or "
            f"hex. {game.label} is not one"
        )
    return size


def black_lead(state: State, komi: float) -> float | None:
    """Return Black's lead in points, if the game's description has each seat's `score`."""
    description, black = state.batch.describe(0, 0), state.game.first_seat
    score = description.get("score") if isinstance(description, dict) else None
    return score[black] - score[1 - black] - komi if isinstance(score, list) and len(score) == 2 else None


class GtpProcess(SeatProcess[Response]):
    """The engine keeps its own board, so each request first plays the moves that it has not seen.

    A request's commands are sent together. The engine then thinks while this process searches in other games.
    """

    _unanswered: deque[str]
    _known_moves = 0
    _limits_unset: set[str]

    def ask(self, turn: Turn) -> None:
        if turn.history is None:
            raise InputError(
                f"{self._program.name} is a GTP engine, which needs a game's moves and not only its position"
            )
        names = self._spec.move_names()
        legal = turn.masks[0].nonzero()[0].tolist()
        if len(legal) == 1 and names[legal[0]].lower() == PASS and not self._failure:
            # An Othello engine may have passed by itself, and would then be asked out of turn.
            self._turn = turn
            self._answer([legal[0]])
        else:
            super().ask(turn)

    @property
    def _awaited(self) -> str:
        return f"GTP's response to `{self._unanswered[0]}`"

    def _greeting(self) -> bytes:
        commands = [f"boardsize {require_board(self._game)}"]
        if "komi" in self._game.options:
            commands.append(f"komi {self._game.options['komi']}")
        self._limits_unset = {limit for limit in _LIMIT_COMMANDS if getattr(self._terms, limit)}
        for limit in sorted(self._limits_unset):
            commands += [f"{command} {getattr(self._terms, limit)}" for command in _LIMIT_COMMANDS[limit]]
        return self._expect(commands)

    def _move_request(self, turn: Turn, is_new_game: bool) -> bytes:
        assert turn.history is not None
        names, first = self._spec.move_names(), self._game.first_seat
        unseen = turn.history[0 if is_new_game else self._known_moves :]
        self._known_moves = len(turn.history) + 1
        commands, control = ["clear_board"] if is_new_game else [], self._terms.tc
        if control and is_new_game:
            main, period = (0, control.seconds) if control.moves else (control.seconds, 0)
            commands.append(
                f"time_settings {math.ceil(main or (not period))} {math.ceil(period)} {control.moves}"
            )
        commands += [f"play {COLOURS[seat != first]} {vertex(names[move])}" for seat, move in unseen]
        colour = COLOURS[(seat := turn.seats.item()) != first]
        if control and (sheet := turn.sheet(0)):
            commands.append(f"time_left {colour} {max(int(sheet.left[seat]), 0)} {sheet.moves_to_go(seat)}")
        return self._expect([*commands, f"genmove {colour}"])

    def _expect(self, commands: list[str]) -> bytes:
        self._unanswered = deque(commands)
        return "".join(f"{command}\n" for command in commands).encode()

    def _sort(self, lines: list[bytes]) -> tuple[list[Response], list[bytes]]:
        responses: list[Response] = []
        text = []
        for line in lines:
            response = read_response(line.decode(errors="replace"))
            if response and len(responses) < len(self._unanswered):
                responses.append(response)
            else:
                text.append(line)
        return responses, text

    def _log_text(self, lines: list[bytes]) -> None:
        super()._log_text([line for line in lines if line.strip()])  # A blank line ends each response.

    def _take(self, reply: Response) -> None:
        command = self._unanswered.popleft()
        # An engine that passes by itself refuses to be told of a pass. Each command names its colour anyway.
        limits = {limit for limit, known in _LIMIT_COMMANDS.items() if command.startswith(known)}
        self._limits_unset -= limits if reply.success else set()
        if not (reply.success or limits or command.lower().endswith(PASS) or command.startswith("time_")):
            self._forfeit(f"{'refusal' if self._ready else 'start-up'}: `{command}` got `? {reply.text}`")
        elif self._unanswered:
            return
        elif self._ready:
            self._take_move(reply.text)
        elif self._limits_unset:
            tried = ", ".join(_LIMIT_COMMANDS[limit := min(self._limits_unset)])
            raise InputError(f"{self._program.name} cannot limit its {limit}: it knows none of {tried}")
        else:
            self._become_ready()

    def _take_move(self, text: str) -> None:
        assert self._turn is not None
        names = self._spec.move_names()
        move = move_at(text, names)
        if text.lower() == RESIGN:
            self._forfeit(f"{RESIGNATION}: the engine gave up at move {self._known_moves}")
        elif move is None:
            self._forfeit(f"illegal move: {text!r:.60} is not a move of {self._game.label}")
        elif not self._turn.masks[0, names.index(move)]:
            self._forfeit(f"illegal move: the rules do not allow {move} as move {self._known_moves}")
        else:
            self._answer([names.index(move)])
