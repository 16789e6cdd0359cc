"""R_E against `concordance`, against its definition written out in R, and against the authors' code."""

from dataclasses import replace
from typing import Any

import numpy as np

import tausurv as ts
from parity.analysis import Analysis
from parity.authors.recorded import PROVENANCE, recorded_tables
from parity.comparator import compare_table
from parity.known import Known
from parity.method import Call, Method, Settings, call_with_formula
from parity.methods._common import ROWS, rows
from parity.methods._scored import MODEL_EXTRAS, UNFITTED, SeesAnalysis, check_options, fit_tolerance, score_call
from parity.quantities import Output, Quantity, Scale, Table, one
from parity.tolerances import CLOSED_FORM, FIT
from reports.evidence import Basis, KnownDifference
from tausurv.metrics.explained import ExplainedVariation

_OPTIONS = ("censoring", "convention", "variance", "bandwidth", "transitions", "conf_level")
_BAND = ("n_event", "estimate", "std_err", "lower", "upper")
_SUMMARIES = ("estimate", "std_err", "std_err_observed", "generalized_c", "re_fix", "re_imp", "n_imputed")
_AUTHORS_NAMES = dict(zip(("Re", "se", "sen0", "C", "Re.fix", "Re.imp", "nd"), _SUMMARIES, strict=True))
_NAMES = _AUTHORS_NAMES | {"se_observed": "std_err_observed"}
_BASES: dict[str, Basis] = {"recorded_definition": "definition", "recorded_original": "published"}


def call(analysis: Analysis) -> Call:
    options = analysis.options
    if not isinstance(options.get("censoring", ""), str):
        raise ts.InputError("R works out its own weights, so censoring must be one of the named choices.")
    if check_options(analysis, "risk"):
        return call_with_formula(ts.explained_variation, analysis)
    if given := options.keys() & {"istate", "newdata"}:
        raise ts.InputError(f"{min(given)} cannot be given with a model. Use strata() with transitions, or holdout.")
    return score_call(ts.explained_variation, analysis, *_OPTIONS)


def _outside(analysis: Analysis, settings: Settings) -> dict[str, list[str]]:
    """The columns of each table that comes from the authors' code, or from a recording."""
    if not hasattr(analysis, "authors_code"):
        return {name: list(table) for name, table in recorded_tables(analysis).items()}
    if settings["model"] == "aalen_additive":
        return {"authors": ["Re", "C"]}
    names = list(_AUTHORS_NAMES)
    return {"authors": names if settings["model"] == "cox" else names[:4], "authors_summary": ["times", "Rti", "dRti"]}


def _is_a_concordance(analysis: Analysis, settings: Settings) -> bool:
    """Whether R_E is 2C − 1 for a weighting that `concordance` has. The R script asks the same."""
    transitions = settings["transitions"] or settings["istate"]
    censoring = settings["censoring"] or ("none" if transitions else "kaplan_meier")
    weighting = censoring == "none" or (censoring == "kaplan_meier" and not analysis.delayed)
    return weighting and settings["convention"] == "definition" and settings["model"] != "aalen_additive"


def declare(analysis: Analysis, settings: Settings) -> dict[str, Table]:
    tolerance = CLOSED_FORM if settings["risk"] else fit_tolerance(settings)

    def scale(name: str) -> Scale:
        """A variance is a difference of terms near 1. As it cancels, its root magnifies their rounding error."""
        if name not in ("std_err", "std_err_observed", "lower", "upper"):
            return one
        root = "std_err_observed" if name == "std_err_observed" else "std_err"
        return lambda table: np.fmax(1, 4e-15 / tolerance / np.fmax(table.get(root, 1), 3e-8))

    def values(names: Any, basis: Basis = "definition") -> dict[str, Quantity]:
        # R_E and its error are on a scale of 1, and R_E can cancel to 0.
        return {name: Quantity(0 if name in ("nd", "n_imputed") else tolerance, scale(name), basis) for name in names}

    tables = {
        "measure": Table((), values((*_SUMMARIES, "lower", "upper"))),
        "strata": Table(("stratum",), values((*_BAND, "generalized_c")), show=True),
        "rows": ROWS,
    }
    if _is_a_concordance(analysis, settings):
        tables["concordance"] = Table(("stratum",), values(("estimate", "jackknife"), "derived"), show=True)
    if not (outside := _outside(analysis, settings)):
        tables["cumulative"] = Table(("transition", "time"), values(_BAND), curve="Cumulative explained variation")
        tables["local"] = Table(("transition", "time"), values(_BAND))
    for name, columns in outside.items():
        keys = ("times",) if "times" in columns else ()
        tables[name] = Table(keys, values((c for c in columns if c not in keys), _BASES.get(name, "authors")))
    return tables


def read(result: ExplainedVariation, settings: Settings) -> dict[str, Any]:
    analysis = settings["analysis"]
    measure = {name: getattr(result, name) for name in _SUMMARIES} | dict(zip(_BAND[3:], result.conf_int, strict=True))
    strata = result.by_stratum().rename(columns={"transition": "stratum"})
    tables = {"measure": measure, "strata": strata, "rows": rows(result)}
    if _is_a_concordance(analysis, settings):
        tables["concordance"] = strata[["stratum", "estimate"]].assign(jackknife=result.stratum_jackknife)
    cumulative, local = (
        t if result.transitions else t.assign(transition="") for t in (result.cumulative(), result.local())
    )
    if not (outside := _outside(analysis, settings)):
        tables |= {"cumulative": cumulative, "local": local}
    known = {name: measure[ours] for name, ours in _NAMES.items()}
    known |= {"times": cumulative["time"], "Rti": cumulative["estimate"], "dRti": local["estimate"]}
    return tables | {name: {column: known[column] for column in columns} for name, columns in outside.items()}


def _follows_definition(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    """Whether our values are those of the formulas, as the R script works them out."""
    table = METHOD.tables(analysis)["measure"]
    results = compare_table("measure", table, ours.tables["measure"], theirs.tables["measure"])
    return all(result.verdict == "pass" for result in results)


def _has_another_hazard(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    settings = METHOD.settings(analysis)
    proportional = settings["model"] == "aft" and settings["dist"] in ("weibull", "exponential")
    return proportional and _follows_definition(analysis, ours, theirs)


def _miscounts_entries(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    """Only the weights may differ. They cancel at the first event time, so both sides must agree there."""
    if not analysis.delayed or "censoring" in analysis.options:
        return False
    first = [[t["Rti"][0] for name, t in side.tables.items() if name.endswith("summary")] for side in (ours, theirs)]
    return np.allclose(first[0], first[1], 0, FIT, equal_nan=True) and _follows_definition(analysis, ours, theirs)


def _in_both(*quantities: str) -> tuple[str, ...]:
    return tuple(f"{source}{name}" for source in ("authors", "recorded_authors") for name in quantities)


WEIBULL_VARIANCE = Known(
    KnownDifference(
        id="authors-weibull-variance",
        title="The authors' code gives Weibull and exponential fits the wrong standard error",
        condition="se and sen0 of the authors' code, for a Weibull or exponential fit.",
        cause="The variance sums over the model's increments of cumulative hazard. For these two families the code "
        "uses a quantity that is not the fitted model's hazard. The estimate is not affected.",
        proof="In simulated samples without ties, R_E had a standard deviation of 0.043. The formula gave 0.046, and "
        "the code 0.85. On the lung data the code gives 1.12, for a measure between −1 and 1. Here the R script "
        "evaluates the formula on R's own fit, as measure.std_err, and tausurv matches that.",
    ),
    _in_both(".se", ".sen0"),
    _has_another_hazard,
)
MISCOUNTED_ENTRIES = Known(
    KnownDifference(
        id="authors-start-stop-weights",
        title="The authors' code miscounts entries in its default weights",
        condition="The authors' values that depend on G, for (start, stop] rows with the code's default weights.",
        cause="The code miscounts the rows that enter, so its chance of being observed is wrong. tausurv uses "
        "n(t) / (n S(t−)), which does not change when rows are split.",
        proof="On the Stanford heart data the code has G = 0.495 at the second event time, before anyone is censored. "
        'Given the right weights it agrees with tausurv in every value: set censoring = "kaplan_meier", as the '
        "suite's case re-heart-cox-given-weights-authors does.",
    ),
    _in_both(".Re", ".se", ".sen0", ".C", ".Re.imp", "_summary.Rti", "_summary.dRti"),
    _miscounts_entries,
)


class _Method(SeesAnalysis):
    def run(self, analysis: Analysis) -> Output:
        """A case that is checked against recorded values says where they come from."""
        output, sources = super().run(analysis), recorded_tables(analysis)
        return replace(output, remarks=(*output.remarks, *(PROVENANCE[name] for name in sources if name in PROVENANCE)))


METHOD: Method = _Method(
    ts.explained_variation,
    "Explained variation",
    declare,
    read,
    MODEL_EXTRAS | {"recorded": None},
    call,
    (WEIBULL_VARIANCE, MISCOUNTED_ENTRIES, *UNFITTED),
)
