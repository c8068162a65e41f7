import copy
import pickle
import random
from functools import partial

import numpy as np
import pytest
import torch
from pythae.models import AE, VAE, AEConfig, BetaVAE, BetaVAEConfig, VAEConfig

import pythae_bf as bf
from pythae_bf.errors import CheckpointError, ConfigError, DataError, FolderError, StudyWarning
from pythae_bf.evaluation import assess
from tests.study.tiny import run_tiny, two_factors

pytestmark = pytest.mark.usefixtures("blank_report")

QUICK = {"evaluators": {"fvh_lt": {"steps": 10}}, "jobs": 1}
UNIT = np.random.default_rng(0).random((40, 6))


def stock(cls=VAE, config=VAEConfig, latent_dim=3, seed=0):
    torch.manual_seed(seed)
    return cls(config(input_dim=(6,), latent_dim=latent_dim))


def test_evaluation_leaves_the_model_its_mode_and_the_generators_alone():
    model = stock().train()
    weights = copy.deepcopy(model.state_dict())
    before = torch.get_rng_state(), np.random.get_state()[1].copy(), random.getstate()
    bf.evaluate(model, UNIT)
    assert model.training
    assert all(parameter.requires_grad for parameter in model.parameters())
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), before[0])
    assert (np.random.get_state()[1] == before[1]).all()
    assert random.getstate() == before[2]


@pytest.mark.parametrize("standardize", [False, True])
def test_foreign_models_see_the_data_as_given_unless_told(standardize):
    model, table = stock(), two_factors()
    study = bf.evaluate(model, table, standardize=standardize, **QUICK)
    seen = (table - table.mean()) / table.std(ddof=0) if standardize else table
    means = model.encoder(torch.tensor(seen.to_numpy()).float()).embedding.detach().numpy()
    seed = study.results.seeds[0]
    expected = means[:, seed.order] * seed.signs
    np.testing.assert_allclose(study.latents.iloc[:, :3], expected, rtol=1e-3, atol=1e-4)
    assert set(study.latents["split"]) == {"all"}


def test_without_out_the_figures_views_wait_until_asked_for_and_are_the_same(monkeypatch):
    model, calls, compute = stock(), [], assess.compute_views
    with torch.no_grad():
        model.encoder.embedding.weight *= 30  # or no latent has a range to traverse
    stored = bf.evaluate(model, UNIT, "out", **QUICK).bundle.views
    monkeypatch.setattr(assess, "compute_views", lambda *of: calls.append(1) or compute(*of))
    study = bf.evaluate(model, UNIT, **QUICK)
    assert calls == []
    for parameter in model.parameters():
        torch.nn.init.zeros_(parameter)
    assert "latent0_curves" in stored
    np.testing.assert_equal(pickle.loads(pickle.dumps(study.bundle)).views, stored)
    np.testing.assert_equal(dict(study.bundle.views), stored)
    assert calls == [1]


def test_a_model_worse_than_the_column_means_draws_a_warning():
    with pytest.warns(StudyWarning, match="worse than the column means.*data.standardize=True"):
        bf.evaluate(stock(), two_factors(), **QUICK)


def test_a_live_model_and_its_checkpoint_are_aligned_as_equal_seeds(tmp_path):
    model = stock(AE, AEConfig)
    model.save(str(tmp_path / "last year/final_model"))
    bf.evaluate([model, tmp_path / "last year"], UNIT, tmp_path / "out", **QUICK)
    study = bf.load(tmp_path / "out")
    assert [seed.name for seed in study.results.seeds] == ["AE", "last year"]
    np.testing.assert_array_equal(*study.bundle.seed_matrices["fvh_lt"])
    assert study.results.latents[0].kl is None
    assert isinstance(study.model("last year"), AE)


@pytest.mark.parametrize(
    ("other", "difference"),
    [(VAE, "class: BetaVAE and VAE"), (BetaVAE, r"beta: 1\.0 and 4\.0")],
)
def test_different_models_as_seeds_draw_a_warning_that_points_to_compare(other, difference):
    models = [stock(BetaVAE, BetaVAEConfig), stock(other, partial(BetaVAEConfig, beta=4))]
    with pytest.warns(
        StudyWarning, match=f"different models \\({difference}.*pass them to compare"
    ):
        bf.evaluate(models, UNIT, **QUICK)


def test_other_checkpoints_do_not_overwrite_an_evaluation(tmp_path):
    bf.evaluate(stock(), UNIT, tmp_path, **QUICK)
    bf.evaluate(stock(), UNIT, tmp_path, **QUICK)
    with pytest.raises(FolderError, match="weights"):
        bf.evaluate(stock(seed=1), UNIT, tmp_path, **QUICK)


def test_our_checkpoint_takes_new_rows_through_its_own_scaling(tmp_path):
    trained = run_tiny(out=tmp_path, job=bf.train, seeds=1)
    new = two_factors(30, seed=9).iloc[:, ::-1] + 1
    study = bf.evaluate(tmp_path / "seeds/0", new, **QUICK)
    seed = study.results.seeds[0]
    expected = trained.encode(new).to_numpy()[:, seed.order] * seed.signs
    np.testing.assert_allclose(study.latents.iloc[:, :3], expected, atol=1e-5)
    assert study.results.data.split == {"all": 30}


@pytest.mark.parametrize(
    ("models", "data", "options", "error", "message"),
    [
        ([{}, {"latent_dim": 4}], UNIT, {}, CheckpointError, "same number of latents"),
        ([{}], np.hstack([UNIT, UNIT**2]), {}, DataError, "6 features.*12 features"),
        ([], UNIT, {}, CheckpointError, "nothing to evaluate"),
        ([{}], UNIT, {"seeds": 3}, ConfigError, "trains nothing"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(
    tmp_path, models, data, options, error, message
):
    with pytest.raises(error, match=message):
        bf.evaluate([stock(**own) for own in models], data, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_checkpoint_that_was_saved_over_is_not_used_to_encode(tmp_path):
    stock().save(str(tmp_path / "model"))
    study = bf.evaluate(tmp_path / "model", UNIT, tmp_path / "out", **QUICK)
    scores = bf.load(tmp_path / "out").encode(UNIT)
    np.testing.assert_allclose(scores, study.latents.iloc[:, :3], atol=1e-6)
    stock(seed=1).save(str(tmp_path / "model"))
    with pytest.raises(FolderError, match="has changed"):
        bf.load(tmp_path / "out").encode(UNIT)


def test_a_live_model_beside_our_checkpoint_shares_its_scaling(tmp_path, recwarn):
    live = run_tiny(out=tmp_path, job=bf.train, seeds=1).model()
    study = bf.evaluate([live, tmp_path / "seeds/0"], two_factors(), **QUICK)
    said = " ".join(str(warning.message) for warning in recwarn)
    assert "Models in memory do not record" in said and "different models" not in said
    np.testing.assert_array_equal(*study.bundle.seed_matrices["fvh_lt"])
    assert study.results.noise_reference is None
