"""The evidence record: everything that a report shows, as strict JSON."""

import json
from pathlib import Path
from typing import Literal

from pydantic import Field, JsonValue, ValidationError

from reports.comparison import Comparison
from reports.record import Double as Double
from reports.record import Record as Record
from tausurv import InputError

RunVerdict = Literal["pass", "fail", "incomplete"]
Verdict = Literal["pass", "fail", "incomplete", "known-difference"]
Expectation = Literal["agreement", "refusal", "known-difference", "rounding"]
Basis = Literal["r", "derived", "authors", "published", "definition"]
"""Where a reference value comes from. Only the first two count as agreement with R."""


class Pair(Record):
    """One value from both sides."""

    key: str
    ours: Double
    reference: Double
    digits: float | None
    scale: Double | None = None
    """What the error is measured against, where that is not the size of the reference value."""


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

    @property
    def worst(self) -> Pair | None:
        return min(self.pairs, key=lambda pair: 99 if pair.digits is None else pair.digits, default=None)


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


class Rows(Record):
    """What became of a data set's rows in one case."""

    where: str
    """The case's own filter."""
    given: int
    dropped: int | None
    """For missing values. None if the method gave no count."""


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
    expect: Expectation = "agreement"
    crashed: bool = False
    """tausurv's error is a fault of its own, not a refusal of the input."""
    not_run: str = ""
    """Why the reference gave no answer."""
    rows: Rows | None = None
    sent_sha256: str = ""
    """A hash of the columns that were sent to the reference."""
    received_sha256: str = ""
    """The same hash of the columns as they were read back from R. Empty for a recording."""

    @property
    def values(self) -> int:
        return sum(quantity.values for quantity in self.quantities)

    @property
    def digits(self) -> float | None:
        """The fewest digits of agreement, known differences aside."""
        found = [q.digits for q in self.quantities if q.digits is not None and q.verdict != "known-difference"]
        return min(found, default=None)


class Reference(Record):
    mode: Literal["live", "recorded", "none"]
    """Only a comparison of methods runs with none."""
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


class Joined(Record):
    """A file whose columns were joined to a data set."""

    file: str
    sha256: str
    rows: int
    on: list[str]
    unused: int
    """Its rows that no row of the data set matched."""


class DataSet(Record):
    name: str
    file: str
    sha256: str
    rows: int
    """As read, before any filter."""
    source: str
    joined: list[Joined] = Field(default_factory=list)
    derived: dict[str, str] = Field(default_factory=dict)
    where: str = ""
    filtered: int = 0
    """The rows that `where` left out."""


class KnownDifference(Record):
    id: str
    title: str
    condition: str
    cause: str
    proof: str


class Requirement(Record):
    """One line of the traceability matrix."""

    id: str
    text: str
    cases: list[str]
    verdict: RunVerdict | Literal["not-checked"] = "incomplete"
    finding: str = ""
    """For a requirement of the whole run: what was found."""


class Installation(Record):
    """tausurv's own files against the hashes that were recorded when they were installed."""

    recorded: bool
    """False in a source checkout, which has no recorded hashes."""
    files: int
    sha256: str
    """One hash of the code that ran."""
    changed: list[str]
    """Files that differ from their record, are missing, or have none."""


class OutsideRow(Record):
    """One value from elsewhere, or one of ours that the file lacks."""

    analysis: str
    quantity: str
    key: str
    printed: str
    status: Literal["match", "differs", "unmatched", "missing"]
    ours: Double | None = None
    reference: Double | None = None
    slack: float = 0
    """The difference that the quantity's tolerance allows, which matters only where very many digits are printed."""
    hint: str = ""


class Outside(Record):
    """The comparison with results from elsewhere, at their printed precision."""

    file: str
    sha256: str
    source: str
    partial: bool
    """Whether the plan accepts missing rows."""
    rows: list[OutsideRow]
    explanations: dict[str, str]
    """For each analysis with a mismatch: the conventions under which it matches, or "unexplained"."""


class Shown(Record):
    """A number of the efficacy table, with its comparison."""

    quantity: str
    verdict: Verdict
    ours: Double
    reference: Double


class EfficacyRow(Record):
    section: str
    label: str
    case: str
    form: Literal["count", "time", "ratio", "p-value"]
    cells: list[list[Shown]]
    """For each arm, or once for all: an estimate with its limits, a count, or nothing for the reference arm."""


class ArmCurve(Record):
    """A Kaplan-Meier curve, thinned for drawing."""

    time: list[float]
    estimate: list[float]
    censored: list[tuple[float, float]]
    at_risk: list[float]
    """At each of the figure's ticks."""


class Efficacy(Record):
    """The familiar table and figure of one end point."""

    title: str
    case: str
    """The Kaplan-Meier case that the figure draws."""
    time_label: str
    arms: list[str]
    rows: list[EfficacyRow]
    ticks: list[float]
    curves: list[ArmCurve]


class Dossier(Record):
    """What a run of a plan, or of the built-in suite, records for quality assurance."""

    intended_use: str
    plan: str
    """The plan's file name. Empty for the built-in suite."""
    plan_sha256: str
    conventions: str
    default_tolerances: dict[str, float]
    waivers: list[str]
    """Checks that the plan turned off."""
    requirements: list[Requirement]
    installation: Installation
    outside: Outside | None = None
    efficacy: list[Efficacy] = Field(default_factory=list)


class AuthorsCode(Record):
    """The user's copy of the R code of the authors of R_E, which ran live."""

    file: str
    sha256: str
    published: bool
    """Whether the hash is that of the published file."""
    not_run: list[str]
    """The analyses of explained variation that the code cannot do."""


class Finding(Record):
    """One disagreement of a campaign, and the smallest input that shows it."""

    case: str
    symptom: str
    rows: int
    plan: str
    """The plan's file, relative to the report."""


class Campaign(Record):
    """How a campaign's cases were drawn, and what became of them."""

    seed: int
    drawn: int
    rules: dict[str, str]
    """The reasons for which a case is set aside before it is compared, by name."""
    counts: dict[str, dict[str, int]]
    """By method, then by outcome or rule."""
    findings: list[Finding]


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
    dossier: Dossier | None = None
    authors_code: AuthorsCode | None = None
    campaign: Campaign | None = None
    comparison: Comparison | None = None


def read_evidence(path: Path) -> Evidence:
    """Read `evidence.json`, given the file or its folder."""
    return parse_evidence(evidence_bytes(path), str(path))


def evidence_bytes(path: Path) -> bytes:
    path = path / "evidence.json" if path.is_dir() else path
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def parse_evidence(content: bytes, name: str) -> Evidence:
    try:
        return Evidence.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the file"
        raise InputError(f"{name} is not an evidence record of format 1 ({where}: {first['msg']}).") from None


def schema() -> str:
    """The JSON Schema that is published as docs/evidence.schema.json."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return json.dumps(dialect | Evidence.model_json_schema(), indent=1, ensure_ascii=False) + "\n"
