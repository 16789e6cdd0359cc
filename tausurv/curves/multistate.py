"""The Aalen-Johansen estimate of a multi-state process."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tausurv import plots
from tausurv.core import assumptions
from tausurv.core.arrays import Bools, Floats, Ints
from tausurv.core.errors import InputError, listing
from tausurv.core.result import Result
from tausurv.curves.curve import QUARTILES, Curve, labels
from tausurv.curves.histories import Histories, read_histories, refuse
from tausurv.curves.intervals import Interval
from tausurv.curves.jackknife import running_variance
from tausurv.curves.life_table import LifeTable, continued, life_table, ratio
from tausurv.curves.nelson_aalen import NelsonAalen
from tausurv.curves.occupancy import NOISE, Moves
from tausurv.curves.rmst import horizons_within
from tausurv.data.columns import label
from tausurv.data.frame import model_frame
from tausurv.data.surv import Surv
from tausurv.risksets import Counts, RiskSets, count

MAX_STATES = 50


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MultiState(Result):
    """`estimate` and `std_err` have a row per state and a column per slot of the risk sets."""

    groups: tuple[str, ...] | None
    states: tuple[str, ...]
    interval: Interval
    estimate: Floats
    std_err: Floats
    moves: Moves
    place: Ints
    """Each state's number in `moves`."""
    initial_std_err: Floats
    censored: Bools
    """The sorted rows at which a subject's follow-up ends without an event."""
    kept: Ints
    """The slots that tables show."""

    @property
    def start_time(self) -> float:
        """When the curves begin."""
        return self.moves.begin

    @property
    def table(self) -> pd.DataFrame:
        """Each state's probability. `n_risk` and `n_censor` count those in the state, and `n_event` moves into it."""
        return self._stack([self._curve(k).table for k in range(len(self.states))], state=np.arange(len(self.states)))

    def at(self, times: Any) -> pd.DataFrame:
        """The probabilities at the given times. Events and censorings count since the previous of these times."""
        parts, size = [], len(self.moves.initial)
        initial = np.pad(self.moves.initial.T, ((0, len(self.states) - len(self.moves.n_risk)), (0, 0)))[self.place]
        for k in range(len(self.states)):
            curve = self._curve(k)
            part = curve.at(times)
            group = np.arange(size).repeat(len(part) // size)
            early = part["time"].to_numpy() < curve.counts.time[curve.counts.bounds[group]]
            values = initial[k, group[early]], self.initial_std_err[k, group[early]]
            part.loc[early, "estimate":"upper"] = np.column_stack([*values, *self.interval.limits(*values)])
            parts.append(part)
        return self._stack(parts, state=np.arange(len(self.states)))

    @property
    def transitions(self) -> pd.DataFrame:
        """How many rows made each move, over all groups."""
        origin, target, n = self._transitions()
        return pd.DataFrame({"from": labels(origin, self.states), "to": labels(target, self.states), "n": n})

    def cumulative_intensity(self, times: Any = None) -> pd.DataFrame:
        """Each observed transition's Nelson-Aalen estimate, with its jackknife standard error."""
        moves, parts = self.moves, []
        origin, target, _ = self._transitions()
        for source, goal in zip(self.place[origin], self.place[target], strict=True):
            sets = _within(moves.sets, moves.origin == source, (moves.sets.status > 0) & (moves.target == goal))
            counts = count(sets)
            event = ratio(1.0, counts.n_risk)
            step = counts.n_event * event
            hazard = counts.accumulate(step)
            variance = running_variance(sets, sets.unsort(moves.cluster), step * event, event)
            std_err = np.sqrt(variance * (variance > NOISE * hazard**2))
            curve = NelsonAalen(**self._fields(sets, counts, hazard, std_err))
            parts.append((curve.table if times is None else curve.at(times)).drop(columns="n_censor"))
        return self._stack(parts, **{"from": origin, "to": target})

    def time_in_state(self, tau: Any = None) -> pd.DataFrame:
        """The mean time spent in each state from `start_time` to `tau`, with its jackknife standard error.

        `tau` may not pass a group's follow-up while anyone may be in a state that others were seen to leave.
        """
        origin, target, _ = self._transitions()
        unsettled = self.estimate[np.unique(origin[origin != target])].sum(axis=0)
        horizons = horizons_within(tau, count(self.moves.sets, len(self.states)), self.groups, unsettled)
        live = self.estimate[np.argsort(self.place)[: len(self.moves.n_risk)]]
        shown = dict(zip(self.states, self.place.tolist(), strict=True))
        return self.moves.time_table(live, horizons, self.groups, "state", shown, self.interval.conf_level)

    def plot(self, ax: plots.Panels = None, *, stacked: bool = False, state: Any = None, **look: Any) -> plots.Panels:
        """The probability of each state, or of those chosen: as lines, or `stacked` in a panel for each group.

        `look` goes to `plots.curves` or `plots.stacked`.
        """
        table = pd.concat([self.at(self.start_time).assign(n_censor=0.0), self.table])
        look = plots.defaults(look, ylabel="Probability in state", only=state)
        if stacked:
            return plots.stacked(table, ax, **look)
        return plots.curves(table, ax, probability=True, **plots.defaults(look, marks=False))

    def _transitions(self) -> tuple[Ints, Ints, Ints]:
        """The moves that were seen, by origin and then by target, and the number of each."""
        moves, size, state = self.moves, len(self.states), np.argsort(self.place)
        n = np.bincount((state[moves.origin] * size + state[moves.target])[moves.sets.status > 0])
        origin, target = np.divmod(seen := np.flatnonzero(n), size)
        return origin, target, n[seen]

    def _curve(self, k: int) -> Curve:
        moves, inside = self.moves, self.moves.origin == self.place[k]
        sets = _within(moves.sets, inside, moves.sets.status > 0)
        weight = 1.0 if moves.sets.weight is None else moves.sets.weight
        marks = (self.censored & inside, (moves.sets.status > 0) & (moves.target == self.place[k]))
        exits = np.array([np.bincount(moves.sets.exit, weight * rows) for rows in marks], dtype=float)
        return Curve(**self._fields(sets, replace(count(sets), exits=exits), self.estimate[k], self.std_err[k]))

    def _fields(self, sets: RiskSets, counts: Counts, estimate: Floats, std_err: Floats) -> dict[str, Any]:
        kept, shown = self.kept, counts.take(self.kept)
        values = {"counts": shown, "estimate": estimate[kept], "std_err": std_err[kept], "interval": self.interval}
        about = {"n": self.n, "n_dropped": self.n_dropped, "assumptions": self.assumptions, "groups": self.groups}
        return values | about | {"delayed": None if sets.start is None else sets}

    def _stack(self, parts: list[pd.DataFrame], **keys: Ints) -> pd.DataFrame:
        """One frame by group and then by part, with a column of states for each key."""
        table = pd.concat(parts, ignore_index=True)
        for name, codes in reversed(keys.items()):
            table.insert(int(self.groups is not None), name, labels(codes.repeat(len(parts[0])), self.states))
        return table if self.groups is None else table.sort_values("group", kind="stable", ignore_index=True)

    def _heading(self) -> str:
        return f"Aalen-Johansen estimate of state probabilities, with {self.interval}"

    def _summary(self) -> pd.DataFrame:
        return self.at(np.unique(np.quantile(self.moves.sets.time[self.kept], QUARTILES, method="lower")))

    def _footer(self) -> tuple[str, ...]:
        seen = [f"{origin} → {target} {n:,}" for origin, target, n in self.transitions.itertuples(index=False)]
        return (f"Moves: {'; '.join(seen)}.",)


def multistate(
    response: str | Surv,
    data: Any = None,
    *,
    id: Any = None,
    istate: Any = None,
    transitions: Any = None,
    weights: Any = None,
    cluster: Any = None,
    conf_type: str = "log",
    conf_level: float = 0.95,
) -> MultiState:
    """The probability of being in each state, p(t) = p(t₀) Π (I + dA), where A holds the transitions' intensities.

    A row's status is the state that it moves to at its end, or 0 for no move. `id` joins (start, stop] rows into
    histories, which may not overlap or have gaps. `istate` is the state in which each row begins; without it, subjects
    begin in "(s0)". `transitions` lists the possible moves as (from, to) pairs, and any other is refused. Standard
    errors are the infinitesimal jackknife's, by `cluster` or else by subject.

    Aalen and Johansen, Scandinavian Journal of Statistics 5 (1978). R: `survival::survfit` with a factor status.
    """
    interval = Interval(conf_type, conf_level)
    extras = {"id": id, "istate": istate, "weights": weights, "cluster": cluster}
    frame = model_frame(response, data, specials=("strata", "cluster"), competing=True, **extras)
    if frame.outcome.start is not None and id is None:
        raise InputError("multistate needs id, to join (start, stop] rows into subjects' histories.")
    table = life_table(frame)
    if not table.counts.exits[1:].any():
        raise InputError("Every row is censored or has weight 0, so there are no moves between states to estimate.")
    sets, histories = table.sets, read_histories(table)
    if (size := len(histories.states)) > MAX_STATES:
        raise InputError(f"There are {size:,} states, and the limit is {MAX_STATES}. Is istate continuous?")
    if transitions is not None:
        _check_moves(table, histories, transitions)
    units = frame.units
    clusters = np.arange(frame.n) if units is None else sets.units(units)

    live = np.bincount(histories.origin, minlength=size) > 0
    place = np.argsort(np.argsort(~live, kind="stable"))
    origin, target = place[histories.origin], place[histories.target]
    counts = [count(_within(sets, origin == s, origin != target)) for s in range(live.sum())]
    n_risk, n_stay = np.array([each.n_risk for each in counts]), np.array([each.n_left for each in counts])
    start = _start(table, histories.previous, origin, len(counts))
    moves = Moves(sets, size, origin, target, clusters, n_risk, n_stay, *start)
    estimate, std_err, initial_std_err = (each[place] for each in moves.probabilities())

    censored, subject = sets.status == 0, frame.codes("id")
    if sets.start is not None and subject is not None:
        censored &= ~continued(sets, subject)
    shown = np.logical_or.reduceat(censored | (sets.status > 0), sets.first[:-1]) & (sets.time >= moves.begin)
    return MultiState(
        **frame.about("The variance is the infinitesimal jackknife.", f"The curves begin at time {moves.begin:g}."),
        assumptions=(
            "Censoring is independent: it depends on neither the current state nor the past, or the process is Markov.",
            *assumptions.sampling(delayed=sets.start is not None, clustered=frame.clustered),
        ),
        groups=table.groups,
        states=histories.states,
        interval=interval,
        estimate=estimate,
        std_err=std_err,
        moves=moves,
        place=place,
        initial_std_err=initial_std_err,
        censored=censored,
        kept=np.flatnonzero(shown),
    )


def _within(sets: RiskSets, inside: Bools, event: Bools) -> RiskSets:
    """The same slots, with weight only on some rows, and with these rows as the events."""
    return replace(
        sets, weight=np.where(inside, 1.0 if sets.weight is None else sets.weight, 0.0), status=event.view(np.int8)
    )


def _check_moves(table: LifeTable, histories: Histories, transitions: Any) -> None:
    pairs, states = np.array(transitions, dtype=object), histories.states
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise InputError('transitions must be a list of (from, to) pairs, such as [("well", "ill"), ("ill", "dead")].')
    allowed = {(label(origin), label(target)) for origin, target in pairs}
    possible = np.array([[(origin, target) in allowed for target in states] for origin in states])
    faulty = (table.sets.status > 0) & ~possible[histories.origin, histories.target]
    found = np.unique(histories.origin[faulty] * len(states) + histories.target[faulty])
    moves = listing(f"{states[code // len(states)]} → {states[code % len(states)]}" for code in found)
    refuse(table, faulty, "makes a move that transitions does not list", f"Correct the data, or allow {moves}.")


def _start(table: LifeTable, previous: Ints, origin: Ints, live: int) -> tuple[float, Floats, Floats]:
    """When the curves begin, each group's distribution over the states then, and each row's share in that.

    As in R, subjects who enter in several states at several times are counted just before the first event.
    """
    sets, size = table.sets, len(table.sets.bounds) - 1
    begin = 0.0 if sets.start is None else float(sets.start.min())
    entered = origin[(previous < 0) | (sets.stratum != sets.stratum[previous])]
    if (entered == entered[0]).all():
        return begin, np.eye(live)[np.full(size, entered[0])], np.zeros(len(origin))
    weight = np.ones(len(origin)) if sets.weight is None else sets.weight
    if sets.start is not None:
        counted, stop = sets.start == begin, sets.time[sets.exit]
        if not counted[previous < 0].all():
            begin = float(stop[sets.status > 0].min())
            counted = (sets.start < begin) & (begin <= stop)
        weight = weight * counted
    inside = np.bincount(sets.stratum * live + origin, weight, size * live).reshape(size, live)
    if not (total := inside.sum(axis=1)).all():
        whose = f" of group {table.groups[total.argmin()]!r}" if table.groups else ""
        raise InputError(
            f"Subjects enter in several states, and nobody{whose} is followed at time {begin:g}, when the curves "
            "begin. Fit the groups one at a time, or begin follow-up at a later time."
        )
    return begin, inside / total[:, None], weight / total[sets.stratum]
