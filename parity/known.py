"""Known differences: places where the reference is wrong or answers another question, and we stay right.

The list is strict. An entry names its quantities, and a test that the difference at hand is exactly the one described.
A suite case that expects a known difference fails once it stops differing.
"""

from collections.abc import Callable
from dataclasses import dataclass

from parity.analysis import Analysis
from parity.quantities import Output
from reports.evidence import KnownDifference

REFUSAL = "refusal"
"""The quantity that stands for a refusal by tausurv where R does not refuse."""
DECLINED = "Not run in R: "
"""A script stops with these words, and its reason, at degenerate input on which R returns nonsense or never returns."""


@dataclass(frozen=True)
class Known:
    description: KnownDifference
    quantities: tuple[str, ...]
    explains: Callable[[Analysis, Output, Output], bool]
    """Given our output and the reference's: whether the cause accounts for all of the difference."""


def degenerate(description: KnownDifference) -> Known:
    """tausurv refuses the input, and the script has found it degenerate by a test of its own."""
    return Known(description, (REFUSAL,), lambda analysis, ours, theirs: (theirs.error or "").startswith(DECLINED))
