"""The built-in models: ours, and every model of Pythae under its own name."""

from typing import Any

from pythae_bf.api import ModelSpec, hookimpl


@hookimpl
def register_models() -> list[ModelSpec]:
    # Imported here, so that looking up a plugin of another kind does not import torch.
    from pythae import models as stock

    from pythae_bf import models
    from pythae_bf.models import defaults, papers
    from pythae_bf.models.additive_vae.capabilities import AdditiveCapabilities
    from pythae_bf.models.additive_vae.config import additive_defaults
    from pythae_bf.models.staged_vae.capabilities import StagedCapabilities
    from pythae_bf.models.staged_vae.config import staged_defaults
    from pythae_bf.models.staged_vae.trainer import StagedTrainer

    def own(name: str, settings: Any, capabilities: Any = None, **more: Any) -> ModelSpec:
        classes = getattr(models, name), getattr(models, f"{name}Config")
        more |= {"defaults": settings, "capabilities": capabilities, "reads_training_data": False}
        return ModelSpec(*classes, **more)

    specs = [
        own("AdditiveVAE", additive_defaults, AdditiveCapabilities(), default_for="table"),
        own(
            "StagedVAE",
            staged_defaults,
            StagedCapabilities(),
            default_for="image",
            trainer=StagedTrainer,
        ),
        own("BfVAE", defaults.bfvae_defaults, papers.BfVAECapabilities()),
        own("BfCVAE", defaults.bfvae_defaults, papers.BfVAECapabilities()),
        own("GCVAE", defaults.gcvae_defaults, papers.GCVAECapabilities()),
        own("ControlVAE", defaults.control_vae_defaults, papers.ControlVAECapabilities()),
        own("DIPVAE", defaults.dip_vae_defaults, papers.DIPVAECapabilities()),
    ]
    for name in sorted(stock.__all__):
        config = getattr(stock, f"{name}Config", None) or getattr(stock, f"{name}_Config", None)
        if config is not None and name != "BaseAE":
            capabilities = papers.CapacityCapabilities() if name == "DisentangledBetaVAE" else None
            more: dict[str, Any] = {
                "defaults": defaults.stock_defaults,
                "capabilities": capabilities,
            }
            specs.append(ModelSpec(getattr(stock, name), config, **more))
    return specs
