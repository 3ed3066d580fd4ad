"""The defaults of AlphaZero, worked out from a game's size and speed, and from the budget."""

import math

import numpy as np

from sparring.algorithms.alphazero.replay_buffer import bytes_per_position
from sparring.algorithms.alphazero.settings import AlphaZeroLearnSettings, SelfPlaySettings
from sparring.algorithms.presets import (
    BOTS_REASON,
    GPU_DEPTH,
    GPU_REASON,
    GPU_WIDTH,
    Defaults,
    Situation,
    fit_cores,
    is_large_board,
)
from sparring.games.spec import Spec
from sparring.nets.bodies.board import board_shape
from sparring.nets.network import moves_for_each_cell
from sparring.search.margins import has_margin

DEFAULT_BUFFER_BYTES = 256 << 20
# Each core keeps at most this much for the positions that wait for the end of their games.
WAITING_BYTES = 128 << 20
LONG_CORE_MINUTES, LONG_STEPS = 50, 10_000_000
LONG_GAME_MOVES = 40
# Moves beyond these have next to no weight in a value target.
MOST_LOOKAHEAD = 240
# A budget of at least these core-minutes and steps gets this width and depth, on a board of `USUAL_CELLS`.
BOARD_NETWORKS = ((0, 0, 32, 2), (15, 600_000, 32, 4), (200, 6_000_000, 48, 6), (2000, 30_000_000, 64, 8))
USUAL_CELLS = 81
# These are the same for a GPU, by its minutes. It needs this many games at once, whatever the cores.
GPU_BOARD_NETWORKS = ((0, 0, GPU_WIDTH, GPU_DEPTH), (15, 3_000_000, 128, 6), (240, 30_000_000, 128, 10))
GPU_GAMES, GPU_BUFFER_BYTES = 2048, 1 << 30


def search_defaults(situation: Situation, defaults: Defaults) -> None:
    game, length = situation.game, situation.survey.length
    by_length = {
        "self_play.opening_moves": round(length),
        "learn.discount": round(1 - min(0.75 / length, 0.05), 4),
    }
    defaults.fit(f"a random game lasts {length:.0f} moves", by_length)
    fit_network(situation, defaults)
    if is_long(situation) and not is_convolved(situation):
        learn = {"batch": 4096, "sample_reuse": 3, "learning_rate": 0.008, "weight_decay": 0.1}
        defaults.fit("the run is long", {"search.sims": 24, "learn": learn})
    if not game.compiled:
        slow = {"self_play.games": 64, "learn.batch": 256, "learn.sample_reuse": 16}
        defaults.fit("the game's steps are slow", slow)
    if is_convolved(situation):
        _fit_convolutions(situation, defaults)
    if length >= LONG_GAME_MOVES:
        _fit_long_games(situation, defaults)
    _fit_targets(situation, defaults)
    if is_scored_solo(game.spec):
        _fit_returns(situation, defaults)
    if situation.has_bots:
        few = {"self_play.games": 4, "learn.batch": 64, "learn.sample_reuse": 16, "evaluation.games": 8}
        defaults.fit(BOTS_REASON, few)
    if not _is_on_gpu(situation):
        fit_cores(situation, defaults, AlphaZeroLearnSettings().batch, 2 if is_convolved(situation) else 4)
    _fit_memory(situation, defaults)


def fit_network(situation: Situation, defaults: Defaults) -> None:
    if is_convolved(situation):
        spec, (width, depth) = situation.game.spec, _sizes(situation)[_size_class(situation)][2:]
        reason = "the network is `conv`" if situation.network_kind else "the board is large"
        defaults.fit(reason, {"network.kind": "conv"})
        defaults.fit(
            "the budget repays a network of this size", {"network": {"width": width, "depth": depth}}
        )
        if (
            board_shape(spec.observations)
            and moves_for_each_cell(spec.role_of(0), *spec.observations.values()) > 1
        ):
            defaults.fit("the game has several moves for each cell", {"network.cell_moves": True})
    elif is_long(situation):
        reason = "the run is long enough to repay the cost of a larger network"
        defaults.fit(reason, {"network": {"width": 256, "depth": 4}})


def is_convolved(situation: Situation) -> bool:
    return situation.network_kind == "conv" if situation.network_kind else is_large_board(situation.game.spec)


def is_long(situation: Situation) -> bool:
    return situation.game.compiled and situation.lasts(LONG_CORE_MINUTES, LONG_STEPS)


def _is_on_gpu(situation: Situation) -> bool:
    return is_convolved(situation) and situation.convolves_on_gpu


def _sizes(situation: Situation) -> tuple[tuple[int, int, int, int], ...]:
    return GPU_BOARD_NETWORKS if _is_on_gpu(situation) else BOARD_NETWORKS


def _size_class(situation: Situation) -> int:
    """Give the last row of `_sizes` that the budget affords. A position's cost follows its cells."""
    shape = board_shape(situation.game.spec.observations)
    cost = math.prod(shape[1:]) / USUAL_CELLS if shape else 1
    cost *= situation.cores if _is_on_gpu(situation) else 1
    return sum(situation.lasts(cost * minutes, steps) for minutes, steps, *_ in _sizes(situation)[1:])


def _fit_convolutions(situation: Situation, defaults: Defaults) -> None:
    """Positions come slowly, so few games are under way at once, and new weights soon shape new games."""
    size = _size_class(situation)
    values = {
        "self_play": {"games": (32 if situation.game.compiled else 48) << size, "round_moves": 8},
        "learn": {"batch": 128 << size, "sample_reuse": 4, "learning_rate": 0.005},
        "search.sims": 24 if size else 16,
    }
    defaults.fit("convolutions are slow", values)
    if _is_on_gpu(situation):
        games = max(32, (GPU_GAMES << min(size, 1)) // situation.cores)
        defaults.fit(GPU_REASON, {"self_play.games": games, "learn.batch": 512 << size, "search.sims": 32})


def _fit_long_games(situation: Situation, defaults: Defaults) -> None:
    """One move changes little in such a game, so the result must reach far back, and small gains count."""
    length = situation.survey.length
    self_play = {
        "opening_moves": round(length / 12),
        "lookahead": min(2 * round(length), MOST_LOOKAHEAD),
        "value_lambda": round(max(1 - 6 / length, SelfPlaySettings().value_lambda), 3),
        "off_policy_share": 0,
    }
    search = {"prior_temperature": 1.0, "value_scale": 0.2, "value_floor": 0.1}
    values = {"self_play": self_play, "search": search, "learn.discount": round(1 - 0.2 / length, 4)}
    defaults.fit(f"the game is long: a random one lasts {length:.0f} moves", values)


def _fit_targets(situation: Situation, defaults: Defaults) -> None:
    spec = situation.game.spec
    if spec.targets:
        values = {"learn.target_weight": 3, "self_play.lookahead": 2 * round(situation.survey.length)}
        defaults.fit("the game declares targets", values)
    if has_margin(spec):
        # The margin already tells a better win from a worse one, and a discount would pay the loser to stall.
        defaults.fit("the game has a margin", {"search.margin_weight": 0.4, "learn.discount": 1})
        decided = {"decided_value": 0.7, "quick_sims": 2}
        defaults.fit("the game goes on after it is decided", {"self_play": decided})


def is_scored_solo(spec: Spec) -> bool:
    return spec.teams == 1 and spec.scored


def _fit_returns(situation: Situation, defaults: Defaults) -> None:
    """On the network's scale, returns vary far less than outcomes do, so their loss weighs more."""
    returns = situation.survey.returns
    scale = float(f"{np.sqrt(np.mean(returns**2)):.3g}") or 1.0
    values = {"search": {"return_scale": scale, "value_floor": 0.1}, "learn.value_weight": 50}
    defaults.fit(f"random play gets returns of about {scale:g}", values)
    if len(np.unique(returns.round(6))) > 2:
        defaults.fit("a discount would trade a higher score for an earlier end", {"learn.discount": 1})


def _fit_memory(situation: Situation, defaults: Defaults) -> None:
    plain = AlphaZeroLearnSettings(target_weight=defaults.get("learn.target_weight", 0))
    size = bytes_per_position(situation.game.spec, plain)
    room = GPU_BUFFER_BYTES if _is_on_gpu(situation) else DEFAULT_BUFFER_BYTES
    window = min(plain.window, room // size) // len(situation.league.learners)
    defaults.fit(f"the replay buffers should fit in {room >> 20} MB", {"learn.window": max(1, window)})
    fitting = WAITING_BYTES // (size * max(defaults.get("self_play.lookahead", 0), 1))
    if defaults.get("self_play.lookahead") and fitting < defaults.get(
        "self_play.games", SelfPlaySettings().games
    ):
        defaults.fit("positions wait in memory for later moves", {"self_play.games": max(1, fitting)})
