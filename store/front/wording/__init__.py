"""Runs and changes in words, the same at the terminal, in reports and on the pages."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
