"""What a plan fixes before the run: its intended use, its acceptance criteria and its requirements."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import Field

from parity import tolerances
from parity.analysis import Analysis
from parity.method import Method, registry
from parity.outside import Claims
from parity.sources import Spec
from reports.evidence import Requirement

PLAN_USE = "To show that tausurv gives the same results as R for the analyses of this plan, on the data that it names."
SUITE_USE = (
    "To show that this installation of tausurv gives the same results as R for every method that it offers, on the "
    "real and the deliberately awkward data sets of its built-in suite."
)

Tolerance = Annotated[float | None, Field(gt=0, lt=1)]


class AcceptanceSpec(Spec):
    """The `[acceptance]` table. Counts, keys and missing values must always agree exactly."""

    tolerance: Tolerance = None
    closed_form: Tolerance = None
    fit: Tolerance = None
    generalized_gamma: Tolerance = None

    @property
    def tolerances(self) -> dict[float, float]:
        """Each tolerance that is set, under the default that it replaces."""
        own = {
            tolerances.CLOSED_FORM: self.closed_form,
            tolerances.FIT: self.fit,
            tolerances.GENERALIZED_GAMMA: self.generalized_gamma,
        }
        return {default: chosen for default, value in own.items() if (chosen := value or self.tolerance)}


class RequirementSpec(Spec):
    """One `[[requirement]]`."""

    id: str = Field(min_length=1)
    text: str = Field(min_length=1)


@dataclass(frozen=True)
class Criteria:
    intended_use: str
    requirements: list[Requirement]
    plan: str = ""
    plan_sha256: str = ""
    conventions: str = "r"
    tolerances: Mapping[float, float] = field(default_factory=dict)
    waivers: list[str] = field(default_factory=list)
    claims: Claims | None = None


def suite_criteria(analyses: Sequence[Analysis]) -> Criteria:
    """Every method is required, so one without a case leaves the suite incomplete."""
    return Criteria(SUITE_USE, method_requirements(registry().values(), analyses))


def requirement_id(method: Method) -> str:
    return f"REQ-{method.name.upper().replace('_', '-')}"


def method_requirements(methods: Iterable[Method], analyses: Sequence[Analysis]) -> list[Requirement]:
    return [
        Requirement(
            id=requirement_id(method),
            text=f"{method.title}: every value agrees with the reference, and both warn or refuse alike.",
            cases=[analysis.id for analysis in analyses if analysis.method == method.name],
        )
        for method in methods
    ]
