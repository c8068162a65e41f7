"""Real processes that are really killed."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from functools import partial

import pytest
from filelock import FileLock

import pythae_bf as bf
from pythae_bf.config.yaml_io import dump_yaml
from pythae_bf.errors import StudyWarning, TrainingError, UserError
from pythae_bf.execution import workers
from pythae_bf.execution.resources import Resources
from pythae_bf.execution.tasks import Task
from pythae_bf.execution.workers import Workers
from tests.study.tiny import snapshot, tiny, two_factors

pytestmark = [
    pytest.mark.usefixtures("blank_report"),
    pytest.mark.skipif(os.name != "posix", reason="needs SIGKILL"),
]

# In its third epoch, the first process to find the fuse removes it and kills itself.
PLUGIN = """
import os, pathlib, signal
from pydantic.dataclasses import dataclass
from pythae_bf.api import ModelSpec, hookimpl
from pythae_bf.models import GCVAE, GCVAEConfig

@dataclass
class MortalConfig(GCVAEConfig):
    pass

class Mortal(GCVAE):
    def loss_terms(self, step):
        if step.progress.training and step.progress.step == 5:
            try:
                pathlib.Path(__file__).with_name("fuse").unlink()
                os.kill(os.getpid(), signal.SIGKILL)
            except FileNotFoundError:
                pass
        return super().loss_terms(step)

@hookimpl
def register_models():
    return [ModelSpec(Mortal, MortalConfig)]
"""


@pytest.fixture
def undisturbed(tmp_path, fresh_registry):
    """The files of a run in one process that nothing kills. Afterwards the fuse is set."""
    two_factors().to_csv(tmp_path / "table.csv", index=False)
    (tmp_path / "mortal.py").write_text(PLUGIN)
    config = tiny(data="table.csv", model={"name": "Mortal", "kl_target": 3}, seeds=3)
    (tmp_path / "study.yaml").write_text(dump_yaml(config))
    bf.load_plugin(tmp_path / "mortal.py")
    bf.run(tmp_path / "study.yaml", tmp_path / "calm", jobs=1)
    (tmp_path / "fuse").touch()
    return findings(tmp_path / "calm")


def findings(folder):
    names = ("model.pt", "history.csv", "latents.csv", "fvh_lt.csv")
    found = {path: content for path, content in snapshot(folder).items() if path.endswith(names)}
    assert len(found) == 8
    return found


def test_a_killed_command_resumes_to_the_same_result(undisturbed, tmp_path):
    options = ["--out", "out", "--jobs", "1", "--plugin", "mortal.py"]
    command = ["-m", "pythae_bf", "run", "study.yaml", *options]
    assert subprocess.run([sys.executable, *command], cwd=tmp_path).returncode == -signal.SIGKILL
    assert (tmp_path / "out/seeds/0/history.csv").is_file()
    assert not (tmp_path / "out/results.json").exists()
    bf.run(tmp_path / "study.yaml", tmp_path / "out", jobs=1)
    assert findings(tmp_path / "out") == undisturbed


def test_a_dead_worker_is_reported_and_changes_no_result(undisturbed, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    with pytest.warns(StudyWarning, match="worker died during seed"):
        study = bf.run(tmp_path / "study.yaml", tmp_path / "out", jobs=2, loggers="tensorboard")
    for seed in study.histories:
        store = events.EventAccumulator(str(tmp_path / f"out/tensorboard/seed-{seed}")).Reload()
        assert [event.step for event in store.Scalars("train/kl_weight")] == [1, 2, 3]
    assert len([message for message in study.results.warnings if "worker died" in message]) == 1
    assert findings(tmp_path / "out") == undisturbed


def save_slowly(folder, number):
    """Like a training, this holds Ctrl-C until its work is on disk."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        (folder / f"{number}.pid").write_text(str(os.getpid()))
        time.sleep(60)
    finally:
        time.sleep(0.3)
        (folder / f"{number}.saved").touch()


def test_after_ctrl_c_workers_get_time_to_save(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_SAVING_SECONDS", 50)  # also on a busy machine

    def interrupt():
        while len(pids := [p.read_text() for p in tmp_path.glob("*.pid")]) < 2 or not all(pids):
            time.sleep(0.05)
        for pid in pids:
            os.kill(int(pid), signal.SIGINT)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    tasks = [Task(str(number), partial(save_slowly, tmp_path, number)) for number in range(2)]
    try:
        with pytest.raises(KeyboardInterrupt), Workers(Resources(jobs=2)) as pool:
            pool.map(tasks, "Waiting")
    finally:
        signal.signal(signal.SIGINT, before)
    assert len(list(tmp_path.glob("*.saved"))) == 2


def test_a_task_that_always_kills_its_worker_is_given_up(monkeypatch):
    monkeypatch.setattr(workers, "_TRIES", 1)
    die = partial(os._exit, 1)
    with Workers(Resources(jobs=2)) as pool:
        lost = pool.map([Task("a sweep's cell", die, lost=str)] * 2, "Dying")
        with pytest.raises(TrainingError, match="doomed task"):
            pool.map([Task("the doomed task", die)] * 2, "Dying")
    assert "a sweep's cell died" in lost[0]


@pytest.fixture
def cluster(tmp_path):
    """A Dask scheduler and two workers, on loopback."""
    distributed = pytest.importorskip("distributed")
    # The scheduler picks its port, since one that we found free could be taken before it starts.
    local = "--scheduler-file at.json --host 127.0.0.1 --no-dashboard"
    local += " --dashboard-address 127.0.0.1:0"
    worker = f"worker {local} --nthreads 1 --no-nanny --local-directory dask"
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *command.split()], cwd=tmp_path)
        for command in (f"scheduler --port 0 {local}", worker, worker)
    ]
    try:
        while not (tmp_path / "at.json").exists():
            assert processes[0].poll() is None
            time.sleep(0.1)
        with distributed.Client(scheduler_file=str(tmp_path / "at.json"), timeout=600) as client:
            client.wait_for_workers(2, timeout=600)
            address = client.scheduler.address
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_same_result(undisturbed, cluster, tmp_path):
    address, processes = cluster
    with pytest.warns(StudyWarning, match="worker at .* died"):
        bf.run(tmp_path / "study.yaml", tmp_path / "out", scheduler=address)
    assert {process.poll() for process in processes} == {None, -signal.SIGKILL}
    assert findings(tmp_path / "out") == undisturbed


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(UserError, match="No Dask scheduler answers"):
            bf.run(two_factors(), config=tiny(), scheduler=address)


def test_workers_exit_when_their_parent_is_killed(tmp_path):
    program = """
import time
from filelock import FileLock
from functools import partial
from pathlib import Path
from pythae_bf.execution.workers import Resources, Task, Workers

def hold(name):
    with FileLock(f"{name}.lock"):
        Path(f"{name}.held").touch()
        time.sleep(90)

with Workers(Resources(jobs=2)) as workers:
    workers.map([Task(name, partial(hold, name)) for name in "ab"], "Holding")
"""
    parent = subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path)
    while len(list(tmp_path.glob("*.held"))) < 2:
        assert parent.poll() is None
        time.sleep(0.05)
    parent.kill()
    parent.wait()
    for name in "ab":
        with FileLock(tmp_path / f"{name}.lock", timeout=30) as lock:
            assert lock.is_locked
