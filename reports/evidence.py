"""The evidence record: everything that a report shows, as strict JSON."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError, WithJsonSchema

from tausurv import InputError

Double = Annotated[float, WithJsonSchema({"anyOf": [{"type": "number"}, {"enum": ["NaN", "Infinity", "-Infinity"]}]})]
"""JSON has no missing or infinite numbers, so those are written as text."""

RunVerdict = Literal["pass", "fail", "incomplete"]
Verdict = Literal["pass", "fail", "incomplete", "known-difference"]
Basis = Literal["r", "derived", "authors", "published", "definition"]
"""Where a reference value comes from. Only the first two count as agreement with R."""


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", ser_json_inf_nan="strings", use_attribute_docstrings=True)


class Pair(Record):
    """One value from both sides."""

    key: str
    ours: Double
    reference: Double
    digits: float | None


class QuantityResult(Record):
    """The comparison of one whole array."""

    name: str
    verdict: Verdict
    basis: Basis
    tolerance: float
    """Relative. 0 means exact."""
    values: int
    failed: int
    digits: float | None
    """The fewest digits of agreement, at most 16. None if no finite number was compared."""
    problem: str = ""
    known_difference: str = ""
    pairs: list[Pair] = Field(default_factory=list)
    """Every value of a short summary table, else the worst one, and none of a per-subject quantity."""


class Series(Record):
    """One curve from both sides, thinned for drawing. The time of the largest difference is kept."""

    label: str
    time: list[Double]
    ours: list[Double]
    reference: list[Double]


class Overlay(Record):
    title: str
    steps: bool
    series: list[Series]
    omitted: int
    """Further curves that were compared but are not drawn."""


class Side(Record):
    """What one engine ran, and what it said."""

    code: str
    warnings: list[str] = Field(default_factory=list)
    error: str | None = None
    seconds: float = 0


class Case(Record):
    id: str
    method: str
    verdict: Verdict
    method_title: str
    data: str
    formula: str
    options: dict[str, JsonValue]
    note: str
    input_sha256: str
    problems: list[str]
    """Why the case failed or did not run, apart from what its quantities say."""
    remarks: list[str]
    """How the input was read."""
    assumptions: list[str]
    ours: Side
    reference: Side
    quantities: list[QuantityResult]
    overlays: list[Overlay]

    @property
    def values(self) -> int:
        return sum(quantity.values for quantity in self.quantities)

    @property
    def digits(self) -> float | None:
        """The fewest digits of agreement, known differences aside."""
        found = [q.digits for q in self.quantities if q.digits is not None and q.verdict != "known-difference"]
        return min(found, default=None)


class Reference(Record):
    mode: Literal["live", "recorded"]
    r_version: str
    packages: dict[str, str]
    platform: str
    blas: str
    pinned: bool
    """Whether this is the pinned toolchain, rather than a site's own R."""
    helpers: str
    """The R code that ran before every case."""
    session_info: str = ""
    """What R's `sessionInfo()` prints."""


class Totals(Record):
    cases: int
    values: int
    failed: int
    """Cases that failed."""
    passed: int
    incomplete: int
    known_differences: int
    values_by_basis: dict[Basis, int]
    digits: float | None


class Planted(Record):
    """One kind of error that was planted in real results to test the comparator."""

    kind: str
    planted: int
    caught: int


class DataSet(Record):
    name: str
    file: str
    sha256: str
    rows: int
    source: str


class KnownDifference(Record):
    id: str
    title: str
    condition: str
    cause: str
    proof: str


class Evidence(Record):
    """One run of the harness."""

    format: Literal[1] = 1
    verdict: RunVerdict
    title: str
    created: str
    reference: Reference
    totals: Totals
    self_test: list[Planted]
    tolerances: dict[str, float]
    known_differences: list[KnownDifference]
    data: list[DataSet]
    environment: dict[str, str]
    cases: list[Case]


def read_evidence(path: Path) -> Evidence:
    """Read `evidence.json`, given the file or its folder."""
    path = path / "evidence.json" if path.is_dir() else path
    try:
        return Evidence.model_validate_json(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the file"
        raise InputError(f"{path} is not an evidence record of format 1 ({where}: {first['msg']}).") from None
