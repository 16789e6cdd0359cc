"""Survival analysis that follows R's conventions. Each estimator is a function that returns an immutable result."""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)  # the names are in __init__.pyi
