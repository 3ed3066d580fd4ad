"""Our side of `ppo_speed`, run as a script, as the peers are.

It drives the rounds of `sparring train --algo ppo` itself, because a race reads the weights after each one.
"""

from contextlib import ExitStack, contextmanager
from dataclasses import replace

from benchmarks.peers.ppo_race import COLUMNS, RACE, ROWS, WIDTH, Learner, run_peer
from sparring.algorithms.interface import never
from sparring.nets.cpu.folding import dense_layers
from sparring.processes.machine import available_cores
from sparring.training.backends.local import UPDATES_BEFORE_FORKING, LocalBackend
from sparring.training.league.loop import LeagueLoop
from sparring.training.setup.request import new_run

# The second variant makes a round of the same size from four times the games. The third steps the same
# environment as Stable-Baselines3 and RLlib.
VARIANTS = ["the same games", "more games", "PettingZoo's game"]
PETTINGZOO = "pettingzoo:pettingzoo.classic.connect_four_v3:raw_env"


def start(settings, variant, seed):
    """JAX loads its compiled code before its clock starts. A round that is thrown away does that here."""
    if settings is RACE:
        with running(settings, variant, seed) as discarded:
            discarded.play_round()
    return running(settings, variant, seed)


@contextmanager
def running(settings, variant, seed):
    cores = available_cores()
    is_race = settings is RACE
    # This was tuned as the peers' race was. Its updates are too small for two cores. On PettingZoo's game the
    # moves take most of the time, so that race keeps the peers' settings and all the cores.
    if is_race and variant != VARIANTS[2]:
        cores, settings = 1, replace(RACE, epochs=2, value_weight=0.2)
    if variant == "more games":
        settings = replace(settings, games=4 * settings.games, steps=settings.steps // 4)
    learn = {
        "optimiser": "adam",
        "batch": settings.minibatch,
        "epochs": settings.epochs,
        "learning_rate": settings.learning_rate,
        "discount": settings.discount**2,  # Our discount covers one move of each seat.
        "trace_decay": settings.gae_lambda**2,
        "clip": settings.clip,
        "value_weight": settings.value_weight,
        "entropy_weight": settings.entropy_weight,
    }
    given = {
        "algo": "ppo",
        "seed": seed,
        "cores": cores,
        "device": "cpu",
        "network": {"kind": "mlp", "width": WIDTH, "depth": 2},
        "league.past_share": 0,
        "self_play": {"games": settings.games // cores, "round_moves": settings.steps},
        "learn": learn,
    }
    plan = new_run(PETTINGZOO if variant == VARIANTS[2] else "connect4", given)
    with ExitStack() as stack:
        backend = LocalBackend(plan, stack)
        rounds = LeagueLoop(backend.open(stack), backend, stack)

        def play_round():
            before = rounds.counters.steps
            rounds.play(never)
            rounds.learn(lambda steps: 0, never)
            return rounds.counters.steps - before

        def layers():
            first, second, heads = dense_layers(plan.networks["player"])
            by_cell = first.weight.reshape(WIDTH, 2, ROWS * COLUMNS).transpose(2, 1, 0).reshape(-1, WIDTH)
            policy = heads.weight[:COLUMNS].T, heads.bias[:COLUMNS]
            return [(by_cell, first.bias), (second.weight.T, second.bias), policy]

        # A run forks in its first seconds, which the untimed rounds stand for. A race has no such rounds.
        if cores > 1 and not is_race:
            play_round()
            backend.count_updates(UPDATES_BEFORE_FORKING)
        yield Learner(play_round, layers)


if __name__ == "__main__":
    run_peer(start, VARIANTS)
