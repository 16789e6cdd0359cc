"""Results from elsewhere, such as SAS output, compared with ours and R's at their printed precision."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from parity.analysis import Analysis
from parity.comparator import describe_row, yardstick
from parity.conventions import alternatives
from parity.method import method_named
from parity.quantities import Output
from parity.sources import Spec, sha256_of
from reports.evidence import Outside, OutsideRow
from tausurv import InputError
from tausurv.core.errors import listing, suggestion
from tausurv.data.columns import parse_number
from tausurv.data.delimited import read_delimited
from tausurv.data.files import as_text, reading

MAX_ROWS = 100_000
UNEXPLAINED = "unexplained"

_COLUMNS = ("analysis", "quantity", "value")
_MOST_CHANGES = 3
_NOT_ESTIMABLE = (".", "ne", "na", "n/a", "nan", "nr", "-")
_NUMBER = re.compile(r"([<>]?)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?)\s*(%?)")
_INFINITE = {"inf": math.inf, "infty": math.inf, "-inf": -math.inf, "-infty": -math.inf}


class OutsideSpec(Spec):
    """The `[outside]` table."""

    path: str
    source: str = ""
    partial: bool = False
    decimal: str | None = None
    encoding: str = "utf-8-sig"


@dataclass(frozen=True)
class Claim:
    """One row of the file."""

    analysis: str
    quantity: str
    keys: dict[str, str]
    printed: str


@dataclass(frozen=True)
class Claims:
    blank: Outside
    """The record, before any row is compared."""
    rows: list[Claim]


def read_claims(spec: OutsideSpec, folder: Path) -> Claims:
    path = folder / spec.path
    with reading(path, spec.encoding):
        if path.suffix.lower().startswith(".xls"):
            raise InputError("a workbook's cells do not say how many digits were printed. Save it as CSV.")
        frame = read_delimited(as_text(path, spec.encoding, None), None, (), as_text=True).fillna("")
        frame = frame.rename(columns=str.lower)
        if absent := [name for name in _COLUMNS if name not in frame]:
            raise InputError(
                f"it has no column {absent[0]!r}. It needs analysis, quantity and value, and a column for each key, "
                "such as group, term or time."
            )
        if not 0 < len(frame) <= MAX_ROWS:
            raise InputError(f"it has {len(frame):,} rows, but must have from 1 to {MAX_ROWS:,}.")
        rows = [_claim({str(k): v.strip() for k, v in row.items()}, spec.decimal) for row in frame.to_dict("records")]
    blank = Outside(
        file=path.name, sha256=sha256_of(path), source=spec.source, partial=spec.partial, rows=[], explanations={}
    )
    return Claims(blank, rows)


def _claim(row: dict[str, str], decimal: str | None) -> Claim:
    analysis, quantity, printed = (row.pop(name) for name in _COLUMNS)
    if decimal == ",":
        printed = printed.replace(",", ".")
    printed = printed.replace("−", "-")
    if printed and printed.lower() not in (*_NOT_ESTIMABLE, *_INFINITE) and not _NUMBER.fullmatch(printed):
        cure = 'Give [outside] decimal = "," if that is a decimal comma.' if "," in printed else ""
        raise InputError(
            f"the value {printed!r} of {analysis!r}, {quantity} is not a number such as 0.583 or <.0001, nor NE. {cure}"
        )
    return Claim(analysis, quantity, {key: value for key, value in row.items() if value}, printed)


def matches(printed: str, value: float, slack: float) -> bool:
    """Whether the value, rounded to the digits that were printed, could have been printed so."""
    if not (found := _NUMBER.fullmatch(printed)):
        return value == _INFINITE[printed.lower()] if printed.lower() in _INFINITE else math.isnan(value)
    bound, digits, percent = found.groups()
    number = Decimal(digits).scaleb(-2 if percent else 0)
    if bound:
        return value < float(number) if bound == "<" else value > float(number)
    half_unit = float(Decimal(5).scaleb(int(number.as_tuple().exponent) - 1))
    return abs(value - float(number)) <= half_unit + slack + 4 * math.ulp(float(number))


def status_of(row: OutsideRow) -> str:
    if row.ours is None:
        return "unmatched"
    if not row.printed:
        return "missing"
    sides = [value for value in (row.ours, row.reference) if value is not None]
    return "match" if all(matches(row.printed, value, row.slack) for value in sides) else "differs"


class Comparison:
    """Collects the rows of each analysis as the run reaches it."""

    def __init__(self, claims: Claims, analyses: Sequence[Analysis]) -> None:
        self._blank, ids = claims.blank, [analysis.id for analysis in analyses]
        self._claims: dict[str, list[Claim]] = {name: [] for name in ids}
        self._rows: list[OutsideRow] = []
        self._explanations: dict[str, str] = {}
        tables = (table for each in analyses for table in method_named(each.method).tables(each).values())
        keys = {key for table in tables for key in table.keys}
        for written in claims.rows:  # a column that is no key, such as one of remarks, is passed over
            claim = replace(written, keys={key: value for key, value in written.keys.items() if key in keys})
            if claim.analysis in self._claims:
                self._claims[claim.analysis].append(claim)
            else:
                self._rows.append(
                    _unmatched(claim, f"The plan has no such analysis. {suggestion(claim.analysis, ids)}")
                )

    def add(self, analysis: Analysis, ours: Output, theirs: Output | None) -> None:
        if claims := self._claims[analysis.id]:
            answer = _Answer(analysis, ours, theirs)
            rows = [answer.row(claim) for claim in claims]
            self._rows += [*rows, *answer.unclaimed()]
            if any(row.status in ("differs", "unmatched") for row in rows):
                self._explanations[analysis.id] = _explain(analysis, claims, rows)

    @property
    def result(self) -> Outside:
        return self._blank.model_copy(update={"rows": self._rows, "explanations": self._explanations})


class _Answer:
    """Both sides' tables, in which claims are looked up. Per-subject tables are left out, since rows get reported."""

    def __init__(self, analysis: Analysis, ours: Output, theirs: Output | None) -> None:
        declared = method_named(analysis.method).tables(analysis)
        self.id, self.ours, self.theirs = analysis.id, ours.tables, theirs.tables if theirs else {}
        self.tables = {name: table for name, table in declared.items() if name in self.ours and not table.per_subject}
        self.quantities = {f"{name}.{q}": (name, q) for name, table in self.tables.items() for q in table.quantities}
        self._indexes: dict[tuple[str, ...], dict[tuple[str, ...], list[int]]] = {}
        self._scales: dict[tuple[str, str], Any] = {}
        self.claimed: dict[tuple[str, str], set[int]] = {}

    def row(self, claim: Claim) -> OutsideRow:
        quantities = self.quantities
        if not (named := [found for full, found in quantities.items() if claim.quantity.lower() in (full, found[1])]):
            return _unmatched(claim, f"There is no such quantity. {suggestion(claim.quantity, quantities)}")
        if not (fitting := [(name, q) for name, q in named if claim.keys.keys() <= set(self.tables[name].keys)]):
            return _unmatched(claim, f"The keys of {named[0][0]} are: {', '.join(self.tables[named[0][0]].keys)}.")
        # Of `curve.estimate` and `at.estimate`, a bare `estimate` means the summary.
        if len(fitting := [each for each in fitting if self.tables[each[0]].show] or fitting) > 1:
            return _unmatched(claim, f"Say which is meant: {listing('.'.join(each) for each in fitting)}.")
        name, quantity = fitting[0]
        table, columns = self.tables[name], self.ours[name]
        if len(rows := self._rows_with(name, claim.keys)) > 1:
            return _unmatched(
                claim, f"Several rows fit. Give its {listing(k for k in table.keys if k not in claim.keys)}."
            )
        if not len(rows):
            offered = [describe_row(table, columns, i) for i in range(min(len(columns[quantity]), 4) * table.show)]
            return _unmatched(claim, f"No row has this key. {f'The first are {listing(offered)}.' * bool(offered)}")
        self.claimed.setdefault((name, quantity), set()).add(rows[0])
        return self._row(name, quantity, rows[0], claim.printed)

    def unclaimed(self) -> Iterator[OutsideRow]:
        """The other rows of each summary that the file gives in part."""
        for (name, quantity), rows in self.claimed.items():
            for row in range(len(self.ours[name][quantity])) if self.tables[name].show else ():
                if row not in rows:
                    yield self._row(name, quantity, row, "")

    def _rows_with(self, name: str, keys: Mapping[str, str]) -> list[int]:
        columns = self.ours[name]
        if (index := self._indexes.get((name, *keys))) is None:
            index = self._indexes[name, *keys] = {}
            rows = range(len(next(iter(columns.values()))))
            for row, *values in zip(rows, *(map(_folded, columns[key].tolist()) for key in keys), strict=True):
                index.setdefault(tuple(values), []).append(row)
        wanted = {k: v if columns[k].dtype == object else parse_number(v.replace(",", ".")) for k, v in keys.items()}
        found = index.get(tuple(map(_folded, wanted.values())), [])
        if len(found) > 1 and keys:  # labels that differ only in case are told apart by their exact spelling
            return [row for row in found[:100] if all(columns[k][row] == v for k, v in wanted.items())] or found
        return found

    def _row(self, name: str, quantity: str, row: int, printed: str) -> OutsideRow:
        table, ours, theirs = self.tables[name], self.ours[name], self.theirs.get(name, {})
        aligned = len(theirs.get(quantity, ())) == len(ours[quantity])
        aligned = aligned and all(key in theirs and theirs[key][row] == ours[key][row] for key in table.keys)
        judged = table.quantities[quantity]
        if (name, quantity) not in self._scales:
            self._scales[name, quantity] = yardstick(judged, quantity, ours)
        slack = judged.tolerance * float(self._scales[name, quantity][row])
        result = OutsideRow(
            analysis=self.id,
            quantity=f"{name}.{quantity}",
            key=describe_row(table, ours, row),
            printed=printed,
            status="missing",
            ours=ours[quantity][row],
            reference=theirs[quantity][row] if aligned else None,
            slack=slack if math.isfinite(slack) else 0,
        )
        return result.model_copy(update={"status": status_of(result)})


def _folded(value: Any) -> str:
    """A key without regard to spaces and letter case, or a number to the ten digits that a report shows."""
    return "".join(value.split()).casefold() if isinstance(value, str) else f"{value:.10g}"


def _unmatched(claim: Claim, hint: str) -> OutsideRow:
    key = ", ".join(f"{name} {value}" for name, value in claim.keys.items())
    return OutsideRow(
        analysis=claim.analysis,
        quantity=claim.quantity,
        key=key,
        printed=claim.printed,
        status="unmatched",
        hint=hint.strip(),
    )


def _explain(analysis: Analysis, claims: list[Claim], rows: list[OutsideRow]) -> str:
    """The fewest changes of convention under which tausurv prints every value of the analysis as the file has it."""
    method, offered = method_named(analysis.method), list(alternatives(analysis))
    if "diagnostics" in method.defaults:  # residuals and predictions take most of a refit's time
        lean = replace(analysis, options={**analysis.options, "diagnostics": False})
        needed = {row.quantity.partition(".")[0] for row in rows if row.ours is not None}
        analysis = lean if needed <= method.tables(lean).keys() else analysis
    pairs = sorted(zip(rows, claims, strict=True), key=lambda pair: pair[0].status != "differs")
    for count in range(1, _MOST_CHANGES + 1):
        found = []
        for changes in itertools.combinations(offered, count):
            if len({change.kind for change in changes}) < count:
                continue
            changed = analysis
            for change in changes:
                changed = change.apply(changed)
            answer = _Answer(changed, method.run(changed), None)
            if _accounts_for(answer, pairs):
                found.append(" and ".join(change.words for change in changes))
        if found:
            return "matches with " + ", or with ".join(found)
    return UNEXPLAINED


def _accounts_for(answer: _Answer, pairs: list[tuple[OutsideRow, Claim]]) -> bool:
    """Every value matches now, and one did not before. A row that fits neither answer says nothing about either."""
    mended = False
    for before, claim in pairs:
        after = answer.row(claim).status
        if after != "match" and (after != before.status or after == "differs"):
            return False
        mended |= after != before.status
    return mended
