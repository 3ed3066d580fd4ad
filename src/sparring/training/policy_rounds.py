"""The rounds of PPO and V-trace."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from sparring.agents.interface import Agent
from sparring.agents.policy import PolicyAgent
from sparring.learn.experience import Experience, paid_for_lasting
from sparring.learn.gail import GAIL_TERM
from sparring.learn.places import Lineup, Rival
from sparring.learn.policy_actor import Played, PolicyActor, Weights
from sparring.learn.ppo import ppo
from sparring.learn.student import Student
from sparring.learn.vtrace import vtrace
from sparring.nets.inference import Inference
from sparring.nets.networks import Network, Networks
from sparring.store.records import Counts
from sparring.training.checkpoints import RunState
from sparring.training.crew import Crew
from sparring.training.gail_rewards import GailRewards
from sparring.training.league_rounds import LeagueRounds
from sparring.training.plan import Plan
from sparring.training.settings import PolicyRun
from sparring.training.trainees import Berth

# A small budget of steps is spent on fewer games, so that it still makes this many rounds.
FEWEST_ROUNDS = 16


class PolicyTrainee:
    def __init__(self, plan: Plan, berth: Berth, state: RunState | None) -> None:
        settings, spec, runner = plan.settings, plan.learned_spec, berth.runner
        assert isinstance(settings, PolicyRun)
        self._plan, self._settings, self._berth, self._tally = plan, settings, berth, berth.tally
        self._gail = GailRewards(plan, runner.shared, state) if plan.demonstrations else None
        weights = {GAIL_TERM: settings.gail.weight} if self._gail else {}
        paid = {"reward_weights": weights | settings.learn.reward_weights}
        unpaid = {"reward_weights": weights, "decision_cost": 0}
        learn = settings.learn.model_copy(update=unpaid if berth.role == "survivor" else paid)
        self._students = {
            name: Student(
                spec,
                role,
                plan.networks[name],
                plan.critics.get(name),
                learn,
                plan.placement,
                runner.shared,
            )
            for name, role in spec.roles.items()
        }
        if all(student.shares_out for student in self._students.values()):
            runner.keep_to_one_thread()
        self._generator = np.random.default_rng(settings.seed)
        if state:
            self._restore(state)
        self._weights = Weights({}, {}, self._frozen(plan.teacher), {})
        self._publish()
        self.live = self._agent("learner", self._weights.policies, 1.0)
        self._experience, self._round_began = dict[str, list[Experience]](), berth.tally.steps
        self._size = berth.table_size(
            settings.self_play.games, settings.self_play.round_moves * FEWEST_ROUNDS
        )
        acting = settings.self_play.model_copy(update={"games": self._size})
        actors = [
            PolicyActor(game, self._weights, acting, settings.learn.discount, generator, berth.opponents)
            for game, generator in zip(berth.games, berth.generators(settings.seed), strict=True)
        ]
        self._crew = Crew(actors, runner, berth.tally)

    @property
    def networks(self) -> Networks:
        """Those to save as the agent."""
        return {
            role: own.average.mean if own.average.count else own.network
            for role, own in self._students.items()
        }

    def play(self, lineups: Sequence[Lineup], stop: Callable[[], bool]) -> list[tuple[Rival, Counts]]:
        moves = self._berth.round_moves(self._settings.self_play.round_moves, self._size)
        for actor, lineup in zip(self._crew.actors, lineups, strict=True):
            actor.places.expect(lineup)
        self._round_began, rounds = self._tally.steps, self._crew.each(lambda actor: actor.play(moves, stop))
        for played in rounds:
            self._count(played)
        self._experience = {
            role: [self._paid(played.experience[role]) for played in rounds if role in played.experience]
            for role in self._students
        }
        return [result for actor in self._crew.actors for result in actor.places.take_results()]

    def learn(self, progress: Callable[[float], float], stop: Callable[[], bool]) -> None:
        algorithm, done = ppo if self._settings.algo == "ppo" else vtrace, progress(self._round_began)
        while self._experience and not stop():
            role, experience = self._experience.popitem()
            judged: dict[str, float] = {}
            if self._gail:
                experience, judged = self._gail.pay(role, experience, self._generator)
            for metrics in algorithm(self._students[role], experience, done, self._generator):
                self._tally.add_update(metrics and metrics | judged, self._prefix(role))
                if stop():
                    break
        self._publish()

    def rival(self, name: str, networks: Networks, temperature: float = 1.0) -> Agent:
        return self._agent(name, self._frozen(networks), temperature)

    def metrics(self, sums: Mapping[str, float]) -> dict[str, float]:
        metrics = {}
        for role in self._students:
            prefix = self._prefix(role)
            for name in self._reward_names(prefix) if sums[f"{prefix}seats"] else ():
                metrics[name] = sums[name] / sums[f"{prefix}seats"]
        return metrics

    def state(self) -> RunState:
        tensors = {
            f"learner.{role}.{name}": tensor
            for role, student in self._students.items()
            for name, tensor in student.tensors().items()
        } | (self._gail.tensors() if self._gail else {})
        arrays = {name: tensor.cpu().contiguous().numpy() for name, tensor in tensors.items()}
        gail = {"gail": self._gail.stream.position} if self._gail else {}
        return RunState(
            self._tally.point(0), arrays, {"generator": self._generator.bit_generator.state} | gail
        )

    def close(self) -> None:
        self._crew.close()

    def _restore(self, state: RunState) -> None:
        self._generator.bit_generator.state = state.values["generator"]
        for role, student in self._students.items():
            student.restore(
                {name.removeprefix(f"learner.{role}."): own for name, own in state.arrays.items()}
            )

    def _agent(self, name: str, networks: Mapping[str, Inference], temperature: float) -> Agent:
        return PolicyAgent(name, self._plan.game, networks, temperature, self._settings.self_play.frame_skip)

    def _paid(self, rows: Experience) -> Experience:
        """A survivor's wage comes to about 1 if it lasts as long as it can foresee."""
        if self._berth.role != "survivor":
            return rows
        return paid_for_lasting(
            rows, max(1 - self._settings.learn.discount, 1 / self._plan.game.spec.max_steps)
        )

    def _publish(self) -> None:
        """Give the actors the learner's present weights."""
        weights, students = self._weights, self._students.items()
        weights.policies.update(self._frozen(self._plan.networks))
        weights.critics.update(self._frozen(self._plan.critics))
        weights.references.update(
            self._frozen({role: own.moving_copy for role, own in students if own.moving_copy})
        )
        weights.versions.update({role: student.updates for role, student in students})

    def _frozen(self, networks: Mapping[str, Network]) -> dict[str, Inference]:
        return {role: Inference(network, self._plan.placement) for role, network in networks.items()}

    def _count(self, played: Played) -> None:
        sums = self._tally.sums
        self._tally.add_play(played.steps, played.games)
        for role, returns in played.returns.items():
            sums[f"{self._prefix(role)}seats"] += returns[0, 0]
            for name, total in zip(
                self._reward_names(self._prefix(role)), returns[1:].ravel().tolist(), strict=True
            ):
                sums[name] += total

    def _reward_names(self, prefix: str) -> list[str]:
        terms = self._plan.game.spec.rewards
        return [f"{prefix}{kind}/{term}" for kind in ("reward", "reward_size") for term in terms]

    def _prefix(self, role: str) -> str:
        return f"{role}/" if len(self._students) > 1 else ""


class PolicyRounds(LeagueRounds):
    new_trainee = staticmethod(PolicyTrainee)
