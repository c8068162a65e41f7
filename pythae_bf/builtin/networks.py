"""The built-in networks."""

from pythae_bf.api import Network, hookimpl


@hookimpl
def register_networks() -> list[type[Network]]:
    # Imported here, so that looking up a plugin of another kind does not import torch.
    from pythae_bf import nn

    return [
        nn.MLPNetwork,
        nn.ConvNetwork,
        nn.GCVAENetwork,
        nn.ResNetNetwork,
        nn.AdditiveNetwork,
        nn.StagedNetwork,
    ]
