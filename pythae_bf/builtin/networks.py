"""The built-in networks, and the descriptions of images."""

from pythae_bf.api import Description, Network, hookimpl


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


@hookimpl
def register_descriptions() -> list[type[Description]]:
    from pythae_bf.nn.descriptions import colours, gradients, layout, outline, pretrained

    return [
        gradients.Gradients,
        layout.Layout,
        colours.Colours,
        outline.Outline,
        pretrained.Pretrained,
    ]
