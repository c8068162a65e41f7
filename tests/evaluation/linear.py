"""A model whose every figure can be worked out by hand."""

import numpy as np
import torch

from pythae_bf.api import LatentModel, LinearHead, Posterior


class Linear(LatentModel):
    """Decodes z to `z @ weights`, and encodes by least squares."""

    def __init__(self, weights):
        self.weights = torch.tensor(np.array(weights), dtype=torch.float32)
        self.latent_dim, features = self.weights.shape
        self.input_shape = (features,)

    def encode(self, x, conditions=None):
        mean = x @ torch.linalg.pinv(self.weights)
        sd = torch.linspace(0.1, 0.5, self.latent_dim).expand_as(mean)
        return Posterior(mean, sd, 0.5 * (mean**2 + sd**2 - 1) - sd.log())

    def decode(self, z, conditions=None):
        return z @ self.weights

    def linear_head(self):
        return LinearHead(lambda z, c: z, self.weights.T, torch.zeros(self.input_shape))
