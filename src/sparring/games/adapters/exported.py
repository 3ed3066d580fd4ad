"""Expose one slot of a batch through PettingZoo's two APIs."""

import secrets
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

from sparring.errors import InputError
from sparring.games.actions import are_legal
from sparring.games.interface import Game
from sparring.games.own_spaces import MASK_KEY, OwnSpaces
from sparring.games.seeds import derive
from sparring.games.spec import Head, Observation, Role

RENDER_MODES = ("ansi", "human")
ILLEGAL_REWARD = -1.0
_ONLY = np.zeros(1, np.int64)


class _Exported:
    """The shared part of both APIs. One head's mask is in the observation, and several are in the info."""

    def __init__(self, game: Game, render_mode: str | None) -> None:
        spec = game.spec
        self.game, self.render_mode = game, render_mode
        self.metadata = {"name": game.name, "render_modes": list(RENDER_MODES), "is_parallelizable": False}
        self.possible_agents = [f"{seat.role}_{number}" for number, seat in enumerate(spec.seats)]
        self.agents: list[str] = []
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self._roles = {agent: spec.role_of(seat) for agent, seat in self._seats.items()}
        self._keys = {
            name: name if len(spec.observations) > 1 else "observation" for name in spec.observations
        }
        self.observation_spaces = {
            agent: _observation_space(role, self._keys) for agent, role in self._roles.items()
        }
        self.action_spaces = {agent: _action_space(role) for agent, role in self._roles.items()}
        self._batch, self._seed, self._forfeited = game.batch(1), secrets.randbits(64), False

    def observation_space(self, agent: str) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Any:
        return self.action_spaces[agent]

    def render(self) -> str | None:
        if self.render_mode == "human":
            print(self._batch.text(0))
        return self._batch.text(0) if self.render_mode == "ansi" else None

    def close(self) -> None:
        self.agents = []

    def _start(self, seed: int | None) -> None:
        """Start a game. With no seed, derive one from the last seed."""
        self._seed = int(derive(self._seed, 0)[0]) if seed is None else int(seed) % (1 << 64)
        self._batch.reset(_ONLY, np.array([self._seed], np.uint64))
        self.agents, self._forfeited = list(self.possible_agents), False

    def _acting(self) -> list[str]:
        active = self._batch.active[0].tolist()
        return [] if self._forfeited else [agent for agent, seat in self._seats.items() if active[seat]]

    def _play(self, actions: Mapping[str, Any]) -> dict[str, float]:
        """Take one step with the action of each acting agent, and return the rewards."""
        spec, acting = self.game.spec, self._acting()
        if not acting:
            raise InputError(f"{self.game.name}: no game is under way. Call reset() first")
        rows = np.zeros((1, len(spec.seats), spec.action_width), np.float32)
        for agent in acting:
            self._write_action(agent, actions.get(agent), rows[0, self._seats[agent]])
        seats = np.array([self._seats[agent] for agent in acting])
        legal = are_legal(spec, seats, self._batch.legal(np.zeros_like(seats), seats), rows[0, seats])
        if not legal.all():
            self._forfeited = True
            offenders = {agent for agent, fine in zip(acting, legal, strict=True) if not fine}
            return {agent: ILLEGAL_REWARD if agent in offenders else 0.0 for agent in self.agents}
        self._batch.step(_ONLY, rows)
        if self.render_mode == "human":
            self.render()
        paid = self._batch.spec.earned(self._batch.rewards[0]).tolist()
        return {agent: paid[self._seats[agent]] for agent in self.agents}

    def _write_action(self, agent: str, action: Any, row: np.ndarray) -> None:
        try:
            values = OwnSpaces(self.game.spec, self._seats[agent]).row(action)
            row[: len(values)] = values
        except (LookupError, TypeError, ValueError):
            raise InputError(
                f"{agent}: the action {action!r:.60} is not in {self.action_spaces[agent]}"
            ) from None

    def _endings(self) -> tuple[dict[str, bool], dict[str, bool]]:
        """Return the terminations and the truncations."""
        terminated, truncated = (
            self._forfeited or bool(self._batch.terminated[0]),
            bool(self._batch.truncated[0]),
        )
        return dict.fromkeys(self.agents, terminated), dict.fromkeys(self.agents, truncated)

    def _observation(self, agent: str) -> dict[str, Any]:
        role, seen = self._roles[agent], self._batch.observe(_ONLY, _ONLY + self._seats[agent])
        observation = {self._keys[name]: np.array(seen[name][0]) for name in role.observations}
        if _is_one_move(role):
            (observation[MASK_KEY],) = self._masks(agent).values()
        return observation

    def _infos(self) -> dict[str, dict[str, Any]]:
        acting = self._acting()
        infos: dict[str, dict[str, Any]] = {agent: {"active": agent in acting} for agent in self.agents}
        for agent in self.agents:
            if len(self._roles[agent].heads) > 1:
                infos[agent][MASK_KEY] = self._masks(agent)
        return infos

    def _masks(self, agent: str) -> dict[str, Any]:
        """Return each head's mask for `Space.sample`. A head with no legal choice offers its first."""
        role, mask = self._roles[agent], np.zeros(self.game.spec.mask_width, np.int8)
        if agent in self._acting():
            mask[:] = self._batch.legal(_ONLY, _ONLY + self._seats[agent])[0]
        for columns in role.mask_columns.values():
            mask[columns.start] |= not mask[columns].any()
        return {
            name: mask[role.mask_columns[name]] if name in role.mask_columns else None for name in role.heads
        }


class CycleGame(_Exported, AECEnv):
    """An AEC environment. Simultaneous seats are asked in order, and the game steps after the last."""

    agent_selection: str

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self._start(seed)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self._skip_agent_selection = None
        self._begin_step()

    def observe(self, agent: str) -> dict[str, Any]:
        return self._observation(agent)

    def step(self, action: Any) -> None:
        if not self.agents:
            raise InputError(f"{self.game.name}: no game is under way. Call reset() first")
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        self._chosen[agent] = action
        waiting = [other for other in self._acting() if other not in self._chosen]
        self.rewards = dict.fromkeys(self.agents, 0.0) if waiting else self._play(self._chosen)
        self._cumulative_rewards[agent] = 0.0
        self._accumulate_rewards()
        if waiting:
            self.agent_selection = waiting[0]
        else:
            self._begin_step()

    def _begin_step(self) -> None:
        self._chosen: dict[str, Any] = {}
        self.terminations, self.truncations = self._endings()
        self.infos = self._infos()
        self.agent_selection = (self._acting() or self.agents)[0]


class ParallelGame(_Exported, ParallelEnv):
    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        self._start(seed)
        return {agent: self._observation(agent) for agent in self.agents}, self._infos()

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        rewards = self._play(actions)
        observations = {agent: self._observation(agent) for agent in self.agents}
        answer = (observations, rewards, *self._endings(), self._infos())
        if not self._acting():
            self.agents = []
        return answer


def _is_one_move(role: Role) -> bool:
    return len(role.heads) == len(role.mask_columns) == 1


def _observation_space(role: Role, keys: Mapping[str, str]) -> Any:
    parts = [(keys[name], _box(space)) for name, space in role.observations.items()]
    if _is_one_move(role):
        parts.append((MASK_KEY, spaces.Box(0, 1, (role.mask_width,), np.int8)))
    return spaces.Dict(parts)


def _action_space(role: Role) -> Any:
    heads = [(name, _head_space(head)) for name, head in role.heads.items()]
    return heads[0][1] if len(heads) == 1 else spaces.Dict(heads)


def _head_space(head: Head) -> Any:
    return (
        spaces.Box(-1, 1, (head.size,), np.float32)
        if head.kind == "continuous"
        else spaces.Discrete(head.size)
    )


def _box(space: Observation) -> Any:
    if space.dtype == "float32":
        return spaces.Box(-np.inf, np.inf, space.shape, np.float32)
    return spaces.Box(np.iinfo(space.dtype).min, np.iinfo(space.dtype).max, space.shape, space.dtype)
