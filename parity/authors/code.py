"""The user's own copy of the authors' `Re.r`, run live. The file has no licence, so it is never shipped or fetched."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from parity.analysis import Analysis
from parity.r.live import LiveR
from parity.r.script import literal
from reports.evidence import AuthorsCode
from tausurv import InputError
from tausurv.data.columns import Table
from tausurv.data.terms import expand

SETTING = "TAUSURV_AUTHORS_CODE"
PUBLISHED_SHA256 = "cf6532068a9a86a61d3763b4cad54aff4bb5000a3ce108f64135debab2b69a92"
"""As the TimeMetric project reports it."""
_BYTES_PER_PAIR = 70  # the code took 4.4 GB for 8,000 rows
_SHARED_OPTIONS = {"model", "dist", "ties", "censoring", "conf_level"}
_OWN_OPTIONS = {"convention", "recorded", "variance", "bandwidth"}


@dataclass(frozen=True, eq=False)
class AuthorsAnalysis(Analysis):
    """An analysis whose R script also runs the authors' code. No plan can make one."""

    authors_code: str = ""


def chosen(path: str | Path | None, analyses: Sequence[Analysis]) -> Path | None:
    """The file that the caller names, or else the one that the setting names, if there is a use for it."""
    named = path or (os.environ.get(SETTING) if any(map(_supported, analyses)) else None)
    return Path(named).expanduser().absolute() if named else None


def prepare(path: Path, analyses: Sequence[Analysis], engine: LiveR) -> tuple[list[Analysis], AuthorsCode]:
    """A further case for each analysis that the authors' code can do, and the record of the file."""
    if not path.is_file() or not os.access(path, os.R_OK):
        raise InputError(f"The authors' code {path} is not a file that can be read.")
    own = [analysis for analysis in analyses if analysis.method == "explained_variation"]
    cases: dict[str, Analysis] = {}
    # Analyses that differ only in their convention give one case, which keeps a known difference that either expects.
    for analysis in sorted(filter(_supported, own), key=lambda each: each.expect != "known-difference"):
        case = _case(analysis, path)
        cases.setdefault(case.sha256, case)
    if not cases:
        raise InputError(
            "No analysis can be run with the authors' code. That takes explained_variation of a Cox, AFT or additive "
            "fit, in sample, without strata, offsets, clusters or case weights. Add one, or drop --authors-code."
        )
    _check_size(list(cases.values()))
    loaded = engine.evaluate(_load(path), {})
    if loaded.error is not None or not loaded.tables["code"]["found"][0]:
        raise InputError(f"{path} is not the authors' code: {loaded.error or 'it defines no function re()'}.")
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    left_out = [analysis.id for analysis in own if not _supported(analysis)]
    record = AuthorsCode(file=path.name, sha256=sha256, published=sha256 == PUBLISHED_SHA256, not_run=left_out)
    return list(cases.values()), record


def _supported(analysis: Analysis) -> bool:
    options = analysis.options
    foreign = options.keys() - _SHARED_OPTIONS - _OWN_OPTIONS
    if analysis.method != "explained_variation" or analysis.expect == "refusal" or foreign:
        return False
    terms = expand(analysis.tree, tuple(analysis.columns))
    special = any(terms.special(function) for function in ("strata", "cluster", "offset"))
    beyond_survreg = options.get("model") == "aft" and (analysis.delayed or options.get("dist") == "gengamma")
    return not special and not beyond_survreg


def _case(analysis: Analysis, path: Path) -> Analysis:
    options = {key: value for key, value in analysis.options.items() if key in _SHARED_OPTIONS}
    changes: dict[str, Any] = {
        "id": f"{analysis.id}+authors-code",
        "options": options | {"convention": "authors"},
        "note": f"The tables named authors come from running {path.name} now.",
    }
    same = {field.name: getattr(analysis, field.name) for field in fields(Analysis)}
    return AuthorsAnalysis(**(same | changes), authors_code=str(path))


def _check_size(cases: Sequence[Analysis]) -> None:
    limit = int((_memory() * 0.8 / _BYTES_PER_PAIR) ** 0.5)
    for case in cases:
        if (n := Table(case.data).n) > limit:
            raise InputError(
                f"{case.origin}: the authors' code needs about {_BYTES_PER_PAIR * n * n / 1e9:,.0f} GB for {n:,} rows, "
                f"and the memory here allows {limit:,} rows. Use where to check a sample, or drop --authors-code."
            )


def _memory() -> int:
    """In bytes. A container's limit counts where it is the smaller."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    group = Path("/sys/fs/cgroup/memory.max")
    limit = group.read_text().strip() if group.is_file() else ""
    return min(physical, int(limit)) if limit.isdigit() else physical


def _load(path: Path) -> str:
    return (
        f"authors <- new.env()\nsource({literal(str(path))}, local = authors)\n"
        'list(code = list(found = is.function(get0("re", authors, inherits = FALSE))))'
    )
