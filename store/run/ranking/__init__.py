"""Who may propose a repair: the built-in repairer, a person, a model."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
