"""The run: its loop, its events and its guesses, behind the Driver and Repairer protocols."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
