"""Counting concordant pairs in O(n log n), with each row's share of the counts."""

from dataclasses import dataclass

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.kernels import kernel
from tausurv.risksets import RiskSets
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


def count_pairs(sets: RiskSets, risk: Floats, time_weights: Floats | None = None) -> Pairs:
    """Compare each event with those in its stratum who outlast it.

    `risk` is in the risk sets' order. A pair counts with the `time_weights` of its event's slot.
    """
    n, rows = len(risk), sets.first[sets.bounds]
    rank, tree = np.empty(n, np.int32), np.zeros((2, 2, n + 1))
    ordered, order = sort_with_order(risk)
    if len(rows) > 2:
        by_stratum, _ = partition(sets.stratum[order], len(rows) - 1)
        ordered, order = ordered[by_stratum], order[by_stratum]
    sizes = _rank(ordered, order, rows, rank)
    pairs = Pairs(np.zeros(len(KINDS)), np.zeros(n), np.zeros(n))
    slots = (sets.first, sets.bounds, sets.entering, np.ones(len(sets.time)) if time_weights is None else time_weights)
    _sweep(sets.status, sets.weight, rank, sizes, *slots, tree, pairs.counts, pairs.balance, pairs.comparable)
    return pairs


@kernel
def _rank(ordered: Floats, order: Ints, rows: Ints, rank: Ints) -> Ints:
    """Number each stratum's distinct scores from 0, and return how many each has."""
    sizes = np.empty(len(rows) - 1, np.int64)
    for stratum in range(len(sizes)):
        current, last = -1, np.nan
        for i in range(rows[stratum], rows[stratum + 1]):
            current, last = current + int(ordered[i] != last), ordered[i]
            rank[order[i]] = current
        sizes[stratum] = current + 1
    return sizes


@kernel
def _add(tree: Floats, size: int, rank: int, weight: float) -> None:
    """Row 0 of `tree` is a Fenwick tree of weights by rank, and row 1 the weight at each rank."""
    tree[1, rank] += weight
    node = rank + 1
    while node <= size:
        tree[0, node] += weight
        node += node & -node


@kernel
def _below(tree: Floats, rank: int) -> float:
    total, node = 0.0, rank
    while node > 0:
        total += tree[0, node]
        node &= node - 1
    return total


@kernel
def _sweep(
    status: Ints,
    weight: Floats | None,
    rank: Ints,
    sizes: Ints,
    first: Ints,
    bounds: Ints,
    entering: tuple[Ints, Ints] | None,
    time_weights: Floats,
    trees: Floats,
    counts: Floats,
    balance: Floats,
    comparable: Floats,
) -> None:
    # Time runs backwards. One tree holds the rows that outlast the current time, and one the events seen so far. A row
    # outlasts the events that are added between its joining the first tree and its leaving it.
    outlasting, failed, alike = trees[0], trees[1], np.zeros(sizes.max())  # alike: this time's events, by rank
    for stratum in range(len(sizes)):
        size, n_outlasting, n_failed = sizes[stratum], 0.0, 0.0
        for j in range(bounds[stratum + 1] - 1, bounds[stratum] - 1, -1):
            for joining in range(2):  # the censored join before this time's events are compared, and the events after
                tied = 0.0
                for i in range(first[j], first[j + 1]):
                    if status[i] != joining:
                        continue
                    w, r = 1.0 if weight is None else weight[i], rank[i]
                    balance[i] -= n_failed - 2 * _below(failed, r) - failed[1, r]
                    comparable[i] -= n_failed
                    _add(outlasting, size, r, w)
                    n_outlasting += w
                if joining:
                    break
                for i in range(first[j], first[j + 1]):
                    if not status[i]:
                        continue
                    w, r = 1.0 if weight is None else weight[i], rank[i]
                    lower, same, pair = _below(outlasting, r), outlasting[1, r], w * time_weights[j]
                    balance[i] += time_weights[j] * (2 * lower + same - n_outlasting)
                    comparable[i] += time_weights[j] * n_outlasting
                    counts[0] += pair * lower
                    counts[1] += pair * (n_outlasting - lower - same)
                    counts[2] += pair * same
                    counts[3] += pair * (tied - alike[r])
                    counts[4] += pair * alike[r]
                    _add(failed, size, r, pair)
                    alike[r] += w
                    n_failed, tied = n_failed + pair, tied + w
                for i in range(first[j], first[j + 1]):
                    alike[rank[i]] = 0.0
            if entering is not None:
                for i in entering[0][entering[1][j] : entering[1][j + 1]]:
                    w, r = 1.0 if weight is None else weight[i], rank[i]
                    balance[i] += n_failed - 2 * _below(failed, r) - failed[1, r]
                    comparable[i] += n_failed
                    _add(outlasting, size, r, -w)
                    n_outlasting -= w
        if entering is None:  # everyone leaves at once, so a running sum replaces the queries
            lower = 0.0
            for r in range(size):
                alike[r], lower = n_failed - 2 * lower - failed[1, r], lower + failed[1, r]
            for i in range(first[bounds[stratum]], first[bounds[stratum + 1]]):
                balance[i] += alike[rank[i]]
                comparable[i] += n_failed
            alike[:size] = 0.0
        trees[:, :, : size + 1] = 0.0
