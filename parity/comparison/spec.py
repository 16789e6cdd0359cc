"""The `[compare]` table of a plan. Every key is optional."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from parity.sources import Spec

Family = Literal["cox", "exponential", "weibull", "lognormal", "loglogistic", "gengamma", "aalen_additive"]
Time = Annotated[float, Field(gt=0, allow_inf_nan=False)]

FOLDS = 5
MAX_FOLDS = 20
MAX_TIMES = 10


class CompareSpec(Spec):
    holdout: float | None = Field(default=None, gt=0, lt=1)
    """The share of the subjects that is kept for scoring."""
    folds: int | None = Field(default=None, ge=1, le=MAX_FOLDS)
    """1 scores in sample."""
    seed: int = Field(default=1, ge=0)
    subject: str | None = None
    families: list[Family] | None = None
    """Fitted to the first model's formula, besides the plan's own models."""
    treatment: str | None = None
    times: list[Time] | None = Field(default=None, min_length=1, max_length=MAX_TIMES)
    horizon: Time | None = None
    engines: list[str] | None = None

    @field_validator("times", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return value if isinstance(value, list) else [value]

    @model_validator(mode="after")
    def _one_scheme(self) -> Self:
        if self.holdout is not None and self.folds is not None:
            raise ValueError("give holdout or folds, not both")
        return self
