"""Planning a sweep, for which no data is read."""

import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pythae_bf.config.cells import plan_cells
from pythae_bf.config.layers import merge_layers
from pythae_bf.config.sweep import canonical, cell_names, shown_values
from pythae_bf.errors import ConfigError, StudyWarning


def plan(sweep, models=None, overrides=(), **config):
    layers = merge_layers(
        "absent.csv", {"model": "BetaVAE", "sweep": sweep, **config}, {}, overrides
    )
    return plan_cells(*layers, models)


def names(*arguments, **config):
    return [cell.name for cell in plan(*arguments, **config).cells]


def test_a_cell_keeps_its_name_when_values_are_added_or_reordered():
    first = names({"model.beta": [1, 0.5], "network.hidden": [[8, 4]]})
    assert first == ["beta=1_hidden=8-4", "beta=0.5_hidden=8-4"]
    assert set(first) < set(
        names({"network": {"hidden": [[2], (8, 4)]}, "model.beta": [0.5, 3, 1.0]})
    )


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-2, 2)
    | st.floats(0, 2)
    | st.text("aA./\\ -_=β\n", max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=3,
)


@given(st.lists(VALUES, min_size=2, max_size=8, unique_by=canonical))
def test_any_values_give_distinct_names_that_every_file_system_takes(values):
    found = cell_names([("", {"model.option": value}) for value in [*values, "x" * 300]])
    assert len({name.lower() for name in found}) == len(found)
    assert all(name.isascii() and len(name) < 100 and name[-1] not in ". " for name in found)
    assert not set("".join(found)) & set('/\\<>:"|?* \n')


def test_an_option_is_laid_over_the_swept_name_in_any_order_and_spares_models_without_it():
    with pytest.warns(StudyWarning, match=r"model\.beta is not an option of 'VAE'"):
        found = plan(
            {"model.beta": [2, 4], "model.name": ["VAE", "BfVAE"]}, model={"name": "GCVAE", "kp": 1}
        )
    assert {cell.name: cell.config.model for cell in found.cells} == {
        "model=VAE": {"name": "VAE"},
        "beta=2_model=BfVAE": {"name": "BfVAE", "beta": 2},
        "beta=4_model=BfVAE": {"name": "BfVAE", "beta": 4},
    }


def test_set_replaces_a_swept_key_and_an_evaluators_option_keeps_the_others():
    sweep = {"model.beta": [1, 2], "evaluators.fvh_lt.steps": [5]}
    (cell,) = plan(sweep, overrides=["sweep.model.beta=[3]"]).cells
    assert (cell.config.model["beta"], cell.config.default_evaluators) == (3, True)


def test_swept_data_and_compared_checkpoints_are_relative_to_the_config():
    Path("paper/old").mkdir(parents=True)
    Path("paper/s.yaml").write_text(
        "compare: {new: VAE, old: old}\n"
        "sweep: {data: [FA15, a/x.csv, {source: b/x.csv, log: true}]}"
    )
    cells = plan_cells(*merge_layers("paper/s.yaml"), None).cells
    sources = ["FA15", *(str(Path(f"paper/{name}/x.csv").resolve()) for name in "ab")]
    assert [cell.config.data.source for cell in cells] == sources * 2
    assert cells[-1].checkpoint == str(Path("paper/old").resolve())
    assert [cell.name for cell in cells[:2]] == ["new_data=FA15", "new_data=x.csv"]
    assert cells[2].name.startswith("new_data=x.csv-")
    shown = shown_values("data", [cell.setting["data"] for cell in cells[:3]])
    assert list(shown.values()) == ["FA15", str(Path("a/x.csv")), str(Path("b/x.csv"))]


def test_values_that_do_not_go_together_fail_their_cell_alone():
    found = plan({"model.factors": [2, 5], "model.latent_dim": [3, 6]}, model="AdditiveVAE")
    assert list(found.refused) == ["factors=5_latent_dim=3"] and len(found.cells) == 3


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"model.betta": [1, 2]}, r"^sweep\.model\.betta: .*Did you mean 'beta'"),
        ({"model.latent_dim": [2, 0]}, r"^sweep\.model\.latent_dim: .*found 0"),
        ({"modle.beta": [1]}, "Did you mean 'model'"),
        ({"model.beta": 4}, r"^sweep\.model\.beta: expected a list"),
        ({"model.beta": []}, "expected a list"),
        ({"model.beta": "1, 2"}, "expected a list"),
        ({"model.beta": [1, 1.0]}, "1 is listed twice"),
        ({"model.beta": [print]}, "expected numbers, text"),
        ({"model.beta.x": [1]}, r"model\.beta"),
        ({"model": [3], "model.beta": [1]}, "model"),
        ({"plugins": [["a.py"]]}, "cannot be swept.*dotted key"),
        (["model.beta"], "expected a list of values for each option"),
        (
            {"model.beta": range(10**9), "seeds": [1, 2]},
            "2,000,000,000 settings, and the limit is 5,000",
        ),
    ],
)
def test_a_mistake_is_named_before_any_data_is_read(sweep, message):
    with pytest.raises(ConfigError, match=message):
        plan(sweep)


def test_planning_a_thousand_cells_takes_seconds():
    start = time.process_time()
    grid = {key: range(1, 11) for key in ("model.beta", "model.latent_dim", "training.num_epochs")}
    assert len(set(names(grid))) == 1000
    assert time.process_time() - start < 15
