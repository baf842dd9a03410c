"""A versioned store of browser programs, with their repair history.

The names in `__init__.pyi` are the public API, and every package below this one is private. They
load on first use, so that reading an archive never pays for a browser.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
