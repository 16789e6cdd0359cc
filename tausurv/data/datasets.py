"""Example data sets, which are also those of the built-in suite."""

import functools
import tomllib
from pathlib import Path

import pandas as pd

from tausurv.core.errors import InputError, suggestion
from tausurv.data.files import read_data

_PACKAGE = Path(__file__).parents[1]
FIXTURES = _PACKAGE / "fixtures" if (_PACKAGE / "fixtures").is_dir() else _PACKAGE.parent / "fixtures"
"""Inside the package in a wheel, and beside it in a checkout."""


def names() -> list[str]:
    """The names that `load` takes."""
    return sorted(_sources())


def load(name: str) -> pd.DataFrame:
    """An example data set, such as "lung" or "pbc"."""
    return read_data(path(name))


def path(name: str) -> Path:
    """The data set's file."""
    if name not in names():
        raise InputError(f"There is no data set {name!r}. {suggestion(str(name), names())}")
    return FIXTURES / "data" / f"{name}.csv"


def source(name: str) -> str:
    """What the data set is, and where it comes from."""
    return _sources()[path(name).stem]


@functools.cache
def _sources() -> dict[str, str]:
    return tomllib.loads((FIXTURES / "data" / "sources.toml").read_text(encoding="utf-8"))
