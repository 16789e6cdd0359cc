"""Standardized survival against the mean of R's predicted curves. The bootstrap is random, so it is not compared."""

from typing import Any

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Call, Method, Settings, call_with_formula
from parity.methods._common import ROWS, rows
from parity.methods._scored import check_options
from parity.quantities import Quantity, Table, column, one
from parity.tolerances import FIT
from tausurv.models.standardize import Standardized


def call(analysis: Analysis) -> Call:
    check_options(analysis)
    plain = call_with_formula(ts.standardize, analysis)
    return Call(plain.function, plain.arguments, {"treatment": None, **plain.keywords, "n_boot": 0})


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    return {
        "survival": Table(("group", "time"), {"estimate": Quantity(FIT, basis="derived")}, show=True),
        "contrasts": Table(("group", "time"), {"estimate": Quantity(FIT, one, "derived")}, show=True),
        "rmst": Table(("group", "tau"), {"estimate": Quantity(FIT, basis="derived")}, show=True),
        "rmst_contrasts": Table(("group", "tau"), {"estimate": Quantity(FIT, column("tau"), "derived")}, show=True),
        "rows": ROWS,
    }


def read(result: Standardized, settings: Settings) -> dict[str, Any]:
    tables = {"survival": result.table} | {key: getattr(result, key) for key in ("contrasts", "rmst", "rmst_contrasts")}
    points = {name: table.drop(columns=["std_err", "lower", "upper"]) for name, table in tables.items()}
    return points | {"rows": rows(result)}


METHOD = Method(ts.standardize, "Standardized survival", declare, read, call=call)
