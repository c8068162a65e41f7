"""Every model of every ready-made config trains for a few steps on data of the right kind."""

import numpy as np
import pandas as pd
import pytest
import torch

from pythae_bf.adapters import adapt
from pythae_bf.config.layers import config_values, ready_made
from pythae_bf.config.merging import merge
from pythae_bf.config.resolution import resolve
from pythae_bf.config.schema import parse_config
from pythae_bf.data import prepare, read
from pythae_bf.execution.folder import differences
from pythae_bf.trainers.checkpointing import is_finished
from pythae_bf.trainers.fit import Fit, fit

PAPERS = [name for name in ready_made() if name.startswith(("bfvae/", "gcvae/"))]
METHODS = [name for name in ready_made() if name.startswith("methods/")]
ROWS = 40
IMAGES = {
    "mnist": (1, 28, 28),
    "celeba": (3, 64, 64),
    "dsprites": (1, 64, 64),
    "shapes3d": (3, 64, 64),
}
COLUMNS = {
    "FA15_unequal": 15,
    "FA24": 24,
    "FA100": 100,
    "white_wine": 11,
    "rnaseq": 2_000,
    "fifa": 0,
}


def stand_in(options):
    rng = np.random.default_rng(0)
    if options.source in IMAGES:
        return rng.random((ROWS, *IMAGES[options.source]), dtype=np.float32)
    names = [f"x{j}" for j in range(COLUMNS[options.source])]
    names += [*options.columns, *options.exclude, *options.conditions]
    table = pd.DataFrame(rng.normal(size=(ROWS, len(names))), columns=names)
    return table.assign(match=np.arange(ROWS) // 2) if options.group else table


def test_every_experiment_has_a_config():
    tables = {"fa15", "fa24", "fa100", "wine", "wine_cvae", "fifa", "rnaseq"}
    assert set(PAPERS) == {f"bfvae/{name}" for name in tables | {"mnist", "celeba"}} | {
        f"gcvae/{name}" for name in ("dsprites", "mnist", "shapes3d")
    }


def test_the_wine_baselines_have_the_papers_weights():
    values = config_values("bfvae/wine")
    models = {label: merge(values, own)["model"] for label, own in values["compare"].items()}
    assert [models["bfVAE"][key] for key in ("beta", "gamma", "C")] == [0.7, 1, 2]
    assert [models["factor-VAE"][key] for key in ("beta", "gamma", "C")] == [1, 0.7, 0]
    assert [models["beta-VAE"][key] for key in ("beta", "gamma", "C")] == [0.3, 0, 0]
    assert [models["VAE"][key] for key in ("beta", "gamma", "C")] == [1, 0, 0]


@pytest.mark.parametrize(("variant", "scale"), [(None, 1), ("variants/half_error", 0.5)])
@pytest.mark.parametrize("name", ["fa15", "wine"])
def test_every_model_of_a_table_has_the_same_scale_of_squared_error(name, variant, scale):
    values = config_values({"extends": [f"results/{name}", *([variant] if variant else [])]})
    data = parse_config(values).data
    prepared = prepare(read(stand_in(data), data), data)
    rows = prepared.part("train")
    x = torch.from_numpy(rows.flat())
    for label in set(values["compare"]) - {"default"}:
        config = resolve(parse_config(merge(values, values["compare"][label])), prepared)
        model = config.build(rows, seed=0).eval()
        output = model({"data": x})
        error = (output.recon_x - x).square().sum(dim=1).mean()
        assert output.recon_loss.item() == pytest.approx(scale * error.item(), rel=1e-5)
        # Without it, FVH-LT would decode every feature of a wide table at every point.
        assert adapt(model, rows.shape).linear_head() is not None


@pytest.mark.parametrize("name", PAPERS + METHODS)
def test_each_model_of_a_config_trains(name, tmp_path):
    values = config_values(name)
    data = parse_config(values).data
    # Enough rows for GCVAE-II's covariance; the other models need only a few.
    limit = 32 if name.startswith("gcvae") else 10
    source = data.source if name in METHODS else stand_in(data)
    prepared = prepare(read(source, data.model_copy(update={"limit": limit})), data)
    for label, own in (values.get("compare") or {"only": {}}).items():
        short = merge(merge(values, own), {"training": {"num_epochs": 1}})
        config = resolve(parse_config(short), prepared)
        fit(config, Fit(prepared.part("train"), None, 0, tmp_path / label))
        assert is_finished(tmp_path / label)
        assert np.isfinite(pd.read_csv(tmp_path / label / "history.csv")["loss"]).all()


@pytest.mark.parametrize("name", [name for name in ready_made() if name.startswith("results/")])
def test_each_model_of_a_results_config_is_valid_and_has_the_small_discriminator(name):
    values = config_values(name)
    for own in (values["compare"] or {"only": {}}).values():
        model = parse_config(merge(values, own)).model
        assert model.get("discriminator_hidden", [128] * 3) == [128] * 3


@pytest.mark.parametrize("name", ["fa15", "wine", "fifa", "wine_cvae"])
def test_the_full_experiments_keep_every_other_setting_of_the_paper(name):
    paper, ours = (config_values(f"{home}/{name}") for home in ("bfvae", "results"))
    changed = set(differences(paper, ours))
    assert changed <= {"model.discriminator_hidden", "compare.default"}
