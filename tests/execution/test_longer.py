"""Giving a finished run more epochs, or other evaluators."""

import math
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pythae_bf as bf
from pythae_bf.errors import StudyWarning
from pythae_bf.execution import folder as folders
from pythae_bf.execution import training
from pythae_bf.trainers.metrics import RunningMeans
from tests.study.tiny import run_tiny, snapshot, two_factors
from tests.trainers.support import same_result
from tests.trainers.test_resume import at_batch

pytestmark = pytest.mark.usefixtures("blank_report")

LONGER = {"training": {"num_epochs": 5}}
ENDLESS = {"scheduler_cls": "ExponentialLR", "scheduler_params": {"gamma": 0.5}}


def findings(folder):
    """All files but the record of when the folder was written, and unfinished longer runs."""
    return {k: v for k, v in snapshot(folder).items() if "run.json" not in k and "longer" not in k}


@pytest.mark.parametrize(
    "sections",
    [
        {"reference": {"runs": 1}, "seeds": 1},
        {"model": {"name": "GCVAE", "kl_target": 1}, "seeds": 1, "training": ENDLESS},
    ],
    ids=["with a null", "controllers and a schedule without an end"],
)
def test_a_longer_run_equals_one_of_that_length_and_repeats_no_step(
    sections, tmp_path, monkeypatch
):
    longer = sections | {"training": sections.get("training", {}) | LONGER["training"]}
    steps = at_batch(monkeypatch, 0, None)
    whole = run_tiny(out=tmp_path / "whole", **longer)
    needed = len(steps)
    run_tiny(out=tmp_path / "grown", **sections)
    grown = run_tiny(out=tmp_path / "grown", **longer)
    assert len(steps) == 2 * needed
    assert grown.results.model_dump_json() == whole.results.model_dump_json()
    assert same_result(tmp_path / "whole/seeds/0", tmp_path / "grown/seeds/0")
    assert snapshot(tmp_path / "grown").keys() == snapshot(tmp_path / "whole").keys()
    assert bf.load(tmp_path / "grown").config["training"]["num_epochs"] == 5


def test_a_stack_goes_on_to_the_same_bits(tmp_path):
    for name, epochs in [("whole", 5), ("grown", 3), ("grown", 5)]:
        run_tiny(
            out=tmp_path / name, job=partial(bf.train, stack=2), training={"num_epochs": epochs}
        )
    assert same_result(tmp_path / "whole/seeds/1", tmp_path / "grown/seeds/1")


def test_a_schedule_of_the_total_moves_to_the_new_total_and_the_report_says_so(tmp_path):
    def run(epochs):
        training = {"num_epochs": epochs, "scheduler_cls": "CosineAnnealingLR"}
        return run_tiny(out=tmp_path, training=training, model={"C": 2}, seeds=1)

    run(3)
    with pytest.warns(StudyWarning, match="3 to 6 epochs.*CosineAnnealingLR and .*BfVAE's loss"):
        history = run(6).histories["0"]
    totals = [3, 3, 3, 6, 6, 6]
    cosine = [0.01 * (1 + math.cos(math.pi * done / total)) for done, total in enumerate(totals)]
    np.testing.assert_allclose(history["learning_rate"], cosine, rtol=1e-6)
    assert "3 to 6 epochs" in run(6).results.warnings[0]


def test_a_model_that_kept_no_optimizer_is_trained_again_with_a_warning(tmp_path):
    run_tiny(out=tmp_path / "whole", job=bf.train, seeds=1, **LONGER)
    run_tiny(out=tmp_path / "old", seeds=1)
    (tmp_path / "old/seeds/0/training_state.pt").unlink()
    with pytest.warns(StudyWarning, match="1 finished model.*so they are trained again"):
        run_tiny(out=tmp_path / "old", job=bf.train, seeds=1, **LONGER)
    assert same_result(tmp_path / "whole/seeds/0", tmp_path / "old/seeds/0")
    assert bf.load(tmp_path / "old").config["training"]["num_epochs"] == 5


def test_other_evaluators_train_nothing_and_leave_no_table_of_the_old(tmp_path, monkeypatch):
    other = {"evaluators": ["dbsr_ls"], "aligner": "hungarian", "seeds": 1}
    fresh = run_tiny(**other)
    run_tiny(out=tmp_path, seeds=1)
    (tmp_path / "mine.csv").touch()
    monkeypatch.setattr(training, "fit", None)
    again = run_tiny(out=tmp_path, **other)
    assert again.results.model_dump_json() == fresh.results.model_dump_json()
    assert {"dbsr_ls.csv", "mine.csv"} <= snapshot(tmp_path).keys()
    assert not (tmp_path / "fvh_lt.csv").exists()
    assert "hungarian" in (tmp_path / "config.yaml").read_text()


class Killed(BaseException):
    pass


@pytest.mark.parametrize("change", [LONGER, {"evaluators": ["dbsr_ls"]}], ids=["epochs", "scores"])
def test_a_kill_at_any_move_leaves_the_old_results_or_the_new(change, tmp_path, monkeypatch):
    run, states = tmp_path / "run", []
    run_tiny(out=run, seeds=1)
    old = findings(run)

    def noting(move):
        def noted(source, target):
            states.append(shutil.copytree(run, tmp_path / str(len(states))))
            return move(source, target)

        return noted

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", noting(Path.replace))
        patch.setattr(Path, "rename", noting(Path.rename))
        run_tiny(out=run, seeds=1, **change)
    new = findings(run)
    for state in states:
        folders.recover(state)
    assert {(findings(s) == old, findings(s) == new) for s in states} == {(1, 0), (0, 1)}


def test_an_interrupted_extension_keeps_the_results_and_its_own_progress(tmp_path, monkeypatch):
    first = run_tiny(out=tmp_path, seeds=1)
    before, add, steps = findings(tmp_path), RunningMeans.add, []

    def counted(*arguments):
        steps.append(None)
        if len(steps) == 5:
            raise Killed
        add(*arguments)

    monkeypatch.setattr(RunningMeans, "add", counted)
    monkeypatch.setattr("pythae_bf.trainers.checkpointing.CheckpointTimer.due", lambda _: True)
    with pytest.raises(Killed):
        run_tiny(out=tmp_path, seeds=1, **LONGER)
    assert findings(tmp_path) == before
    pd.testing.assert_frame_equal(
        bf.load(tmp_path).encode(two_factors()), first.latents.iloc[:, :3]
    )
    assert len(run_tiny(out=tmp_path, seeds=1, training={"num_epochs": 6}).histories["0"]) == 6
    # Three epochs of two steps and a test batch, and the step that was killed.
    assert len(steps) == 3 * 3 + 1
    assert not (tmp_path / "longer").exists()
