"""The table of scores and its paired differences, for `models` fitted to one formula."""

from dataclasses import replace
from typing import Any

import numpy as np

import tausurv as ts
from parity.analysis import Analysis
from parity.method import Call, Method, Settings
from parity.methods._common import ROWS, rows
from parity.methods._scored import MODEL_EXTRAS, UNFITTED, cancelling, model_call, score_keywords
from parity.quantities import Columns, Quantity, Table, one
from parity.tolerances import FIT
from tausurv.core import options
from tausurv.metrics.compare_models import ModelComparison

MODELS = ("cox", "exponential", "weibull", "lognormal", "loglogistic")
EXTRAS = {key: MODEL_EXTRAS[key] for key in ("ties", "holdout", "weights", "cluster")} | {"models": ("cox", "weibull")}


def call(analysis: Analysis) -> Call:
    models = analysis.options.get("models", EXTRAS["models"])
    if not isinstance(models, list | tuple) or len({options.choice("models", m, MODELS) for m in models}) < len(models):
        raise ts.InputError(f"models must be a list of different names, not {models!r}.")
    fits = [
        model_call(replace(analysis, options={**analysis.options, "dist": model}), "cox" if model == "cox" else "aft")
        for model in models
    ]
    return Call(ts.compare_models, tuple(fits), score_keywords(analysis, "times", "horizon", "conf_level"))


def _resolved(table: Columns) -> Any:
    """A difference is judged against its standard error, but no more finely than 1e-13 of the scores that cancel."""
    return np.fmax(table["std_err"], 1e-13 / FIT * table["size"])


def _magnified(table: Columns) -> Any:
    """How much further than that a ratio to the standard error may be off."""
    return _resolved(table) / table["std_err"]


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    value, defined = Quantity(FIT, basis="derived"), Quantity(FIT, basis="definition")
    models = {"df": Quantity(basis="derived"), "r_e": Quantity(FIT, one, "derived")} | dict.fromkeys(
        ("brier", "mae", "rmse"), defined
    )
    models |= dict.fromkeys(("aic", "partial_aic"), value)
    models |= dict.fromkeys(("harrell_c", "uno_c"), Quantity(FIT, cancelling, "derived"))
    differences = dict.fromkeys(("estimate", "std_err", "lower", "upper"), Quantity(FIT, _resolved, "definition"))
    differences |= {"statistic": Quantity(FIT, _magnified, "definition"), "size": Quantity(FIT, one, "definition")}
    differences["p_value"] = Quantity(FIT, lambda table: table["p_value"] * _magnified(table), "definition", True)
    return {
        "models": Table(("model",), models, show=True),
        "differences": Table(("model", "score"), differences),
        "rows": ROWS,
    }


def read(result: ModelComparison, settings: Settings) -> dict[str, Any]:
    first, differences = result.table.iloc[0], result.differences
    differences["size"] = [abs(first[score]) for score in differences["score"]]
    return {"models": result.table, "differences": differences, "rows": rows(result)}


METHOD = Method(ts.compare_models, "Model comparison", declare, read, EXTRAS, call, UNFITTED)
