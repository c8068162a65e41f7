import pandas as pd
import pytest

from pythae_bf.errors import TrainingError
from pythae_bf.execution.resources import Resources
from pythae_bf.execution.workers import Workers
from pythae_bf.jobs.many import run_many
from tests.study.tiny import run_tiny, tiny_run

pytestmark = pytest.mark.usefixtures("blank_report")


def test_each_run_gets_the_study_it_would_get_alone_and_a_failure_stops_no_other(tmp_path):
    runs = {
        "wild": tiny_run(training={"learning_rate": 1e12}),
        "kept": tiny_run(tmp_path / "kept", model={"beta": 2}),
        "lent": tiny_run(),
    }
    studies, failed = run_many(runs, Workers(Resources(jobs=1)))
    assert {key: type(error) for key, error in failed.items()} == {"wild": TrainingError}
    pd.testing.assert_frame_equal(studies["kept"].latents, run_tiny(model={"beta": 2}).latents)
    assert (tmp_path / "kept/results.json").is_file()
    assert studies["lent"].folder is None
    assert studies["lent"].model().model_config.beta == 0.3
