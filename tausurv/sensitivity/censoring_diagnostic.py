"""How much censoring there is, when it happens, and to whom."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from tausurv import plots
from tausurv.core import options
from tausurv.core.errors import InputError
from tausurv.core.result import Result
from tausurv.curves.curve import QUARTILES
from tausurv.curves.intervals import Interval
from tausurv.curves.kaplan_meier import KaplanMeier, product_limit, survival_curve
from tausurv.curves.life_table import LifeTable
from tausurv.data.surv import Surv
from tausurv.models.cox import Cox
from tausurv.risksets import count
from tausurv.sensitivity.censoring import censoring_model, reverse, right_censored


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CensoringDiagnostic(Result):
    curve: KaplanMeier
    """The probability of being uncensored, for each stratum. Its `n_event` counts censorings."""
    model: Cox
    """The Cox model of censoring."""

    @property
    def table(self) -> pd.DataFrame:
        """The model's coefficients. A hazard ratio above 1 means earlier censoring."""
        return self.model.table

    def follow_up(self, probs: Any = QUARTILES) -> pd.DataFrame:
        """Quantiles of the time for which subjects would be followed if they had no event."""
        return self.curve.quantile(probs)

    def plot(self, ax: plots.Axes | None = None, **look: Any) -> plots.Axes:
        """The censoring curve. `look` goes to `plots.curves`, and `.model.plot()` shows the covariates' effects."""
        return self.curve.plot(
            ax, kind="survival", **plots.defaults(look, ylabel="Probability of being uncensored", marks=False)
        )

    def _heading(self) -> str:
        return "Cox model of censoring"

    def _summary(self) -> pd.DataFrame:
        return self.table[["term", "hazard_ratio", "hazard_ratio_lower", "hazard_ratio_upper", "p_value"]]

    def _footer(self) -> tuple[str, ...]:
        test = self.model.tests.iloc[0]
        lines = [f"Likelihood-ratio test: {test['statistic']:.5g} on {test['df']} df, p = {test['p_value']:.3g}."]
        medians = [
            f"Median follow-up{' in ' + row['group'] if 'group' in row else ''}: {row['estimate']:.5g}."
            for row in self.follow_up(0.5).head(20).to_dict("records")
        ]
        censored = f"{self.model.n_events:,} rows ({self.model.n_events / self.n:.1%}) are censored."
        return (*lines * bool(test["df"]), censored, *medians)


def censoring_diagnostic(
    response: str | Surv,
    data: Any = None,
    *,
    strata: Any = None,
    ties: str = "efron",
    conf_type: str = "log",
    conf_level: float = 0.95,
) -> CensoringDiagnostic:
    """The censoring curve, the follow-up time, and a Cox model of censoring on the covariates.

    The curve is Kaplan-Meier's with the status reversed, one for each stratum. A covariate that predicts both censoring
    and the event makes censoring dependent; `ipcw_kaplan_meier` corrects for it.

    Schemper and Smith, Controlled Clinical Trials 17 (1996). R: `survfit` and `coxph` with the status reversed.
    """
    interval, ties = Interval(conf_type, conf_level), options.choice("ties", ties, ("efron", "breslow"))
    frame = right_censored(response, data, strata)
    if frame.outcome.status.all():
        raise InputError(f"No row is censored, so there is no censoring to study. {frame.outcome.note}")
    model = censoring_model(frame, ties, conf_level)
    sets = model.likelihood.sets
    table = LifeTable(reverse(frame), frame.strata.levels if frame.strata else None, sets, count(sets))
    return CensoringDiagnostic(
        **frame.about(*model.notes[1:]),
        assumptions=(
            "Only dependence through the covariates can show here. Data cannot rule out any other.",
            *model.assumptions,
        ),
        curve=survival_curve(table, *product_limit(table.counts), None, interval),
        model=model,
    )
