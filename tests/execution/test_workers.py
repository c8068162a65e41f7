"""When work goes to other processes."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from threading import current_thread, main_thread
from types import SimpleNamespace

import pytest

from pythae_bf.execution import resources, workers
from pythae_bf.execution.resources import Resources
from pythae_bf.execution.tasks import Task


def is_here():
    return current_thread() is main_thread()


@pytest.mark.parametrize(
    ("jobs", "brief", "seconds", "here"),
    [
        (None, True, 1, 6),
        (None, True, 5, 1),  # two workers spare two of the five tasks that are left
        (None, False, 1, 0),
        (2, True, 1, 0),
        (1, False, 5, 6),
    ],
)
def test_workers_start_only_where_they_save_time(monkeypatch, jobs, brief, seconds, here):
    clock = itertools.chain([0], itertools.count(0, seconds))
    monkeypatch.setattr(workers, "time", SimpleNamespace(monotonic=clock.__next__))
    monkeypatch.setattr(workers, "_Processes", lambda _: ThreadPoolExecutor(1))
    monkeypatch.setattr(resources, "cpu_count", lambda: 2)
    with workers.Workers(Resources(jobs=jobs)) as pool:
        places = pool.map([Task("where", is_here)] * 6, "Testing", brief=brief)
    assert places == [True] * here + [False] * (6 - here)


def test_a_chore_is_done_once_and_only_when_no_task_waits_for_a_worker(monkeypatch):
    monkeypatch.setattr(workers, "_Processes", lambda _: ThreadPoolExecutor(1))
    events, send = [], workers.Workers._send
    monkeypatch.setattr(workers.Workers, "_send", lambda *of: events.append("task") or send(*of))
    with workers.Workers(Resources(jobs=4)) as pool:
        pool.chores = [lambda: events.append("chore")]
        for _ in range(2):
            pool.map([Task("nothing", int)] * 3, "Testing")
    assert events == ["task"] * 3 + ["chore"] + ["task"] * 3
