"""Survival analysis that follows R's conventions. Each estimator is a function that returns an immutable result."""

import importlib
from pathlib import Path
from typing import Any

from tausurv.core.errors import FitWarning, InputError
from tausurv.data import datasets
from tausurv.data.files import read_data
from tausurv.data.surv import Surv

__version__ = "0.1.0"

# An estimator is the function that has the name of its module.
_ESTIMATORS = {
    path.stem: f"tausurv.{room}.{path.stem}"
    for room in ("curves", "models", "metrics", "sensitivity")
    for path in sorted((Path(__file__).parent / room).glob("*.py"))
    if f"\ndef {path.stem}(" in path.read_text(encoding="utf-8") and path.stem not in ("life_table", "sandwich")
}

__all__ = ["FitWarning", "InputError", "Surv", "datasets", "read_data", *_ESTIMATORS]


def __getattr__(name: str) -> Any:
    if name not in _ESTIMATORS:
        raise AttributeError(f"module 'tausurv' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(_ESTIMATORS[name]), name)
    return globals()[name]
