"""Speak the protocol for a Python file that has one function, `act(turn)`, or is an agent for ConnectX.

This is a script, `host.py FILE.py`. It imports nothing of sparring, so that it starts fast.
"""

# pathlib is slow to import.
# ruff: noqa: PTH118, PTH119, PTH120, PTH123
import json
import os
import random
import sys
from collections.abc import Callable
from io import BufferedReader, BufferedWriter
from types import FunctionType

MODULE = "sparring_bot"
# A bot asks for these parts of a request, or declines them, by a constant of that name in capitals.
EXTRAS = {"arrays": True, "history": False, "record": False}


def main(path: str) -> None:
    requests, replies = take_streams()
    sys.path.insert(0, os.path.dirname(path))
    sys.argv = [path]
    encode, decode = json.JSONEncoder(default=plain).encode, json.JSONDecoder().raw_decode
    act, game, seed, has_played = None, {}, None, False
    for line in requests:
        message = decode(line.decode())[0]
        if message["type"] == "start":
            seed = message["seed"]
        if message["type"] not in ("hello", "act"):
            continue
        reply = {"id": message["id"]}
        try:
            if act is None:
                act, game = load(path, message), message
                asked = {
                    key: bool(vars(sys.modules[MODULE]).get(key.upper(), usual))
                    for key, usual in EXTRAS.items()
                }
                text = encode({**reply, "ready": True, **asked})
            else:
                if seed is not None:
                    # Kaggle runs an agent's file afresh for each game, and agents rely on that.
                    if has_played and not has_act():
                        act = load(path, game)
                    seed_generators(seed)
                    seed, has_played = None, True
                message["game"] = game
                text = encode(reply | answer(act(message)))
        except Exception as error:
            text = encode({**reply, "error": explain(error, path)})
        sys.stderr.flush()
        replies.write(text.encode() + b"\n")
        replies.flush()


def take_streams() -> tuple[BufferedReader, BufferedWriter]:
    """Reserve the standard pipes for the protocol. Whatever the bot prints, even from C, goes to its log."""
    streams = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return streams


def load(path: str, game: dict) -> Callable[[dict], object]:
    module = type(sys)(MODULE)
    module.__file__ = path
    sys.modules[module.__name__] = module
    with open(path, "rb") as file:
        source = file.read()
    exec(compile(source, path, "exec"), vars(module))
    if has_act():
        return module.act
    name = os.path.basename(path)
    advice = "Define it at the top level of the file, and return your move from it"
    if b"stdin" in source or b"input(" in source:
        advice += f". If it speaks the protocol, use 'cmd:python {name}'"
    # Its name stays free for a bot's own module. Its lines count as ours in a traceback.
    connectx = type(sys)("connectx")
    with open(os.path.join(os.path.dirname(__file__), "connectx.py"), "rb") as file:
        exec(compile(file.read(), __file__, "exec"), vars(connectx))
    if agent := connectx.find_agent(vars(module), source):
        if game["game"] == "connect4":
            return connectx.as_act(agent, game, path)
        advice += ". An agent for Kaggle's ConnectX plays only connect4"
    raise LookupError(f"{name} has no function act(turn). {advice}")


def has_act() -> bool:
    """Tell whether the bot has our `act`. Kaggle's own examples have `act(observation, configuration)`."""
    act = vars(sys.modules[MODULE]).get("act")
    if isinstance(act, FunctionType):
        return act.__code__.co_argcount - len(act.__defaults__ or ()) <= 1
    return callable(act)


def answer(result: object) -> dict:
    """Give the keys of a reply. An action may be a dict too, but the value of a head never is."""
    if isinstance(result, dict) and result.keys() == {"move", "stats"} and isinstance(result["stats"], dict):
        return result
    return {"move": result}


def seed_generators(seed: int) -> None:
    """Seed the generators, so that a game does not depend on the games that this process played before."""
    random.seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed)


def plain(value: object) -> object:
    """Convert NumPy's and PyTorch's values to Python's. Anything else becomes text for an error message."""
    return value.tolist() if hasattr(value, "tolist") else repr(value)


def explain(error: Exception, path: str) -> str:
    """Log the traceback, and return one line that names the place in the bot's own files."""
    import traceback

    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
    print(*traceback.format_list(frames), *traceback.format_exception_only(error), sep="", end="")
    bot_frames = [frame for frame in frames if os.path.dirname(frame.filename) == os.path.dirname(path)]
    place = f"{os.path.basename(bot_frames[-1].filename)}:{bot_frames[-1].lineno}: " if bot_frames else ""
    kind = "MemoryError" if isinstance(error, MemoryError) else type(error).__name__
    return f"{place}{kind}: {error}".removesuffix(": ")


if __name__ == "__main__":
    main(sys.argv[1])
