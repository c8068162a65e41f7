"""New processes are not started for work that takes less time than their start."""

import os

import pytest

from pythae_bf.execution import resources
from pythae_bf.execution.tasks import Task
from pythae_bf.execution.workers import Workers


@pytest.mark.parametrize(("jobs", "stays_here"), [(None, True), (2, False)])
def test_brief_tasks_stay_in_a_process_that_cannot_fork_unless_workers_were_asked_for(
    jobs, stays_here, monkeypatch
):
    monkeypatch.setattr(resources, "cpu_count", lambda: 2)
    with Workers(resources.Resources(jobs=jobs)) as workers:
        workers.may_fork = False
        places = workers.map([Task("a task", os.getpid)] * 2, "Working", brief=True)
    assert (places == [os.getpid()] * 2) == stays_here
