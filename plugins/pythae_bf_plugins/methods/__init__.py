"""Published models that change the prior, the batch or the latent space of a VAE."""

from pythae_bf.api import ModelSpec, NamedDataset, hookimpl
from pythae_bf_plugins.methods.segments import Segments


@hookimpl
def register_models() -> list[ModelSpec]:
    # Imported here, so that looking up a plugin of another kind does not import torch.
    from pythae_bf_plugins.methods import ada_gvae, ivae, qlae

    return [
        ModelSpec(
            ivae.IVAE, ivae.IVAEConfig, defaults=ivae.defaults, capabilities=ivae.IVAECapabilities()
        ),
        ModelSpec(
            ada_gvae.AdaGVAE,
            ada_gvae.AdaGVAEConfig,
            defaults=ada_gvae.defaults,
            capabilities=ada_gvae.AdaGVAECapabilities(),
        ),
        ModelSpec(qlae.QLAE, qlae.QLAEConfig, defaults=qlae.defaults, capabilities=qlae.Cited()),
    ]


@hookimpl
def register_datasets() -> list[type[NamedDataset]]:
    return [Segments]
