"""Standardized survival against the mean of R's predicted curves. The bootstrap is random, so it is not compared."""

from typing import Any

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Call, Method, Settings, call_with_formula
from parity.methods._common import ROWS, rows
from parity.methods._scored import UNFITTED, basis_of, check_options, fit_tolerance
from parity.quantities import Quantity, Table, column, one
from reports.evidence import Basis
from tausurv.models.standardize import Standardized


def call(analysis: Analysis) -> Call:
    check_options(analysis)
    plain = call_with_formula(ts.standardize, analysis)
    return Call(plain.function, plain.arguments, {"treatment": None, **plain.keywords, "n_boot": 0})


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    fit = fit_tolerance(settings)
    basis: Basis = "definition" if basis_of(analysis, settings) == "definition" else "derived"
    return {
        "survival": Table(("group", "time"), {"estimate": Quantity(fit, basis=basis)}, show=True),
        "contrasts": Table(("group", "time"), {"estimate": Quantity(fit, one, basis)}, show=True),
        "rmst": Table(("group", "tau"), {"estimate": Quantity(fit, basis=basis)}, show=True),
        "rmst_contrasts": Table(("group", "tau"), {"estimate": Quantity(fit, column("tau"), basis)}, show=True),
        "rows": ROWS,
    }


def read(result: Standardized, settings: Settings) -> dict[str, Any]:
    tables = {"survival": result.table} | {key: getattr(result, key) for key in ("contrasts", "rmst", "rmst_contrasts")}
    points = {name: table.drop(columns=["std_err", "lower", "upper"]) for name, table in tables.items()}
    return points | {"rows": rows(result)}


METHOD = Method(ts.standardize, "Standardized survival", declare, read, call=call, known=UNFITTED)
