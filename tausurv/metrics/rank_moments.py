"""The first two moments of the ranks in each risk set, in O(n log n).

Time runs backwards, and each exit or entry is a *change* to a binary tree whose leaves are the distinct scores. A node
holds its rows' weight, and Σe, Σce and Σc²e of their intensities e, where c is half of (the weight that ranks below a
row − that above it) within the node. Nodes are rebuilt from their children, so a row takes its rounding error along
when it leaves.
"""

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.kernels import kernel
from tausurv.risksets import RiskSets
from tausurv.risksets.ordering import partition, sort_with_order, unsorted

MAX_LEAVES = 2**17
"""A larger tree would not stay in the processor's cache. Its subtrees are run first, and their roots then its top."""
SUBTREE_DEPTH = 12


def rank_moments(sets: RiskSets, score: Floats, intensity: Floats) -> Floats:
    """Σe, Σce and Σc²e over those at risk, with a column per slot. Rows of one score have one intensity."""
    bounds = sets.first[sets.bounds]
    leaf, sizes = np.empty(len(score), np.int64), np.empty(len(bounds) - 1, np.int64)
    _leaves(*sort_with_order(score, bounds), bounds, leaf, sizes)
    weight, read = np.ones(len(score)) if sets.weight is None else sets.weight, sets.first[:-1]
    if sets.entering is not None:  # a slot's entries come before its exits
        entrants, entered = sets.entering
        before, read, bounds = read.repeat(np.diff(entered)), read + entered[1:], 2 * bounds
        leaf, intensity = np.insert(leaf, before, leaf[entrants]), np.insert(intensity, before, intensity[entrants])
        weight = np.insert(weight, before, -weight[entrants])
    changes = np.empty((len(leaf), 4))
    changes[:, 0], changes[:, 1] = weight, intensity

    if cut := bool(sizes.max() > MAX_LEAVES):
        below = np.minimum(sizes, 1 << SUBTREE_DEPTH)
        sizes, top = sizes // below, leaf >> SUBTREE_DEPTH
        order, parts = partition((sizes.cumsum() - sizes).repeat(np.diff(bounds)) + top, int(sizes.sum()))
        changes = changes.take(order, axis=0)
        _run(changes, leaf.take(order), parts, below.repeat(sizes), True, np.empty((2 * below.max(), 4)))
        changes, leaf = unsorted(changes, order), top
    _run(changes, leaf, bounds, sizes, not cut, np.empty((2 * sizes.max(), 4)))
    return changes.take(read, axis=0).T[1:]


@kernel
def _leaves(ordered: Floats, order: Ints, rows: Ints, leaf: Ints, sizes: Ints) -> None:
    """Number each stratum's distinct scores from 0, and find a power of two that holds them."""
    for stratum in range(len(sizes)):
        current, last, size = -1, np.nan, 1
        for i in range(rows[stratum], rows[stratum + 1]):
            current, last = current + int(ordered[i] != last), ordered[i]
            leaf[order[i]] = current
        while size <= current:
            size *= 2
        sizes[stratum] = size


@kernel
def _run(changes: Floats, leaf: Ints, bounds: Ints, sizes: Ints, of_rows: bool, tree: Floats) -> None:
    """Make each tree's changes, from the last to the first, and replace each with the root that it leaves.

    A change `of_rows` is a weight to add and its intensity. Any other is a leaf's new value.
    """
    one = np.uint64(1)
    for part, size in enumerate(sizes):
        for empty in range(2 * size):
            tree[empty, 0] = tree[empty, 1] = tree[empty, 2] = tree[empty, 3] = 0.0
        for place in range(bounds[part + 1] - 1, bounds[part] - 1, -1):
            k = np.uint64(place)
            node = np.uint64(size | leaf[k] & (size - 1))
            weight, total, first, second = changes[k, 0], changes[k, 1], changes[k, 2], changes[k, 3]
            if of_rows:
                weight = tree[node, 0] + weight if tree[node, 0] + weight > -1e-13 * weight else 0.0
                total, first, second = weight * total, 0.0, 0.0
            while True:
                tree[node, 0], tree[node, 1], tree[node, 2], tree[node, 3] = weight, total, first, second
                if node == one:
                    break
                # Each of two siblings moves the other's c by half its weight: up if it ranks below.
                other, side = node ^ one, np.float64(np.int64(node & one)) - 0.5
                up, down = side * tree[other, 0], side * weight
                own, theirs = first + up * total, tree[other, 2] - down * tree[other, 1]
                second += up * (first + own) + (tree[other, 3] - down * (tree[other, 2] + theirs))
                weight, total, first, node = weight + tree[other, 0], total + tree[other, 1], own + theirs, node >> one
            changes[k, 0], changes[k, 1], changes[k, 2], changes[k, 3] = weight, total, first, second
