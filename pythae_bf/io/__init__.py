"""From a file or an object to a `Table`. The names here are those that a `Reader` builds on."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
