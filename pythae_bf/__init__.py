"""Find the hidden factors in a table or a set of images, on top of Pythae."""

from importlib.metadata import version

import lazy_loader

# Names load on first use, so that importing the package does not import torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = version("pythae-bf")
