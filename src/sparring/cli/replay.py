"""`sparring replay`: list stored games, show one, or write it as a video or as SGF."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.live import Live
from rich.table import Table
from rich.text import Text

from sparring.cli.output import ForceFlag, JsonFlag, print_json, stderr, stdout
from sparring.cli.standings import plain
from sparring.errors import InputError, unknown
from sparring.store.files import check_output, write_output

if TYPE_CHECKING:
    from sparring.store.records import Result
    from sparring.store.replays import Replay

_MOST_LISTED = 200


def replay(
    directory: Annotated[Path, typer.Argument(help="The directory of a tournament, a match or a run.")],
    game: Annotated[
        int | None, typer.Argument(help="A game's number. Leave it out to list the games.")
    ] = None,
    player: Annotated[str | None, typer.Option(metavar="NAME", help="List only this player's games.")] = None,
    forfeits: Annotated[
        bool, typer.Option("--forfeits", help="List only games that were forfeited.")
    ] = False,
    logs: Annotated[bool, typer.Option("--logs", help="Also show what the bots printed.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the game to a .gif, .mp4 or .sgf.")
    ] = None,
    fps: Annotated[
        float | None,
        typer.Option(min=0.1, max=50, help="Steps a second. In a terminal, plays the game in place."),
    ] = None,
    sgf: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the listed games there, as SGF files.")
    ] = None,
    pgn: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the listed games of chess there, or the one game."),
    ] = None,
    force: ForceFlag = False,
    json: JsonFlag = False,
) -> None:
    """List the stored games, show one step by step, or write it as a video or as SGF."""
    from sparring.store.replays import replay_as_json
    from sparring.store.store import Store

    if game is not None and (player is not None or forfeits):
        raise InputError("--player and --forfeits narrow the list of games, so leave the game's number out")
    if game is not None and sgf:
        raise InputError("--sgf writes all the games. For one, use --out FILE.sgf")
    for file in filter(None, (out, pgn)):
        check_output(file, force)
    with Store(directory, read_only=True) as store:
        if pgn:
            numbers = [game] if game else [number for number, _ in _choose(store.results(), player, forfeits)]
            _write_pgn(map(store.game, numbers), pgn, force, json)
            return
        if game is None:
            if out or logs or fps:
                raise InputError(
                    f"name a game for --logs, --out or --fps, as in: sparring replay {directory} 1"
                )
            chosen = _choose(store.results(), player, forfeits)
            if sgf:
                _write_all((store.game(number) for number, _ in chosen), sgf, json)
            else:
                _list(chosen, json)
            return
        result, stored = store.game(game)
    if out:
        _write(result, stored, out, fps, force)
        print_json({"game": game, "file": str(out)}) if json else stdout.print(plain(f"Wrote {out}"))
    elif json:
        print_json({"id": game, **result.to_json(), "replay": replay_as_json(stored)})
    else:
        _show(result, stored, fps, logs)


def _write(result: "Result", stored: "Replay", out: Path, fps: float | None, force: bool) -> None:
    if out.suffix.lower() == ".sgf":
        from sparring.arena.replays.sgf import as_sgf

        write_output(out, as_sgf(result, stored), force)
    else:
        from sparring.arena.replays.video import write_video

        write_video(result, stored, out, fps, force=force)


def _write_pgn(games: "Iterable[tuple[Result, Replay]]", file: Path, force: bool, json: bool) -> None:
    from sparring.arena.replays.pgn import as_pgn

    write_output(file, "".join(as_pgn(*game) for game in games), force)
    print_json({"file": str(file)}) if json else stdout.print(plain(f"Wrote {file}"))


def _write_all(games: "Iterable[tuple[Result, Replay]]", directory: Path, json: bool) -> None:
    from sparring.arena.replays.sgf import SgfDirectory

    records = SgfDirectory(directory)
    files = [str(records.add(*game)) for game in games]
    if json:
        print_json({"files": files})
    else:
        stdout.print(plain(f"Wrote {len(files):,} file{'s' * (len(files) != 1)} to {directory}"))


def _choose(results: "dict[int, Result]", player: str | None, forfeits: bool) -> "list[tuple[int, Result]]":
    if player is not None and player not in (
        names := {name for game in results.values() for name in game.players}
    ):
        raise unknown("player", player, names)
    return [
        (number, result)
        for number, result in results.items()
        if (player is None or player in result.players) and (result.ending == "forfeit" or not forfeits)
    ]


def _list(chosen: "list[tuple[int, Result]]", json: bool) -> None:
    from sparring.arena.replays.transcript import describe_result

    if json:
        print_json({"games": [{"id": number, **result.to_json()} for number, result in chosen]})
        return
    table = Table("Game", "Players, by seat", "Steps", "Result", box=box.SIMPLE_HEAD, show_edge=False)
    for number, result in chosen[-_MOST_LISTED:]:
        table.add_row(
            str(number), plain(", ".join(result.players)), str(result.steps), plain(describe_result(result))
        )
    stdout.print(table if chosen else "No games.", soft_wrap=False)
    if len(chosen) > _MOST_LISTED:
        stderr.print(
            f"The last {_MOST_LISTED} of {len(chosen):,} games. --player narrows them; --json has all."
        )


def _show(result: "Result", stored: "Replay", fps: float | None, logs: bool) -> None:
    from sparring.arena.replays.transcript import describe_result, describe_steps

    stdout.print(plain(f"{stored.game}: {' vs '.join(result.players)}"))
    states = [
        Text("\n").join([Text(), plain(step), _lines(text)])
        for step, text in zip(describe_steps(stored), stored.texts, strict=False)
    ]
    if fps and stdout.is_terminal:
        with Live(console=stdout, auto_refresh=False) as live:
            for state in states:
                live.update(state, refresh=True)
                time.sleep(1 / fps)
    else:
        for state in states:
            stdout.print(state)
    stdout.print()
    stdout.print(plain(f"Result: {describe_result(result)}"))
    for heading, log in stored.logs.items() if logs else ():
        stdout.print(Text("\n").join([Text(), plain(f"Log of {heading}:"), _lines(log)]))
    if logs and not stored.logs:
        stdout.print("No bot printed anything.")
    elif stored.logs and not logs:
        stderr.print("Add --logs to see what the bots printed.")


def _lines(text: str) -> Text:
    return Text("\n").join(plain(line.rstrip("\r").expandtabs()) for line in text.rstrip("\n").split("\n"))
