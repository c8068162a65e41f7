"""Loggers against their real local stores, Pythae's callbacks, and evaluators during training."""

import json
from collections import Counter
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from pythae.trainers.training_callbacks import TrainingCallback

import pythae_bf as bf
from pythae_bf.api import LoggedSeed, Logger
from pythae_bf.errors import ConfigError, StudyWarning
from pythae_bf.report.document import Gallery
from pythae_bf.report.training import training_figures
from pythae_bf_plugins.loggers import WeightsAndBiases
from tests.study.tiny import run_tiny, two_factors

pytestmark = pytest.mark.usefixtures("blank_report")

stacked = partial(bf.train, stack=2)
CAPACITY = {"model": {"C": 2}, "monitor": {"evaluators": "fvh_lt", "every": 2}}


def curves(history):
    """Each column of a history under its logged name, as (epoch, value) pairs."""

    def tag(column):
        held_out = column.startswith(("test_", "monitor_"))
        return {"loss": "train/epoch_loss"}.get(
            column, f"{'eval' if held_out else 'train'}/{column}"
        )

    by_epoch = history.set_index("epoch")
    found = {tag(name): np.array([*curve.dropna().items()]) for name, curve in by_epoch.items()}
    assert {"train/kl_target", "train/tc_weight", "eval/monitor_lssi.fvh_lt"} <= found.keys()
    return found


def assert_logged(logged, history):
    assert logged.keys() == curves(history).keys()
    for tag, expected in curves(history).items():
        np.testing.assert_allclose(logged[tag], expected, rtol=1e-6, err_msg=tag)


def test_tensorboard_has_every_column_of_each_seed_of_a_stack_that_trained_on(tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    for epochs in (2, 4):
        length = {"training": {"num_epochs": epochs}}
        trained = run_tiny(out=tmp_path, job=stacked, loggers="tensorboard", **CAPACITY, **length)
    for seed, history in trained.histories.items():
        store = events.EventAccumulator(str(tmp_path / f"tensorboard/seed-{seed}")).Reload()
        tags = store.Tags()["scalars"]
        assert_logged({t: [(e.step, e.value) for e in store.Scalars(t)] for t in tags}, history)


def test_mlflow_has_one_run_for_each_seed_of_a_stack_that_trained_on(tmp_path):
    mlflow = pytest.importorskip("mlflow")
    for epochs in (2, 4):
        length = {"training": {"num_epochs": epochs}}
        trained = run_tiny(out=tmp_path, job=stacked, loggers=["mlflow"], **CAPACITY, **length)
    client = mlflow.MlflowClient(f"sqlite:///{tmp_path / 'mlflow.db'}")
    runs = client.search_runs([client.get_experiment_by_name(tmp_path.name).experiment_id])
    assert sorted(run.info.run_name for run in runs) == ["seed-0", "seed-1"]
    for run in runs:
        assert (run.info.status, run.data.params["model.C"]) == ("FINISHED", "2.0")
        points = partial(client.get_metric_history, run.info.run_id)
        logged = {tag: sorted((m.step, m.value) for m in points(tag)) for tag in run.data.metrics}
        assert_logged(logged, trained.histories[run.data.params["seed"]])


def offline_records(file):
    """W&B's log has LevelDB's format: blocks of 32 KiB, and a head of 7 bytes on each piece."""
    from wandb.proto.wandb_internal_pb2 import Record

    content, at, whole = file.read_bytes(), 7, b""
    while at + 7 <= len(content):
        size, kind = int.from_bytes(content[at + 4 : at + 6], "little"), content[at + 6]
        whole, at = whole + content[at + 7 : at + 7 + size], at + 7 + size
        if kind in (1, 4):
            yield Record.FromString(whole)
            whole = b""
        at += -at % 2**15 if -at % 2**15 < 7 else 0


def test_wandb_keeps_the_seeds_of_a_stack_apart_offline(tmp_path, monkeypatch):
    wandb = pytest.importorskip("wandb")
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "home"))
    try:
        loggers = {"wandb": {"mode": "offline", "project": "paper"}}
        trained = run_tiny(out=tmp_path / "run", job=stacked, loggers=loggers, **CAPACITY)
    finally:
        wandb.teardown()
    files = list(tmp_path.glob("run/wandb/offline-run-*/*.wandb"))
    assert len(files) == 2
    for file in files:
        records = list(offline_records(file))
        run = next(record.run for record in records if record.HasField("run"))
        rows = pd.DataFrame(
            {item.key or item.nested_key[0]: json.loads(item.value_json) for item in r.history.item}
            for r in records
            if r.HasField("history")
        ).set_index("train/global_step")
        logged = {tag: [*rows[tag].dropna().items()] for tag in rows if not tag.startswith("_")}
        assert run.project == "paper"
        assert_logged(logged, trained.histories[run.display_name.removeprefix("seed-")])


class Counts(TrainingCallback):
    made = []

    def __init__(self):
        self.events = Counter()
        self.made.append(self)

    def __getattribute__(self, name):
        if name.startswith("on_"):
            self.events[name] += 1
        return super().__getattribute__(name)


def test_an_object_sees_all_seeds_and_a_class_gives_each_its_own_also_in_a_stack(monkeypatch):
    monkeypatch.setattr(Counts, "made", [])
    run_tiny(job=partial(bf.run, callbacks=[Counts()]), jobs=None, reference={"runs": 1})
    run_tiny(job=partial(stacked, callbacks=[Counts]))
    both, first, second = (callback.events for callback in Counts.made)
    assert first == second and both == first + second
    assert [first[f"on_{e}"] for e in ("train_end", "log", "train_step_end")] == [1, 3, 6]
    with pytest.raises(ConfigError, match="callbacks: expected Pythae's"):
        bf.run("absent.csv", callbacks=[print])


class Flaky(Logger):
    name = "flaky"

    def callback(self, seed):
        class Fails(TrainingCallback):
            def on_log(self, training_config, logs, global_step, **kwargs):
                (seed.root / f"{seed.name}-{global_step}").touch()
                assert global_step < 2, "the server is down"

        return Fails()


def test_a_logger_that_fails_costs_no_training(tmp_path, fresh_registry):
    bf.register(Flaky)
    with pytest.warns(StudyWarning, match="logger flaky failed.*server is down"):
        trained = run_tiny(out=tmp_path, job=bf.train, loggers=["flaky"], seeds=1)
    assert len(trained.histories["0"]) == 3
    assert sorted(path.name for path in tmp_path.glob("seed-*")) == ["seed-0-1", "seed-0-2"]


def test_a_monitored_score_is_what_a_study_of_that_length_gives_and_changes_no_training():
    table = two_factors().assign(f=lambda t: t["a1"].round(), g=lambda t: t["b1"].round(1))
    shared = {"evaluators": {"fvh_lt": {"steps": 20}, "mig": {}}, "seeds": 1}
    run = partial(run_tiny, table, job=partial(bf.run, data={"factors": ["f", "g"]}), **shared)
    monitor = {"evaluators": ["mig", "fvh_lt"], "every": 3}
    history = run(monitor=monitor, training={"num_epochs": 7}).histories["0"]
    short = run(training={"num_epochs": 6})
    scores = history.set_index("epoch").filter(like="monitor_").dropna()
    assert list(scores.index) == [3, 6]
    assert scores.loc[6].to_dict() == pytest.approx(
        {
            "monitor_mig.mig": short.evaluators["mig"].scores["mig"],
            "monitor_lssi.fvh_lt": short.evaluators["fvh_lt"].lssi,
        }
    )
    pd.testing.assert_frame_equal(history[list(short.histories["0"])][:6], short.histories["0"])


def test_the_report_draws_every_monitored_point_of_a_long_training():
    history = pd.DataFrame({"epoch": range(1, 3001)})
    history["monitor_lssi.fvh_lt"] = (history["epoch"] / 1e4).where(history["epoch"] == 1234)
    (picture,) = training_figures({"0": history}, Gallery())
    assert picture.alt == "LSSI (fvh_lt) by epoch. At the end: training rows 0.123"


def test_a_deleted_mlflow_experiment_stops_the_job_before_it_trains(tmp_path):
    mlflow, uri = pytest.importorskip("mlflow"), f"sqlite:///{tmp_path / 'store.db'}"
    client = mlflow.MlflowClient(uri)
    client.delete_experiment(client.create_experiment("gone"))
    with pytest.raises(bf.UserError, match="'gone' was deleted"):
        run_tiny(
            out=tmp_path / "run", loggers={"mlflow": {"tracking_uri": uri, "experiment": "gone"}}
        )
    assert not (tmp_path / "run/seeds").exists()


def test_a_missing_wandb_login_stops_the_job_before_it_trains(tmp_path, monkeypatch):
    wandb = pytest.importorskip("wandb")
    monkeypatch.delenv("WANDB_API_KEY", raising=False)
    monkeypatch.setenv("NETRC", str(tmp_path / "none"))
    monkeypatch.setenv("WANDB_MODE", "online")
    monkeypatch.setenv("WANDB_BASE_URL", "http://127.0.0.1:9")
    for name in ("CACHE", "CONFIG", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "home"))
    try:
        with pytest.raises(bf.UserError, match="wandb login"):
            run_tiny(out=tmp_path / "run", loggers="wandb")
    finally:
        wandb.teardown()
    assert not (tmp_path / "run/seeds").exists()


def test_long_names_of_wandb_groups_are_cut_to_128_characters_and_stay_apart(monkeypatch):
    wandb, groups = pytest.importorskip("wandb"), []
    monkeypatch.setattr(wandb, "init", lambda group, **_: groups.append(group) or Mock())
    config = {section: {} for section in ("data", "model", "network", "training")}
    for group in ("short", "x" * 200 + "1", "x" * 200 + "2"):
        WeightsAndBiases().callback(LoggedSeed(Path("sweep"), group, 0, Path(), config))
    assert groups[0] == "sweep/short" and groups[1] != groups[2]
    assert [len(group) for group in groups[1:]] == [128, 128]
