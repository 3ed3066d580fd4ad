"""The options that `match`, `tournament` and `sprt` share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from sparring.cli.storage import DatabaseUrl, FilesUrl

_RUNNING, _BOTS, _ENGINES, _JUDGING, _REFEREE = "Running", "Bots", "Engines", "Adjudication", "Referee"
_SEED_HELP = (
    "Seed of every random choice. Default: 0, or a fresh secret one where a bot plays a game with secrets or "
    "dice."
)
_ISOLATE_FLAGS = "--isolate/--no-isolate"
_ISOLATE_HELP = (
    "Run every bot, or none, with no network and only its own files. Default: those of folders and archives."
)
IsolateFlag = Annotated[bool | None, typer.Option(_ISOLATE_FLAGS, help=_ISOLATE_HELP, show_default=False)]
# All default to None, so that an option which is left out keeps its old value on a resume.
_OPTIONS: list[tuple[str, Any, str, str, str]] = [
    ("out", Path, "DIR", _RUNNING, "A new directory in which to store every game."),
    ("resume", bool, "--resume", _RUNNING, "Carry on in --out, playing only the games that are missing."),
    ("sgf", Path, "DIR", _RUNNING, "Also write each game of Go, Othello or Hex there, as an SGF file."),
    ("pgn", Path, "FILE", _RUNNING, "Also add each game of chess to this file, with clocks and evaluations."),
    ("seed", int, "N", _RUNNING, _SEED_HELP),
    ("minutes", float, "M", _RUNNING, "Start no game after this long in this call."),
    (
        "opening_moves",
        int,
        "N",
        _RUNNING,
        "Random moves before each game. Default: as few as vary the games.",
    ),
    (
        "openings",
        Path,
        "FILE",
        _RUNNING,
        "An opening book: EPD, PGN or positions. --opening-moves cuts its lines.",
    ),
    ("in_order", bool, "--in-order", _RUNNING, "Play the book from its top. Default: shuffled by the seed."),
    ("cluster", str, "ADDRESS", _RUNNING, "Play on a Ray cluster: HOST:PORT, or 'local' to start one here."),
    ("move_time", float, "SECONDS", _BOTS, "Time for each move of a bot or a search. Default: 10."),
    ("clock", bool, " /--no-clock", _BOTS, "Let players take as long as they like over a move."),
    ("start_time", float, "SECONDS", _BOTS, "Time for a bot to load. Default: 60."),
    ("parallel", int, "N", _BOTS, "Games with bots at once. Default, and most: one a core."),
    ("isolate", bool, _ISOLATE_FLAGS, _BOTS, _ISOLATE_HELP),
    ("memory_mb", int, "MB", _BOTS, "Memory of an isolated bot. Default: 2048."),
    ("processes", int, "N", _BOTS, "Processes and threads of an isolated bot. Default: 64."),
    ("disk_mb", int, "MB", _BOTS, "Scratch space of an isolated bot. Default: 64."),
    (
        "tc",
        list[str],
        "[PLAYER=]TC",
        _ENGINES,
        "A game clock in seconds: 10+0.1, or 40/60. Repeat it for odds.",
    ),
    ("nodes", list[str], "[PLAYER=]N", _ENGINES, "The most nodes or simulations for a move."),
    ("depth", list[str], "[PLAYER=]N", _ENGINES, "The greatest depth of an engine's search."),
    ("option", list[str], "NAME=VALUE", _ENGINES, "An option for every UCI engine. Repeat it."),
    ("resign_score", float, "CP", _JUDGING, "A side loses once the players' scores put it this far behind."),
    ("resign_moves", int, "N", _JUDGING, "For this many moves in a row. Default: 3."),
    ("draw_score", float, "CP", _JUDGING, "A game is drawn once both players' scores stay this near to 0."),
    ("draw_moves", int, "N", _JUDGING, "For this many moves in a row. Default: 8."),
    ("draw_after", int, "N", _JUDGING, "And not before this move. Default: 40."),
    ("max_moves", int, "N", _JUDGING, "A game is drawn after this many moves by each side."),
    ("referee", str, "COMMAND", _REFEREE, "Play each game through this program. GAME is then only a label."),
    ("referee_seats", int, "N", _REFEREE, "Bots in each of its games. Default: 2."),
    ("referee_time", float, "SECONDS", _REFEREE, "Time for one of its games. Default: 600."),
]


def with_conditions(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the shared options in place of the command's `**conditions`, which receives them."""
    *declared, _ = inspect.signature(command).parameters.values()
    shared = {row[0]: _annotation(*row[1:]) for row in _OPTIONS} | {
        "database": DatabaseUrl,
        "files": FilesUrl,
    }
    keyword = inspect.Parameter.KEYWORD_ONLY
    added = [inspect.Parameter(name, keyword, default=None, annotation=kind) for name, kind in shared.items()]
    command.__signature__ = inspect.Signature([*declared, *added])  # type: ignore[attr-defined]
    return command


def _annotation(kind: Any, shown: str, panel: str, help_: str) -> Any:
    flags, metavar = ([shown], None) if kind is bool else ([], shown)
    option = typer.Option(*flags, metavar=metavar, help=help_, rich_help_panel=panel, show_default=False)
    return Annotated[kind | None, option]
