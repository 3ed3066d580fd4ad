"""The small and the large inputs of the sweep. Each is made, untimed, when an entry first needs it."""

import itertools
import os
import random
import re
import shlex
import shutil
from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any, TypeVar

from benchmarks import EXAMPLES
from benchmarks.arena.speed import BOT
from benchmarks.commands import run_sparring
from sparring import make_game
from sparring.agents.positions import bundled_positions

T = TypeVar("T")
SIZES = ("small", "large")


class Once:
    """Remembers a value or a failure by key, so that a broken input is tried only once."""

    def __init__(self) -> None:
        self._outcomes: dict[Hashable, tuple[Any, Exception | None]] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._outcomes:
            try:
                self._outcomes[key] = make(), None
            except Exception as error:
                self._outcomes[key] = None, error
        value, error = self._outcomes[key]
        if error:
            raise error
        return value


class Servers:
    """The servers that a group of entries shares. They stop after the group, so as not to slow the next."""

    def __init__(self) -> None:
        self._stack, self._running = ExitStack(), Once()

    def get(self, key: Hashable, start: Callable[[], AbstractContextManager[T]]) -> T:
        return self._running.get(key, lambda: self._stack.enter_context(start()))

    def stop(self) -> None:
        self._running = Once()
        self._stack.close()


def made_once(make: Callable[["Inputs"], Any]) -> property:
    return property(lambda inputs: inputs.made.get(make, lambda: make(inputs)))


class Inputs:
    examples = EXAMPLES

    def __init__(self, size: str, directory: Path, servers: Servers) -> None:
        self.size, self.directory, self.servers, self.made = size, directory / size, servers, Once()
        self.served = self.directory / "served"
        self.served.mkdir(parents=True)
        self._numbers = itertools.count()

    def pick(self, small: T, large: T) -> T:
        return small if self.size == "small" else large

    def fill(self, text: str, **values: object) -> str:
        """Replace `{SMALL|LARGE}` by one of the two, and `{name}` by that keyword or that attribute."""

        def replacement(found: re.Match[str]) -> str:
            if "|" in (name := found[1]):
                return self.pick(*name.split("|"))
            return str(values[name] if name in values else getattr(self, name))

        return re.sub(r"\{(?!bot\d\}|seed\})([^{}]+)\}", replacement, text)  # A referee fills in those.

    def words(self, line: str, **values: object) -> list[str]:
        """Split a command line and fill it in. A keyword that is a list stands for several words."""
        lists = {f"{{{name}}}": value for name, value in values.items() if isinstance(value, list)}
        return [part for word in shlex.split(line) for part in lists.get(word) or [self.fill(word, **values)]]

    def sparring(self, line: str, **values: object) -> str:
        return run_sparring(*self.words(line, **values))

    @property
    def out(self) -> Path:
        """A path that has not been used."""
        return self.directory / f"out-{next(self._numbers)}"

    def copy(self, directory: Path) -> Path:
        return shutil.copytree(directory, self.out, symlinks=True)

    def write(self, name: str, text: str) -> Path:
        (path := self.directory / name).write_text(text)
        return path

    def _produce(self, path: Path, line: str, **values: object) -> Path:
        self.sparring(f"{line} --out {{path}}", path=path, **values)
        return path

    @made_once
    def run(self) -> Path:
        """An AlphaZero run of Connect 4. The large one has a large network."""
        line = "train connect4 --steps {3000|20000} --set network.width={32|384} --set evaluation.games=8"
        return self._produce(self.served / "run", line)

    @made_once
    def league(self) -> Path:
        """A PPO run with four learners, and with short rounds, so that it makes many snapshots."""
        settings = "self_play.games=32", "network.width=32", "league.snapshot_rounds=1", "league.pool=200"
        settings += "league.snapshot_growth=0", "league.roles.main=4", "league.ready_rounds=2"
        flags = " ".join(f"--set {setting}" for setting in settings)
        line = f"train connect4 --algo ppo --league pbt --steps {{20000|400000}} {flags}"
        return self._produce(self.served / "league", line)

    @made_once
    def cart_pole(self) -> Path:
        return self._produce(self.out, "train gymnasium:CartPole-v1 --steps 2000")

    @made_once
    def cup(self) -> Path:
        """A round robin of 12 games, or of 9,900."""
        return self._produce(self.served / "cup", f"tournament connect4 {self.field(3, 100)} --games {{4|2}}")

    @made_once
    def club(self) -> Path:
        """A round robin of at most 10 agents. The static site of the large `cup` has thousands of pages."""
        return self._produce(self.out, f"tournament connect4 {self.field(3, 10)} --games 4")

    @made_once
    def knockout(self) -> Path:
        line = f"tournament connect4 {self.field(4, 128)} --format knockout --games 2"
        return self._produce(self.served / "knockout", line)

    @property
    def all_sources(self) -> Path:
        """The folder that holds both runs and both tournaments."""
        return Path(os.path.commonpath([self.run, self.league, self.cup, self.knockout]))

    @made_once
    def dataset(self) -> Path:
        return self._produce(self.out, "dataset connect4 scripted --games {100|5000}")

    @made_once
    def onnx(self) -> Path:
        return self._produce(self.directory / "agent.onnx", "export {run}")

    @made_once
    def bot(self) -> Path:
        (self.directory / "bot").mkdir()
        return self.write("bot/bot.py", BOT)

    @made_once
    def positions(self) -> Path:
        lines = bundled_positions(make_game("connect4")).read_text().splitlines()
        return self.write("positions.txt", "\n".join(lines[: self.pick(10, 500)]))

    @made_once
    def results(self) -> Path:
        """A table of 100 games among 10 players, or of 200,000 among 1,000."""
        generator, (players, games) = random.Random(0), self.pick((10, 100), (1000, 200_000))
        pairs = (generator.sample(range(players), 2) for _ in range(games))
        rows = (f"p{a},p{b},{int(generator.uniform(0, a + b) < a)}" for a, b in pairs)
        return self.write("results.csv", "first,second,result\n" + "\n".join(rows))

    def field(self, small: int, large: int) -> str:
        """Return that many named `random` agents, as arguments for a tournament."""
        return " ".join(f"a{number}=random" for number in range(self.pick(small, large)))
