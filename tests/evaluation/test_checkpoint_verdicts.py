"""Verdicts on models from elsewhere, which cannot be trained again."""

import numpy as np
import pytest
import torch
from pythae.models import VAE, VAEConfig
from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn import BaseDecoder, BaseEncoder
from sklearn.preprocessing import scale

import pythae_bf as bf

pytestmark = pytest.mark.filterwarnings("ignore::pythae_bf.errors.StudyWarning")


class Encoder(BaseEncoder):
    def __init__(self, weights):
        super().__init__()
        self.weights = torch.nn.Parameter(torch.tensor(weights).float())

    def forward(self, x):
        mean = x @ self.weights
        return ModelOutput(embedding=mean, log_covariance=torch.full_like(mean, -2))


class Decoder(BaseDecoder):
    def __init__(self, loadings):
        super().__init__()
        self.loadings = torch.nn.Parameter(torch.tensor(loadings).float())

    def forward(self, z):
        return ModelOutput(reconstruction=z @ self.loadings)


def linear_vae(loadings, weights=None):
    config = VAEConfig(input_dim=loadings.shape[1:], latent_dim=len(loadings))
    weights = np.linalg.pinv(loadings) if weights is None else weights
    return VAE(config, Encoder(weights), Decoder(loadings))


def study_of(models, x):
    return bf.evaluate(models, x, evaluators=["fvh_lt"])


def table():
    rng = np.random.default_rng(0)
    factors = np.repeat(rng.normal(size=(300, 2)), 4, axis=1) + 0.5 * rng.normal(size=(300, 8))
    return scale(np.column_stack([factors, rng.normal(size=300)]))


TRUE = np.array([[0.9] * 4 + [0] * 5, [0] * 4 + [0.9] * 4 + [0]])


def test_true_factors_are_solid_if_they_repeat_and_a_copy_of_one_feature_is_noise():
    model = linear_vae(np.vstack([TRUE, np.eye(9)[8]]))
    study = study_of([model, linear_vae(np.vstack([np.eye(9)[8], -TRUE]))], table())
    assert study.factors["verdict"].tolist() == ["solid", "solid", "noise"]
    alone = study_of(model, table())
    assert alone.factors["verdict"].tolist() == ["weak", "weak", "noise"]
    assert "only one checkpoint" in alone.summary()


def test_of_two_latents_with_the_same_scores_one_is_no_more_than_weak():
    model = linear_vae(
        np.vstack([TRUE[0] * 0.6, TRUE[1], TRUE[0] * 0.4]), np.linalg.pinv(TRUE)[:, [0, 1, 0]]
    )
    study = study_of([model, model], table())
    assert study.factors["verdict"].tolist()[:2] == ["solid", "solid"]
    assert study.factors["verdict"].iloc[2] != "solid"
    assert study.results.latents[2].duplicate_of == "z2"


def test_a_model_that_was_fitted_to_these_rows_of_noise_has_no_factor():
    x = scale(np.random.default_rng(0).normal(size=(40, 100)))
    _, values, axes = np.linalg.svd(x / np.sqrt(40), full_matrices=False)
    model = linear_vae(values[:3, None] * axes[:3])
    assert study_of([model, model], x).factors["verdict"].tolist() == ["noise"] * 3


def test_an_untrained_model_has_no_factor_where_the_data_has_some():
    rng = np.random.default_rng(0)
    model = linear_vae(0.3 * rng.normal(size=(4, 9)), 0.3 * rng.normal(size=(9, 4)))
    assert study_of([model, model], table()).informative == []


@pytest.mark.parametrize("lit", [True, False])
def test_images_are_tested_too(lit):
    rng = np.random.default_rng(0)
    left = (np.arange(64) % 8 < 4)[None] * 0.2
    x = 0.5 + lit * rng.normal(size=(200, 1)) * left + 0.05 * rng.normal(size=(200, 64))
    model = linear_vae(left)
    model.encoder.register_forward_pre_hook(lambda _, given: given[0].flatten(1) - 0.5)
    model.decoder.register_forward_hook(
        lambda _, z, out: ModelOutput(reconstruction=out.reconstruction.view(-1, 1, 8, 8) + 0.5)
    )
    model.model_config.input_dim = model.input_dim = (1, 8, 8)
    found = study_of([model, model], x.reshape(200, 1, 8, 8).astype("f")).factors["verdict"]
    assert (found.tolist() == ["solid"]) == lit
