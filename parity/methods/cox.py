"""The Cox model against `coxph`."""

from typing import Any

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Method, Settings
from parity.methods._regression import read_regression, regression_tables
from parity.quantities import Quantity, Table, one
from parity.tolerances import FIT
from tausurv.models.cox import Cox


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    fit = dict.fromkeys(("loglik", "loglik_null", "aic"), Quantity(FIT, one)) | {
        "df": Quantity(),
        "n_events": Quantity(),
    }
    return regression_tables("hazard_ratio", FIT) | {"fit": Table((), fit)}


def read(fit: Cox, settings: Settings) -> dict[str, Any]:
    summary = {name: getattr(fit, name) for name in ("loglik", "loglik_null", "aic", "df", "n_events")}
    return read_regression(fit) | {"fit": summary}


METHOD = Method(ts.cox, "Cox model", declare, read)
