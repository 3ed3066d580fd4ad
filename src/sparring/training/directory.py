"""Write down what a run is: its settings, its game and the machine."""

import platform
import warnings
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

import psutil
import tomlkit
import torch

from sparring import __version__
from sparring.errors import InputError, SparringWarning
from sparring.formats.imports import imported_neighbours
from sparring.games.identity import GameIdentity
from sparring.nets.hardware import Placement
from sparring.processes.machine import cpu_name
from sparring.store.files import DRAFT_PREFIX, STORAGE_FILE, write_file
from sparring.store.lock import LOCK_FILE
from sparring.store.runs import (
    GAME_DIRECTORY,
    NETWORK_DIRECTORY,
    RULE_DIRECTORY,
    RUN_FILE,
    SETTINGS_FILE,
    RunInfo,
    is_run,
)
from sparring.store.storage import publish_description
from sparring.training.plan import Plan
from sparring.training.settings import TrainSettings

# It marks a directory as ours until `run.json`, which is written last, is there.
_UNFINISHED = ".new-run"


def refuse_if_taken(run: Path) -> None:
    if is_run(run):
        raise InputError(f"{run} already holds a run. Add --resume to carry on, or choose another --out")
    if run.is_dir() and not (run / _UNFINISHED).exists():
        names = [path.name for path in run.iterdir()]
        if any(name not in (LOCK_FILE, STORAGE_FILE) and not name.startswith(DRAFT_PREFIX) for name in names):
            raise InputError(f"{run} is not empty, and is not a run. Choose another --out")


def create_run(run: Path, plan: Plan, cores: int) -> None:
    game, settings = plan.game, plan.settings
    write_file(run / _UNFINISHED, b"")
    _write_settings(run, settings)
    for source, copy in _user_files(run, plan):
        write_file(copy, source.read_bytes())
    info = RunInfo(
        sparring=__version__,
        seed=settings.seed,
        game=GameIdentity.of(game),
        spaces=game.spec.spaces(),
        hardware=_hardware(plan.placement, cores),
    )
    write_file(run / RUN_FILE, info.model_dump_json(indent=2))
    (run / _UNFINISHED).unlink()


def write_settings(run: Path, settings: TrainSettings) -> None:
    """Call this as training starts: it also brings the bucket's description of the run up to date."""
    _write_settings(run, settings)
    publish_description(run)


def _write_settings(run: Path, settings: TrainSettings) -> None:
    write_file(run / SETTINGS_FILE, tomlkit.dumps(settings.model_dump(exclude_none=True)))


def update_copies(run: Path, plan: Plan) -> None:
    """Report each file of the game, the network or the rule that has changed, and keep both versions."""
    for source, copy in _user_files(run, plan):
        content = source.read_bytes()
        if copy.exists() and copy.read_bytes() == content:
            continue
        if copy.exists():
            kept = next(path for number in count(1) if not (path := Path(f"{copy}.{number}")).exists())
            write_file(kept, copy.read_bytes())
            message = f"{source} has changed since the run last used it. The old version is kept as {kept}"
            warnings.warn(message, SparringWarning, stacklevel=1)
        write_file(copy, content)


def _user_files(run: Path, plan: Plan) -> list[tuple[Path, Path]]:
    """Each with the place of its copy."""
    network = [Path(file)] if (file := plan.settings.network.file) else []
    groups = {
        GAME_DIRECTORY: plan.game.sources,
        RULE_DIRECTORY: plan.league.rule_files,
        NETWORK_DIRECTORY: [*network, *(network and imported_neighbours(*network))],
    }
    return [
        (file, run / name / file.relative_to(files[0].parent))
        for name, files in groups.items()
        for file in files
    ]


def _hardware(placement: Placement, cores: int) -> dict[str, Any]:
    return asdict(placement) | {
        "cpu": cpu_name(),
        "cores": cores,
        "memory_gb": round(psutil.virtual_memory().total / 2**30, 1),
        "gpu": torch.cuda.get_device_name() if placement.device == "cuda" else None,
        "system": platform.platform(),
        "python": platform.python_version(),
        "torch": torch.__version__,
    }
