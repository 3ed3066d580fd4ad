"""Learning from pixels: the image and recurrent passes beside torch, and Doom beside Stable-Baselines3."""

import copy
import json
import subprocess
from functools import partial
from itertools import product
from statistics import median

import numpy as np
import torch

from benchmarks import ROOT
from benchmarks.commands import sparring_json
from benchmarks.peers.environments import peer_command, versions
from benchmarks.training.board_network import REPEATS, evaluations_per_second
from benchmarks.training.policy_gradient import alone
from sparring import Head, Observation, Role, Seat, Spec, make_game
from sparring.nets.engines import best_pass
from sparring.nets.flat import FlatWeights
from sparring.nets.hardware import place
from sparring.nets.inference import Inference
from sparring.nets.network import build_networks
from sparring.nets.passes import TorchPass
from sparring.nets.settings import NetworkSettings
from sparring.nets.torch_engine import TorchEngine
from sparring.processes.machine import available_cores
from sparring.training.setup.request import new_run

DOOM, ATARI = (Observation(shape, "uint8", "image") for shape in ((60, 80, 1), (84, 84, 4)))
IMAGE = {"kind": "conv", "width": 128, "depth": 2}
NETWORKS = {
    "60×80×1": (DOOM, IMAGE),
    "84×84×4": (ATARI, IMAGE),
    "60×80×1 with an LSTM": (DOOM, IMAGE | {"memory": "lstm"}),
    "11×11 board with a GRU": (
        Observation((16, 11, 11), "uint8", "planes"),
        {"kind": "conv", "width": 24, "depth": 2, "memory": "gru"},
    ),
    "MLP with a GRU": (Observation((64,)), {"kind": "mlp", "width": 128, "depth": 2, "memory": "gru"}),
}
BASIC, PEER = "vizdoom:basic", "sb3-doom"
TRIAL_SECONDS, SECONDS, RATIO = 3, 10, 2
PLAYED_ROWS, SEQUENCES, LENGTH = (1, 16, 64), 8, 16


def _update(network_pass, features, memory):
    network_pass.begin()
    rows, sizes = np.arange(len(features)), np.full(LENGTH, SEQUENCES)
    network_pass.backward(np.ones_like(network_pass.forward(features, rows, memory, sizes)))
    network_pass.finish()


def _ratios(space, settings):
    spec = Spec([Seat(0)], {"player": Role({"seen": space}, {"move": Head(8)})})
    largest = {"seen": np.full(space.shape, 255)}
    network = build_networks(spec, NetworkSettings(**settings), False, 0, largest)["player"]
    features = (
        np.random.default_rng(0).integers(256, size=(SEQUENCES * LENGTH, space.size)).astype(space.dtype)
    )
    memory, trials = np.zeros((len(features), network.memory_size), np.float32), {}
    sides = (Inference, best_pass, "fp32"), (TorchEngine, TorchPass, "fp32"), (TorchEngine, TorchPass, "bf16")
    for engine, make_pass, precision in sides:
        placement, trained = place("cpu", precision), copy.deepcopy(network)
        for rows in PLAYED_ROWS:
            predict = partial(engine(network, placement), features[:rows], memory[:rows])
            trials.setdefault((f"playing {rows}", rows), []).append(predict)
        weights = FlatWeights(trained)
        network_pass = make_pass(trained, weights, torch.zeros_like(weights.values), placement)
        update = partial(_update, network_pass, features, torch.zeros(SEQUENCES, network.memory_size))
        trials.setdefault(("learning", len(features)), []).append(update)
    for (task, rows), calls in trials.items():
        repeats = [[evaluations_per_second(call, rows) for call in calls] for _ in range(REPEATS)]
        ours, fp32, bf16 = map(median, zip(*repeats, strict=True))
        yield task, ours, ours / fp32, ours / bf16


def passes():
    """Count rows for each second of one core's time. Learning includes reading the weights again."""
    torch.set_num_threads(1)
    found = {name: list(_ratios(*network)) for name, network in NETWORKS.items()}
    line = "{}: {:,.0f} rows/s, {:.1f}× torch in fp32 and {:.1f}× in bf16"
    least = min(min(row[2:]) for rows in found.values() for row in rows)
    figures = {name: [line.format(*row) for row in rows] for name, rows in found.items()}
    return figures | {"least_ratio": least, "pass_mark": "ahead of torch everywhere", "passed": least > 1}


def _default_sizes():
    """Describe a default run on `basic`, for the peer to copy."""
    with make_game(BASIC) as game:
        plan = new_run(game, {})
    play, learn, body = plan.settings.self_play, plan.settings.learn, plan.networks["player"].body
    height, width, _ = game.spec.observations["screen"].shape
    return {
        "height": height,
        "width": width,
        "frame_skip": game.options["frame_skip"],
        "games": play.games,
        "round_moves": play.round_moves,
        "batch": learn.batch,
        "epochs": learn.epochs,
        "kernels": [
            (layer.in_channels, layer.out_channels, layer.kernel_size, layer.stride, layer.padding)
            for layer in body.modules()
            if isinstance(layer, torch.nn.Conv2d)
        ],
        "layers": [(layer.in_features, layer.out_features) for layer in body.mix.linear_layers],
    }


def _peer_rate(seconds, run):
    command = [*peer_command(PEER, "doom_sb3"), json.dumps(run | {"seconds": seconds})]
    done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True)
    return float(done.stdout.splitlines()[-1])


def sb3():
    """Count frames a second on `basic`, learning included. The peer gets the quickest of its layouts.

    Both sides do all the work of learning at a rate of 0. A better player has shorter games and more resets,
    so two policies that changed would not give the engine the same work. The peer has no setting for bf16,
    but it is also timed with its network wrapped in torch's autocast.
    """
    sizes = _default_sizes()
    layouts = [
        sizes | {"subprocesses": subprocesses, "threads": threads}
        for subprocesses, threads in product((False, True), {1, available_cores()})
    ]
    best = {
        name: max(
            (layout | {"bf16": name == "bf16"} for layout in layouts), key=partial(_peer_rate, TRIAL_SECONDS)
        )
        for name in ("fp32", "bf16")
    }
    repeats = [
        {"sparring": sparring_json("bench", BASIC, "--seconds", SECONDS)["training_steps_per_second"]}
        | {name: _peer_rate(SECONDS, layout) for name, layout in best.items()}
        for _ in range(REPEATS)
    ]
    ratios = {name: [round(repeat["sparring"] / repeat[name], 2) for repeat in repeats] for name in best}
    return {
        "peer": versions(PEER),
        "peer_best": best,
        "frames_per_second": {
            name: round(sizes["frame_skip"] * median(repeat[name] for repeat in repeats))
            for name in repeats[0]
        },
        "ratio": median(ratios["fp32"]),
        "ratio_to_bf16": median(ratios["bf16"]),
        "by_repeat": ratios,
        "pass_mark": f"{RATIO}× in the same precision",
        "passed": median(ratios["fp32"]) >= RATIO,
    }


def defend_the_center(*, minutes=5):
    """A second scenario shows whether the defaults for images suit more than `basic`."""
    return alone("doom-defend", "vizdoom:defend_the_center", minutes)


CASES = {case.__name__: case for case in (passes, sb3, defend_the_center)}
