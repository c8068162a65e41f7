"""Fixtures and settings for all tests."""

import gc
import os
import random
import sys
from pathlib import Path

import cloudpickle
import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

# Tests run in parallel on tiny problems, where threads only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# No test may reach a hub or a tracking service, or tell one that it ran.
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ.update(
    HF_HUB_OFFLINE="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    WANDB_MODE="offline",
    WANDB_ERROR_REPORTING="false",
)

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
# Hypothesis also draws literals from whichever of our modules are imported by then, so a test's
# examples would depend on the tests before it. It has no setting for that.
providers._get_local_constants = providers.Constants


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all the objects of torch and the other libraries


@pytest.fixture(autouse=True)
def independent(tmp_path_factory, monkeypatch):
    """Every test starts alike: in an empty folder, with an empty cache and seeded generators."""
    import numpy as np  # after the thread setting

    from pythae_bf import registry

    folder = tmp_path_factory.mktemp("cwd")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PYTHAE_BF_CACHE", f"{folder}-cache")
    random.seed(0)
    np.random.seed(0)
    if torch := sys.modules.get("torch"):  # too slow to import for a test that has no use for it
        torch.default_generator.manual_seed(0)
    plugins = registry.local_plugins()
    yield
    # Saving a custom network makes Pythae pickle its module by value for the rest of the process.
    for name in cloudpickle.list_registry_pickle_by_value() & sys.modules.keys():
        cloudpickle.unregister_pickle_by_value(sys.modules[name])
    assert registry.local_plugins() == plugins, "A test that registers needs `fresh_registry`."


@pytest.fixture
def blank_report(monkeypatch):
    """Skips the drawing of figures, which is most of a tiny study's time."""
    from pythae_bf import report  # after the thread setting

    for page in ("render", "render_comparison"):
        monkeypatch.setattr(report, page, lambda *_: report.Report("<html></html>", {}))


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and tools beside the checkout. Skips where it is absent."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the public data in ../shared/data")
    return SHARED


@pytest.fixture
def fresh_registry():
    """The registry, forgetting afterwards what the test registered."""
    from pythae_bf import registry  # after the thread setting, since it imports numpy

    with registry.isolated():
        yield registry
