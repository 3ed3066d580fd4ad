"""The records that trees are made of. A node's index is also the slot of its state in the pool of games.

Node `n` belongs to tree `n % trees`, so the leaves that the trees add together lie close in memory.
"""

import math

import numpy as np

from sparring.search.prefetching import LINE_BYTES
from sparring.search.simd import LANES

NONE = -1

# A proof is for the side that its value belongs to. SETTLED is any exact result between a win and a loss.
UNPROVEN, WIN, LOSS, SETTLED = 0, 1, -1, 2

TREE = np.dtype(
    [
        ("root", np.int32),
        ("cursor", np.int32),  # The search for a free node starts here.
        ("epoch", np.int32),  # Nodes kept from earlier searches carry this mark.
        ("team", np.int32),  # The team to move at the root.
        ("sims", np.int32),  # The search stops after this many simulations.
        ("spent", np.int32),  # This counts the search's simulations, including the pending ones.
    ],
    align=True,
)

NODE = np.dtype(
    [
        ("value", np.float32),  # The value for the side to move, given the whole subtree.
        ("raw_value", np.float32),  # The value that the evaluator gave.
        ("parent", np.int32),
        ("sibling", np.int32),  # The next sampled result of the same move, in a game of chance.
        ("epoch", np.int32),
        ("edge", np.int32),  # Which of the parent's edges leads here.
        ("edges", np.int32),  # There is one edge for each legal move, and none in a terminal node.
        ("distance", np.int16),  # The number of moves to the proven result.
        ("proof", np.int8),
        ("side", np.int8),  # 1 if the tree's team is to move, else −1. With more than two teams, the team.
    ],
    align=True,
)

# A block of a node's edges, in three cache lines. Lanes past its last edge are losses with a prior of 0.
EDGES = np.dtype(
    [
        ("prior", np.float32, (LANES,)),
        ("value", np.float32, (LANES,)),  # The value for the side that makes the move.
        ("visits", np.int32, (LANES,)),
        ("child", np.int32, (LANES,)),
        ("move", np.int16, (LANES,)),
        ("pending", np.int16, (LANES,)),  # Simulations through here whose leaf is still being evaluated.
        ("distance", np.int16, (LANES,)),
        ("proof", np.int16, (LANES,)),
    ],
    align=True,
)

# Edges have these fields only while they leave a root.
ROOT_EDGES = np.dtype(
    [
        ("bias", np.float32, (LANES,)),  # The noisy prior for PUCT, or the noisy log-prior for Gumbel search.
        ("spent", np.int32, (LANES,)),
    ],
    align=True,
)

# A simulation on its way down a tree, or back up.
WALK = np.dtype(
    [
        ("tree", np.uint32),  # Numba checks a signed index for wrapping round.
        ("node", np.uint32),
        ("choice", np.int32),  # The edge that the simulation takes from that node.
        ("first", np.int32),  # The edge that it took at the root.
        ("leaves", np.int32),  # How many leaves the tree has selected for the next batch.
        ("untried", np.float32),  # What Gumbel search takes that node's untried moves to be worth.
    ],
    align=True,
)

# The settings, as the kernels read them.
RULES = np.dtype(
    [
        ("sims", np.int32),
        ("leaves", np.int32),
        ("capacity", np.int32),
        ("prior_temperature", np.float32),
        ("cpuct", np.float32),
        ("first_play_urgency", np.float32),
        ("noise_share", np.float32),
        ("value_scale", np.float32),
        ("value_floor", np.float32),
        ("discount", np.float32),
        ("gumbel", np.bool_),
        ("proofs", np.bool_),
        ("chance", np.bool_),
    ],
    align=True,
)


def records(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Return an array of zeroed records that begins on a cache line."""
    size = math.prod(shape) * dtype.itemsize
    spare = np.zeros(size + LINE_BYTES, np.uint8)
    return spare[-spare.ctypes.data % LINE_BYTES :][:size].view(dtype).reshape(shape)
