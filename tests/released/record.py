"""Adds this version's interfaces to `surface.txt`, and its formats to `samples/`. It removes nothing."""

import inspect
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import sparring
from sparring.algorithms.interface import ALGORITHMS, find_algorithm
from sparring.cli.teams import open_contest
from sparring.contest.settings import ContestSettings
from sparring.formats.settings import dotted_keys
from sparring.ratings import update_elo
from sparring.web.contest.site import create_site
from sparring.web.dashboard.app import create_dashboard

HERE = Path(__file__).parent
SURFACE, SAMPLES = HERE / "surface.txt", HERE / "samples"
REFERENCE = runpy.run_path(str(HERE.parents[1] / "docs" / "write_reference.py"))
SMALL = "--steps=300 --set=network.width=8 --set=network.depth=1 --set=evaluation.games=2 --set=cores=1"
EXPERIMENT = f"{SMALL} --set=learn.batch=32 --games=4 --sims=0"
SAMPLE_COMMANDS = [
    f"train mnk --out searched {SMALL} --set=learn.batch=32",
    f"train mnk --out league --algo ppo --league pfsp {SMALL}",
    "tournament mnk random scripted --games 4 --seed 0 --out cup",
    "dataset cup --out dataset",
    "match openspiel:kuhn_poker a=random b=random --games 6 --out poker",
    f"repeat mnk --out repeated --seeds 1 --points 1 {EXPERIMENT}",
    f"tune mnk --out tuned --trials 2 --vary search.sims=4..8 {EXPERIMENT}",
]


def arguments(name, function):
    """A line for each, which changes if its place or its default does."""
    for place, own in enumerate(inspect.signature(function).parameters.values()):
        position = "" if own.kind in (own.KEYWORD_ONLY, own.VAR_KEYWORD) else f" at {place}"
        yield f"{name} takes {own.replace(annotation=own.empty)}{position}"
        if own.default is not own.empty:  # A call that gives it works whether or not it is required.
            yield f"{name} takes {own.name}{position}"


def python_surface():
    yield from arguments("sparring.ratings.update_elo", update_elo)
    for name in sparring.__all__:
        yield (path := f"sparring.{name}")
        if REFERENCE["is_called"](thing := getattr(sparring, name)):
            yield from arguments(path, getattr(thing, "py_func", thing))
        for key, member in REFERENCE["members"](name).items():
            yield f"{path}.{key}"
            yield from arguments(f"{path}.{key}", member) if inspect.isfunction(member) else ()


def command_surface():
    for name, command in REFERENCE["commands"]():
        for place, own in enumerate(own for own in command.params if own.param_type_name != "option"):
            yield f"{name} takes {own.name} at {place}"
        options = [own for own in command.params if own.param_type_name == "option" and not own.hidden]
        yield from (f"{name} {flag}" for own in options for flag in (*own.opts, *own.secondary_opts))
    runs = {name: find_algorithm(name).settings for name in ALGORITHMS}
    for owner, model in (runs | {"contest": ContestSettings}).items():
        yield from (f"setting of {owner}: {key}" for key in dotted_keys(model))


def web_surface(contest):
    with open_contest(contest) as opened:
        apps = {"dashboard": create_dashboard(contest), "contest": create_site(opened)}
    for name, app in apps.items():
        for path, methods in app.openapi()["paths"].items():
            for method, call in methods.items():
                yield (route := f"route of {name}: {method.upper()} {path}")
                yield from (f"{route} takes {own['name']}" for own in call.get("parameters", ()))


def surface(contest):
    """`contest` is the directory of any."""
    return {*python_surface(), *command_surface(), *web_surface(contest)}


def run(command, directory):
    subprocess.run([sys.executable, "-m", "sparring", *command.split()], cwd=directory, check=True)


def hold_contest(directory, format):
    """One finished round among three teams."""
    import contests

    contest = contests.small_contest(
        directory, "mnk", format=format, baselines=["random"], practice=["random"]
    )
    for team, move in [("red", "0"), ("blue", "-1"), ("green", "len(turn['legal']) // 2")]:
        contests.enter(contest, team, f"def act(turn):\n    return turn['legal'][{move}]\n")
    with contest:
        contests.check_all(contest)
        contests.play_round(contest)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        run("contest init cup --game mnk", scratch)
        lines = surface(Path(scratch, "cup")) | set(
            SURFACE.read_text().splitlines() if SURFACE.exists() else ()
        )
    SURFACE.write_text("\n".join(sorted(lines)) + "\n")
    if not (home := SAMPLES / sparring.__version__).exists():
        home.mkdir(parents=True)
        for line in SAMPLE_COMMANDS:
            run(line, home)
        sys.path.append(str(HERE.parent / "support"))
        hold_contest(home / "contest", "round-robin")
        hold_contest(home / "knockout", "knockout")
        for lock in home.rglob(".lock"):
            lock.unlink()
