"""The adapters for Pythae's models and ours."""

from pythae_bf.api import Adapter, hookimpl


@hookimpl
def register_adapters() -> list[type[Adapter]]:
    # Imported here because every entry point is loaded at once, and this brings in torch.
    from pythae_bf.adapters import base_vae, stock
    from pythae_bf.models.additive_vae import adapter as additive

    return [
        stock.Gaussian,
        base_vae.BaseVAEAdapter,
        additive.Additive,
        stock.OtherPrior,
        stock.Deterministic,
        stock.Flow,
        stock.Hamiltonian,
        stock.Sphere,
        stock.Ball,
        stock.Quantised,
        stock.Generic,
    ]
