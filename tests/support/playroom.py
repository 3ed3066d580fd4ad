"""A directory with something to replay and someone to play, for tests of the browser's side."""

from pathlib import Path

import sparring

EXAMPLES = Path(__file__).parents[2] / "examples"
TINY = {"cores": 1, "network.width": 32, "network.depth": 1, "evaluation.games": 8}
SEARCH = {"search.sims": 8, "self_play.games": 64, "self_play.round_moves": 4, "learn.batch": 128}


def train_connect4(run):
    sparring.train(
        "connect4", run, steps=1500, seed=3, settings=TINY | SEARCH | {"evaluation.seconds": 0.001}
    )
