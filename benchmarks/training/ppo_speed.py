"""PPO self-play on Connect 4 beside JAX, Stable-Baselines3 and RLlib: speed, and time to beat `random`.

The machine's speed varies, so each peer alternates with us. The ratio is the median over the repeats.
"""

import sys
from functools import partial
from statistics import median

from benchmarks import RESULTS
from benchmarks.peers.environments import versions
from benchmarks.peers.ppo_peers import PEERS, Peer

REPEATS = {"jax": 5, "sb3": 3, "rllib": 3}
SECONDS, RACES, RACE_LIMIT = 3, 5, 60


class Ours(Peer):
    def command(self):
        # The peers' scripts get a new home each time, and the compiled game must outlive it.
        return [
            "env",
            f"SPARRING_CACHE={RESULTS / 'cache'}",
            sys.executable,
            "-m",
            "benchmarks.training.ppo_sparring",
        ]


OURS = Ours("sparring", ("the same games", "more games"))
OURS_ON_THEIRS = Ours("sparring", ("PettingZoo's game",))


def rates(peer, ours=OURS):
    best = max(peer.variants, key=lambda variant: peer.rate(variant, 1))
    sides = {"peer": partial(peer.rate, best)} | {
        variant: partial(ours.rate, variant) for variant in ours.variants
    }
    repeats = [{name: rate(SECONDS) for name, rate in sides.items()} for _ in range(REPEATS[peer.name])]
    figures = {"peer": versions(peer.name), "peer_best": best}
    figures |= {
        f"steps_per_second, {name}": round(median(repeat[name] for repeat in repeats)) for name in sides
    }
    for variant in ours.variants:
        ratios = [repeat[variant] / repeat["peer"] for repeat in repeats]
        figures |= {
            f"ratio, {variant}": median(ratios),
            f"by_repeat, {variant}": [round(ratio, 2) for ratio in ratios],
        }
    return figures


def race(peer, ours=OURS):
    """JAX and Numba both keep compiled code on disk, so each first has an untimed race."""
    sides = [ours, peer]
    for side in sides if peer.name == "jax" else [ours]:
        side.race(RACES, RACE_LIMIT)
    results = [[side.race(seed, RACE_LIMIT) for side in sides] for seed in range(RACES)]
    return {
        side.name: {"reached": sum(run["reached"] for run in runs)}
        | {
            key: round(median(run[key] for run in runs), 2)
            for key in ("seconds_training", "seconds_from_launch", "steps")
        }
        for side, runs in zip(sides, zip(*results, strict=True), strict=True)
    }


CASES = {name: partial(rates, peer) for name, peer in PEERS.items()}
CASES |= {"race_sb3_one_game": partial(race, PEERS["sb3"], OURS_ON_THEIRS)}
CASES |= {"sb3_one_game": partial(rates, PEERS["sb3"], OURS_ON_THEIRS)}
CASES |= {f"race_{name}": partial(race, peer) for name, peer in PEERS.items()}
