"""The weighted Kaplan-Meier estimate against R's own functions, composed: `coxph`, `basehaz` and weighted `survfit`."""

from typing import Any

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Method, Settings
from parity.methods._censoring import EXTRAS, survival_tables
from parity.methods._curves import read_curve
from parity.quantities import Quantity, Table
from parity.tolerances import FIT
from tausurv.sensitivity.ipcw_kaplan_meier import IpcwKaplanMeier


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    weights = Table((), {"largest": Quantity(FIT, basis="derived")}, show=True)
    return survival_tables("Survival", settings, "derived", FIT) | {"weights": weights}


def read(fit: IpcwKaplanMeier, settings: Settings) -> dict[str, Any]:
    return read_curve(fit, settings) | {"weights": {"largest": fit.largest_weight}}


METHOD = Method(ts.ipcw_kaplan_meier, "Kaplan-Meier weighted for censoring", declare, read, EXTRAS)
