"""Stock models whose true axes are known, and have been mixed."""

import numpy as np
import pandas as pd
import torch
from pythae import models
from pythae.models.base.base_utils import ModelOutput
from pythae.models.nn import BaseDecoder, BaseEncoder
from scipy.stats import ortho_group
from torch import nn

from pythae_bf.recovery.benchmark import matched_correlation

FACTORS, LATENTS, BLOCK = 3, 5, 4
LOADINGS = np.kron(np.eye(FACTORS), [0.9, -0.8, 0.85, 0.9])
NAMES = [f"{letter}{j}" for letter in "abc" for j in range(BLOCK)]
KEY = {letter: [name for name in NAMES if name[0] == letter] for letter in "abc"}


def table(rows=600, correlation=0.0, flat=False):
    """The rows, and their factors. `flat` ones are uniform."""
    rng = np.random.default_rng(0)
    root = np.linalg.cholesky(correlation + (1 - correlation) * np.eye(FACTORS))
    shape = rows, FACTORS
    z = (rng.uniform(-(3**0.5), 3**0.5, shape) if flat else rng.normal(size=shape)) @ root.T
    x = z @ LOADINGS + 0.2 * rng.normal(size=(rows, len(NAMES)))
    return pd.DataFrame(x, columns=NAMES), z


class Encoder(BaseEncoder):
    def __init__(self, config=None):
        super().__init__()
        self.mean, self.spread = nn.Linear(len(NAMES), LATENTS), nn.Linear(len(NAMES), LATENTS)

    def forward(self, x):
        return ModelOutput(embedding=self.mean(x), log_covariance=self.spread(x))


class Decoder(BaseDecoder):
    def __init__(self, config=None, gain=1.0):
        super().__init__()
        self.layer, self.gain = nn.Linear(LATENTS, len(NAMES)), gain

    def forward(self, z):
        return ModelOutput(reconstruction=self.layer(self.gain * z) / self.gain)


def mixed_vae(seed=1, correlation=0.0, gain=1.0, twin=False):
    """The exact linear model on turned axes, with unused latents. A `twin` repeats the first."""
    root = np.linalg.cholesky(correlation + (1 - correlation) * np.eye(FACTORS))
    directions = ortho_group.rvs(FACTORS, random_state=seed) @ root.T @ LOADINGS
    read, write = np.zeros((2, LATENTS, len(NAMES)))
    read[:FACTORS], write[:FACTORS] = np.linalg.pinv(directions).T, directions
    log_variances = np.array([-4.0, -3.5, -3, 0, 0])
    if twin:
        read[3], write[[0, 3]], log_variances[3] = read[0], write[0] / 2, -4
    config = models.VAEConfig(input_dim=(len(NAMES),), latent_dim=LATENTS)
    model = models.VAE(config, Encoder(), Decoder(gain=gain))
    with torch.no_grad():
        for weight in model.parameters():
            weight.zero_()
        model.encoder.mean.weight += torch.tensor(read)
        model.decoder.layer.weight += torch.tensor(write.T)
        model.encoder.spread.bias += torch.tensor(log_variances)
        model.encoder.spread.weight[0, 0] = 0.1
    return model.eval()


def encoded(model, x):
    with torch.no_grad():
        return model.encoder(torch.tensor(np.asarray(x), dtype=torch.float32))


def reconstruction(model, x):
    with torch.no_grad():
        return model.decoder(encoded(model, x).embedding).reconstruction


def mcc(model, x, factors):
    return matched_correlation(factors, encoded(model, x).embedding.numpy())
