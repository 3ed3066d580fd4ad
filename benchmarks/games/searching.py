"""Search by time, with hidden cards, and for three players."""

import random
import shutil
import time
from functools import partial

import numpy as np
import pyspiel

import sparring
from benchmarks import RESULTS, ROOT
from benchmarks.commands import warm_training

HEARTS = f"{ROOT}/examples/hearts.py:players=4,ranks=13"
THREE = ROOT / "benchmarks" / "games" / "rules" / "connect4_for_three.py"
SECONDS, SIMS = 0.1, 1000


def decisions(agent, game):
    """Yield the seconds of each move that is not forced, while it plays `random`."""
    for seed in range(10**6):
        state, generator = sparring.State(game, seed=seed), random.Random(seed)
        while not state.over:
            if state.seat != seed % len(game.spec.seats) or len(state.legal_moves) == 1:
                state.play(generator.choice(state.legal_moves))
                continue
            began = time.perf_counter()
            move = agent.choose(state)
            yield time.perf_counter() - began
            state.play(move)


def by_time(name, game, moves=300):
    """A search that proves the result stops early, so only lateness counts."""
    agent = sparring.load_agent(f"{name}:seconds={SECONDS}", game)
    seconds = np.fromiter(decisions(agent, agent.game), float, moves)
    median, late, most = 1000 * np.percentile(seconds, (50, 99, 100))
    figures = {"median_ms": median, "p99_ms": late, "longest_ms": most}
    return figures | {"passed": bool(abs(late - 1000 * SECONDS) <= 10)}


def openspiels_decisions():
    game, generator = pyspiel.load_game("hearts(pass_cards=false)"), random.Random(0)
    bot = pyspiel.ISMCTSBot(0, pyspiel.RandomRolloutEvaluator(1, 0), 2.0, SIMS)
    for number in range(10**6):
        state = game.new_initial_state()
        while not state.is_terminal():
            if state.current_player() != number % 4 or len(state.legal_actions()) == 1:
                state.apply_action(generator.choice(state.legal_actions()))
                continue
            began = time.perf_counter()
            move = bot.step(state)
            yield time.perf_counter() - began
            state.apply_action(move)


def hearts_speed(moves=200):
    """Both sides have one core, one rollout a simulation, and no passing of cards. They take turns."""
    agent = sparring.load_agent(f"mcts:sims={SIMS},cores=1", HEARTS)
    both = zip(decisions(agent, agent.game), openspiels_decisions(), strict=True)
    ours, theirs = SIMS / np.array([next(both) for _ in range(1 + moves)])[1:].mean(axis=0)
    figures = {"simulations_per_second": ours, "peer": theirs, "ratio": ours / theirs}
    return figures | {"passed": bool(ours >= 5 * theirs)}


def scored(result, target):
    return {
        "score": result.score,
        "wins_draws_losses": [result.wins, result.draws, result.losses],
        "passed": result.score >= target and not result.forfeits,
    }


def hearts_strength(*, games=1000):
    return scored(sparring.match(HEARTS, f"mcts:sims={SIMS}", "random", games), 0.8)


def three_players(*, minutes=5, games=600):
    shutil.rmtree(home := RESULTS / "games" / "three_players", ignore_errors=True)
    for algo in ("alphazero", "ppo"):
        warm_training(THREE, home / algo, minutes, "--algo", algo)
    search, policy = f"search={home}/alphazero", f"policy={home}/ppo"
    alone = sparring.match(THREE, f"{search}:sims=0", policy, games).score
    return scored(sparring.match(THREE, search, policy, games), 0.7) | {"score_without_search": alone}


CASES = {
    "by_time/network": partial(by_time, "pretrained", "connect4"),
    "by_time/rollouts": partial(by_time, "mcts", "go"),
    "by_time/secrets": partial(by_time, "mcts", HEARTS),
    "by_time/class": partial(by_time, "mcts", ROOT / "benchmarks" / "games" / "rules" / "plain_hex.py"),
    "hearts/speed": hearts_speed,
    "hearts/strength": hearts_strength,
    "three_players": three_players,
}
