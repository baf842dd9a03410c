"""The ranking of a page's controls, and the repairers who choose from it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
