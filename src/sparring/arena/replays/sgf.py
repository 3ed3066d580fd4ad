"""Write games of Go, Othello and Hex in the Smart Game Format (SGF), version 4."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import count
from pathlib import Path
from string import ascii_lowercase

from sparring import __version__
from sparring.agents.bots.gtp import black_lead
from sparring.agents.bots.seat_process import RESIGNATION
from sparring.arena.replays.transcript import describe_result
from sparring.errors import InputError
from sparring.formats.gtp import GO_COLUMNS, PASS, board_size, score_text, vertex
from sparring.games.interface import Game, with_options
from sparring.games.loading import make_game
from sparring.games.state import State
from sparring.store.files import check_output, write_output
from sparring.store.records import Result
from sparring.store.replays import Replay

_GAME_NUMBERS = {"go": 1, "othello": 2, "hex": 11}
_FORFEIT_LETTERS = {RESIGNATION: "R", "timeout": "T"}


class SgfDirectory:
    """Gives each game a numbered file, and never replaces one."""

    def __init__(self, path: Path) -> None:
        files = (path / f"{number:04}.sgf" for number in count(1))
        self._free = (file for file in files if not file.exists())
        check_output(path / "0001.sgf", force=True)

    def add(self, result: Result, replay: Replay) -> Path:
        write_output(file := next(self._free), as_sgf(result, replay), force=False)
        return file


def require_sgf(game_name: str, moves: Sequence[str]) -> int:
    """Return the size of the game's board, or refuse a game that SGF has no notation for."""
    has_column_i = game_name == "go" and "i1" in map(str.lower, moves)  # Go's columns leave that letter out.
    if game_name not in _GAME_NUMBERS or has_column_i or not (size := board_size(moves)):
        raise InputError(f"SGF is for go, othello and hex with moves named as points, not for {game_name}")
    return size


def as_sgf(result: Result, replay: Replay) -> str:
    size = require_sgf(replay.game, replay.move_names[0] if replay.move_names else ())
    moves = [(int(seat), replay.move_names[int(seat)][int(move)]) for ((seat, move),) in replay.actions]
    black = moves[0][0] if moves else 0
    root: dict[str, Iterable[object]] = {
        "FF": [4],
        "GM": [_GAME_NUMBERS[replay.game]],
        "CA": ["UTF-8"],
        "AP": [f"sparring:{__version__}"],
        "SZ": [size],
        "PB": [replay.players[black]],
        "PW": [replay.players[1 - black]],
        **_rules(replay, size),
        "RE": [_result(result, replay, black, [move for _, move in moves])],
        "GC": [f"{describe_result(result)}. Opening moves: {replay.opening}."],
    }
    nodes = [
        _node({"B" if seat == black else "W": [_point(replay.game, move, size)]})
        for seat, move in moves
        if not (replay.game == "othello" and move.lower() == PASS)  # Othello's records leave passes out.
    ]
    return f"({_node(root)}\n{''.join(nodes)})\n"


def _node(properties: Mapping[str, Iterable[object]]) -> str:
    return ";" + "".join(name + "".join(map(_value, values)) for name, values in properties.items())


def _value(value: object) -> str:
    return "[" + str(value).replace("\\", "\\\\").replace("]", "\\]") + "]"


def _rules(replay: Replay, size: int) -> dict[str, list[object]]:
    if replay.game == "go":
        # These are the best known rules that have area scoring and superko, and forbid suicide.
        return {"KM": [replay.options.get("komi", 0)], "RU": ["Chinese"]}
    if replay.game == "hex":
        return {}
    top = size // 2
    left, right = ascii_lowercase[top - 1], ascii_lowercase[top]
    return {
        "AB": [f"{right}{top}", f"{left}{top + 1}"],
        "AW": [f"{left}{top}", f"{right}{top + 1}"],
        "PL": ["B"],
    }


def _point(game_name: str, move: str, size: int) -> str:
    """Go names a point by two letters, from the top left. The other games keep their own names."""
    move = move.lower()
    if game_name != "go":
        return vertex(move)
    if move == PASS:
        return ""
    return ascii_lowercase[GO_COLUMNS.index(move[0])] + ascii_lowercase[size - int(move[1:])]


def _result(result: Result, replay: Replay, black: int, moves: Sequence[str]) -> str:
    black_team = replay.teams[black] if replay.teams else black
    lead = result.outcomes[black_team] - result.outcomes[1 - black_team]
    if not lead:
        return "0"
    winner = "B+" if lead > 0 else "W+"
    if result.forfeiter is not None:
        return winner + _FORFEIT_LETTERS.get(result.reason.partition(":")[0], "F")
    try:
        state = State(_built_in(with_options(replay.game, replay.options)), moves)
    except InputError:  # A user's game of the same name may have other options or rules.
        return winner
    margin = black_lead(state, state.game.options.get("komi", 0))
    return score_text(margin) if state.over and margin and margin * lead > 0 else winner


@lru_cache(4)
def _built_in(reference: str) -> Game:
    return make_game(reference)
