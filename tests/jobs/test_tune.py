import numpy as np
import pandas as pd
import pytest

import pythae_bf as bf
from pythae_bf.errors import ConfigError, FolderError
from pythae_bf.execution import training
from tests.study.tiny import run_tiny, tiny, two_factors

pytest.importorskip("optuna")

SPACE = {"model.beta": {"low": 0.05, "high": 1, "log": True}, "network.hidden": [[8], [16]]}


def tune(table=None, out=None, trials=2, space=SPACE, **sections):
    config = tiny(**{"model": {"gamma": 0}, "tune": {"space": space}, **sections})
    return bf.tune(
        two_factors() if table is None else table, out, trials=trials, config=config, jobs=1
    )


def test_a_search_resumes_to_the_trials_of_one_that_never_stopped(tmp_path, monkeypatch):
    whole = tune(trials=5)
    tune(out=tmp_path, trials=3)
    fits, fit = [], training.fit
    monkeypatch.setattr(training, "fit", lambda *a: (fits.append(a), fit(*a)))
    pd.testing.assert_frame_equal(tune(out=tmp_path, trials=5).trials, whole.trials)
    assert len(fits) == 2 * 2
    assert whole.trials["model.beta"].nunique() == 5
    with pytest.raises(FolderError, match=r"tune\.space"):
        tune(out=tmp_path, trials=5, space={"model.beta": [1, 2]})


def test_the_search_leaves_a_collapsed_setting_and_writes_a_config_that_runs(tmp_path):
    sections = {"model": {"beta": 50, "gamma": 0}, "training": {"num_epochs": 25}}
    tuned = tune(out=tmp_path, space={"model.beta": {"low": 0.1, "high": 0.4}}, **sections)
    assert tuned.trials.loc[0, "score"] == 0
    best = tuned.best
    assert best.score == pytest.approx(
        (best.separation * best.stability * best.reconstruction) ** (1 / 3)
    )
    study = bf.run(two_factors(), config=tmp_path / "best.yaml", jobs=1)
    assert study.config["model"]["beta"] == best.values["model.beta"]
    assert study.informative


def test_the_test_rows_have_no_say():
    table = two_factors()
    is_test = (run_tiny(table, seeds=1).latents["split"] == "test").to_numpy()
    spoiled = table.copy()
    spoiled[is_test] = np.random.default_rng(1).normal(size=(is_test.sum(), 6))
    pd.testing.assert_frame_equal(tune(spoiled).trials, tune(table).trials)


def test_without_a_space_the_models_own_weights_are_searched():
    trials = tune(space={}, model={"name": "BetaVAE", "beta": 2}).trials
    assert trials.loc[0, "model.beta"] == 2
    assert 0.2 <= trials.loc[1, "model.beta"] <= 20


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"space": {"model.betta": [1, 2]}}, r"tune\.space.*'beta'"),
        ({"space": {"model.beta": {"low": -1, "high": 1}}}, r"model\.beta.*-1"),
        ({"space": {"model.beta": {"low": 2, "high": 1}}}, "below high"),
        ({"space": {"data.split_seed": [1, 2]}}, "only options of the model"),
        ({"weights": {"stability": 0, "reconstruction": 0}}, "even noise can score well"),
        ({"trails": 3}, r"tune\.trails.*'trials'"),
    ],
)
def test_a_mistake_is_named_before_the_data_is_read(section, message):
    with pytest.raises(ConfigError, match=message):
        bf.tune("absent.csv", config=tiny(tune=section))


def test_a_trial_that_breaks_does_not_end_the_search():
    space = {"training.learning_rate": [1e10, 1e15, 1e20]}
    tuned = tune(trials=4, space=space, model={"name": "BetaVAE", "beta": 0.3})
    assert len(tuned.trials) == 4
    assert tuned.trials["error"].notna().any()
