"""Counting concordant pairs in O(n log n), with each row's share of the counts.

Rows are visited from the lowest score to the highest, and put into a binary tree whose leaves are the event times. A
row outlasts the events to the left of its leaf, and an event is outlasted by the rows to the right of its own.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.kernels import kernel
from tausurv.risksets import Counts, RiskSets
from tausurv.risksets.ordering import partition, sort_with_order

KINDS = ("concordant", "discordant", "tied_score", "tied_time", "tied_both")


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


def by_score(score: Floats, stratum: Ints | None) -> tuple[Floats, Ints]:
    """The scores in order within each stratum, and the stable permutation that does it. `stratum` does not decrease."""
    ordered, order = sort_with_order(score)
    if stratum is None:
        return ordered, order
    within, _ = partition(stratum[order], int(stratum[-1]) + 1)
    return ordered[within], order[within]


def count_pairs(
    sets: RiskSets, counts: Counts, risk: Floats, time_weights: Floats | None = None, *, lead: bool = False
) -> Pairs:
    """Compare each event with those in its stratum who outlast it.

    `risk` is in the risk sets' order. A pair counts with the `time_weights` of its event's slot.
    """
    # An empty array stands for one that is not needed, so that each kernel is compiled once.
    n, nothing = len(risk), np.empty(0)
    weight, timing = (nothing if values is None else values for values in (sets.weight, time_weights))
    entry = np.empty(0, np.int64) if sets.entry is None else sets.entry
    pairs = Pairs(np.zeros(len(KINDS)), np.empty(n), np.empty(n), np.empty(n * lead))
    leaf: Any = np.empty(n, np.uint32)
    entry_leaf: Any = np.empty(len(entry), np.uint32)
    factor: Any = np.empty(n * bool(len(timing)))
    sizes, shares = (
        np.empty(len(sets.bounds) - 1, np.int64),
        (pairs.counts, pairs.balance, pairs.comparable, pairs.lead),
    )
    slots = (sets.first, sets.bounds, counts.n_left, timing, np.empty((len(sets.time) * bool(len(entry)), 2)))
    _place(sets.status, weight, entry, *slots, leaf, entry_leaf, factor, sizes, *shares)

    ordered, order = by_score(risk, sets.stratum if len(sizes) > 1 else None)
    leaf, entry_leaf, weight, factor = (v.take(order) if len(v) else v for v in (leaf, entry_leaf, weight, factor))
    rows, tree = sets.first[sets.bounds], np.empty(2 * sizes.max())
    _sweep(ordered, order, rows, sizes, leaf, entry_leaf, weight, factor, tree, pairs.counts, pairs.balance, pairs.lead)
    np.maximum(pairs.counts, 0, out=pairs.counts)  # weights that were added and taken out again leave rounding error
    return pairs


@kernel
def _place(
    status: Ints,
    weight: Floats,
    entry: Ints,
    first: Ints,
    bounds: Ints,
    n_left: Floats,
    time_weights: Floats,
    earlier: Floats,
    leaf: Ints,
    entry_leaf: Ints,
    factor: Floats,
    sizes: Ints,
    counts: Floats,
    balance: Floats,
    comparable: Floats,
    lead: Floats,
) -> None:
    """Find each row's leaf (twice that, plus its status), and count its pairs as if every other score were higher."""
    tied_time = 0.0
    for stratum in range(len(sizes)):
        passed, failed = 0, 0.0  # the event times so far, and their events' weight
        for j in range(bounds[stratum], bounds[stratum + 1]):
            timing, events, any_event = time_weights[j] if len(time_weights) else 1.0, 0.0, 0
            for i in range(first[j], first[j + 1]):
                w = (weight[i] if len(weight) else 1.0) * status[i]
                tied_time, events, any_event = tied_time + timing * w * events, events + w, any_event | status[i]
            if len(entry):
                earlier[j, 0], earlier[j, 1] = passed, failed
            for i in range(first[j], first[j + 1]):
                outlasted, outlasting = failed + (1 - status[i]) * timing * events, status[i] * n_left[j]
                leaf[i] = 2 * (passed + (1 - status[i]) * any_event) + status[i]
                if len(entry):
                    entry_leaf[i], outlasted = earlier[entry[i], 0], outlasted - earlier[entry[i], 1]
                if len(factor):
                    factor[i] = timing
                if len(lead):
                    lead[i] = -outlasting
                balance[i], comparable[i] = outlasted - timing * outlasting, outlasted + timing * outlasting
            passed, failed = passed + any_event, failed + timing * events
        sizes[stratum] = 1
        while sizes[stratum] <= passed:
            sizes[stratum] *= 2
    counts[3] = tied_time


@kernel
def _climb(tree: Floats, leaf: int, as_row: float, as_event: float) -> tuple[float, float]:
    """Add a row, and return the events to its left and the rows to its right.

    A node is only ever read from its sibling, so a left child sums events, and a right child rows. The path takes no
    branch, since none could be predicted.
    """
    left, right, node, one = 0.0, 0.0, np.uint64(leaf), np.uint64(1)
    while node > one:
        odd, sibling = np.float64(np.int64(node & one)), tree[node ^ one]
        left, right = left + odd * sibling, right + (1 - odd) * sibling
        tree[node] += odd * as_row + (1 - odd) * as_event
        node >>= one
    return left, right


@kernel
def _sweep(
    score: Floats,
    order: Ints,
    rows: Ints,
    sizes: Ints,
    leaf: Ints,
    entry_leaf: Ints,
    weight: Floats,
    factor: Floats,
    tree: Floats,
    counts: Floats,
    balance: Floats,
    lead: Floats,
) -> None:
    concordant, discordant, tied_score, tied_both = 0.0, 0.0, 0.0, 0.0
    for stratum in range(len(sizes)):
        size, begin = sizes[stratum], rows[stratum]
        for node in range(2 * size):
            tree[node] = 0.0
        while begin < rows[stratum + 1]:
            end = begin + 1
            while end < rows[stratum + 1] and score[end] == score[begin]:
                end += 1
            # Rows of one score look before any is added, are added, and look again. A lone row does all at once.
            alone, last, alike = end == begin + 1, -1, 0.0
            for step in range(1 if alone else 3):
                adding, looking = 1.0 if alone or step == 1 else 0.0, 2.0 if alone else 0.0 if step == 1 else 1.0
                for k in range(begin, end):
                    w, status = weight[k] if len(weight) else 1.0, leaf[k] & 1
                    timing = (factor[k] if len(factor) else 1.0) * status
                    left, right = _climb(tree, size + (leaf[k] >> 1), adding * w, adding * w * timing)
                    if len(entry_leaf):
                        left -= _climb(tree, size + entry_leaf[k], -adding * w, 0.0)[0]
                    balance[order[k]] += looking * (timing * right - left)
                    if len(lead):
                        lead[order[k]] += looking * status * right
                    if step == 0:
                        concordant, discordant = concordant + w * timing * right, discordant + w * left
                    if not alone:
                        tied_score += (step - 1) * w * timing * right
                    if step == 1 and status:  # the order is stable, so the events of one time come together
                        alike, last = alike if leaf[k] == last else 0.0, leaf[k]
                        tied_both, alike = tied_both + timing * w * alike, alike + w
            begin = end
    counts[0], counts[1], counts[2], counts[4] = concordant, discordant, tied_score, tied_both
    counts[3] -= tied_both
