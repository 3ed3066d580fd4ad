"""Entries for training and for the experiments built on it, through Python and the command line."""

import subprocess
import time
from functools import partial

import sparring
from benchmarks.commands import SPARRING
from benchmarks.sweep.entries import Entry, call, command, seconds_of

# Each variant has its game, its small and large step counts, and its settings.
RUNS = {
    "alphazero": ("connect4", "{3000|60000}", {}),
    "alphazero conv": ("mnk:m=7,n=7,k=4", "{200|800}", {"network.kind": "conv"}),
    "ppo": ("connect4", "{20000|500000}", {"algo": "ppo"}),
    "ppo tanks": ("tanks", "{10000|100000}", {}),
    "ppo gru": ("{examples}/recall.py", "{5000|60000}", {"network.memory": "gru"}),
    "ppo bombs": ("bombs", "{10000|200000}", {}),
    "ppo doom": ("vizdoom:basic", "{1000|8000}", {}),
    "ppo atari lstm": (
        "gymnasium:ALE/Pong-v5",
        "{1000|4000}",
        {"network.memory": "lstm", "evaluation.games": 0},
    ),
    "ppo transformer": ("lane", "{300|1500}", {"network.kind": "transformer", "evaluation.games": 0}),
    "ppo user network": (
        "connect4",
        "{20000|150000}",
        {"algo": "ppo", "network.file": "{examples}/network.py"},
    ),
    "vtrace tensorboard": ("connect4", "{20000|300000}", {"algo": "vtrace", "tensorboard": True}),
    "league": ("connect4", "{40000|400000}", {"algo": "ppo", "league.preset": "alphastar"}),
    "dqn": ("connect4", "{3000|12000}", {"algo": "dqn"}),
    "ddpg": ("gymnasium:Pendulum-v1", "{1500|4000}", {"algo": "ddpg"}),
    "td3": ("gymnasium:Pendulum-v1", "{1500|4000}", {"algo": "td3"}),
    "sac": ("gymnasium:Pendulum-v1", "{1500|4000}", {"algo": "sac"}),
    "user algorithm": ("connect4", "{10000|100000}", {"algo": "{examples}/a2c.py"}),
    "imitation": ("connect4", "{10000|300000}", {"datasets": ["{dataset}"]}),
    "gail": ("connect4", "{20000|200000}", {"algo": "ppo", "gail.datasets": ["{dataset}"]}),
    "from a saved agent": ("connect4", "{3000|20000}", {"start_from": "{run}"}),
}
TINY = {"network.width": 32, "evaluation.games": 0}
TINY_FLAGS = (
    "--set network.width=32 --set evaluation.games=0 --steps 2000 --against random --games 20 --sims 0"
)


def train_call(game, steps, settings, inputs):
    def filled(value):
        if isinstance(value, list):
            return list(map(filled, value))
        return inputs.fill(value) if isinstance(value, str) else value

    given = {key: filled(value) for key, value in settings.items()}
    return partial(sparring.train, filled(game), inputs.out, steps=int(filled(steps)), settings=given)


def train_flags(game, steps, settings):
    named = {"algo": "--algo", "datasets": "--dataset", "gail.datasets": "--gail", "start_from": "--from"}
    flags = [
        f"{named[key]} {value[0] if isinstance(value, list) else value}"
        if key in named
        else f"--set {key}={'true' if value is True else value}"
        for key, value in settings.items()
    ]
    return f"{game} --out {{out}} --steps {steps} {' '.join(flags)}"


def resume_call(inputs):
    return partial(
        sparring.train, None, inputs.copy(inputs.league), resume=True, steps=inputs.pick(40_000, 420_000)
    )


def changing_league(inputs):
    """Time the adding of an opponent to a run that has begun to train."""
    run, game = inputs.out, inputs.pick("connect4", "tanks")
    command = [*SPARRING, "train", game, "--out", run, "--algo", "ppo", "--league", "pfsp"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None and not any(run.glob("checkpoints/step-*")):
                time.sleep(0.1)
            return seconds_of(partial(sparring.change_league, run, add="scripted"))
        finally:
            process.terminate()


def experiment_call(function, *arguments, count):
    """`count` is the keyword that says how many runs to make."""
    measuring = {"steps": 2000, "settings": TINY, "against": "random", "games": 20, "sims": 0}
    return lambda inputs: partial(
        getattr(sparring, function),
        "connect4",
        inputs.out,
        *arguments,
        **measuring,
        **{count: inputs.pick(2, 5)},
    )


ENTRIES = [
    *(call("train", partial(train_call, *run), variant) for variant, run in RUNS.items()),
    call("train", resume_call, "resume"),
    call("dry_run", lambda inputs: partial(sparring.dry_run, inputs.pick("connect4", "lane"))),
    call("tune", experiment_call("tune", {"search.sims": "4..16"}, count="trials")),
    call("repeat", experiment_call("repeat", count="seeds")),
    call("bench", lambda inputs: partial(sparring.bench, inputs.pick("mnk", "connect4"), seconds=0.1)),
    call("league_report", lambda inputs: partial(sparring.league_report, inputs.league)),
    Entry("python", ("change_league",), "", changing_league),
    call("plot", lambda inputs: partial(sparring.plot, inputs.league, f"{inputs.out}.png")),
    call(
        "exploitability",
        lambda inputs: partial(sparring.exploitability, inputs.league, steps=inputs.pick(10_000, 200_000)),
        "best response",
    ),
    call(
        "exploitability",
        lambda inputs: partial(
            sparring.exploitability, "random", inputs.fill("openspiel:{kuhn|leduc}_poker")
        ),
        "exact",
    ),
    *(command("train", train_flags(*run), variant) for variant, run in RUNS.items()),
    command(
        "train",
        "--out {copy} --resume --steps {40000|420000}",
        "resume",
        lambda inputs: {"copy": inputs.copy(inputs.league)},
    ),
    command("train", "{connect4|lane} --out {out} --dry-run", "dry run"),
    command("tune", f"connect4 --out {{out}} --vary search.sims=4..16 --trials {{2|5}} {TINY_FLAGS}"),
    command("repeat", f"connect4 --out {{out}} --seeds {{2|5}} {TINY_FLAGS}"),
    command("bench", "{mnk|connect4} --seconds 0.1"),
    command("league", "{league}"),
    command("plot", "{league} --out {out}.png"),
    command("eval", "{league} --exploitability --steps {10000|200000}", "best response"),
    command("eval", "random --game openspiel:{kuhn|leduc}_poker --exploitability", "exact"),
    command("dataset", "connect4 scripted --games {100|10000} --out {out}", "recorded"),
    command("dataset", "{cup} --out {out}", "from replays"),
    command("trust", "{copy}", values=lambda inputs: {"copy": inputs.copy(inputs.league)}),
]
