"""Counting concordant pairs in O(n log n), with each row's share of the counts.

Rows are visited from the lowest score to the highest, and put into a binary tree whose leaves are the event times. A
row outlasts the events to the left of its leaf, and an event is outlasted by the rows to the right of its own. A late
entry is a *mark* of its own, with the row's score and minus its weight, which takes back the events before it.
"""

from dataclasses import dataclass

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.kernels import kernel
from tausurv.data.columns import read_only
from tausurv.risksets import Counts, RiskSets
from tausurv.risksets.ordering import sort_with_order

KINDS = ("concordant", "discordant", "tied_score", "tied_time", "tied_both")
_CENSORED, _EVENT, _ENTRY = range(3)
_BLOCK = 512
MAX_LEAVES = 2**17
"""A larger tree would not stay in the processor's cache. It is cut into a top and subtrees, which are swept in turn."""
SUBTREE_DEPTH = 12


@dataclass(frozen=True, eq=False)
class Pairs:
    counts: Floats
    """The weight of the pairs of each of `KINDS`."""
    balance: Floats
    """Per row, the derivative of concordant − discordant by its weight."""
    comparable: Floats
    """Per row, the derivative of concordant + discordant + tied_score by its weight."""
    lead: Floats
    """If asked for, per event: the weight that outlasts it with a lower score, minus that with a higher one."""


def count_pairs(
    sets: RiskSets, counts: Counts, risk: Floats, time_weights: Floats | None = None, *, lead: bool = False
) -> Pairs:
    """Compare each event with those in its stratum who outlast it.

    `risk` is in the risk sets' order. A pair counts with the `time_weights` of its event's slot.
    """
    # An empty array stands for one that is not needed, so that each kernel is compiled once.
    n, per_row, nothing = len(risk), 1 + (sets.entering is not None), np.empty(0)
    weight, timing = (nothing if values is None else values for values in (sets.weight, time_weights))
    pairs = Pairs(np.zeros(len(KINDS)), np.empty(n), np.empty(n), np.empty(n * lead))
    marks, score, factor = np.empty((per_row * n, 2), np.int32), np.empty(per_row * n), np.empty(n * bool(len(timing)))
    sizes, bounds = np.empty(len(sets.bounds) - 1, np.int64), per_row * sets.first[sets.bounds]
    slots = (sets.first, sets.bounds, *(sets.entering or (sets.first[:0],) * 2), counts.n_left, timing)
    shares = (pairs.counts, pairs.balance, pairs.lead)
    _place(sets.status, weight, read_only(risk), *slots, marks, score, factor, sizes, pairs.comparable, *shares)

    ordered, order = sort_with_order(score, bounds)
    marks = marks.take(order, axis=0, mode="clip", out=score.view(np.int32).reshape(-1, 2))  # spares fresh memory
    work = order.view(np.int32).reshape(-1, 2), np.empty(2 * sizes.max())  # only the pages that are used take memory
    _sweep(marks, bounds, sizes, MAX_LEAVES, SUBTREE_DEPTH, *work, weight, factor, *shares)
    _untie(marks, bounds, ordered, weight, factor, *shares)
    # Weights that were added and taken out again, for ties or for entries, leave rounding error.
    pairs.counts[pairs.counts <= 1e-14 * pairs.counts[[0, 2, 2, 4, 4]]] = 0.0
    return pairs


@kernel
def _place(
    status: Ints,
    weight: Floats,
    risk: Floats,
    first: Ints,
    bounds: Ints,
    entrants: Ints,
    entered: Ints,
    n_left: Floats,
    time_weights: Floats,
    marks: Ints,
    score: Floats,
    factor: Floats,
    sizes: Ints,
    comparable: Floats,
    counts: Floats,
    balance: Floats,
    lead: Floats,
) -> None:
    """List the marks by leaf, and count each row's pairs as if every other score were higher.

    A mark is its row, and four times its leaf plus its kind.
    """
    tied_time, place, one = 0.0, np.uint64(0), np.uint64(1)
    for stratum in range(len(sizes)):
        passed, failed = 0, 0.0  # the event times so far, and their events' weight
        for j in range(np.uint64(bounds[stratum]), np.uint64(bounds[stratum + 1])):
            if len(entrants):
                for k in range(np.uint64(entered[j]), np.uint64(entered[j + one])):
                    row = np.uint64(entrants[k])
                    marks[place, 0], marks[place, 1], score[place] = row, 4 * passed + _ENTRY, risk[row]
                    comparable[row], place = failed, place + one
            timing, events, any_event = time_weights[j] if len(time_weights) else 1.0, 0.0, 0
            rows = range(np.uint64(first[j]), np.uint64(first[j + one]))
            for i in rows:
                w = (weight[i] if len(weight) else 1.0) * status[i]
                tied_time, events, any_event = tied_time + timing * w * events, events + w, any_event | status[i]
            front, place = place, place + np.uint64(len(rows))  # events come from the front, and the rest from the back
            back = place - one
            for i in rows:
                happened = np.uint64(status[i])
                at, front, back = back + happened * (front - back), front + happened, back + happened - one
                marks[at, 0], marks[at, 1] = i, 4 * (passed + (1 - status[i]) * any_event) + status[i]
                outlasted = failed - comparable[i] if len(entrants) else failed
                outlasted, outlasting = outlasted + (1 - status[i]) * timing * events, status[i] * n_left[j]
                balance[i], comparable[i] = outlasted - timing * outlasting, outlasted + timing * outlasting
                score[at] = risk[i]
                if len(factor):
                    factor[i] = timing
                if len(lead):
                    lead[i] = -outlasting
            passed, failed = passed + any_event, failed + timing * events
        sizes[stratum] = 1
        while sizes[stratum] <= passed:
            sizes[stratum] *= 2
    counts[3] = tied_time


@kernel
def _read(marks: Ints, k: int | np.uint64, weight: Floats, factor: Floats) -> tuple[float, float, float]:
    """A mark's sign, its row's weight, and the weight of its time if it is an event."""
    row, kind = np.uint64(marks[k, 0]), marks[k, 1]
    timing = (factor[row] if len(factor) else 1.0) * (kind & _EVENT)
    return 1.0 - (kind & _ENTRY), weight[row] if len(weight) else 1.0, timing


@kernel
def _sweep(
    marks: Ints,
    bounds: Ints,
    sizes: Ints,
    max_leaves: int,
    depth: int,
    spare: Ints,
    tree: Floats,
    weight: Floats,
    factor: Floats,
    counts: Floats,
    balance: Floats,
    lead: Floats,
) -> None:
    """Count each mark's pairs with those before it. Of two with the same score, the event is taken as the lower."""
    block = np.empty((_BLOCK, 5))
    for stratum, size in enumerate(sizes):
        own, cut = marks[bounds[stratum] : bounds[stratum + 1]], depth * (size > max_leaves)
        _climb(own, cut, size >> cut, tree, block, weight, factor, counts, balance, lead)
        if cut:
            free = np.zeros((size >> cut) + 1, np.int64)
            for k in range(len(own)):
                free[np.uint64((own[k, 1] >> 2 + cut) + 1)] += 1
            for part in range(size >> cut):
                free[part + 1] += free[part]
            for k in range(len(own)):
                subtree = np.uint64(own[k, 1] >> 2 + cut)
                place = np.uint64(free[subtree])
                spare[place, 0], spare[place, 1], free[subtree] = own[k, 0], own[k, 1], free[subtree] + 1
            for part in range(size >> cut):
                within = spare[free[part - 1] if part else 0 : free[part]]
                _climb(within, np.int64(0), 1 << cut, tree, block, weight, factor, counts, balance, lead)


@kernel
def _climb(
    marks: Ints,
    cut: int | np.int64,
    size: int,
    tree: Floats,
    block: Floats,
    weight: Floats,
    factor: Floats,
    counts: Floats,
    balance: Floats,
    lead: Floats,
) -> None:
    """Add the marks to an empty tree with `size` leaves, which begins `cut` levels above the event times.

    A node is only ever read from its sibling, so a left child sums events, and a right child rows. The path takes no
    branch, since none could be predicted. Rows are read and written in loops of their own, where the waits overlap.
    """
    concordant, discordant, one = 0.0, 0.0, np.uint64(1)
    for node in range(2 * size):
        tree[node] = 0.0
    for begin in range(0, len(marks), _BLOCK):
        base, length = np.uint64(begin), np.uint64(min(_BLOCK, len(marks) - begin))
        for k in range(length):
            sign, w, timing = _read(marks, base + k, weight, factor)
            block[k, 0], block[k, 1], block[k, 2] = sign * w, w * timing, timing
        for k in range(length):
            at, left, right = np.uint64(size | (marks[base + k, 1] >> 2 + cut) & (size - 1)), 0.0, 0.0
            as_row, as_event = block[k, 0], block[k, 1]
            while at > one:
                odd, sibling = np.float64(np.int64(at & one)), tree[at ^ one]
                left, right = left + odd * sibling, right + (1 - odd) * sibling
                tree[at] += odd * as_row + (1 - odd) * as_event
                at >>= one
            concordant, discordant = concordant + as_event * right, discordant + as_row * left
            block[k, 3], block[k, 4] = left, right
        for k in range(length):
            row, kind = np.uint64(marks[base + k, 0]), marks[base + k, 1]
            balance[row] += 2 * (block[k, 2] * block[k, 4] - (1 - (kind & _ENTRY)) * block[k, 3])
            if len(lead):
                lead[row] += 2 * (kind & _EVENT) * block[k, 4]
    counts[0], counts[1] = counts[0] + concordant, counts[1] + discordant


@kernel
def _untie(
    marks: Ints,
    bounds: Ints,
    score: Floats,
    weight: Floats,
    factor: Floats,
    counts: Floats,
    balance: Floats,
    lead: Floats,
) -> None:
    """Take back the pairs with one score, which were counted as discordant. Their marks are in order, by leaf."""
    tied_score, tied_both, one = 0.0, 0.0, np.uint64(1)
    for stratum in range(len(bounds) - 1):
        end, last = np.uint64(bounds[stratum]), np.uint64(bounds[stratum + 1])
        while end < last:
            begin, end = end, end + one
            while end < last and score[end] == score[begin]:
                end += one
            if end == begin + one:
                continue
            leaf, total, left, alike = -1, 0.0, 0.0, 0.0
            for k in range(begin, end):
                sign, w, timing = _read(marks, k, weight, factor)
                moved, leaf = marks[k, 1] >> 2 != leaf, marks[k, 1] >> 2
                left, alike = total if moved else left, alike * (not moved)
                balance[np.uint64(marks[k, 0])] += sign * left
                tied_score, tied_both = tied_score + sign * w * left, tied_both + w * timing * alike
                total, alike = total + w * timing, alike + w * (marks[k, 1] & _EVENT)
            total = right = 0.0
            for back in range(end - begin):
                at = end - one - back
                sign, w, timing = _read(marks, at, weight, factor)
                right, leaf = total if marks[at, 1] >> 2 != leaf else right, marks[at, 1] >> 2
                balance[np.uint64(marks[at, 0])] += timing * right
                if len(lead):
                    lead[np.uint64(marks[at, 0])] += (marks[at, 1] & _EVENT) * right
                total += sign * w
    counts[1], counts[2], counts[3], counts[4] = counts[1] - tied_score, tied_score, counts[3] - tied_both, tied_both
