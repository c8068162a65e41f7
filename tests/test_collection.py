import os
import subprocess
import sys


def test_every_process_collects_the_same_tests(pytestconfig):
    """xdist refuses workers that differ, as they do if an id holds a time or follows a set."""

    def collect(hash_seed):
        printed = subprocess.run(
            [sys.executable, "-m", "pytest", "--collect-only", "-q", "--assert=plain"],
            cwd=pytestconfig.rootpath,
            env={**os.environ, "PYTHONHASHSEED": hash_seed, "PYTEST_ADDOPTS": ""},
            capture_output=True,
            check=True,
        ).stdout
        return [line for line in printed.splitlines() if line.startswith(b"tests/")]

    # One after the other, so that the clock differs too.
    first, second = collect("1"), collect("2")
    assert any(b"test_collection.py::" in line for line in first)
    assert first == second
