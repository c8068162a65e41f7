"""A job that cannot fit in memory is refused before it starts, with the option that would help."""

import numpy as np
import pytest
import torch
from scipy import sparse

import pythae_bf as bf
from pythae_bf._utils import memory
from pythae_bf.cli import main
from pythae_bf.errors import DataError, StudyWarning, UserError
from pythae_bf.execution.footprint import Footprint, within_memory
from pythae_bf.execution.resources import Resources
from pythae_bf.io import limits
from tests.data.helpers import load, prepared
from tests.wording import raises_with_flags

TABLE = np.random.default_rng(0).normal(size=(100, 5))


@pytest.fixture
def have(monkeypatch):
    return lambda size: monkeypatch.setattr(memory, "memory_limit", lambda: size)


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/job/step", {"job/memory.max": "5000\n", "job/step/memory.max": "max\n"}),
        ("0::/", {"memory.max": "5000\n"}),
        ("4:memory:/job", {"memory/job/memory.limit_in_bytes": "5000\n"}),
        ("4:memory:/as/the/host/names/it", {"memory/memory.limit_in_bytes": "5000\n"}),
    ],
)
def test_the_limit_of_a_control_group_counts(tmp_path, line, files):
    assert memory.memory_limit(tmp_path) > 1e8
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": f"1:cpu:/other\n{line}\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    assert memory.memory_limit(tmp_path) == 5000


def test_too_many_workers_are_refused_before_anything_is_written(have, tmp_path):
    have(1.1e9)  # the caller and three workers, of 0.25 GB each
    with raises_with_flags(
        UserError, match=r"With 7 workers.* 2\.0 GB .* 1\.1 GB are available\. Pass --jobs 3 "
    ):
        bf.run(TABLE, tmp_path / "run", jobs=8)
    assert not list(tmp_path.iterdir())


def test_a_job_too_large_for_one_worker_names_the_options_that_take_less_data(have):
    have(2e8)
    with raises_with_flags(
        UserError, match=r"Even with one worker, 100 rows.*--top-features.*--limit"
    ):
        bf.train(TABLE, jobs=1)


def test_workers_that_were_left_open_become_fewer(have, monkeypatch):
    monkeypatch.setattr("pythae_bf.execution.resources.cpu_count", lambda: 16)
    have(1.3e9)
    with pytest.warns(StudyWarning, match="run uses 2 workers"):
        assert within_memory(Resources(), prepared(TABLE), 7).workers == 2


@pytest.mark.parametrize(
    ("resources", "models"),
    [(Resources(jobs=3), 7), (Resources(jobs=64), 3), (Resources(jobs=8, scheduler="any"), 7)],
)
def test_only_local_workers_that_get_work_count(have, resources, models):
    have(1.1e9)
    assert within_memory(resources, prepared(TABLE), models) is resources


def test_a_sparse_table_counts_by_its_entries(monkeypatch):
    monkeypatch.setattr(limits, "SPARSE_CELLS", 0)
    x = np.eye(100, dtype=np.float32)
    thin, full = (Footprint.of(prepared(table)) for table in (sparse.csr_matrix(x), x))
    assert full.worker - thin.worker == 4 * 100 * 100 - 6 * 100


def test_a_table_too_large_to_read_is_refused_and_a_part_of_it_is_not(have):
    have(5000)
    with raises_with_flags(DataError, match=r"100 rows of 5 features need.*--limit"):
        load(TABLE)
    assert len(load(TABLE, limit=50)) == 50


@pytest.mark.parametrize("allocate", [np.empty, torch.empty])
def test_running_out_of_memory_is_a_message(allocate, monkeypatch, tmp_path, capsys):
    np.save(tmp_path / "t.npy", TABLE)
    monkeypatch.setattr("pythae_bf.execution.training.fit", lambda *_: allocate(2**58))
    with raises_with_flags(SystemExit, match="2"):
        main(["train", str(tmp_path / "t.npy"), "--out", str(tmp_path / "run"), "--jobs", "1"])
    assert (
        "error: The memory ran out. Run the same command again to resume. To use fewer "
        "workers, which need less memory, lower --jobs" in capsys.readouterr().err
    )
