import statistics

import numpy as np
import pytest
from PIL import Image

from sparring import InputError, match, repeat
from sparring.experiments.picture import band

SMALL = {"network.width": 16, "learn.batch": 64, "evaluation.games": 0, "cores": 1}
QUICK = {"steps": 600, "settings": SMALL, "against": "random", "games": 20, "sims": 0}


@pytest.fixture
def files(tmp_path):
    for name, sims in (("few", 4), ("many", 12)):
        (tmp_path / f"{name}.toml").write_text(f'game = "mnk"\nsearch.sims = {sims}\n')
    return [tmp_path / "few.toml", tmp_path / "many.toml"]


def test_more_seeds_and_files_can_be_added_and_nothing_is_trained_twice(files, tmp_path):
    out, made = tmp_path / "out", []
    first = repeat(files[0], out, seeds=1, **QUICK)
    found = repeat(files, out, seeds=2, resume=True, progress=lambda trial: made.append(trial.name), **QUICK)
    assert made == ["many/seed-0", "few/seed-1", "many/seed-1"]
    few, many = found.variants
    assert few.scores[0] == first.variants[0].mean and first.variants[0].spread is None
    assert many.scores[1] == match("mnk", f"measured={out}/many/seed-1:sims=0", "random", 20, seed=0).score
    assert (many.mean, many.spread) == (statistics.fmean(many.scores), statistics.stdev(many.scores))
    assert many.steps >= 600 and many.cost == pytest.approx(0.04 * many.core_hours) and many.cost > 0
    assert Image.open(found.picture).size == (880, 528)
    files[1].write_text('game = "mnk"\nsearch.sims = 13\n')
    with pytest.raises(InputError, match=r"many\.search\.sims = 12, not 13"):
        repeat(files, out, resume=True, **QUICK)


def test_a_run_that_was_stopped_is_carried_on(files, tmp_path, monkeypatch, recwarn):
    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("sparring.experiments.repeating._curve", stop)
        with pytest.raises(KeyboardInterrupt):
            repeat(files[0], tmp_path / "out", seeds=1, **QUICK)
    assert repeat(files[0], tmp_path / "out", seeds=1, resume=True, **QUICK).variants[0].steps < 700
    assert not [warning for warning in recwarn if "budget" in str(warning.message)]


def test_the_band_compares_seeds_at_equal_cost():
    costs, mean, spread = band([np.array([[1, 0.0], [3, 1.0]]), np.array([[1, 0.2], [2, 0.7], [3, 1.2]])], 0)
    assert mean == pytest.approx((costs - 1) / 2 + 0.1)
    assert spread == pytest.approx(0.2 / 2**0.5)


@pytest.mark.parametrize(
    ("subjects", "options", "message"),
    [
        (["mnk", "connect4"], {}, "must be of one game"),
        (["mnk", "mnk"], {}, "both be called"),
        (["mnk"], {"seeds": 0}, "seeds must be from 1"),
        (["mnk"], {"by": "step"}, "Did you mean 'steps'"),
        (["mnk"], {"against": "nobody"}, "unknown agent"),
        (["mnk"], {"positions": "solved.txt"}, "either --positions or --against"),
    ],
)
def test_a_bad_request_is_refused_before_anything_is_written(tmp_path, subjects, options, message):
    with pytest.raises(InputError, match=message):
        repeat(subjects, tmp_path / "out", **QUICK | options)
    assert not (tmp_path / "out").exists()
