"""What the methods of curves share."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from parity.method import Settings
from parity.methods._common import ROWS, rows
from parity.quantities import Quantity, Table
from parity.tolerances import CLOSED_FORM, EXACT
from tausurv.curves.curve import Curve, SurvivalCurve


def curve_tables(title: str, settings: Settings, values: Mapping[str, Quantity], *keys: str) -> dict[str, Table]:
    """The whole curve, and the curve at `times` if they are given. Sums of weights are not exact, but counts are."""
    count = Quantity(CLOSED_FORM if settings.get("weights") else EXACT)
    quantities = dict.fromkeys(("n_risk", "n_event", "n_censor"), count) | dict(values)
    tables = {"curve": Table(("group", *keys, "time"), quantities, curve=title), "rows": ROWS}
    if settings["times"] is not None:
        tables["at"] = Table(("group", *keys, "time"), quantities, show=True)
    if "probs" in settings:
        limits = dict.fromkeys(("estimate", "lower", "upper"), Quantity(CLOSED_FORM))
        tables["quantile"] = Table(("group", "prob"), limits, show=True)
    return tables


def read_curve(fit: Curve, settings: Settings) -> dict[str, Any]:
    tables = {"curve": fit.table}
    if settings["times"] is not None:
        tables["at"] = fit.at(settings["times"]).drop_duplicates()
        tables["at"] = tables["at"].sort_values([key for key in ("group", "cause", "time") if key in tables["at"]])
    if isinstance(fit, SurvivalCurve):
        tables["quantile"] = fit.quantile(settings["probs"])
    return {name: grouped(table) for name, table in tables.items()} | {"rows": rows(fit)}


def grouped(table: pd.DataFrame) -> pd.DataFrame:
    """With the group "" where there are no groups, as R's `groups_of` has it."""
    return table if "group" in table else table.assign(group="")
