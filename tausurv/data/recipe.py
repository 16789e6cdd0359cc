"""How a fit read its data, kept so that new data is read the same way."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.errors import InputError, listing
from tausurv.data import columns
from tausurv.data.columns import Column, Factor, Numeric, Table
from tausurv.data.design import Design
from tausurv.data.evaluate import Evaluator
from tausurv.data.frame import MATRIX, ModelFrame, complete_rows, read_covariates, read_response, read_variables
from tausurv.data.surv import Outcome, Surv
from tausurv.data.syntax import Node
from tausurv.data.terms import Terms

_SCORING = ("weights", "cluster", "id")


@dataclass(frozen=True, eq=False)
class Rows:
    """Complete rows to predict for or to score, in the data's order. Only scoring has the last three."""

    x: Floats
    """The model matrix, neither centred nor with an intercept."""
    offset: Floats | None
    strata: Factor | None
    """Under the fit's levels, so some may have no row."""
    position: Ints
    """Where each row stands in the user's data."""
    n_given: int
    outcome: Outcome | None = None
    weights: Floats | None = None
    clusters: Ints | None = None

    @property
    def n(self) -> int:
        return len(self.x)


@dataclass(frozen=True, eq=False)
class Recipe:
    response: Node | None
    terms: Terms
    learned: dict[Node, Any]
    design: Design
    strata: tuple[str, ...] | None
    keywords: dict[str, str | None]
    """The column behind each of `weights=` and its kind, or None where it was an array."""
    competing: bool

    @classmethod
    def of(cls, frame: ModelFrame, design: Design, *, competing: bool = False) -> Recipe:
        strata = frame.strata.levels if frame.strata else None
        return cls(frame.response, frame.terms, frame.learned, design, strata, frame.keywords, competing)

    def read(self, newdata: Any, *, response: bool = False) -> Rows:
        """New data in the fit's spelling. To score a fit made from arrays, it is the pair `(Surv, X)`."""
        surv = None
        if isinstance(newdata, tuple) and len(newdata) == 2 and isinstance(newdata[0], Surv):
            surv, newdata = newdata
        terms = self.terms if response else self.terms.without("cluster")
        table = Table(newdata if self.response is not None or columns.is_table(newdata) else {})
        if self.response is None:
            variables = self._covariates(newdata, table)
        else:
            evaluator = Evaluator(table, dict(self.learned))
            variables = read_variables(terms, evaluator)
            surv = read_response(self.response, evaluator) if response and surv is None else surv
        if response and surv is None:
            raise InputError("The fit was made from arrays, so give the data to score as newdata=(Surv(...), X).")
        given = {}
        for key, name in self.keywords.items():
            if key not in _SCORING and name is None:
                raise InputError(
                    f"The fit got {key} as an array, so new data cannot supply it. Fit with a column name."
                )
            if name is not None and (response or key not in _SCORING):
                given[key] = table[name]
        n = len(next(iter(variables.values())).values) if variables else len(surv) if surv else table.n
        if surv and response and len(surv) != n:
            raise InputError(f"The new covariates have {n:,} rows, but the new response has {len(surv):,}.")
        outcome = surv.outcome(competing=self.competing) if surv and response else None
        complete = complete_rows(variables | given, n, surv.missing() if surv and response else ())
        blank = Outcome(None, np.zeros(n), np.zeros(n, np.int8), (), "")
        frame = ModelFrame(outcome or blank, self.response, terms, variables, given, {}, {}, None).take(complete)
        x = self.design.matrix(frame.variables, frame.n)
        rows = (x, frame.offset, self._strata(frame.strata), frame.position, n)
        return Rows(*rows, frame.outcome, frame.weights, frame.units) if response else Rows(*rows)

    def _covariates(self, newdata: Any, table: Table) -> dict[str, Column]:
        wanted = list(self.terms.variables)
        if MATRIX not in wanted and (table.names or not wanted):
            return {name: table[name] for name in wanted}
        found = list(read_covariates(np.asarray(newdata) if table.names else newdata)[1].values())
        width = sum(len(each.suffixes) if isinstance(each, Numeric) else 1 for each in found)
        if width != (needed := len(self.design.names) if MATRIX in wanted else len(wanted)):
            raise InputError(f"The fit has {needed} covariates, but the new data has {width} columns.")
        if MATRIX in wanted and len(found) > 1:
            raise InputError("The fit was made from a numeric matrix, so the new data must be one too.")
        if isinstance(matrix := found[0], Numeric) and matrix.values.ndim == 2 and MATRIX not in wanted:
            found = [Numeric(values) for values in matrix.values.T]
        return dict(zip(wanted, found, strict=True))

    def _strata(self, strata: Factor | None) -> Factor | None:
        if strata is None or self.strata is None:
            return None
        if strata.levels == self.strata:
            return strata
        if unseen := set(strata.levels).difference(self.strata):
            raise InputError(f"The new data has strata that the fit did not see: {listing(sorted(unseen))}.")
        return strata.with_levels(self.strata)
