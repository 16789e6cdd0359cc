"""Runs an analysis through tausurv and through a reference, and compares the two."""

import lazy_loader

# The names are in __init__.pyi. Each is imported on first use, so that `tausurv --help` does not wait for pandas.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
