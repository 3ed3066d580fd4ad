"""What was written for a released version, or stored by it, still works."""

import json
import runpy
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from starlette.testclient import TestClient

import sparring
from sparring.cli.teams import open_contest
from sparring.ratings import update_elo
from sparring.web.contest.site import create_site

RECORD = runpy.run_path(str(Path(__file__).with_name("record.py")))


@pytest.fixture(params=sorted(RECORD["SAMPLES"].iterdir()), ids=lambda path: path.name)
def stored(request, tmp_path):
    return Path(shutil.copytree(request.param, tmp_path / "stored"))


def test_no_name_argument_flag_setting_or_route_has_gone(cli, tmp_path):
    assert cli("contest", "init", tmp_path / "cup", "--game", "mnk", "--json").json
    promised = set(RECORD["SURFACE"].read_text().splitlines())
    assert len(promised) > 500
    assert promised - RECORD["surface"](tmp_path / "cup") == set()


@pytest.mark.parametrize("run", ["searched", "league"])
def test_an_old_run_resumes_from_its_checkpoint(stored, run, recwarn):
    totals = sparring.train(None, stored / run, steps=1, resume=True)
    assert totals.steps >= 300 and totals.updates
    assert sparring.train(None, stored / run, steps=totals.steps + 300, resume=True).updates > totals.updates
    assert ["used up its budget" in str(warning.message) for warning in recwarn] == [True]


@pytest.mark.parametrize("run", ["searched", "league"])
def test_an_old_agent_plays_away_from_its_run(stored, run):
    alone = min((stored / run / "agents").iterdir()).rename(stored / "alone")
    assert sparring.load_agent(alone).choose("a1,b1,c1,b2,a2,c2,b3,a3") == "c3"


def test_an_old_tournament_is_rated_replayed_and_carried_on(cli, stored):
    assert [player.games for player in sparring.rate(stored / "cup").players] == [4, 4]
    game = cli("replay", stored / "cup", 1, "--json").json
    assert len(game["replay"]["texts"]) == len(game["replay"]["pictures"]) == game["steps"] + 1
    sparring.tournament("mnk", ["random", "scripted"], stored / "cup", games=6, resume=True)
    assert [player.games for player in sparring.rate(stored / "cup").players] == [6, 6]


def test_an_old_poker_match_opens_and_gets_its_returns_when_carried_on(stored):
    assert [player.games for player in sparring.rate(stored / "poker").players] == [6, 6]
    players = "openspiel:kuhn_poker", "a=random", "b=random"
    earned = sparring.rate(stored / "poker").ratings["a"].mean_return
    assert earned == pytest.approx(sparring.match(*players, games=6).mean_return, abs=1e-4)
    carried_on = sparring.match(*players, games=10, out=stored / "poker", resume=True)
    assert carried_on == sparring.match(*players, games=10) and carried_on.mean_return is not None


@pytest.mark.parametrize(
    ("contest", "played"),
    [("contest", {"blue": 6, "red": 6, "green": 6}), ("knockout", {"red": 12, "blue": 10, "green": 4})],
)
def test_an_old_contest_keeps_its_standings_and_games(cli, stored, contest, played):
    teams = cli("contest", "standings", stored / contest, "--json").json["teams"]
    assert [(team["team"], team["games"]) for team in teams] == list(played.items())
    with (
        open_contest(stored / contest) as opened,
        TestClient(create_site(opened), "http://localhost") as site,
    ):
        assert site.get("/rounds/1").status_code == 200
        games = site.get("/api/rounds/1/games").json()["items"]
        assert len(games) >= 10
        assert all(site.get(f"/api/rounds/1/games/{game['id']}/replay").is_success for game in games)


@pytest.mark.parametrize(
    ("name", "command", "kept"),
    [
        ("repeated", "repeat mnk --seeds 2 --points 1", "mnk/seed-0"),
        ("tuned", "tune mnk --trials 3 --vary search.sims=4..8", "trial-1"),
    ],
)
def test_an_old_experiment_keeps_its_results_and_goes_on(cli, stored, name, command, kept):
    def results():
        trials = json.loads((stored / name / "experiment.json").read_text())["trials"]
        return {trial["name"]: trial for trial in trials}

    before, options = results(), RECORD["EXPERIMENT"].split()
    assert cli(*command.split(), *options, "--out", stored / name, "--resume", "--json").json
    assert results()[kept] == before[kept] and len(results()) == len(before) + 1


def test_the_documented_online_elo_is_unchanged():
    assert update_elo(1000, 1000, 1) == (1008, 992)
    assert update_elo(first=1000, second=1000, score=0, k=32) == (984, 1016)


def test_an_old_dataset_is_learned_from(stored):
    settings = {"datasets": [str(stored / "dataset")]}
    assert sparring.train(None, stored / "copy", steps=300, settings=settings).updates


@pytest.mark.parametrize(
    "file", ["searched/run.json", "searched/agents/*/agent.json", "dataset/dataset.json"]
)
def test_a_file_from_a_newer_version_is_refused(stored, file):
    for path in stored.glob(file):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99, "more": 1}))
    settings = {"start_from": str(stored / "searched"), "datasets": [str(stored / "dataset")]}
    with pytest.raises(sparring.InputError, match="format 99 is from a newer sparring"):
        sparring.train("mnk", stored / "new", steps=1, settings=settings)


def test_a_database_from_a_newer_version_is_refused(stored):
    with closing(sqlite3.connect(stored / "cup" / "sparring.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(sparring.InputError, match="newer"):
        sparring.rate(stored / "cup")
