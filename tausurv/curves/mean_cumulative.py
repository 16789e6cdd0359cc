"""The mean number of recurrent events per subject."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tausurv.core import options
from tausurv.core.arrays import Floats
from tausurv.core.errors import InputError
from tausurv.curves.curve import Curve
from tausurv.curves.intervals import Interval
from tausurv.curves.jackknife import running_variance
from tausurv.curves.life_table import life_table, overlapping
from tausurv.curves.nelson_aalen import hazard_steps
from tausurv.data.frame import model_frame
from tausurv.data.surv import Surv


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MeanCumulative(Curve):
    title = "Mean cumulative number of events"

    def _limits(self, estimate: Floats, std_err: Floats) -> tuple[Floats, Floats]:
        return self.interval.count_limits(estimate, std_err)


def mean_cumulative(
    response: str | Surv,
    data: Any = None,
    *,
    id: Any = None,
    weights: Any = None,
    cluster: Any = None,
    conf_type: str = "log",
    conf_level: float = 0.95,
) -> MeanCumulative:
    """The expected number of events per subject by time t, μ(t) = Σ dⱼ/nⱼ, for each group.

    Each subject, named by `id`, has a (start, stop] row for each event and one for the time after the last. The
    variance is the infinitesimal jackknife over subjects, or over `cluster`, so it holds however a subject's events
    depend on each other. `conf_type` is "log", which gives μ·exp(± z·se/μ), "plain" or "none".

    Nelson, Technometrics 37 (1995); Lawless and Nadeau, Technometrics 37 (1995). R: `survival::survfit` with `id`.
    """
    interval = Interval(options.choice("conf_type", conf_type, ("log", "plain", "none")), conf_level)
    if id is None:
        raise InputError("mean_cumulative needs id, the column that tells whose rows are whose.")
    frame = model_frame(response, data, specials=("strata", "cluster"), weights=weights, cluster=cluster, id=id)
    table, subject, units = life_table(frame), frame.codes("id"), frame.units
    assert subject is not None and units is not None
    if count := overlapping(table.sets, subject):
        raise InputError(
            f"{count:,} rows overlap an earlier row with the same id, so a subject would be at risk twice at once. "
            "Write Surv(start, stop, event), with each row starting where the subject's previous one stopped."
        )
    step, at_risk, event = hazard_steps(table, "breslow")
    std_err = np.sqrt(running_variance(table.sets, units, at_risk, event), out=event)
    fields = table.fields(table.counts.accumulate(step, in_place=True), std_err, "The variance is robust.")
    fields["assumptions"] += ("Events could go on after follow-up ends: a death is treated as censoring.",)
    return MeanCumulative(**fields, interval=interval)
