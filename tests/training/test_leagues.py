"""Leagues, as a user runs them."""

import shutil
import signal
import subprocess
import sys
import time
import weakref
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

import sparring
from sparring import InputError, league_report, load_agent
from sparring.agents.exploitability import exact_nash_conv
from sparring.agents.loading import find_saved, open_saved
from sparring.agents.mixture import MixtureAgent
from sparring.algorithms.interface import never
from sparring.algorithms.policy_gradient.actor import PolicyActor
from sparring.league.league import Competitor
from sparring.play.returns import play_games
from sparring.store.records import Point
from sparring.store.store import Store
from sparring.training.backends.local import LocalBackend
from sparring.training.checkpoints import load_checkpoint
from sparring.training.league import snapshots as snapshot_module
from sparring.training.league.loop import LeagueLoop
from sparring.training.setup.request import new_run

SKIRMISH = Path(__file__).parents[1] / "games" / "rules" / "skirmish.py"
QUICK = {
    "algo": "ppo",
    "cores": 1,
    "network.width": 16,
    "network.depth": 1,
    "self_play.games": 64,
    "self_play.round_moves": 8,
    "learn.batch": 256,
    "evaluation.games": 4,
    "evaluation.seconds": 1000,
    "league.snapshot_rounds": 3,
    "league.ready_rounds": 2,
    "league.exploiter_rounds": 6,
    "league.evaluation_share": 0.5,
}
SEARCH = {"algo": "alphazero", "search.sims": 4, "learn.window": 2000, "precision": "fp32"}
RATE = "league.mutate.learn.learning_rate"
POPULATION = {
    "league.preset": "pbt",
    "league.roles.main": 3,
    "league.threshold": 0.52,
    "league.pool": 12,
    RATE: "0.0001,0.03",
    "league.mutate.learn.reward_weights.outcome": [0.5, 2],
    "league.mutation_size": 1,
}


def train(game, run, steps, settings):
    return sparring.train(game, run, steps=steps, settings=QUICK | settings)


def last_state(run):
    with Store(run) as store:
        return load_checkpoint(store)


def met(report):
    return {(series.first, series.second.partition("-step-")[0]) for series in report.training}


@pytest.fixture(scope="module")
def population(tmp_path_factory):
    run = tmp_path_factory.mktemp("runs") / "population"
    train("mnk", run, 40_000, POPULATION)
    return run


@pytest.mark.parametrize(
    ("game", "preset", "settings"),
    [
        ("mnk", "uniform", {"algo": "vtrace"}),
        ("mnk", "pfsp", SEARCH),
        ("mnk", "elo", {"network.memory": "gru"}),
        ("mnk", "psro", SEARCH),
        ("mnk", "win_rate", {"league.win_rate": 0.6}),
        (SKIRMISH, "pfsp", {"network.kind": "mlp"}),
        ("mnk", "pbt", {"league.roles.main": 1}),
        ("mnk", "alphastar", {"league.roles": {"main_exploiter": 0, "league_exploiter": 0}}),
    ],
)
def test_a_single_learner_meets_its_snapshots_under_each_algorithm(tmp_path, game, preset, settings):
    totals = train(game, tmp_path, 7000, {"league.preset": preset} | settings)
    report = league_report(tmp_path)
    assert totals.updates
    assert len({series.second for series in report.training if "-step-" in series.second}) > 1
    assert any(first.startswith("main") and second.startswith("main") for first, second in report.payoffs)
    assert sparring.match(game, f"{tmp_path}@nash", f"{tmp_path}@best", games=4).games == 4


@pytest.mark.parametrize("settings", [{}, SEARCH])
def test_exploiters_are_frozen_and_reset_and_the_runs_agent_is_a_main(tmp_path, settings):
    train("mnk", tmp_path, 20_000, {"league.preset": "alphastar"} | settings)
    report = league_report(tmp_path)
    assert {rival for learner, rival in met(report) if learner == "main_exploiter"} == {"main"}
    assert met(report) >= {("main", "main_exploiter"), ("league_exploiter", "main")}
    frozen = [own for own in report.snapshots if own.learner == "main_exploiter"]
    assert len(frozen) > 1
    assert {(own.parent, own.reason) for own in frozen} <= {(None, "time-out"), (None, "success")}
    assert Counter(own.learner for own in report.replacements)["main_exploiter"] == len(frozen)
    assert report.snapshots[-1].learner == "main"


@pytest.mark.parametrize(("game", "settings"), [("mnk", SEARCH), (SKIRMISH, {"network.kind": "mlp"})])
def test_a_nemesis_is_never_reset_and_the_runs_agent_is_the_main(tmp_path, game, settings):
    train(game, tmp_path, 10_000, {"league.preset": "nemesis"} | settings)
    report = league_report(tmp_path)
    assert met(report) == {("main", "nemesis"), ("main", "past-weights"), ("nemesis", "main")}
    assert not report.replacements
    assert report.snapshots[-1].learner == "main"


@pytest.mark.parametrize("settings", [{}, SEARCH])
def test_an_evolutionary_exploiter_restarts_from_the_weights_of_an_earlier_one(
    tmp_path, settings, monkeypatch
):
    starts, start_player = [], LeagueLoop._start_player

    def noting(loop, learner, state, weights=None):
        if weights and learner.life:
            starts.append(weights[0]["player"].policy_head.weight.detach().clone())
        start_player(loop, learner, state, weights)

    monkeypatch.setattr(LeagueLoop, "_start_player", noting)
    train(
        "mnk", tmp_path, 25_000, {"league.roles.evolutionary_exploiter": 1, "league.threshold": 1} | settings
    )
    report = league_report(tmp_path)
    assert len(report.replacements) == len(starts) > 2
    for replacement, weight in zip(report.replacements, starts, strict=True):
        assert replacement.source.startswith("evolutionary_exploiter-step-")
        assert weight.any() and weight.equal(
            open_saved(f"{tmp_path}@{replacement.source}").networks["player"].policy_head.weight
        )
    parents = {own.parent for own in report.snapshots if own.learner == "evolutionary_exploiter"}
    assert None in parents and parents - {None} <= {own.source for own in report.replacements}


def test_a_dominant_main_is_frozen_far_less_often_than_the_schedule_allows(tmp_path):
    train("mnk", tmp_path, 40_000, {"league.preset": "pfsp", "league.freeze": "dominant"})
    reasons = Counter(own.reason for own in league_report(tmp_path).snapshots if own.status == "pooled")
    assert reasons.keys() == {"start", "dominant"} and reasons["dominant"] < 6


def test_a_reset_goes_back_to_the_starting_weights_even_after_a_resume(population, tmp_path):
    source = shutil.copytree(find_saved(str(population))[0], tmp_path / "source")
    started = open_saved(str(source)).networks["player"].policy_head.weight.detach().numpy()
    train("mnk", tmp_path / "run", 3000, {"league.preset": "alphastar", "start_from": str(source)})
    shutil.rmtree(source)
    frozen = {"learn.learning_rate": 1e-9}
    sparring.train(None, tmp_path / "run", steps=12_000, resume=True, settings=frozen)
    arrays, head = last_state(tmp_path / "run").arrays, "learner.player.network.policy_head.weight"
    assert np.allclose(arrays[f"main_exploiter/{head}"], started, atol=1e-5)
    assert not np.allclose(arrays[head], started, atol=1e-3)


def test_each_replacement_is_recorded_with_its_source_and_its_mutations(population):
    report = league_report(population)
    by_name = {own.name: own for own in report.snapshots}
    assert report.replacements
    for replacement in report.replacements:
        assert by_name[replacement.source].reason == "copied"
        assert by_name[replacement.source].learner != replacement.learner
        assert 0.0001 <= replacement.after["learn.learning_rate"] <= 0.03
        assert 0.5 <= replacement.after["learn.reward_weights.outcome"] <= 2
    assert any(own.parent and by_name[own.parent].learner != own.learner for own in report.snapshots)
    last = {own.learner: own.after for own in report.replacements}
    assert all(own["settings"] == last.get(own["name"], own["settings"]) for own in report.learners)


def test_search_settings_mutate_under_alphazero(tmp_path):
    given = {"league.preset": "pbt", "league.roles.main": 4, "league.mutate.search.sims": "2..12"}
    train("mnk", tmp_path, 6000, SEARCH | given | {"league.mutation_size": 1})
    sims = [own["settings"]["search.sims"] for own in league_report(tmp_path).learners]
    assert sims[0] == 4
    assert len(set(sims)) > 1
    assert set(sims) <= set(range(2, 13))


def test_a_survivor_draws_games_out_while_a_nemesis_wins_them(tmp_path):
    given = {"league.roles": {"nemesis": 1, "survivor": 1}, "league.snapshot_rounds": 40, "learn.batch": 128}
    train("mnk", tmp_path, 125_000, given | {"league.evaluation_share": 0})
    newest = {own.learner: f"{tmp_path}@{own.name}" for own in league_report(tmp_path).snapshots}
    seating, random = np.array([[0, 1], [1, 0]] * 1000), load_agent("random", "mnk")
    survivor, nemesis = (
        Counter(play_games([load_agent(newest[role]), random], seating)[0][seating == 0].tolist())
        for role in ("survivor", "nemesis")
    )
    assert survivor[0] > 1.4 * nemesis[0]
    assert nemesis[1] > 1.2 * survivor[1]


def test_psros_mixture_is_hard_to_exploit_though_its_parts_are_not(examples, tmp_path):
    given = {"league.preset": "psro", "self_play.games": 256, "league.snapshot_rounds": 6, "learn.batch": 512}
    train(examples / "roshambo.py", tmp_path, 400_000, given | {"league.evaluation_share": 1})
    mixture = load_agent(f"{tmp_path}@nash")
    assert sparring.exploitability(mixture).exploitability < 0.05
    assert mixture.weights @ [exact_nash_conv(part) / 2 for part in mixture.agents] > 0.15


def test_a_mixture_keeps_one_part_for_a_game_and_draws_them_by_weight(population):
    agents = [load_agent(f"{population}@{name}:temperature=0") for name in ("main-step-0", "latest")]
    mixture, firsts = MixtureAgent("both", agents, [0.25, 0.75]), [agent.choose("") for agent in agents]
    assert firsts[0] != firsts[1]
    picks = []
    for seed in range(200):
        state = sparring.State(mixture.game, seed=seed)
        picks.append(part := firsts.index(mixture.choose(state)))
        state.play("b1")
        state.play("b3")
        assert mixture.choose(state) == agents[part].choose(state)
    assert np.mean(picks) == pytest.approx(0.75, abs=0.08)


@pytest.mark.filterwarnings("error::sparring.errors.SparringWarning")
@pytest.mark.parametrize("settings", [{}, SEARCH])
def test_bots_and_other_agents_join_a_pool(examples, tmp_path, settings):
    opponents = [str(examples / "bots" / "lookahead.py"), "scripted"]
    given = {"league.preset": "uniform", "league.opponents": opponents, "self_play.games": 4}
    assert train("connect4", tmp_path, 1200, given | settings | {"league.snapshot_rounds": 15}).updates
    report = league_report(tmp_path)
    assert {rival.removesuffix(".py") for _, rival in met(report)} == {"lookahead", "scripted", "main"}
    assert all(own.counts.losses for own in report.training if own.second.startswith("lookahead"))


def test_a_bot_that_forfeits_counts_as_beaten(tmp_path):
    (bot := tmp_path / "broken.py").write_text("def act(turn):\n    return 'nonsense'")
    train(
        "mnk",
        tmp_path / "run",
        40,
        {"league.preset": "pfsp", "league.opponents": str(bot), "evaluation.games": 0},
    )
    (series,) = (own for own in league_report(tmp_path / "run").training if own.second.startswith("broken"))
    assert series.counts.wins == series.counts.games


def test_a_users_rule_is_followed_and_the_run_keeps_a_copy(tmp_path):
    (rule := tmp_path / "first.py").write_text("def weigh(rivals):\n    return rivals.name == 'main-step-0'")
    train("mnk", tmp_path / "run", 3000, {"league.preset": str(rule)})
    rule.unlink()
    sparring.train(None, tmp_path / "run", steps=6000, resume=True)
    assert [series.second for series in league_report(tmp_path / "run").training] == ["main-step-0"]


def test_the_same_seed_and_steps_give_the_same_league(population, tmp_path):
    train("mnk", tmp_path, 40_000, POPULATION | {"evaluation.seconds": 0.3})
    assert load_agent(tmp_path).fingerprint == load_agent(population).fingerprint


def test_the_command_shows_the_table_the_payoffs_and_the_lineage(cli, population, tmp_path):
    report, shown = cli("league", population, "--json").json, cli("league", population).stdout
    assert sum(report["nash"].values()) == pytest.approx(1)
    assert find_saved(f"{population}@best")[0].name == report["best"]
    stored = [own["name"] for own in report["snapshots"] if own["status"] != "pruned"]
    elo = {own["name"]: own["elo"] for own in report["players"] if own["name"] in stored}
    assert elo[report["best"]] == max(elo.values())
    assert all(word in shown for word in (report["best"], "Row's score", "Parent", "became a copy of"))
    assert "is not a run" in cli("league", tmp_path).refusal()
    drawn = sparring.plot(population, tmp_path / "league.svg").read_text()
    assert all(title in drawn for title in ("95% interval", "Family tree", "score in %"))
    rated = [player.name for player in sparring.rate(population).players if player.games]
    assert rated[:3] == [own["name"] for own in report["players"][:3]]


def test_a_snapshot_never_changes_and_plays_when_copied_alone(population, tmp_path):
    run = shutil.copytree(population, tmp_path / "run")
    name = next(own.name for own in reversed(league_report(run).snapshots) if own.status == "pooled")
    alone = shutil.copytree(run / "agents" / name, tmp_path / "alone")
    sparring.train(None, run, steps=45_000, resume=True, settings={"league.pool": 100})
    assert (
        load_agent(alone).fingerprint
        == load_agent(f"{run}@{name}").fingerprint
        != load_agent(run).fingerprint
    )
    shutil.rmtree(run)
    assert sparring.match("mnk", f"agent={alone}", "random", games=100).score > 0.5


def test_a_resumed_league_carries_on(population, tmp_path):
    run = shutil.copytree(population, tmp_path / "run")
    before, state = league_report(run), last_state(run)
    no_changes = {"league.ready_rounds": 99, "league.snapshot_rounds": 99}
    sparring.train(None, run, steps=state.point.steps + 1, resume=True, settings=no_changes)
    after, later = league_report(run), last_state(run)
    assert after.snapshots[: len(before.snapshots)] == before.snapshots
    assert (after.payoffs.items() >= before.payoffs.items(), after.replacements) == (
        True,
        before.replacements,
    )
    old, new = state.values["league"], later.values["league"]
    assert (new["turns"], new["forms"], new["nash"]) == (old["turns"] + 1, old["forms"], old["nash"])
    assert new["elo"].items() >= old["elo"].items()
    assert [own["settings"] for own in after.learners] == [own["settings"] for own in before.learners]
    assert all(np.array_equal(array, later.arrays[name]) for name, array in state.arrays.items())


def test_a_run_can_resume_as_another_league(population, tmp_path):
    run = shutil.copytree(population, tmp_path / "run")
    with pytest.warns(UserWarning, match="league.mutate does not suit `alphastar`"):
        sparring.train(None, run, steps=46_000, resume=True, settings={"league.preset": "alphastar"})
    assert [own["name"] for own in league_report(run).learners] == [
        *("main", "main-2", "main-3"),
        "main_exploiter",
        "league_exploiter",
    ]


def test_nothing_recorded_is_lost_to_kill_9(tmp_path):
    given = QUICK | POPULATION | {"checkpoint_seconds": 0.2}
    flags = [f"--set={key}={value}" for key, value in given.items()]
    command = [sys.executable, "-m", "sparring", "train", "mnk", "--out", tmp_path, "--resume", *flags]
    seen = None
    for more in (7, 11):
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            wanted = more + (len(seen.snapshots) if seen else 0)
            while process.poll() is None and not (
                list(tmp_path.glob("checkpoints/step-*")) and len(league_report(tmp_path).snapshots) >= wanted
            ):
                time.sleep(0.2)
            earlier = league_report(tmp_path)
            process.kill()
        assert process.returncode == -signal.SIGKILL
        seen = seen or earlier
    sparring.train(None, tmp_path, steps=last_state(tmp_path).point.steps + 2000, resume=True)
    final = league_report(tmp_path)
    for report in (seen, earlier):
        assert {own.name for own in report.snapshots} <= {own.name for own in final.snapshots}
        assert report.ratings.keys() <= final.ratings.keys()
        assert all(final.payoffs[pair].games >= counts.games for pair, counts in report.payoffs.items())
        assert all(own in final.replacements for own in report.replacements)
    stored = {own.name for own in final.snapshots if own.status != "pruned"}
    assert all(load_agent(tmp_path / "agents" / name) for name in stored)


@pytest.fixture
def opened(tmp_path):
    """Gives a league's rounds and its archive, to be stepped by hand."""
    with Store(tmp_path) as store, ExitStack() as stack:

        def open_league(game, settings):
            plan = new_run(game, QUICK | settings)
            archive = snapshot_module.SnapshotStore(store, plan, Point(), time.monotonic)
            backend = LocalBackend(plan, stack)
            return LeagueLoop(backend.open(stack), backend, stack, snapshots=archive), archive

        yield open_league


def test_weights_load_on_demand_and_few_stay_in_memory(opened, monkeypatch):
    monkeypatch.setattr(snapshot_module, "MOST_LOADED", 4)
    rounds, archive = opened(
        "mnk", {"league.preset": "uniform", "league.pool": 500, "league.snapshot_rounds": 999}
    )
    for steps in range(40):
        saved = archive.save(
            rounds.networks, Point(steps=steps), "schedule", Competitor("main", {}), pooled=True
        )
        rounds.league.join(saved.name, rounds.leader, steps)
    loaded, alive, rival = [], weakref.WeakSet(), rounds.player.opponent

    def watched(name, networks):
        loaded.append(name)
        alive.add(agent := rival(name, networks))
        return agent

    monkeypatch.setattr(rounds.player, "opponent", watched)
    rounds.play(never)
    assert len(loaded) <= 4
    for _ in range(40):
        rounds.play(never)
    assert len(set(loaded)) > 20
    assert len(alive) <= 4 + 3


@pytest.mark.parametrize("game", ["mnk", SKIRMISH])
def test_a_loaded_snapshots_outputs_stay_while_the_learner_trains_on_and_others_load(opened, game):
    rounds, archive = opened(game, {"league.preset": "uniform", "league.evaluation_share": 0})
    role, network = next(iter(rounds.networks.items()))
    seen, outputs = np.ones((1, len(network.input.scale)), np.float32), {}
    for _ in range(8):
        rounds.play(never)
        rounds.learn(lambda steps: 0, never)
        for name in rounds.league.pool.members:
            now = archive.load(name, rounds.player.opponent).networks[role](seen).tobytes()
            assert outputs.setdefault(name, now) == now
    assert len(set(outputs.values())) == 3


def test_games_against_a_pruned_snapshot_finish_and_its_results_stay(opened):
    given = {"league.preset": "uniform", "league.snapshot_rounds": 999, "self_play.round_moves": 30}
    rounds, archive = opened("connect4", given)
    rounds.play(never)
    rounds.state(0)
    (before,) = archive.store.series("training")
    saved = archive.save(rounds.networks, Point(steps=1), "schedule", rounds.leader, pooled=True)
    rounds.league.join(saved.name, rounds.leader, 1)
    del rounds.league.pool.members[before.second]
    archive.prune(before.second)
    assert not (archive.store.directory / "agents" / before.second).exists()
    for _ in range(2):
        rounds.play(never)
    rounds.state(0)
    after = next(series for series in archive.store.series("training") if series.second == before.second)
    assert after.counts.games >= before.counts.games + 30


def test_actors_hold_only_the_newest_weights_and_play_no_further_than_the_learner(opened, monkeypatch):
    rounds, _ = opened("mnk", {"league.roles.main": 2, "learn.epochs": 8})
    handed, play = [], PolicyActor.play

    def watched(actor, *given):
        report = play(actor, *given)
        handed.append(actor.experience)
        return report

    monkeypatch.setattr(PolicyActor, "play", watched)
    rounds.play(never)
    rounds.learn(lambda steps: 0, never)
    updates = rounds.counters.updates
    for _ in range(20):  # As if the learners had stopped.
        rounds.play(never)
    first, second = (experience["player"] for experience in handed[-1:-3:-1])
    assert updates >= 8
    assert (set(first.versions), set(second.versions)) == ({updates}, {0})
    assert len(first.versions) < 2 * 64 * 8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"league.preset": "pfps"}, "unknown preset 'pfps'. Did you mean 'pfsp'"),
        ({"league.roles.nemisis": 1}, "unknown role 'nemisis'. Did you mean 'nemesis'"),
        ({"league.roles.main": 0}, "at least one main"),
        ({"league.roles.main": 10**12}, "at most 64 learners"),
        ({"league.shares": {"self": 0.5, "pfsp": 0.4}}, "add up to 0.9, not 1"),
        ({"league.shares.nashh": 1}, "Did you mean 'nash'"),
        ({"league.preset": "pbt", RATE: "0.1,0.5"}, "starts at 0.01, which is outside 0.1 to 0.5"),
        ({"league.preset": "pbt", RATE: "0,0.5"}, "'learn.learning_rate' = 0.0: should be greater than 0"),
        ({"league.preset": "pbt", RATE: "0.5"}, "needs a range"),
        ({"league.preset": "pbt", RATE + "s": "0.001,0.5"}, "Did you mean 'learn.learning_rate'"),
        ({RATE: "0.001,0.5"}, "only `pbt` mutates"),
        ({"league.preset": "psro", "league.evaluation_share": 0}, "cannot be 0"),
        ({"league.preset": "missing.py"}, "missing.py"),
        (SEARCH | {"league.roles.survivor": 1}, "has no survivor"),
    ],
)
def test_a_wrong_league_is_refused_before_anything_is_written(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        train("mnk", tmp_path / "run", 100, settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x = 1", "defines no function `weigh"),
        ("def weigh(rivals):\n    return rivals.scor", r"rule.py:2.*scor"),
        ("def weigh(rivals):\n    return -rivals.score", "a finite weight of 0 or more"),
        ("def weigh(rivals):\n    return 1", "for each of the 2 rivals"),
    ],
)
def test_a_wrong_rule_is_explained_before_training(tmp_path, source, message):
    (tmp_path / "rule.py").write_text(source)
    with pytest.raises(InputError, match=message):
        train("mnk", tmp_path / "run", 100, {"league.preset": str(tmp_path / "rule.py")})
    assert not (tmp_path / "run").exists()


def test_agents_that_cannot_serve_are_refused(population, tmp_path):
    with pytest.raises(InputError, match="was made for mnk"):
        train("connect4", tmp_path, 100, {"league.preset": "pfsp", "league.opponents": f"{population}@nash"})
    with pytest.raises(InputError, match="is a mixture"):
        train("mnk", tmp_path, 100, {"start_from": f"{population}@nash"})
    pruned = next(own.name for own in league_report(population).snapshots if own.status == "pruned")
    with pytest.raises(InputError, match="has been pruned"):
        load_agent(f"{population}@{pruned}")
