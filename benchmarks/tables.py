"""Records as Markdown: a line for each as it comes, and the compact tables of docs/speed.md."""

from collections.abc import Callable, Iterable

from benchmarks.race import Record, label
from benchmarks.task import Task, all_tasks

Records = dict[tuple[str, int, bool], Record]

SMALL, MEDIUM, LARGE = 10**3, 10**5, 10**6
MOST_TIME, MOST_MEMORY = 25, 11
"""The growth allowed from 1e5 to 1e6 rows."""
SMALL_TARGET = 2
"""The lead on R that a formula call aims at on 1,000 rows."""
HEADER = (
    "| Task | Rows | Times | Ours, ms | Fastest peer | Its ms | Lead | Target | Peak MB, ours / its | Notes |\n"
    "|---|--:|---|--:|---|--:|--:|--:|--:|---|"
)
LEGEND = (
    f"Pairs are tied / untied. Bold figures miss their target. That is a lead of {SMALL_TARGET} unless stated: on the "
    "fastest peer from 10⁵ rows, and on R for a formula call on 10³. Growth from 10⁵ to 10⁶ rows, the worse of the "
    f"pair, may be {MOST_TIME}-fold in time and {MOST_MEMORY}-fold in memory. A dash means that no peer has the task, "
    "or none is run at this size."
)


def short(value: float | None, *, missed: bool = False) -> str:
    if value is None:
        return "–"
    text = f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 10 else f"{value:.2g}"
    return f"**{text}**" if missed else text


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _lead(record: Record) -> str:
    """On the fastest peer. A call on few rows is mostly fixed cost, so the target is for the larger sizes."""
    lead = record.lead()
    return short(lead, missed=record.n > SMALL and lead is not None and lead < all_tasks()[record.task].target)


def _lead_on_r(record: Record) -> str:
    lead = record.lead("R")
    return short(lead, missed="formula" in record.ours and lead is not None and lead < SMALL_TARGET)


def line(record: Record) -> str:
    """One record in full, with each interface's time."""
    theirs, target = record.peers.get(record.peer), all_tasks()[record.task].target
    missed = record.n > SMALL and theirs is not None
    leads = [short(theirs and theirs / own, missed=missed and theirs < target * own) for own in record.ours.values()]
    notes = [f"lead on R {_lead_on_r(record)}"] * (record.n <= SMALL and "R" in record.peers) + record.faults
    return _row(
        *(record.label, f"{record.n:,}", "tied" if record.tied else "untied"),
        " / ".join(short(1000 * own) for own in record.ours.values()),
        *(record.peer, short(theirs and 1000 * theirs), " / ".join(leads), f"{target:.2g}"),
        *(_peaks(record), "; ".join(notes)),
    )


def _peaks(record: Record) -> str:
    sides = [*list(record.ours)[-1:], record.peer]
    return " / ".join(f"{record.peak[side]:,.0f}" for side in sides if side in record.peak)


class _Row:
    """The cells of one task and shape."""

    def __init__(self, records: Records, name: str) -> None:
        self.name = name
        self.at = {n: [records.get((name, n, tied)) for tied in (True, False)] for n in (SMALL, MEDIUM, LARGE)}
        self.found = [each for pair in self.at.values() for each in pair if each]

    def pair(self, n: int, cell: Callable[[Record], str]) -> str:
        cells = [cell(each) if each else "–" for each in self.at[n]]
        return "–" if set(cells) == {"–"} else " / ".join(cells)

    def ms(self, n: int) -> str:
        return self.pair(n, lambda record: short(record.seconds and 1000 * record.seconds))

    def leads(self) -> list[str]:
        return [self.pair(SMALL, _lead_on_r), *(self.pair(n, _lead) for n in self.at)]

    def peers(self) -> str:
        named = [each.peer for each in self.found if each.peer and each.n > SMALL]
        return ", ".join(dict.fromkeys(named or [each.peer for each in self.found if each.peer])) or "–"

    def growth(self) -> str:
        def worst(field: str, most: float) -> str:
            pairs = [
                [getattr(each, field, None) for each in pair] for pair in zip(*[*self.at.values()][1:], strict=True)
            ]
            ratio = max((large / medium for medium, large in pairs if medium and large), default=None)
            return short(ratio, missed=ratio is not None and ratio > most)

        return f"{worst('seconds', MOST_TIME)}; {worst('allocated', MOST_MEMORY)}"


def _table(title: str, header: list[str], rows: Iterable[list[str]]) -> list[str]:
    lines = [_row(*cells) for cells in rows]
    rule = "|---|---|" + "--:|" * (len(header) - 2)
    return ["\n".join([f"## {title}\n", _row(*header), rule, *lines])] if lines else []


def tables(records: Records) -> str:
    """One row for each task, and then one for each of its other shapes."""

    def rows(wanted: Callable[[Task], Iterable[str]]) -> list[tuple[Task, _Row]]:
        made = [(task, _Row(records, name)) for task in all_tasks().values() for name in wanted(task)]
        return [(task, row) for task, row in made if row.found]

    def named(task: Task, row: _Row) -> str:
        return row.name + f" (target {task.target:.2g})" * (task.target != SMALL_TARGET)

    def peaks(row: _Row) -> str:
        return next((_peaks(each) for each in reversed(row.at[LARGE]) if each), "–")

    leads, growth = ["Lead on R, 10³", "Lead, 10³", "Lead, 10⁵", "Lead, 10⁶"], "Growth: time; memory"
    parts = _table(
        "The main estimators",
        ["Task", "Fastest peer", "Target", *leads, "ms, 10⁵", "ms, 10⁶", growth, "Peak MB at 10⁶, ours / its"],
        (
            [r.name, r.peers(), f"{task.target:.2g}", *r.leads(), r.ms(MEDIUM), r.ms(LARGE), r.growth(), peaks(r)]
            for task, r in rows(lambda task: [task.name] * task.main)
        ),
    )
    parts += _table(
        "Everything else",
        ["Task", "Fastest peer", *leads, "ms, 10⁵", growth],
        (
            [named(task, r), r.peers(), *r.leads(), r.ms(MEDIUM), r.growth()]
            for task, r in rows(lambda task: [task.name] * (not task.main))
        ),
    )
    parts += _table(
        "Other shapes, at 10⁵ rows",
        ["Task", "Fastest peer", "Lead", "ms"],
        (
            [named(task, r), r.peers(), r.pair(MEDIUM, _lead), r.ms(MEDIUM)]
            for task, r in rows(lambda task: [label(task.name, shape) for shape in task.shapes])
        ),
    )
    faults = [line(each) for each in records.values() if each.faults and each.task in all_tasks()]
    return "\n\n".join([LEGEND, *parts, *["\n".join(["## Faults\n", HEADER, *faults])] * bool(faults)])
