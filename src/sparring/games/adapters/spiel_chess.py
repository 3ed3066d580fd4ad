"""Chess's own notations for OpenSpiel's moves and positions.

OpenSpiel's parsers print to stderr, and trust their input, so text is compared with the legal moves instead.
"""

import re
from typing import Any

from sparring.errors import InputError
from sparring.games.interface import Game

WHITE = 1
"""OpenSpiel's seat for White."""
_MOVE = re.compile(r"([KQRBNP])?([a-h])?([1-8])?[x:-]?([a-h][1-8])[=/(]?([QRBNqrbn])?\)?")
_PIECES = {"KING": "K", "QUEEN": "Q", "ROOK": "R", "BISHOP": "B", "KNIGHT": "N", "PAWN": "P"}
_FEN = re.compile(
    r"((?:[1-8kqrbnpKQRBNP]{1,8}/){7}[1-8kqrbnpKQRBNP]{1,8}) ([wb]) (-|[KQkq]{1,4}) (-|[a-h][36])"
    r"(?: (\d{1,3}) (\d{1,4}))?"
)
_CASTLES = {"K": (60, 63, "KR"), "Q": (60, 56, "KR"), "k": (4, 7, "kr"), "q": (4, 0, "kr")}
_ACTIONS: dict[tuple[int, str], int] = {}


def is_chess(game: Game) -> bool:
    return game.name == "openspiel:chess" and game.spec.deterministic


def require_chess(game: Game, what: str, advice: str = "") -> None:
    if not is_chess(game):
        raise InputError(f"{what} is for openspiel:chess, and not {game.label}{advice}")


def native(batch: Any, slot: int) -> Any:
    """Give OpenSpiel's state in a batch of chess."""
    return batch.state(slot)


def _move(state: Any, action: int) -> Any:
    import pyspiel

    return pyspiel.chess.action_to_move(action, state.board())


def uci_name(state: Any, action: int) -> str:
    return _move(state, action).to_lan()


def from_uci(state: Any, text: str) -> int | None:
    """Give the legal move that is written as `e2e4` or `e7e8q`, if there is one."""
    legal, key = state.legal_actions(), (state.current_player(), text.lower())
    if (known := _ACTIONS.get(key, -1)) in legal and uci_name(state, known) == key[1]:
        return known
    names = {(key[0], uci_name(state, action)): action for action in legal}
    _ACTIONS.update(names)
    return names.get(key)


def from_notation(state: Any, text: str) -> int | None:
    """Give the one legal move that fits standard or long algebraic notation, if there is one."""
    text = text.removesuffix("e.p.").rstrip("+#!?")
    if (castling := text.upper().replace("0", "O")) in ("O-O", "O-O-O"):
        rank = "1" if state.current_player() == WHITE else "8"
        text = f"Ke{rank}{'g' if castling == 'O-O' else 'c'}{rank}"
    if not (found := _MOVE.fullmatch(text)):
        return None
    piece, file, rank, target, promotion = found.groups("")
    pattern = re.compile(f"{file or '.'}{rank or '.'}{target}{promotion.lower()}")
    piece = piece or ("" if file and rank else "P")
    fitting = [
        action
        for action in state.legal_actions()
        if pattern.fullmatch((move := _move(state, action)).to_lan())
        and piece in ("", _PIECES[move.piece.type.name])
    ]
    return fitting[0] if len(fitting) == 1 else None


def checked_fen(text: str) -> str:
    """Give a FEN of six fields, or raise `ValueError`. Engines crash in positions that cannot arise."""
    if not (found := _FEN.fullmatch(" ".join(text.split()))):
        raise ValueError("it is not a FEN")
    rows, mover, rights, passed, quiet_moves, number = found.groups("0")
    ranks = [re.sub(r"\d", lambda run: "." * int(run[0]), row) for row in rows.split("/")]
    cells = "".join(ranks)
    if {len(rank) for rank in ranks} != {8}:
        raise ValueError("each rank needs 8 squares")
    if (cells.count("K"), cells.count("k")) != (1, 1):
        raise ValueError("each side needs one king")
    if "p" in (ranks[0] + ranks[7]).lower():
        raise ValueError("a pawn is on the first or last rank")
    if max(sum(map(str.isupper, cells)), sum(map(str.islower, cells))) > 16:
        raise ValueError("a side has over 16 pieces")
    for right, (king, rook, pieces) in _CASTLES.items():
        if right in rights and cells[king] + cells[rook] != pieces:
            raise ValueError(f"the right to castle '{right}' needs its king and rook at home")
    if passed != "-":
        file = "".join(rank["abcdefgh".index(passed[0])] for rank in ranks)
        if (mover, passed[1], file[1:4] if mover == "w" else file[4:7]) not in (
            ("w", "6", "..p"),
            ("b", "3", "P.."),
        ):
            raise ValueError(f"no pawn has just passed {passed}")
    if _is_attacked(cells, "k" if mover == "w" else "K"):
        raise ValueError("the side that has just moved is in check")
    rights = "".join(right for right in _CASTLES if right in rights) or "-"
    return f"{rows} {mover} {rights} {passed} {int(quiet_moves)} {max(int(number), 1)}"


def _is_attacked(cells: str, king: str) -> bool:
    row, column = divmod(cells.index(king), 8)
    for at, piece in enumerate(cells):
        if piece == "." or piece.isupper() == king.isupper():
            continue
        down, across = row - at // 8, column - at % 8
        near, far = sorted((abs(down), abs(across)))
        stride = (8 * down + across) // far
        is_open = near in (0, far) and all(cells[at + stride * step] == "." for step in range(1, far))
        attacks = {
            "p": near == far == 1 and (down < 0) == piece.isupper(),
            "n": (near, far) == (1, 2),
            "b": is_open and near == far,
            "r": is_open and near == 0,
            "q": is_open,
            "k": far == 1,
        }
        if attacks[piece.lower()]:
            return True
    return False
