"""The real GTP engines, at their weakest levels."""

import os
import shlex
import shutil
import subprocess

import pytest

from sparring.store.store import Store

# Debian installs games outside root's PATH.
_SEARCHED = os.pathsep.join([os.environ.get("PATH", ""), "/usr/games"])
_GNU_GO, _GRHINO = (shutil.which(name, path=_SEARCHED) for name in ("gnugo", "gtp-rhino"))
GNU_GO = (
    f"{_GNU_GO} --mode gtp --level 0 --seed 1 --chinese-rules --capture-all-dead --positional-superko "
    "--never-resign"
)
GRHINO = f"{_GRHINO} --level=1 --book=0 --end=1 --win=1"
needs_engines = pytest.mark.skipif(not (_GNU_GO and _GRHINO), reason="needs gnugo and grhino")


def ask(engine, *commands):
    """Return the text of the engine's response to each command. All must succeed."""
    script = "".join(f"{command}\n" for command in commands)
    output = subprocess.run(
        shlex.split(engine), input=script, capture_output=True, text=True, check=True
    ).stdout
    responses = output.split("\n\n")[:-1]
    assert [response[0] for response in responses] == ["="] * len(commands), output
    return [response[1:].strip() for response in responses]


def stored_games(directory):
    with Store(directory, read_only=True) as store:
        return [store.game(number) for number in store.results()]
