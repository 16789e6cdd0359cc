"""Input that the estimators of curves refuse, and for which R's functions would return numbers all the same.

The script finds each such input by a test of its own, and stops with `DECLINED` and one of the reasons below.
"""

from parity.known import DECLINED, REFUSAL, Known
from reports.evidence import KnownDifference


def _refused(description: KnownDifference, *reasons: str) -> Known:
    messages = tuple(DECLINED + reason for reason in reasons)
    return Known(description, (REFUSAL,), lambda analysis, ours, theirs: (theirs.error or "").startswith(messages))


NO_INFORMATION = _refused(
    KnownDifference(
        id="nothing-to-estimate",
        title="R answers when the data hold nothing to estimate or compare",
        condition="Every weight is 0; a test or an incidence has no event; or some groups never share a risk set.",
        cause="R's functions return a flat curve, a missing p-value or the inverse of a singular matrix, without an "
        "error. tausurv refuses, and names the cause.",
        proof="The script finds the condition in the data itself. For three subjects of weight 0 who all die, survfit "
        "gives a survival of 1.",
    ),
    *("every weight is 0", "there are no events", "no event has weight", "the groups cannot be compared"),
    *("there is only one group", "no row is censored"),
)
PAST_FOLLOW_UP = _refused(
    KnownDifference(
        id="horizon-past-follow-up",
        title="survfit carries a curve on past its data to reach a horizon",
        condition="A restricted mean whose horizon is past a group's follow-up, while its curve can still move.",
        cause="survfit takes it that nobody has an event after the last follow-up, and its standard error allows "
        "nothing for that guess. tausurv refuses, and gives the last horizon that the data allow.",
        proof="The script finds the end of follow-up itself. For one death on day 1 and one censoring on day 2, "
        "survfit's mean up to day 1,000 is 500.5.",
    ),
    "tau is outside the follow-up",
)
UNSUITED_ROWS = _refused(
    KnownDifference(
        id="unsuited-rows",
        title="R's functions do not check that the rows suit the estimator",
        condition="A subject's rows overlap, lack an id, begin before time 0, go on after a competing event or make an "
        "unlisted move; or there are clusters, fractional weights or delayed entry for a formula that has none.",
        cause="R computes on such rows as they stand, or its function has no argument for them. tausurv refuses, and "
        "names the cure.",
        proof="The script finds the condition in the data itself. For one subject with the rows (0, 2] and (1, 3], "
        "survfit with id counts 2 at risk.",
    ),
    *("rows overlap", "(start, stop] rows need id", "rows start before time 0", "follow-up goes on after an event"),
    *("a move is not listed", "cuminc has", "cipoisson needs", "the status is text"),
)
