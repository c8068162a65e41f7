"""The designs without a factor, and the counting of verdicts on them."""

import numpy as np
import pytest

from pythae_bf.errors import ConfigError, FolderError
from pythae_bf.recovery import run_benchmark, run_calibration
from pythae_bf.recovery.null_designs import DESIGNS, draw_design


@pytest.mark.parametrize("name", DESIGNS)
def test_a_design_is_seeded_and_its_factors_columns_correlate(name):
    assert draw_design(name, 0, False)[0].equals(draw_design(name, 0, False)[0])
    assert draw_design(name, 0, False)[1] == []
    table, blocks = draw_design(name, 0, True)
    for own in blocks:
        correlations = table[own].diff().corr("spearman").abs().to_numpy()
        assert np.nanmean(correlations[np.triu_indices(len(own), 1)]) > 0.15
    assert len(blocks) in (2, 3)


def test_the_suite_counts_verdicts_and_keeps_its_folder_to_itself(tmp_path):
    quick = {"seeds": 2, "jobs": 1, "overrides": ["reference.runs=1", "training.num_epochs=2"]}
    results = run_calibration(out=tmp_path, families=["random_walks"], draws=1, **quick)
    assert set(results["dependence"]) == {"series"}
    assert sorted(results["factors"] > 0) == [False, True]
    assert results["true_solid"].tolist() == results["factors"].tolist()
    assert results["false"].sum() == 0
    assert "| random_walks | 1 " in (tmp_path / "summary.md").read_text("utf-8")
    with pytest.raises(FolderError, match="benchmark of calibration"):
        run_benchmark(["varimax"], tmp_path, families=["narrow"], draws=1, jobs=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"methods": ["varimax"]}, "no verdicts"), ({"families": ["share"]}, "Did you mean 'shares'")],
)
def test_a_mistake_is_named(arguments, message):
    with pytest.raises(ConfigError, match=message):
        run_calibration(**arguments)
