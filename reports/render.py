"""From evidence to one self-contained HTML page. The page depends on nothing else."""

import difflib
import functools
import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import jinja2

from reports import charts, figures, findings
from reports.evidence import Case, Evidence, Verdict, parse_evidence
from reports.output import write_files

FEW = 40
"""Up to this many cases, each is shown open and whole."""
SEVERITY: tuple[Verdict, ...] = ("fail", "incomplete", "known-difference", "pass")
BASES = {
    "r": "returned by a documented function of an R package",
    "derived": "computed in R from such values by further arithmetic",
    "authors": "from the authors' code",
    "published": "published values",
    "definition": "from a definition written in R for this project, which is not agreement with R",
}


@dataclass(frozen=True)
class Cell:
    """Some cases, summed up."""

    cases: list[Case]

    @property
    def worst(self) -> Case:
        return min(self.cases, key=lambda case: (SEVERITY.index(case.verdict), case.digits or 99))

    @property
    def digits(self) -> float | None:
        return min((case.digits for case in self.cases if case.digits is not None), default=None)

    @property
    def values(self) -> int:
        return sum(case.values for case in self.cases)


def by_definition(cases: list[Case]) -> int:
    """How many cases take half or more of their reference values, counts aside, from a definition."""
    judged = ([q for q in case.quantities if q.tolerance and ".n_" not in q.name] for case in cases)
    counts = ((sum(q.values for q in each if q.basis == "definition"), sum(q.values for q in each)) for each in judged)
    return sum(2 * defined >= total > 0 for defined, total in counts)


def render(evidence: Evidence, sha256: str | None = None) -> str:
    """`sha256` is that of the evidence's file, which the sign-off lines carry."""
    methods: dict[str, dict[str, list[Case]]] = defaultdict(lambda: defaultdict(list))
    for case in evidence.cases:
        methods[case.method_title][case.data].append(case)
    overview = [
        (title, Cell([c for cases in data.values() for c in cases]), {name: Cell(c) for name, c in data.items()})
        for title, data in methods.items()
    ]
    kind = "comparison" if evidence.comparison else "campaign" if evidence.campaign else "validation"
    template = environment().get_template(f"{kind}.html")
    return template.render(
        evidence=evidence,
        sha256=sha256 or hashlib.sha256(evidence.model_dump_json().encode()).hexdigest(),
        overview=overview,
        attention=[case for verdict in SEVERITY[:2] for case in evidence.cases if case.verdict == verdict],
        anchors={case.id: f"case-{number}" for number, case in enumerate(evidence.cases, 1)},
        cases={case.id: case for case in evidence.cases},
        few=len(evidence.cases) <= FEW,
        loosened=loosened(evidence),
    )


def report_files(evidence: Evidence) -> dict[str, bytes]:
    """The page is made from the bytes of the evidence, as it will be when it is rendered again."""
    content = evidence.model_dump_json().encode()
    return {"evidence.json": content, "report.html": page_of(content)}


def page_of(content: bytes, name: str = "evidence.json") -> bytes:
    return render(parse_evidence(content, name), hashlib.sha256(content).hexdigest()).encode()


def write_report(evidence: Evidence, folder: Path) -> Path:
    """Write `evidence.json` and `report.html`, and return the report's path."""
    write_files(folder, report_files(evidence))
    return folder / "report.html"


def loosened(evidence: Evidence) -> list[tuple[str, float, float]]:
    defaults = evidence.dossier.default_tolerances if evidence.dossier else evidence.tolerances
    return [(kind, own, defaults[kind]) for kind, own in evidence.tolerances.items() if own > defaults.get(kind, own)]


def abridged(code: str, model: str) -> Iterator[tuple[str, bool]]:
    """A script in parts. A long run of lines that the model script also has is named by its line numbers there."""
    lines = code.splitlines(keepends=True)
    matcher = difflib.SequenceMatcher(None, model.splitlines(keepends=True), lines, autojunk=False)
    for kind, first, last, begin, end in matcher.get_opcodes():
        shared = kind == "equal" and end - begin > 2
        yield (f"lines {first + 1} to {last}" if shared else "".join(lines[begin:end])), shared


def digits(value: float | None) -> str:
    """Rounded down, so that a report never claims more agreement than there is."""
    return "–" if value is None else f"{math.floor(value * 10) / 10:.1f}"


def number(value: float) -> str:
    """Every digit that tells this double from its neighbours."""
    return "missing" if math.isnan(value) else repr(value).removesuffix(".0")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def tolerance(value: float) -> str:
    mantissa, exponent = f"{value:.6e}".split("e")
    return f"{float(mantissa):g}e{int(exponent)}" if value else "exact"


def rounded(value: float, form: str, longest_time: float) -> str:
    """A number of the efficacy table. NE, for not estimable, is the custom of such tables."""
    if not math.isfinite(value):
        return "NE" if math.isnan(value) else "∞" if value > 0 else "−∞"
    if form == "p-value":
        return "<0.0001" if value < 0.0001 else f"{value:.4f}"
    decimals = {"count": 0, "ratio": 3}.get(form, max(1, 3 - math.floor(math.log10(longest_time or 1))))
    return f"{value:,.{decimals}f}".replace("-", "−")


@functools.cache
def environment() -> jinja2.Environment:
    jinja = jinja2.Environment(
        loader=jinja2.PackageLoader("reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.filters |= {"digits": digits, "number": number, "counted": counted, "thousands": "{:,}".format}
    jinja.filters |= {"tolerance": tolerance, "rounded": rounded}
    jinja.globals |= {"abridged": abridged, "cell": Cell, "figures": figures, "findings": findings}
    jinja.filters["by_definition"] = by_definition
    jinja.globals |= {"overlay_chart": charts.overlay_chart, "survival_chart": charts.survival_chart, "bases": BASES}
    return jinja
