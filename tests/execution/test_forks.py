"""Workers that are forks. Each test starts a process of its own, which has no other thread."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import pythae_bf as bf
from tests.study.tiny import snapshot, two_factors

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or torch.accelerator.is_available(), reason="nothing is forked here"
)

# A generator cannot be pickled, so only a fork can make a call that holds one.
TASKS = """
import os, pathlib, signal, threading, time, warnings
import pytest
from pythae_bf.errors import DataError, StudyWarning, warn
from pythae_bf.execution.forks import can_fork
from pythae_bf.execution.workers import Resources, Task, Workers

def run(*calls, held=(n for n in range(3))):
    tasks = [Task("a task", lambda call=call, _=held: call()) for call in calls]
    with Workers(Resources(jobs=2)) as workers:
        return workers.map(tasks, "Testing")

def die_once():
    if not pathlib.Path("died").exists():
        pathlib.Path("died").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return "again"

def refuse():
    raise DataError("no such column")

def interrupt():
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(60)

assert os.getpid() not in run(*[os.getpid] * 6)
assert run(*[lambda n=n: n for n in range(5)]) == [0, 1, 2, 3, 4]
with pytest.warns(StudyWarning, match="from afar"):
    run(lambda: warn("from afar"), int)
with pytest.raises(DataError, match="no such column") as raised:
    run(refuse, lambda: time.sleep(600))
assert "in refuse" in str(raised.value.__cause__)
signal.signal(signal.SIGINT, signal.default_int_handler)
with pytest.raises(KeyboardInterrupt):
    run(interrupt, int)
with pytest.raises(ChildProcessError):
    os.wait()

assert can_fork(Resources()) and not can_fork(Resources(threads=2))
with pytest.warns(StudyWarning, match="worker died"):
    assert run(die_once, int, int, held=None) == ["again", 0, 0]
threading.Thread(target=time.sleep, args=[600], daemon=True).start()
assert not can_fork(Resources())
"""

COMMAND = """
import atexit, os
from pythae_bf.cli import main

forks = []
os.register_at_fork(after_in_parent=lambda: forks.append(1))
atexit.register(lambda: print(bool(forks)))
main()
"""


def test_forks_bring_back_results_warnings_and_errors_and_leave_no_process():
    subprocess.run([sys.executable, "-c", TASKS], check=True)


@pytest.mark.parametrize("jobs", [1, 2])
def test_the_command_gives_what_the_function_does(jobs):
    two_factors().to_csv("table.csv", index=False)
    line = f"run table.csv --out command --seeds 2 --jobs {jobs} --set training.num_epochs=2"
    done = subprocess.run(
        [sys.executable, "-c", COMMAND, *line.split()], capture_output=True, text=True, check=True
    )
    assert done.stdout.splitlines()[-1] == str(jobs > 1)

    bf.run("table.csv", "function", seeds=2, jobs=1, training={"num_epochs": 2})
    found, expected = (snapshot(Path(name)) for name in ("command", "function"))
    compared = [name for name in expected if name.endswith((".csv", ".png", "model.pt"))]
    assert any(name.startswith(f"figures{os.sep}") for name in compared)
    assert [name for name in compared if found[name] != expected[name]] == []
