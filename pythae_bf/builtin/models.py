"""The built-in models: ours, and every model of Pythae under its own name."""

from pythae_bf.api import ModelSpec, hookimpl


@hookimpl
def register_models() -> list[ModelSpec]:
    # Imported here, so that looking up a plugin of another kind does not import torch.
    from pythae import models as stock

    from pythae_bf import models
    from pythae_bf.models import defaults
    from pythae_bf.models.additive_vae.config import additive_defaults
    from pythae_bf.models.staged_vae.config import staged_defaults
    from pythae_bf.trainers.staged import StagedTrainer

    specs = [
        ModelSpec(models.AdditiveVAE, models.AdditiveVAEConfig, defaults=additive_defaults),
        ModelSpec(
            models.StagedVAE, models.StagedVAEConfig, StagedTrainer, defaults=staged_defaults
        ),
        ModelSpec(models.BfVAE, models.BfVAEConfig, defaults=defaults.bfvae_defaults),
        ModelSpec(models.BfCVAE, models.BfCVAEConfig, defaults=defaults.bfvae_defaults),
        ModelSpec(models.GCVAE, models.GCVAEConfig, defaults=defaults.gcvae_defaults),
        ModelSpec(
            models.ControlVAE, models.ControlVAEConfig, defaults=defaults.control_vae_defaults
        ),
        ModelSpec(models.DIPVAE, models.DIPVAEConfig, defaults=defaults.plain_defaults),
    ]
    for name in sorted(stock.__all__):
        config = getattr(stock, f"{name}Config", None) or getattr(stock, f"{name}_Config", None)
        if config is not None and name != "BaseAE":
            specs.append(ModelSpec(getattr(stock, name), config, defaults=defaults.stock_defaults))
    return specs
