"""Assumptions that several estimators share, in the words that results and reports show."""

INDEPENDENT_CENSORING = (
    "Censoring is independent: those still followed at a time have the same risk as those censored then."
)
CONDITIONAL_CENSORING = "Censoring is independent of the event, given the covariates."
INDEPENDENT_ENTRY = "Entry is independent: those who enter late have the same risk as those already followed."
INDEPENDENT_ROWS = "Subjects are independent of each other."
INDEPENDENT_CLUSTERS = "Clusters are independent of each other; rows within one may be correlated."


def sampling(*, delayed: bool, clustered: bool) -> tuple[str, ...]:
    """What is assumed about how the rows came to be observed."""
    return (*[INDEPENDENT_ENTRY] * delayed, INDEPENDENT_CLUSTERS if clustered else INDEPENDENT_ROWS)
