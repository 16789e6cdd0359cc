"""Sorts a plan's analyses into studies: those of one response, in one set of rows, belong side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from parity.analysis import Analysis
from parity.conventions import defaults_of
from parity.method import method_named
from tausurv import InputError
from tausurv.data.frame import ModelFrame, model_frame
from tausurv.data.syntax import Name, deparse, names
from tausurv.data.terms import Terms, expand

MODELS = ("cox", "aft", "aalen_additive")
GROUPED = ("kaplan_meier", "nelson_aalen", "logrank", "rmst", "sensitivity_envelope", "aalen_johansen", "gray_test")
"""The methods whose right side is groups."""
COMPETING = ("aalen_johansen", "gray_test", "fine_gray", "cause_specific_cox")
_STUDIED = (*MODELS, *GROUPED, *COMPETING, "standardize")
_SAMPLING = ("weights", "cluster", "id")
_BRIEF: dict[str, dict[str, Any]] = {"cox": {"diagnostics": False}, "aft": {"residuals": False, "anova": False}}
"""A comparison shows no residuals, so R need not check any."""


class NothingToCompareError(Exception):
    """A study has nothing for one section of the report. The message says why, and the other sections go on."""


@dataclass(frozen=True)
class Study:
    analyses: list[Analysis]
    conventions: str

    @property
    def response(self) -> str:
        return deparse(self.analyses[0].tree.response)

    @property
    def competing(self) -> bool:
        return self.analyses[0].method in COMPETING

    @property
    def data(self) -> pd.DataFrame:
        return self.analyses[0].data

    @property
    def sampling(self) -> dict[str, str]:
        """The columns of the weights, clusters and subjects, as far as any analysis names them."""
        found = {key: each.options[key] for each in self.analyses[::-1] for key in _SAMPLING if key in each.options}
        for terms in map(terms_of_analysis, self.analyses):
            for label in terms.special("cluster"):
                found.setdefault("cluster", names(terms.variables[label])[0])
        return found

    def derived(self, label: str, method: str, predictors: str, options: Mapping[str, Any] = {}) -> Analysis:
        """Another analysis of these rows, with the options that the plan gives that method."""
        first, declared = self.analyses[0], method_named(method)
        if "weights" in self.sampling and "weights" not in declared.defaults:
            raise InputError(f"The plan's rows have weights, which {method} does not take.")
        sampling = {key: name for key, name in self.sampling.items() if key in declared.defaults}
        if "cluster(" in predictors:
            sampling.pop("cluster", None)
        own = next((each.options for each in self.analyses if each.method == method), None)
        chosen = defaults_of(self.conventions, declared, options) if own is None else dict(own)
        chosen = {key: value for key, value in chosen.items() if key not in ("strata", "offset", "cluster")}
        chosen |= sampling | {"conf_level": self.conf_level} | _BRIEF.get(method, {}) | dict(options)
        # An option at its default is left out, so that an analysis which the plan already has is seen to be the same.
        chosen = {key: value for key, value in chosen.items() if value != declared.defaults.get(key, value)}
        formula = f"{self.response} ~ {predictors}"
        return replace(first, id=f"{first.id}: {label}", method=method, formula=formula, options=chosen)

    @property
    def conf_level(self) -> float:
        return next((each.options["conf_level"] for each in self.analyses if "conf_level" in each.options), 0.95)


def studies(analyses: Sequence[Analysis], conventions: str) -> list[Study]:
    found: dict[tuple[Any, ...], list[Analysis]] = {}
    for each in analyses:
        if each.method in _STUDIED and each.expect != "refusal" and not each.names_subjects:
            rows = (each.source.name, each.where, each.options.get("weights"))
            found.setdefault((*rows, each.tree.response, each.method in COMPETING), []).append(each)
    return [Study(each, conventions) for each in found.values()]


def family_of(model: Analysis) -> str:
    return model.options.get("dist", "weibull") if model.method == "aft" else model.method


def terms_of_analysis(analysis: Analysis) -> Terms:
    return expand(analysis.tree, tuple(map(str, analysis.data.columns)))


def right_side(analysis: Analysis) -> str:
    """With a dot spelled out, so that a column which is added later does not become a term."""
    if "." not in names(analysis.tree.predictors):
        return deparse(analysis.tree.predictors)
    terms = terms_of_analysis(analysis)
    return " + ".join([*(":".join(term) for term in terms.terms), *["0"] * (not terms.intercept)]) or "1"


def whole_right_side(analysis: Analysis) -> str:
    """With the strata and the offset that came as options."""
    given = [
        f"{key}({deparse(Name(analysis.options[key]))})" for key in ("strata", "offset") if key in analysis.options
    ]
    return " + ".join([right_side(analysis), *given])


def frame_of(analysis: Analysis) -> ModelFrame:
    """The complete rows, as the estimator reads them."""
    extras = {key: analysis.options.get(key) for key in (*_SAMPLING, "strata", "offset")}
    specials, competing = ("strata", "cluster", "offset"), analysis.method in COMPETING
    return model_frame(
        analysis.formula, analysis.data, specials=specials, competing=competing, intervals=True, **extras
    )
