"""The section of the evidence that `tausurv compare` adds: models, estimands and implementations, side by side."""

import math
from typing import Literal

from pydantic import Field

from reports.record import Double, Record

Outcome = Literal["reference", "agrees", "stops-earlier", "convention", "differs", "failed", "not-run"]


class Value(Record):
    """An estimate, with whatever is known of its uncertainty."""

    estimate: Double
    lower: Double = math.nan
    upper: Double = math.nan
    p_value: Double = math.nan


class Line(Record):
    """A curve, thinned for drawing."""

    label: str
    time: list[Double]
    columns: dict[str, list[Double]]
    """`estimate`, and whatever is drawn beside it."""


class ComparedModel(Record):
    name: str
    formula: str
    error: str = ""
    """Why there is no fit."""
    warnings: list[str] = Field(default_factory=list)
    case: str = ""
    """The case that checks the fit against R, if R ran."""
    df: Double = math.nan
    loglik: Double = math.nan
    aic: Double = math.nan
    likelihood: str = ""
    """The kind of likelihood. AIC compares only models that have the same."""
    ratio: str = ""
    effects: dict[str, Value] = Field(default_factory=dict)
    """Each term's ratio."""
    scores: dict[str, Value] = Field(default_factory=dict)
    differences: dict[str, Value] = Field(default_factory=dict)
    """Each score minus the baseline model's, with a paired interval."""
    unscored: str = ""
    """Why there are no scores."""
    score_cases: list[str] = Field(default_factory=list)
    """The cases that check the scores against R, in every fold. There may be none."""
    local: list[Value] = Field(default_factory=list)
    """R_E between each two of the breaks."""
    curve: list[Double] = Field(default_factory=list)
    """Predicted survival, averaged over the rows, at the times of the Kaplan-Meier curve."""


class NestedTest(Record):
    reduced: str
    full: str
    statistic: Double
    df: Double
    p_value: Double


class Models(Record):
    """Models of one response, on the same rows."""

    n: int
    n_events: int
    scheme: Literal["hold-out", "cross-validation", "in sample"]
    scoring: str
    """How the rows were split, in words."""
    notes: list[str]
    conf_level: float
    horizon: float | None
    brier_times: list[float]
    baseline: str
    """The model from which the differences are taken."""
    models: list[ComparedModel]
    tests: list[NestedTest]
    breaks: list[float]
    kaplan_meier: Line | None


class Estimand(Record):
    name: str
    meaning: str
    assumption: str
    arms: list[Value] = Field(default_factory=list)
    """One for each arm, or none if the estimand is a contrast by nature."""
    contrasts: list[Value] = Field(default_factory=list)
    """Each later arm against the first."""
    form: Literal["difference", "ratio", "range"] = "difference"
    """The limits of a range are not confidence limits."""
    remarks: list[str] = Field(default_factory=list)
    doubt: str = ""
    """What the data say against the assumption."""
    overstatement: float = 0
    """For 1 − Kaplan-Meier: the most by which it is above the incidence."""
    error: str = ""
    case: str = ""


class Drawing(Record):
    title: str
    caption: str
    label: str
    """Of the vertical axis."""
    initial: float
    outline: dict[str, list[str]]
    """The further columns of the lines, under their name in the legend."""
    lines: list[Line]


class Estimands(Record):
    treatment: str
    arms: list[str]
    conf_level: float
    estimands: list[Estimand]
    drawings: list[Drawing]


class Study(Record):
    """All that is compared for one response in one set of rows."""

    response: str
    data: str
    where: str
    weights: str
    models: Models | None
    estimands: Estimands | None
    notes: list[str]
    """Why a part is absent."""


class Implementation(Record):
    engine: str
    outcome: Outcome
    explanation: str = ""
    digits: dict[str, float | None] = Field(default_factory=dict)
    """The fewest digits of agreement of each quantity."""
    seconds: float | None = None


class Implementations(Record):
    """One analysis through every engine."""

    analysis: str
    title: str
    formula: str
    against: str
    """R, or tausurv where R gave no answer."""
    engines: list[Implementation]


class Comparison(Record):
    studies: list[Study]
    implementations: list[Implementations]
    engines: dict[str, str]
    """Each other engine's version, or "not installed"."""
    failures: dict[str, str]
    """The plan's analyses that gave no result, with the reason."""
