"""Entries for loading, checking, measuring, playing and exporting games and agents."""

import shlex
from dataclasses import replace
from functools import partial

import sparring
from benchmarks.commands import SPARRING
from benchmarks.sweep.entries import call, command


def play_through_pettingzoo(games):
    environment = sparring.to_pettingzoo("connect4")
    for seed in range(games):
        environment.reset(seed=seed)
        for _ in environment.agent_iter():
            seen, _, terminated, truncated, _ = environment.last()
            environment.step(None if terminated or truncated else int(seen["action_mask"].argmax()))


def choose_moves(sims):
    agent = sparring.load_agent("pretrained", sims=sims)
    state = sparring.State(agent.game)
    while not state.over:
        state.play(agent.choose(state))


def predict_moves(rows):
    agent = sparring.load_agent("pretrained")
    return partial(agent.predict, sparring.State(agent.game).observation[None].repeat(rows, axis=0))


def stdio_bot(inputs):
    return {
        "served_agent": "cmd:" + shlex.join([*SPARRING, "bot", "scripted", "--game", "connect4", "--stdio"])
    }


ENTRIES = [
    call("make_game", lambda inputs: partial(sparring.make_game, inputs.pick("mnk", "lane"))),
    call("square_symmetries", lambda inputs: partial(sparring.square_symmetries, inputs.pick(3, 19))),
    call("check_game", lambda inputs: partial(sparring.check_game, inputs.pick("mnk", "tanks"))),
    call("to_pettingzoo", lambda inputs: partial(play_through_pettingzoo, inputs.pick(5, 500))),
    call("load_agent", lambda inputs: partial(sparring.load_agent, inputs.run)),
    call("State Agent.choose", lambda inputs: partial(choose_moves, inputs.pick(0, 2000))),
    call("analyse", lambda inputs: partial(sparring.analyse, "pretrained", inputs.positions, sims=100)),
    call("Agent.predict", lambda inputs: predict_moves(inputs.pick(1, 10_000))),
    call("review", lambda inputs: partial(sparring.review, "pretrained", "4453332", inputs.pick(50, 5000))),
    call("balance", lambda inputs: partial(sparring.balance, "othello", games=inputs.pick(100, 20_000))),
    call("perft", lambda inputs: partial(sparring.perft, "connect4", inputs.pick(4, 9))),
    call("history", lambda inputs: partial(sparring.history, inputs.run)),
    call("evaluate", lambda inputs: partial(sparring.evaluate, "pretrained", inputs.positions, sims=100)),
    call(
        "mean_return",
        lambda inputs: partial(sparring.mean_return, inputs.cart_pole, games=inputs.pick(10, 500)),
    ),
    command("games"),
    command("check", "{mnk|tanks}", "game"),
    command("check", "{bot} --game connect4 --games {2|200}", "bot"),
    # The person tries each column in turn. A full column is refused, and the next one is read.
    command("play", "connect4 pretrained --seed 0 --sims {0|5000}", stdin="1\n2\n3\n4\n5\n6\n7\n" * 30),
    command("analyse", "pretrained --positions {positions} --sims 100"),
    command("balance", "connect4 mcts:sims=50 --games {20|2000} --out {out}.html"),
    command("export", "pretrained --out {out}.py --max-kb {2000|500}", "python"),
    command("eval", "pretrained --positions {positions} --sims 100", "positions"),
    command("eval", "{cart_pole} --games {10|500}", "return"),
    command("export", "{run} --out {out}.zip", "submission"),
    command("export", "{run} --out {out}.onnx", "onnx"),
    command("export", "{run} --format container --out {out}", "container"),
    command("export", "{club} --site {out} --replays {10|100}", "site"),
    replace(
        command("match", "connect4 {served_agent} random --games {2|200}", "stdio", stdio_bot),
        features=("bot",),
    ),
]
