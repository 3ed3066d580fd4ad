"""Write games of chess in Portable Game Notation (PGN), with the commands for clocks and evaluations."""

import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from sparring.agents.scoresheet import MATE_SCORE
from sparring.arena.adjudication import ADJUDICATED
from sparring.arena.replays.transcript import name_actions
from sparring.errors import InputError
from sparring.formats.results_pgn import escaped
from sparring.games.adapters.spiel_chess import WHITE
from sparring.store.files import check_output
from sparring.store.records import Result
from sparring.store.replays import Replay

_TERMINATIONS = {"timeout": "time forfeit", "illegal move": "rules infraction", "resignation": "normal"}
_LONGEST_MATE = 1000


class PgnFile:
    """Adds games to the end of a file."""

    def __init__(self, path: Path) -> None:
        check_output(path, force=True)
        self._path = path
        if path.is_file() and path.suffix.lower() != ".pgn":
            raise InputError(f"{path} exists, and games are added only to a .pgn file")

    def add(self, result: Result, replay: Replay) -> None:
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a", encoding="utf-8") as file:
                file.write(as_pgn(result, replay, time.strftime("%Y.%m.%d")))
        except OSError as error:
            raise InputError(f"{self._path}: {error.strerror}") from None


def as_pgn(result: Result, replay: Replay, date: str = "????.??.??") -> str:
    if (
        replay.game != "openspiel:chess"
        or replay.options.get("chess960")
        or not (replay.labels or not replay.actions)
    ):
        raise InputError(f"PGN with moves is for stored games of openspiel:chess, and not for {replay.game}")
    lead = result.outcomes[WHITE] - result.outcomes[1 - WHITE]
    ending = "1-0" if lead > 0 else "0-1" if lead < 0 else "1/2-1/2"
    tags = {"Event": "sparring", "Site": "?", "Date": date, "Round": str(result.number + 1)}
    tags |= {"White": replay.players[WHITE], "Black": replay.players[1 - WHITE], "Result": ending}
    tags |= {"SetUp": "1", "FEN": replay.board} if replay.board else {}
    if controls := replay.time_controls:
        own = {"WhiteTimeControl": controls[WHITE], "BlackTimeControl": controls[1 - WHITE]}
        tags |= {"TimeControl": controls[0]} if controls[0] == controls[1] else own
    tags |= {"PlyCount": str(len(replay.actions)), "Termination": _termination(result)}
    head = "".join(f'[{name} "{escaped(value)}"]\n' for name, value in tags.items())
    reason = ["{" + "".join(letter for letter in result.reason if letter not in "{}[]%") + "}"] * bool(
        result.reason
    )
    return f"{head}\n{_wrapped([*_moves(replay), *reason, ending])}\n\n"


def _termination(result: Result) -> str:
    if result.forfeiter is not None:
        return _TERMINATIONS.get(result.reason.partition(":")[0], "abandoned")
    return (
        "adjudication" if result.reason.startswith(ADJUDICATED) or result.ending == "truncated" else "normal"
    )


def _moves(replay: Replay) -> Iterator[str]:
    notes = {step: note for step, _, note in replay.notes}
    number, comment = int(replay.board.split()[-1]) if replay.board else 1, "start"
    for step, ((seat, move),) in enumerate(name_actions(replay)):
        yield f"{number}. {move}" if seat == WHITE else f"{number}... {move}" if comment else move
        if comment := "book" if step < replay.opening else _commands(notes.get(step, {}), seat):
            yield f"{{{comment}}}"
        number += seat != WHITE


def _commands(note: Mapping[str, float], seat: int) -> str:
    """An evaluation is for White, in pawns."""
    commands = []
    if "score" in note:
        score = note["score"] if seat == WHITE else -note["score"]
        distance = MATE_SCORE - abs(score)
        value = (
            f"#{'-' * (score < 0)}{distance:.0f}" if 0 <= distance < _LONGEST_MATE else f"{score / 100:.2f}"
        )
        commands.append(f"[%eval {value}" + (f",{note['depth']:.0f}]" if "depth" in note else "]"))
    for command, key in (("clk", "clock"), ("emt", "seconds")):
        if key in note:
            minutes, seconds = divmod(note[key], 60)
            commands.append(f"[%{command} {minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}]")
    return " ".join(commands)


def _wrapped(parts: list[str]) -> str:
    lines = [parts[0]]
    for part in parts[1:]:
        if len(lines[-1]) + len(part) < 79:
            lines[-1] += f" {part}"
        else:
            lines.append(part)
    return "\n".join(lines)
