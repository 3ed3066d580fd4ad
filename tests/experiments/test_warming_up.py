from sparring import train
from sparring.errors import SparringWarning
from sparring.experiments.runs import warm_up

SMALL = {"network.width": 16, "search.sims": 4, "evaluation.games": 0, "cores": 1}


def updates_of_each_run(monkeypatch, settings):
    updates = []

    def counted(*arguments, **keywords):
        totals = train(*arguments, **keywords)
        updates.append(totals.updates)
        return totals

    monkeypatch.setattr("sparring.experiments.runs.train", counted)
    warm_up("connect4", SMALL | settings)
    return updates


def test_one_short_run_is_enough_if_it_learns(monkeypatch):
    (updates,) = updates_of_each_run(monkeypatch, {"learn.batch": 64, "self_play.games": 16})
    assert updates > 0


def test_a_late_first_update_is_waited_for_without_a_warning(monkeypatch, recwarn):
    *earlier, last = updates_of_each_run(monkeypatch, {"league.preset": "pbt", "league.roles.main": 4})
    assert set(earlier) == {0} and last > 0
    assert not [warning for warning in recwarn if warning.category is SparringWarning]
