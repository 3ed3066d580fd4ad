"""Agents in other people's loops: `predict` beside Stable-Baselines3's, and an exported file on Kaggle."""

import json
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np

import sparring
from benchmarks import ROOT
from benchmarks.commands import run_sparring
from benchmarks.peers.environments import peer_command, versions
from sparring.agents.saved import read_card
from sparring.games.seeds import derive

CALLS, ROUNDS = 5000, 9


def own_loop(agent, name, games):
    """Give the mean return in Gymnasium's loop, from the starts that `eval` uses."""
    environment, total = gymnasium.make(name), 0.0
    for seed in derive(0, np.arange(games)).tolist():
        (observation, _), memory, ended = environment.reset(seed=seed % 2**31), None, []
        while not any(ended):
            action, memory = agent.predict(observation, memory=memory)
            observation, reward, *ended, _ = environment.step(action)
            total += float(reward)
    return total / games


def predict(name, *, games=100):
    """Each side takes a lot of calls in turn, and the median lot counts."""
    with tempfile.TemporaryDirectory() as run:
        agent = sparring.load_agent(sparring.train(f"gymnasium:{name}", run, steps=30_000, seed=0))
        network = read_card(max(Path(run, "agents").iterdir())).network
    (observation, _), ours, theirs = gymnasium.make(name).reset(seed=0), [], []
    command = [*peer_command("sb3", "predict_sb3"), name, str(network.width), str(network.depth)]
    with subprocess.Popen(
        command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as peer:
        for _ in range(ROUNDS):
            print(CALLS, file=peer.stdin, flush=True)
            theirs.append(float(peer.stdout.readline()))
            began = time.perf_counter()
            for _ in range(CALLS):
                agent.predict(observation)
            ours.append(time.perf_counter() - began)
    ratio = np.median(theirs) / np.median(ours)
    returns = own_loop(agent, name, games), sparring.mean_return(agent, games=games)
    return {
        "network": f"{network.depth} layers of {network.width}",
        "microseconds": 1e6 * np.median(ours) / CALLS,
        "peer_microseconds": 1e6 * np.median(theirs) / CALLS,
        "ratio": ratio,
        "return_in_own_loop": returns[0],
        "return_of_eval": returns[1],
        "peer": versions("sb3"),
        "passed": bool(ratio >= 5 and np.isclose(*returns, rtol=1e-3)),
    }


def kaggle(*, games=100):
    with tempfile.TemporaryDirectory() as home:
        run_sparring("export", "pretrained", "--out", bot := Path(home, "bot.py"))
        command = [*peer_command("kaggle-environments", "kaggle_negamax"), bot, str(games)]
        played = list(map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines()))
    rewards, failures = [one["reward"] for one in played], sum(one["status"] != "DONE" for one in played)
    score = (rewards.count(1) + rewards.count(0) / 2) / games
    return {
        "score": score,
        "wins_draws_losses": [rewards.count(reward) for reward in (1, 0, -1)],
        "failures": failures,
        "longest_move_seconds": max(one["seconds"] for one in played),
        "peer": versions("kaggle-environments"),
        "passed": score >= 0.98 and not failures,
    }


CASES = {f"predict/{name}": partial(predict, f"{name}-v1") for name in ("CartPole", "Pendulum", "Acrobot")}
CASES["kaggle"] = kaggle
