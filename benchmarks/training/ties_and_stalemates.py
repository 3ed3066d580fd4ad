"""What tied weights and a cheaper loss gain at equal time, and how strong `bombs` gets by self-play."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.commands import sparring_json
from benchmarks.training.exploitability import train
from benchmarks.training.presets import GAMES, RULES

UNTIED = ["learn.symmetries=false"]
FULL_LOSS = ["learn.loss_aversion=1", "learn.barrier_share=0"]


def record(game, first, second, games):
    played = sparring_json("match", game, f"first={first}", f"second={second}", "--games", games)
    return {key: played[key] for key in ("score", "wins", "draws", "losses")}


def against_run_with(game, changes, *, minutes=0.5):
    """Train with the defaults and with those changes, side by side on a core each, and match the two."""

    def one(name, settings):
        return train(
            name, game, minutes, "--algo=ppo", *(f"--set={each}" for each in ("cores=1", *settings))
        )[0]

    with ThreadPoolExecutor(2) as pool:
        return record(game, *pool.map(one, ("defaults", "changed"), ([], changes)), GAMES)


def bombs(*, minutes=30.0, games=1000):
    run, totals = train("bombs", "bombs", minutes)
    found = record("bombs", run, "scripted", games)
    return totals | found | {"passed": found["wins"] >= 0.75 * games}


CASES = {
    "tied_connect4": partial(against_run_with, "connect4", UNTIED),
    "tied_othello": partial(against_run_with, "othello:size=6", UNTIED),
    "tied_fencing": partial(against_run_with, RULES / "fencing.py", UNTIED),
    "cheaper_loss_fencing": partial(against_run_with, RULES / "fencing.py", FULL_LOSS),
    "bombs": bombs,
}
