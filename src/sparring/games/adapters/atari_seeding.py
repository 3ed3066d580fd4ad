"""Seed an Atari game without loading its ROM again.

ale-py takes a new seed only as it loads a ROM, which costs as much as 350 steps. All that the seed decides is
the state of one Mersenne Twister, for sticky actions. So a saved state with that part rewritten is the same
start. A first load shows whether this version of ale-py saves its state in the form that is expected here.
"""

import re
import struct
from typing import Any

import numpy as np

_GENERATOR = re.compile(rb"(?<=\0\0)(?:[0-9]+ ){624}[0-9]+")
_LENGTH = struct.Struct("<i")
_STATE_LENGTH_AT = 24


def seed_quickly(env: Any) -> None:
    """Make the `reset(seed=...)` of an `AtariEnv` quick, where that changes nothing else."""
    ale, load = env.ale, env.load_game
    loaded: list[Any] = []

    def load_game() -> None:
        seed = ale.getInt("random_seed") % (1 << 32)
        if loaded:
            ale.restoreState(type(loaded[0])(_reseeded(loaded[0].serialize(), seed)))
            return
        load()
        state = ale.cloneState(include_rng=True)
        if _reseeded(saved := state.serialize(), seed) == saved:
            loaded.append(state)

    env.load_game = load_game


def _reseeded(saved: bytes, seed: int) -> bytes:
    """Rewrite the last generator in a saved state, its length and that of the whole."""
    if not (found := list(_GENERATOR.finditer(saved))):
        return b""
    start, end = found[-1].span()
    words = np.random.RandomState(seed).get_state(legacy=False)["state"]["key"].tolist()
    text = " ".join(map(str, [*words, len(words)])).encode()
    (length,) = _LENGTH.unpack_from(saved, _STATE_LENGTH_AT)
    head = bytearray(saved[:start])
    _LENGTH.pack_into(head, _STATE_LENGTH_AT, length + len(text) - (end - start))
    _LENGTH.pack_into(head, start - _LENGTH.size, len(text))
    return bytes(head) + text + saved[end:]
