"""`sparring train`, and its live display."""

import shlex
import time
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from sparring.cli.conditions import IsolateFlag
from sparring.cli.devices import TrainingDevice
from sparring.cli.dry_run import print_dry_run
from sparring.cli.output import JsonFlag, print_json, stderr, stdout
from sparring.cli.storage import DatabaseUrl, FilesUrl
from sparring.errors import InputError

if TYPE_CHECKING:
    from sparring.training.progress import Progress

SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a setting: search.sims=64.")
]
LOG_SECONDS = 5


def train(
    game: Annotated[str | None, typer.Argument(help="A GAME, or a .toml of settings.")] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A new directory for the run. Only --dry-run needs none."),
    ] = None,
    algo: Annotated[
        str | None,
        typer.Option(
            help="alphazero, ppo, vtrace, dqn, ddpg, td3, sac, imitation, or your own FILE.py. "
            "The default is what suits the game."
        ),
    ] = None,
    league: Annotated[
        str | None,
        typer.Option(
            metavar="PRESET",
            help="Who it plays: self, fixed, uniform, pfsp, elo, win_rate, psro, alphastar, nemesis, pbt "
            "or RULE.py.",
        ),
    ] = None,
    opponent: Annotated[
        list[str] | None, typer.Option(metavar="AGENT", help="An opponent. Give one or more.")
    ] = None,
    from_: Annotated[
        str | None, typer.Option("--from", metavar="AGENT", help="Start from a saved agent's weights.")
    ] = None,
    dataset: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH", help="A dataset, or a file of solved positions, to imitate. Give one or more."
        ),
    ] = None,
    gail: Annotated[
        list[str] | None, typer.Option(metavar="DIR", help="Also reward play that looks like this dataset's.")
    ] = None,
    minutes: Annotated[float | None, typer.Option(help="Wall time for this call. 5 by default.")] = None,
    steps: Annotated[int | None, typer.Option(help="Stop once the run has made this many in all.")] = None,
    seed: Annotated[int | None, typer.Option(help="Seed of every random choice.")] = None,
    set_: SetOption = None,
    resume: Annotated[bool, typer.Option("--resume", help="Carry on with the run in DIR.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the settings that it would use, and why. Train nothing.")
    ] = False,
    cluster: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS", help="Train on the Ray cluster at HOST:PORT. `local` starts one here."
        ),
    ] = None,
    database: DatabaseUrl = None,
    files: FilesUrl = None,
    tensorboard: Annotated[
        bool, typer.Option("--tensorboard", help="Also write metrics for TensorBoard.")
    ] = False,
    device: TrainingDevice = None,
    isolate: IsolateFlag = None,
    json: JsonFlag = False,
) -> None:
    """Train an agent by self-play, or by imitating datasets."""
    started = time.monotonic()
    from sparring.formats.settings import parse_pairs

    flags = {
        "algo": algo,
        "league.preset": league,
        "league.opponents": opponent,
        "start_from": from_,
        "datasets": dataset,
        "gail.datasets": gail,
        "tensorboard": tensorboard,
        "device": device,
    }
    settings = parse_pairs(set_ or (), "--set") | {key: value for key, value in flags.items() if value}
    if dry_run:
        from sparring.training import run

        found = run.dry_run(
            game,
            out,
            minutes=minutes,
            steps=steps,
            seed=seed,
            settings=settings,
            resume=resume,
            cluster=cluster,
            isolate=isolate,
        )
        print_json(asdict(found)) if json else print_dry_run(found)
        return
    if out is None:
        raise InputError("--out is missing. It names a new directory for the run, or the run to --resume")
    with _Display() as display:
        from sparring.training import run
        from sparring.training.progress import as_clock

        try:
            totals = run.train(
                game,
                out,
                minutes=minutes,
                steps=steps,
                seed=seed,
                settings=settings,
                resume=resume,
                cluster=cluster,
                database=database,
                files=files,
                progress=display.show,
                started=started,
                isolate=isolate,
            )
        except KeyboardInterrupt:
            if display.shown_at:
                words = ["--resume", "--out", str(out), *(["--cluster", cluster] if cluster else [])]
                stderr.print(f"Stopped. To carry on: sparring train {shlex.join(words)}")
            raise
    if json:
        print_json(asdict(totals))
    else:
        counts = f"{totals.games:,} games, {totals.steps:,} steps and {totals.updates:,} updates"
        verdict = ". It plays worse than random" * totals.below_random
        stdout.print(f"{totals.run}: {counts} in {as_clock(totals.seconds)}{verdict}")


class _Display(Live):
    """It is redrawn in place on a terminal. Elsewhere it prints a line every few seconds."""

    def __init__(self) -> None:
        waiting = "Loading. The first run of a game also compiles it." if stderr.is_terminal else ""
        super().__init__(Text(waiting, "dim"), console=stderr, auto_refresh=False, transient=True)
        self.shown_at = 0.0

    def __enter__(self) -> "_Display":
        if stderr.is_terminal:
            self.start(refresh=True)
        return self

    def show(self, progress: "Progress") -> None:
        from sparring.training.progress import status_lines

        lines, now = status_lines(progress), time.monotonic()
        if stderr.is_terminal:
            for note in () if self.shown_at else progress.notes:
                stderr.print(note)
            self.transient, self.shown_at = False, now
            bar = ProgressBar(1, progress.done, width=min(stderr.width, 72))
            self.update(Group(Text(progress.title, "bold"), bar, Text("\n" + "\n".join(lines))), refresh=True)
        elif not self.shown_at:
            self.shown_at = now - LOG_SECONDS
            stderr.print("\n".join([progress.title, *progress.notes]))
        elif now - self.shown_at >= LOG_SECONDS or progress.done >= 1:
            self.shown_at = now
            stderr.print("  ".join(lines))
