"""The `sparring` program: its commands, and how failures become messages and exit statuses.

A command imports the library inside its function, so that `--help` loads neither torch nor Numba.
"""

import io
import os
import sys
import warnings
from collections.abc import Callable
from typing import Annotated, Any, NoReturn

import typer
from rich.text import Text

from sparring import __version__
from sparring.cli.analyse import analyse
from sparring.cli.balance import balance
from sparring.cli.bench import bench
from sparring.cli.bot import bot
from sparring.cli.check import check
from sparring.cli.cluster import cluster
from sparring.cli.contest import contest
from sparring.cli.dataset import dataset
from sparring.cli.devices import add_device
from sparring.cli.evaluate import evaluate
from sparring.cli.examples import add_examples
from sparring.cli.experiments import repeat, tune
from sparring.cli.export import export
from sparring.cli.games import games
from sparring.cli.league import league
from sparring.cli.match import match, sprt
from sparring.cli.output import stderr, stdout
from sparring.cli.play import play
from sparring.cli.plot import plot
from sparring.cli.rate import rate
from sparring.cli.replay import replay
from sparring.cli.serve import serve
from sparring.cli.tournament import tournament
from sparring.cli.train import train
from sparring.cli.trust import trust
from sparring.errors import InputError, SparringError, SparringWarning
from sparring.processes.collector import skip_needless_collections
from sparring.processes.interrupts import stop_on_signals

_NO_TORCH = "this needs PyTorch, which runs networks: pip install torch. It has no build for Intel Macs"

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)


def _show_version(wanted: bool) -> None:
    if wanted:
        stdout.print(f"sparring {__version__}")
        raise typer.Exit


@app.callback()
def sparring(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Train game-playing agents by self-play, and rank anyone's agents in tournaments."""


COMMANDS: dict[str, list[Callable[..., None]]] = {
    "Train": [train, dataset, league, plot, tune, repeat, bench],
    "Try out": [play, analyse, balance, evaluate, games, check],
    "Rank": [match, tournament, sprt, rate, replay],
    "Share": [serve, export, bot, trust],
}
for panel, commands in COMMANDS.items():
    for command in commands:
        app.command("eval" if command is evaluate else None, rich_help_panel=panel)(command)
app.add_typer(cluster, name="cluster", rich_help_panel="Train")
app.add_typer(contest, name="contest", rich_help_panel="Share")
add_device(
    app,
    (
        "dataset",
        "tune",
        "repeat",
        "play",
        "analyse",
        "balance",
        "eval",
        "check",
        "match",
        "tournament",
        "sprt",
        "serve",
        "bot",
    ),
)
add_device(contest, ("run", "rehearse", "check", "practise"))
add_examples(app)


def main() -> None:
    warnings.showwarning = _show_warning
    stop_on_signals()
    skip_needless_collections()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may hold letters that the terminal cannot show.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="sparring")
    except KeyboardInterrupt:
        sys.exit(130)
    except ModuleNotFoundError as error:
        if error.name != "torch":
            raise
        _fail(InputError(_NO_TORCH))
    except (SparringError, OSError, MemoryError) as error:
        _fail(error)


def _fail(error: Exception) -> NoReturn:
    if os.environ.get("SPARRING_DEBUG"):
        raise error
    stderr.print(Text.assemble(("error: ", "bold red"), _describe(error)))
    sys.exit(2 if isinstance(error, InputError) else 1)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return f"out of memory. {error}" if isinstance(error, MemoryError) else str(error)


def _show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    label = "warning" if issubclass(category, SparringWarning) else category.__name__
    stderr.print(Text.assemble((f"{label}: ", "bold yellow"), str(message)))
