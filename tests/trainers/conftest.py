import signal

import pytest


@pytest.fixture
def ctrl_c():
    """Python's usual response to Ctrl-C, which a background job does not start with."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: signal.raise_signal(signal.SIGINT)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
