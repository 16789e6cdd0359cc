"""The derivatives of each term of an accelerated failure time model's likelihood, as a table with a line for each."""

import numpy as np

from tausurv.core.arrays import Floats, Ints
from tausurv.core.kernels import kernel
from tausurv.models.families import Family, Jet

# M is the linear predictor in units of σ, S is log σ and Q is the shape. The lines with an M stand together.
VALUE, S, SS, MM, M, MS, MQ, Q, SQ, QQ = range(10)
_PAIRS = ((MM, M, M), (MS, M, S), (SS, S, S), (MQ, M, Q), (SQ, S, Q), (QQ, Q, Q))


def height(family: Family) -> int:
    """How many lines its tables have."""
    return QQ + 1 if family.has_shape else MQ


def chain(jet: Jet, z: Floats) -> Floats:
    """The table of derivatives of a function of z = (y − η) / σ."""
    table = np.empty((MQ if jet.q is None else QQ + 1, len(z)))
    _chain_rule(jet.value, jet.z, jet.zz, z, table)
    if jet.q is not None:
        table[Q], table[MQ], table[SQ], table[QQ] = jet.q, -jet.zq, -z * jet.zq, jet.qq
    return table


@kernel
def _chain_rule(value: Floats, first: Floats, second: Floats, z: Floats, table: Floats) -> None:
    for i in range(len(z)):
        mixed = first[i] + z[i] * second[i]
        table[VALUE, i], table[M, i], table[S, i] = value[i], -first[i], -z[i] * first[i]
        table[MM, i], table[MS, i], table[SS, i] = second[i], mixed, z[i] * mixed


def interval_table(family: Family, low: Floats, high: Floats) -> Floats:
    """The table of log P(low < W ≤ high), as a difference of the two tail areas on the side that cancels least."""
    table = np.empty((height(family), len(low)))
    right = low + high > 0
    for side, tail, near, far in ((right, family.upper, low, high), (~right, family.lower, high, low)):
        places = np.flatnonzero(side)
        with np.errstate(all="ignore"):
            larger, smaller = (chain(tail(end), end) for end in (near.take(places), far.take(places)))
            odds = 1 / np.expm1(larger[VALUE] - smaller[VALUE])
            larger[VALUE] -= np.log1p(odds)
        _difference(larger, smaller, odds, places, table)
    return table


@kernel
def _difference(larger: Floats, smaller: Floats, odds: Floats, places: Ints, table: Floats) -> None:
    """The derivatives of log(A − B) from those of log A and log B, where `odds` is B / (A − B)."""
    gap = np.zeros(QQ + 1)
    for i in range(len(places)):
        place, share = places[i], odds[i]
        table[VALUE, place] = larger[VALUE, i]
        for line in range(VALUE + 1, len(table)):
            gap[line] = larger[line, i] - smaller[line, i] if share else 0.0
            table[line, place] = larger[line, i] + share * gap[line]
        for line, a, b in _PAIRS:
            if line < len(table):
                table[line, place] -= share * (1 + share) * gap[a] * gap[b]
