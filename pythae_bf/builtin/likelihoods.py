"""The built-in likelihoods."""

from pythae_bf.api import Likelihood, hookimpl


@hookimpl
def register_likelihoods() -> list[type[Likelihood]]:
    # Imported here, so that looking up a plugin of another kind does not import torch.
    from pythae_bf.models import likelihoods as own

    return [
        own.Gaussian,
        own.Bernoulli,
        own.Categorical,
        own.Ordinal,
        own.Poisson,
        own.NegativeBinomial,
    ]
