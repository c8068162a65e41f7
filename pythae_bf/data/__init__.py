"""Reading data as people have it, and turning it into rows that a model takes."""

import lazy_loader

# Names load on first use, so that a config can be checked without importing pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
