"""Write `commands.md` and `api.md` from the code. `make docs` runs this."""

import ast
import inspect
import re
import typing
from dataclasses import fields as dataclass_fields
from dataclasses import is_dataclass
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import typer.main

import sparring
from sparring.cli.main import app

GENERATED = "<!-- `make docs` writes this page from the code. -->"
COMMANDS = f"""# Commands

{GENERATED}

Every command takes `--json`, which prints its result to stdout as JSON. Progress always goes to stderr.
The exit status is 0 on success, 2 on bad input, 1 on other failures and 130 on Ctrl-C. Output is plain
when it is piped, and has no colour under `NO_COLOR`. `sparring --install-completion` sets up completion
in your shell, and `SPARRING_DEBUG=1` shows tracebacks.

[Games](../guides/games.md) explains what a GAME is, and [Training](../guides/training.md#agents) explains
what an AGENT is.
"""
API = f"""# Python API

{GENERATED}

The public API is the names on this page, which are all in `sparring`, and the members that are listed under
them. Anything else may change. Functions take games and agents as text, as the commands do, or as the objects
that `make_game` and `load_agent` return. [Python and notebooks](../guides/python.md) has examples.
"""
WRITING_GAMES = ("games.controls", "games.drawing", "games.kit", "games.spec")
WRITING_ALGORITHMS = ("TorchLearner", "LearnerSettings", "Transitions")
MEMBERS = {
    "Agent": {"name": "The agent's name in results.", "game": "The `Game` that the agent plays."}
    | dict.fromkeys(["with_sims", "remember", "forget", "act", "predict", "choose"]),
    "Game": {
        "name": "The game's name, without its options.",
        "options": "The game's options, by name.",
        "spec": "The game's `Spec`.",
    }
    | dict.fromkeys(["label", "reference", "compiled", "has_baseline"]),
    "State": dict.fromkeys(
        ["seat", "over", "outcome", "legal_moves", "observation", "mask", "play", "copy", "from_board"]
    ),
    "Progress": dict.fromkeys(["steps", "seconds", "agent", "log", "stop"]),
    "Turn": {
        "slots": "`[rows]`: each game's index in its batch, and in an agent's memory.",
        "seats": "`[rows]`: the seat that is to act.",
    }
    | dict.fromkeys(["observations", "masks", "steps", "seeds", "describe", "text"]),
    "Hexes": {"centre": None},
    "TorchLearner": dict.fromkeys(["why_unsuited", "setup", "update", "predict", "step", "log"]),
    "Transitions": {"minibatches": None},
}


def commands(group=None, above="sparring"):
    """Yield each command with its full name."""
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{above} {name}")
        elif not command.hidden:
            yield f"{above} {name}", command


def command_section(name, command):
    rows = []
    for param in command.params:
        if param.name != "json" and not param.hidden:
            is_option = param.param_type_name == "option"
            spelt = (
                ", ".join([*param.opts, *param.secondary_opts])
                if is_option
                else param.metavar or param.name.upper()
            )
            unset = param.default is None or param.default is False or param.default in ("", (), [])
            default = "required" if param.required else "" if unset else f"`{param.default}`"
            rows.append(
                " | ".join(cell.replace("|", "\\|") for cell in (f"`{spelt}`", default, param.help or ""))
            )
    table = "\n\n| | Default | Meaning |\n|---|---|---|" * bool(rows) + "".join(
        f"\n| {row} |" for row in rows
    )
    return f"\n## {name}\n\n{command.help}\n\n`{command.epilog.removeprefix('Example: ')}`{table}\n"


def signature(function):
    full = inspect.signature(function)
    bare = [part.replace(annotation=part.empty) for name, part in full.parameters.items() if name != "self"]
    return str(full.replace(parameters=bare, return_annotation=full.empty))


def description(thing):
    """Return the docstring, unless Python generated it, with each argument as a list item."""
    words = inspect.cleandoc(thing.__doc__ or "")
    return (
        ""
        if words.startswith(f"{thing.__name__}(")
        else re.sub(r"(?m)^(\w+(?:, \w+)*): ", r"- `\1`: ", words)
    )


def is_called(thing):
    """Tell whether users call this function, or construct this class themselves."""
    if not inspect.isclass(thing):
        return callable(thing)
    is_built_by_sparring = thing.__name__ in ("Turn", "Progress", *WRITING_ALGORITHMS)
    return not (inspect.isabstract(thing) or issubclass(thing, Exception) or is_built_by_sparring)


def documented_fields(kind):
    """Return the docstring under each annotated field of a class, and of its bases in sparring."""
    fields = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("sparring."):
            for field, below in pairwise(ast.parse(inspect.getsource(base)).body[0].body):
                if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
                    fields[field.target.id] = ast.literal_eval(below.value)
    return fields


def members(name):
    """Return a class's public members. An instance field gets a stand-in that holds its description."""
    fields = documented_fields(getattr(sparring, name)) if name in ("Progress", *WRITING_ALGORITHMS) else {}
    return {
        key: getattr(getattr(sparring, name), key) if words is None else SimpleNamespace(__doc__=words)
        for key, words in (fields | MEMBERS.get(name, {})).items()
    }


def api_section(name):
    thing = getattr(sparring, name)
    thing = getattr(thing, "py_func", thing)
    if not callable(thing):
        return f"\n### {name}\n\n`{name} = {thing}`\n"
    parts = [f"### {name}", f"`{name}{signature(thing)}`" if is_called(thing) else "", description(thing)]
    parts.append(returned(thing) if inspect.isfunction(thing) else "")
    listed = [
        f"- `.{key}{signature(member) if callable(member) else ''}` {first_line(member)}".rstrip()
        for key, member in members(name).items()
    ]
    parts.append("\n".join(listed))
    return "\n" + "\n\n".join(filter(None, parts)) + "\n"


def results_in(annotation):
    """Yield the result classes that a type mentions. The classes that users build have their own sections."""
    if is_dataclass(annotation) or hasattr(annotation, "_fields"):
        yield from [annotation] * (annotation.__name__ not in sparring.__all__)
    for inner in typing.get_args(annotation):
        yield from results_in(inner)


def type_text(annotation):
    text = annotation.__name__ if type(annotation) is type or is_dataclass(annotation) else str(annotation)
    text = "`" + re.sub(r"(\w+\.)+", "", text) + "`"
    return next((f"[{text}](#{kind.__name__.lower()})" for kind in results_in(annotation)), text)


def returned(function):
    annotation = typing.get_type_hints(function).get("return", typing.Any)
    return "" if annotation in (type(None), typing.Any) else f"Returns {type_text(annotation)}."


def public_fields(kind):
    names = [field.name for field in dataclass_fields(kind)] if is_dataclass(kind) else kind._fields
    return {name: typing.get_type_hints(kind)[name] for name in names if not name.startswith("_")}


def result_sections(functions):
    """Describe what the functions return, and what those results hold in turn."""
    kinds = [kind for one in functions for kind in results_in(typing.get_type_hints(one).get("return"))]
    for kind in kinds:
        kinds += {inner for hint in public_fields(kind).values() for inner in results_in(hint)} - {*kinds}
    for kind in sorted(set(kinds), key=lambda kind: kind.__name__):
        words, about, hints = documented_fields(kind), description(kind), public_fields(kind)
        listed = [
            f"- `.{name}`, {type_text(hint)}. {' '.join(words[name].split())}"
            for name, hint in hints.items()
            if name in words
        ]
        others = ", ".join(f"`.{name}` ({type_text(hints[name])})" for name in hints if name not in words)
        rest = others and f"{'Its other fields' if listed else 'Its fields'}: {others}."
        parts = f"### {kind.__name__}", about, "\n".join(listed), rest
        yield "\n" + "\n\n".join(filter(None, parts)) + "\n"


def first_line(member):
    return (member.__doc__ or "").partition("\n")[0]


def pages():
    for_games = sorted(name for module in WRITING_GAMES for name in sparring._EXPORTS[module])
    others = sorted(set(sparring.__all__) - {*for_games, *WRITING_ALGORITHMS}, key=str.swapcase)
    api = [API, "\n## Training, playing and ranking\n", *map(api_section, others)]
    api += [
        "\n## Results\n\nThese hold plain data, as `--json` prints it. A notebook shows them as tables.\n",
        *result_sections(filter(inspect.isfunction, (getattr(sparring, name) for name in others))),
        "\n## Writing a game\n\n[Games](../guides/games.md) shows these in use.\n",
        *map(api_section, for_games),
        "\n## Writing an algorithm\n\n[Your own algorithm](../guides/own-algorithm.md) shows these in use.\n",
        *map(api_section, WRITING_ALGORITHMS),
    ]
    return {
        "commands.md": COMMANDS + "".join(command_section(*command) for command in commands()),
        "api.md": "".join(api),
    }


if __name__ == "__main__":
    for file, text in pages().items():
        (Path(__file__).parent / "reference" / file).write_text(text, encoding="utf-8")
