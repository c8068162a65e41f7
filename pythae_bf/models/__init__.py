"""Our Pythae models, and the parts from which to write another."""

import lazy_loader

# Names load on first use, since the default models are written against these very names.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
