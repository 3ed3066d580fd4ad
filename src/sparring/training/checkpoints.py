"""Checkpoints: one safetensors file each, which counts only once its row is in the database."""

import json
import secrets
import warnings
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from sparring.errors import InputError, SparringError, SparringWarning
from sparring.store.files import draft_file
from sparring.store.records import Checkpoint, Point
from sparring.store.runs import CHECKPOINT_DIRECTORY
from sparring.store.store import Store

CHECKPOINT_FORMAT = 1
KEPT = 2


@dataclass(frozen=True, eq=False)
class RunState:
    point: Point
    arrays: dict[str, np.ndarray]
    values: dict[str, Any]
    """JSON values."""


def save_checkpoint(store: Store, state: RunState) -> None:
    name = f"{CHECKPOINT_DIRECTORY}/step-{state.point.steps}-{secrets.token_hex(3)}.safetensors"
    notes = {
        "format": str(CHECKPOINT_FORMAT),
        "values": json.dumps(state.values),
        "crc": _checksum(state.arrays),
    }
    with draft_file(store.directory / name) as draft:
        try:
            save_file(state.arrays, draft, notes)
        except SafetensorError as error:
            raise OSError(str(error).rpartition("I/O error: ")[2]) from error
    store.add_checkpoint(Checkpoint(name, state.point))
    checkpoints = store.checkpoints()
    for old in checkpoints[KEPT:]:
        store.remove_checkpoint(old.path)
    kept = {store.directory / checkpoint.path for checkpoint in checkpoints[:KEPT]}
    for path in set((store.directory / CHECKPOINT_DIRECTORY).glob("step-*.safetensors")) - kept:
        path.unlink()


def load_checkpoint(store: Store) -> RunState | None:
    """The newest one that is whole. None if the run was stopped before its first."""
    damaged: list[Checkpoint] = []
    for checkpoint in store.checkpoints():
        if state := _read(store, checkpoint):
            for lost in damaged:
                message = f"{store.directory / lost.path} is damaged, so the run resumes from the one before"
                warnings.warn(message, SparringWarning, stacklevel=1)
                # Else retention would count it as a good one.
                store.remove_checkpoint(lost.path)
            return state
        damaged.append(checkpoint)
    if damaged:
        raise SparringError(
            f"{store.directory / damaged[0].path} is damaged, and no older checkpoint is whole"
        )
    return None


def _read(store: Store, checkpoint: Checkpoint) -> RunState | None:
    path = store.directory / checkpoint.path
    try:
        with safe_open(path, "numpy") as file:
            notes = file.metadata() or {}
            if int(notes["format"]) > CHECKPOINT_FORMAT:
                raise InputError(f"{path}: format {notes['format']} is from a newer sparring")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 - not a dict.
        whole = notes["crc"] == _checksum(arrays)
        return RunState(checkpoint.point, arrays, json.loads(notes["values"])) if whole else None
    except (FileNotFoundError, SafetensorError, KeyError, ValueError):
        return None


def _checksum(arrays: dict[str, np.ndarray]) -> str:
    checksum = 0
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].ravel().view(np.uint8).data, checksum)
    return str(checksum)
