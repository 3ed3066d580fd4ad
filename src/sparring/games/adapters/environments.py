"""Gymnasium and PettingZoo environments as a batch: one environment in each slot."""

import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np

from sparring.errors import GameError
from sparring.games.adapters import views
from sparring.games.adapters.arguments import Argument
from sparring.games.adapters.env_spaces import EnvironmentSpaces
from sparring.games.adapters.episodes import ABSENT, Episode
from sparring.games.adapters.filming import Camera, take_picture
from sparring.games.adapters.game import ACTION_LIMIT, REWARD_TERMS, WIDE_VERSION, AdaptedGame
from sparring.games.adapters.masks import MaskReader
from sparring.games.adapters.observations import JoinedParts, SpaceMismatch
from sparring.games.adapters.quiet import prints_to_stderr
from sparring.games.adapters.roles import RoleTranslation, translate
from sparring.games.adapters.teams import kind_of, outcomes
from sparring.games.adapters.winners import winning_seats
from sparring.games.blame import explain
from sparring.games.drawing import Picture
from sparring.games.interface import Batch, status_dtype
from sparring.games.spec import Seat, Spec

SEED_LIMIT = 1 << 31
"""Environments pass their seed to all sorts of generators, and some accept nothing larger."""
_USUAL_PACE = 1 / 30


class MismatchError(GameError):
    """The environment returned something that its spaces or its API do not allow."""


class EnvironmentGame(AdaptedGame):
    """A game of environments that `build` makes. `homes` are the files and packages that hold their code."""

    def __init__(
        self,
        argument: Argument,
        sources: Sequence[Path],
        homes: Sequence[Path],
        build: Callable[[], Any],
        api: type[Episode],
        spaces: Mapping[Any, tuple[Any, Any]],
        max_steps: int,
        action_limit: Any = None,
    ) -> None:
        super().__init__(argument, sources)
        self.homes, self.agents, self._build, self.api = homes, list(spaces), build, api
        limit = action_limit or ACTION_LIMIT
        self.translations = translate(self.agents, list(spaces.values()), limit, self.allowances)
        assumes_limit = not action_limit and any(each.actions.is_unbounded for each in self.translations)
        if assumes_limit:
            self.allowances.note(
                f"new agents hold an unbounded action to ±{limit}, or to within {2 * limit} of its bound. "
                "The option action_limit=N sets another limit"
            )
        self.read_mask: MaskReader = api.mask
        self.winner: str | None = None
        """The key of `info`, or the attribute, by which the environment names its winner."""
        self.team_names = list(map(kind_of, self.agents))
        """For each seat, the name by which its team may be declared the winner."""
        self.infers_teams = False
        self.camera: Camera | None = None
        self.is_described = True
        """Whether its observations are few enough to list for people, at every step of a replay."""
        self.pace = 0.0
        """The seconds that a step stands for, if they are known."""
        self.games_at_once: int | None = None
        """The most games that a batch should hold by default, if each environment is large."""
        self.shared_generators: list[Callable[[int], None]] = []
        """A seeding function for each process-wide generator that the environment draws from."""
        self.assumption: str | None = None
        """A note on what was assumed about the game, and on how to override that."""
        self.spec = Spec(
            [Seat(seat, translation.name) for seat, translation in enumerate(self.translations)],
            {translation.name: translation.role for translation in self.translations},
            max_steps,
            REWARD_TERMS,
            api.simultaneous,
            perfect_information=False,
            deterministic=False,
            copyable=False,
            version=WIDE_VERSION if assumes_limit else 1,
        )

    def episode(self) -> Episode:
        return self.api(
            self._build(), self.agents, [translation.actions.decode for translation in self.translations]
        )

    def own_spaces(self, seat: int) -> EnvironmentSpaces:
        return EnvironmentSpaces(self.spec, seat, self.translations[seat])

    @property
    def seat_names(self) -> list[str]:
        return list(map(str, self.agents))

    @property
    def step_seconds(self) -> float:
        return self.pace or (_USUAL_PACE if self.camera else 0.0)

    def slots_for(self, wanted: int) -> int:
        return min(wanted, self.games_at_once or wanted)

    def batch(self, size: int) -> "EnvironmentBatch":
        return EnvironmentBatch(self, size)


class EnvironmentBatch(Batch):
    game: EnvironmentGame

    def __init__(self, game: EnvironmentGame, size: int) -> None:
        super().__init__(game, np.zeros(size, status_dtype(game.spec)))
        self.returns = np.zeros((size, len(game.agents)))
        self._episodes: dict[int, Episode] = {}
        self._pictures: dict[int, Picture] = {}
        self._joined = JoinedParts.of(game.translations[0].parts)
        self._blank = np.zeros(1, self.states.dtype).view(self._raw.dtype)
        self._seats_of = {
            translation: np.array([other is translation for other in game.translations])
            for translation in game.translations
        }
        weakref.finalize(self, _close_all, self._episodes)

    def reset(self, slots: np.ndarray, seeds: np.ndarray) -> None:
        self._raw[slots] = self._blank
        self.seeds[slots] = seeds
        self.returns[slots] = 0
        episodes, listed = self._episodes, slots.tolist()
        with prints_to_stderr:
            for slot, seed in zip(listed, self.seeds[slots].tolist(), strict=True):
                try:
                    if slot not in episodes:
                        episodes[slot] = self.game.episode()
                    if self.game.shared_generators:
                        self._seed_shared_generators(slot, 0)
                    episodes[slot].reset(seed % SEED_LIMIT)
                except (Exception, SystemExit) as error:
                    self._fail(slot, error)
        self._settle(listed)

    def step(self, slots: np.ndarray, actions: np.ndarray) -> None:
        if not len(slots):
            return
        episodes, listed, reseeds, paid = self._episodes, slots.tolist(), self.game.shared_generators, []
        with prints_to_stderr:
            for slot, rows in zip(listed, actions.tolist(), strict=True):
                try:
                    if reseeds:
                        self._seed_shared_generators(slot, self.steps.item(slot) + 1)
                    paid.append(episodes[slot].step(rows))
                except (Exception, SystemExit) as error:
                    self._fail(slot, error)
        rewards = np.array(paid)
        if not (usable := np.abs(rewards) < 1e38).all():
            row, seat = np.argwhere(~usable)[0]
            raise self.fault(slots[row], f"the reward of agent '{self.game.agents[seat]}' is NaN or infinite")
        self.rewards[slots, :, 0] = rewards
        self.returns[slots] += rewards
        self.steps[slots] += 1
        self._settle(listed)

    def _settle(self, slots: list[int]) -> None:
        """Record who acts next, and how the finished games ended."""
        playing: list[int] = []
        seats: list[int] = []
        ended = []
        for slot, steps in zip(slots, self.steps[slots].tolist(), strict=True):
            episode = self._episodes[slot]
            if episode.acting and steps < self.spec.max_steps:
                playing += [slot] * len(episode.acting)
                seats += episode.acting
            else:
                ended.append(slot)
                cut_short = episode.acting or not all(episode.left.values())
                (self.truncated if cut_short else self.terminated)[slot] = True
        self.active[slots] = False
        self.active[playing, seats] = True
        if not self.spec.simultaneous:
            self.seat[playing] = seats
        if ended:
            scores = np.array(list(map(self._wins, ended))) if self.game.winner else self.returns[ended]
            self.outcome[ended] = outcomes(scores, self.spec.team_of)

    def _wins(self, slot: int) -> np.ndarray:
        """Return `[seats]`, which add up to 1 in each team that is declared a winner."""
        key, team_of = str(self.game.winner), self.spec.team_of
        try:
            with prints_to_stderr:
                seats = winning_seats(self._episodes[slot], key, self.game.team_names)
        except (Exception, SystemExit) as error:
            self._fail(slot, error)
        if seats is None and self.terminated[slot]:
            self.game.allowances.note(f"a game that ends with no `{key}` counts as a draw")
        return np.isin(team_of, team_of[seats or []]) / np.bincount(team_of)[team_of]

    def episode(self, slot: int) -> Episode:
        return self._episodes[slot]

    def eliminated(self, slots: np.ndarray) -> np.ndarray:
        gone = np.zeros((len(slots), len(self.game.agents)), np.bool_)
        for row, slot in enumerate(slots.tolist()):
            for seat, terminated in self._episodes[slot].left.items() if slot in self._episodes else ():
                gone[row, seat] = terminated
        return gone

    def observe(self, slots: np.ndarray, seats: np.ndarray) -> dict[str, np.ndarray]:
        given, spaces = self._gather(self.game.api.observation, slots, seats), self.spec.observations
        joined = [whole is not ABSENT for whole in given]
        seen: dict[str, np.ndarray] = {}
        if len(self._seats_of) == 1 and given and all(joined):
            if self._joined and (together := self._joined.read(given)):
                return together
            parts = self.game.translations[0].parts
            return {part.name: self._read(part.read, given, slots, seats) for part in parts}
        for name, space in spaces.items():
            seen[name] = np.zeros((len(slots), *space.shape), space.dtype)
        for translation, rows in self._rows_by_role(seats, np.array(joined, np.bool_)):
            wholes = [given[row] for row in rows.tolist()]
            for part in translation.parts:
                seen[part.name][rows] = self._read(part.read, wholes, slots[rows], seats[rows])
        return seen

    def legal(self, slots: np.ndarray, seats: np.ndarray) -> np.ndarray:
        masks = np.zeros((len(slots), self.spec.mask_width), np.bool_)
        if not masks.size:
            return masks
        given = self._gather(self.game.read_mask, slots, seats)
        for translation, rows in self._rows_by_role(seats, True):
            found = self._read(
                translation.actions.masks, [given[row] for row in rows.tolist()], slots[rows], seats[rows]
            )
            for columns in self.spec.roles[translation.name].mask_columns.values():
                if not (open_rows := found[:, columns].any(axis=1)).all():
                    found[~open_rows, columns.start] = True
                    self.game.allowances.note(
                        "a mask that allows no action is widened to allow the first, as in `Space.sample`"
                    )
            masks[rows, : translation.actions.mask_width] = found
        return masks

    def _rows_by_role(
        self, seats: np.ndarray, wanted: np.ndarray | bool
    ) -> Iterator[tuple[RoleTranslation, np.ndarray]]:
        for translation, has_role in self._seats_of.items():
            if len(rows := (has_role[seats] & wanted).nonzero()[0]):
                yield translation, rows

    def _gather(self, ask: Callable[[Any, int], Any], slots: np.ndarray, seats: np.ndarray) -> list[Any]:
        episodes, given = self._episodes, []
        with prints_to_stderr:
            for slot, seat in zip(slots.tolist(), seats.tolist(), strict=True):
                try:
                    given.append(ask(episodes[slot], seat))
                except (Exception, SystemExit) as error:
                    self._fail(slot, error)
        return given

    def _read(
        self,
        reader: Callable[[list[Any]], np.ndarray],
        given: list[Any],
        slots: np.ndarray,
        seats: np.ndarray,
    ) -> np.ndarray:
        """Read all rows at once. If that fails, read them one by one to name the faulty agent."""
        with suppress(SpaceMismatch):
            return reader(given)
        rows = []
        for value, slot, seat in zip(given, slots.tolist(), seats.tolist(), strict=True):
            try:
                rows.append(reader([value]))
            except SpaceMismatch as error:
                self._fail(slot, SpaceMismatch(f"agent '{self.game.agents[seat]}': {error}"))
        return np.concatenate(rows)

    def describe(self, slot: int, seat: int) -> Any:
        if not self.game.is_described:
            return None
        slots, seats = np.array([slot]), np.array([seat])
        (whole,) = self._gather(self.game.api.observation, slots, seats)
        parts = self.game.translations[seat].parts
        return views.describe(self.game.agents[seat], whole, parts, self.observe(slots, seats))

    def text(self, slot: int) -> str:
        env = self._episodes[slot].env
        if getattr(env, "render_mode", None) == "ansi":
            try:
                with prints_to_stderr:
                    return str(env.render())
            except Exception as error:
                self._fail(slot, error)
        if self.game.camera or not self.game.is_described:
            return views.returns(self.game.agents, self.returns[slot])
        seats = np.arange(len(self.game.agents))
        seen = self.observe(np.full(len(seats), slot), seats)
        return views.text(
            self.game.agents, [translation.parts for translation in self.game.translations], seen
        )

    def picture(self, slot: int) -> Picture | None:
        if not (camera := self.game.camera):
            return None
        is_due = self.steps.item(slot) % camera.steps_per_frame == 0 or self.over(slot)
        if is_due or slot not in self._pictures:
            try:
                with prints_to_stderr:
                    self._pictures[slot] = take_picture(camera, self._episodes[slot])
            except Exception as error:  # The game is worth playing without its frames.
                self.game.camera, cause = None, " ".join(str(error).split())[:120]
                self.game.allowances.note(
                    f"replays have no frames, as rendering failed ({cause}){camera.advice}"
                )
                return None
        return self._pictures[slot]

    def branch(self, slots: np.ndarray, parents: np.ndarray, moves: np.ndarray) -> None:
        raise GameError(f"{self.game.label}: its states cannot be copied")

    def copy(self, slots: np.ndarray, source: Self, source_slots: np.ndarray, dice: np.ndarray) -> None:
        raise GameError(f"{self.game.label}: its states cannot be copied")

    def baseline(self, slots: np.ndarray, seats: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        raise GameError(f"{self.game.label} has no scripted agent")

    def _seed_shared_generators(self, slot: int, step: int) -> None:
        """Seed the global generators, so that a game does not depend on which others share its process."""
        seed = (self.seeds.item(slot) % SEED_LIMIT * 1_000_003 + step) % (1 << 32)
        for seed_with in self.game.shared_generators:
            seed_with(seed)

    def _fail(self, slot: int, error: BaseException) -> NoReturn:
        """Raise a game error, and discard the environment, which may now be in any state."""
        if slot in self._episodes:
            _close_all({slot: self._episodes.pop(slot)})
        self.active[slot] = False
        if isinstance(error, SpaceMismatch):
            raise MismatchError(str(self.fault(slot, str(error)))) from None
        raise self.fault(slot, explain(error, self.game.homes)) from error


def _close_all(episodes: dict[int, Episode]) -> None:
    for episode in episodes.values():
        close(episode.env)


def close(env: Any) -> None:
    with prints_to_stderr, suppress(Exception):
        env.close()
