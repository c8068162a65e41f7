import os
import subprocess
import sys


def test_every_process_collects_the_same_tests(request):
    """xdist refuses workers that differ, as they do if an id holds a time or follows a set."""
    ours = [item.nodeid for item in request.session.items]
    printed = subprocess.run(
        [sys.executable, "-m", "pytest", "--collect-only", "-q"],
        cwd=request.config.rootpath,
        env={**os.environ, "PYTHONHASHSEED": "random", "PYTEST_ADDOPTS": "", "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
        check=True,
    ).stdout
    theirs = list(filter({*ours}.__contains__, printed.splitlines()))
    assert sorted(ours) == sorted(theirs)
    if not request.config.getoption("random_order_enabled", False):
        assert sorted(ours, key=function_of) == sorted(theirs, key=function_of)


def function_of(test):
    return test.partition("[")[0]
