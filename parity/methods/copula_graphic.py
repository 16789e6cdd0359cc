"""The copula-graphic estimator against its definition. At τ = 0 it is checked against `survfit`."""

from typing import Any

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Method, Settings
from parity.methods._censoring import DEFINED, EXTRAS, survival_tables
from parity.methods._curves import read_curve
from parity.quantities import Table
from tausurv.sensitivity.copula_graphic import CopulaGraphic


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    tables = survival_tables("Survival", settings, "r" if settings["kendall_tau"] == 0 else "definition")
    return tables | {"copula": Table((), {"theta": DEFINED}, show=True)}


def read(fit: CopulaGraphic, settings: Settings) -> dict[str, Any]:
    return read_curve(fit, settings) | {"copula": {"theta": fit.theta}}


METHOD = Method(ts.copula_graphic, "Copula-graphic estimator", declare, read, EXTRAS)
