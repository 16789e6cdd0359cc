"""From evidence to one self-contained HTML page. The page depends on nothing else."""

import functools
import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import jinja2

from reports import charts
from reports.evidence import Case, Evidence, Verdict
from reports.output import write_files

SEVERITY: tuple[Verdict, ...] = ("fail", "incomplete", "known-difference", "pass")
BASES = {
    "r": "returned by a documented function of an R package",
    "derived": "derived in R from such values by further arithmetic",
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


def render(evidence: Evidence) -> str:
    methods: dict[str, dict[str, list[Case]]] = defaultdict(lambda: defaultdict(list))
    for case in evidence.cases:
        methods[case.method_title][case.data].append(case)
    overview = [
        (title, Cell([c for cases in data.values() for c in cases]), {name: Cell(c) for name, c in data.items()})
        for title, data in methods.items()
    ]
    attention = [case for verdict in SEVERITY[:2] for case in evidence.cases if case.verdict == verdict]
    anchors = {case.id: f"case-{number}" for number, case in enumerate(evidence.cases, 1)}
    template = environment().get_template("campaign.html" if evidence.campaign else "validation.html")
    return template.render(evidence=evidence, overview=overview, attention=attention, anchors=anchors)


def write_report(evidence: Evidence, folder: Path) -> Path:
    """Write `evidence.json` and `report.html`, and return the report's path."""
    write_files(
        folder, {"evidence.json": evidence.model_dump_json().encode(), "report.html": render(evidence).encode()}
    )
    return folder / "report.html"


def digits(value: float | None) -> str:
    """Rounded down, so that a report never claims more agreement than there is."""
    return "–" if value is None else f"{math.floor(value * 10) / 10:.1f}"


def number(value: float) -> str:
    """Every digit that tells this double from its neighbours."""
    return "missing" if math.isnan(value) else repr(value).removesuffix(".0")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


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
    jinja.filters["tolerance"] = lambda value: f"{value:.0e}".replace("e-0", "e-") if value else "exact"
    jinja.globals |= {"overlay_chart": charts.overlay_chart, "bases": BASES}
    return jinja
