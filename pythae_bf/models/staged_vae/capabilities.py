"""What the staged VAE tells a study of itself."""

from pythae_bf.api import Capabilities


class StagedCapabilities(Capabilities):
    # The curve ends with the decoder's whole descent, when the factors have long been fixed.
    loss_levels_off = False
    pins_axes = True
    no_factors = (
        "Nothing in these images stands out from their noise, so no latent is in use. If you "
        "expect factors, use more images, or set model.lowest_beta to 0.1 or less."
    )
