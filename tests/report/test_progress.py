"""Long work says how far it has come, also where standard error is a file."""

import threading

import pytest

from pythae_bf.execution import progress as module
from pythae_bf.execution.progress import paused, progress


@pytest.fixture
def now(monkeypatch):
    clock = [0.0]
    monkeypatch.delenv("TQDM_DISABLE", raising=False)
    monkeypatch.setattr(module, "monotonic", lambda: clock[0])
    monkeypatch.setattr(module, "_REFRESH_SECONDS", 3600)
    return clock


def test_a_log_gets_a_line_after_ten_silent_seconds_however_short_the_steps(now, capsys):
    with progress("Working"):
        for now[0] in (4, 8, 12, 16, 23):
            with progress("Training", [lambda: 0.2, lambda: 0.6]):
                pass
    assert capsys.readouterr().err.splitlines() == [
        "Training: 40% done, 00:12 since the start",
        "Training: 40% done, 00:23 since the start",
    ]


def test_a_paused_step_runs_no_thread_so_that_the_process_can_fork(now):
    before = threading.active_count()
    with progress("Working"), progress("Evaluating"):
        with paused():
            assert threading.active_count() == before
        assert threading.active_count() == before + 1
    assert threading.active_count() == before
