import math
import signal

import pytest

from pythae_bf.trainers import checkpointing


@pytest.fixture(autouse=True)
def no_checkpoints_by_the_clock(monkeypatch):
    """Which checkpoint is the latest must not depend on how busy the machine is."""
    monkeypatch.setattr(checkpointing, "_SECONDS", math.inf)


@pytest.fixture
def ctrl_c():
    """Python's usual response to Ctrl-C, which a background job does not start with."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
