"""What was written for a released version, or stored by it, still works."""

import json
import runpy
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import sparring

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
