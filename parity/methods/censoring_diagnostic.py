"""The censoring diagnostic against `survfit` and `coxph`, with the status reversed."""

from typing import Any

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Method, Settings
from parity.methods._censoring import EXTRAS, survival_tables
from parity.methods._cox import fit_tables, no_maximum, read_fit
from parity.methods._curves import grouped, read_curve
from parity.methods._refusals import NO_INFORMATION
from parity.methods._regression import DEGENERATE
from parity.quantities import Table
from tausurv.sensitivity.censoring_diagnostic import CensoringDiagnostic


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    return survival_tables("Probability of being uncensored", settings, "r") | fit_tables()


def read(fit: CensoringDiagnostic, settings: Settings) -> dict[str, Any]:
    return (
        read_curve(fit.curve, settings) | read_fit(fit.model) | {"quantile": grouped(fit.follow_up(settings["probs"]))}
    )


KNOWN = (NO_INFORMATION, DEGENERATE, no_maximum(fit_tables()))
METHOD = Method(ts.censoring_diagnostic, "Censoring diagnostic", declare, read, EXTRAS, known=KNOWN)
