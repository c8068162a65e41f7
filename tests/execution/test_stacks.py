import numpy as np
import pytest

import pythae_bf as bf
from pythae_bf.errors import ConfigError, StudyWarning
from pythae_bf.execution import stacks, training
from pythae_bf.execution.resources import Resources
from tests.study.tiny import snapshot, tiny, tiny_run, two_factors


def sizes(monkeypatch, cores, resources=None, **sections):
    monkeypatch.setattr(stacks, "cpu_count", lambda: cores)
    run = tiny_run(**sections)
    formed = stacks.form_stacks(run.config, run.data.part("train"), Resources(**resources or {}))
    assert [seed for stack in formed for seed in stack] == list(
        range(len(run.config.settings.seeds))
    )
    return [len(stack) for stack in formed]


@pytest.mark.parametrize(
    ("cores", "seeds", "expected"),
    [(2, 10, [5, 5]), (2, 9, [5, 4]), (2, 5, [1] * 5), (16, 10, [1] * 10), (1, 12, [6, 6])],
)
@pytest.mark.parametrize("jobs", [1, 7])
def test_stacks_follow_the_cores_and_not_the_workers(cores, seeds, expected, jobs, monkeypatch):
    assert sizes(monkeypatch, cores, {"jobs": jobs}, seeds=seeds) == expected


def test_stacks_form_only_where_they_pay_unless_asked_for(monkeypatch):
    large = {"network": {"hidden": [600, 600]}, "seeds": 4}
    assert sizes(monkeypatch, 1, **large) == [1] * 4
    assert sizes(monkeypatch, 1, {"scheduler": "elsewhere"}, seeds=4) == [1] * 4
    assert sizes(monkeypatch, 1, resample="rows", seeds=4) == [1] * 4
    assert sizes(monkeypatch, 1, {"stack": 3}, **large) == [2, 2]


def test_a_model_that_cannot_be_batched_says_so(monkeypatch):
    with pytest.warns(StudyWarning, match="ControlVAE .* one by one"):
        assert sizes(monkeypatch, 1, {"stack": 2}, model={"name": "ControlVAE"}) == [1, 1]
    with pytest.warns(StudyWarning, match="BfVAE .* one by one"):
        grouped = {"resample": "groups", "data": {"group": "a1"}}
        assert sizes(monkeypatch, 1, {"stack": 2}, **grouped) == [1, 1]
    with pytest.raises(ConfigError, match="stack: expected a number greater"):
        bf.train(two_factors(), stack=0)


@pytest.mark.usefixtures("blank_report")
@pytest.mark.parametrize("resample", ["none", "rows"])
def test_a_study_in_stacks_finds_the_same(resample, tmp_path, monkeypatch):
    config = tiny(seeds=3, resample=resample, reference={"runs": 1})
    alone = bf.run(two_factors(), config=config, jobs=1, stack=1)
    batched, fit_stack = [], training.fit_stack

    def noted(recipe, fits, device):
        batched.append([one.seed for one in fits])
        return fit_stack(recipe, fits, device)

    monkeypatch.setattr(training, "fit_stack", noted)
    study = bf.run(two_factors(), tmp_path, config=config, jobs=1, stack=3)
    assert batched == [[0, 1, 2]]
    np.testing.assert_allclose(study.loadings, alone.loadings, atol=1e-3)
    before = snapshot(tmp_path / "seeds")
    bf.train(two_factors(), tmp_path, config=config, jobs=1, stack=3)
    assert len(batched) == 1 and snapshot(tmp_path / "seeds") == before
