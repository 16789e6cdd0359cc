"""Known differences: places where the reference is wrong or answers another question, and we stay right.

The list is strict. An entry names its quantities, and a test that the difference at hand is exactly the one described.
A suite case that expects a known difference fails once it stops differing.
"""

from collections.abc import Callable
from dataclasses import dataclass

from parity.analysis import Analysis
from parity.quantities import Output
from reports.evidence import KnownDifference


@dataclass(frozen=True)
class Known:
    description: KnownDifference
    quantities: tuple[str, ...]
    explains: Callable[[Analysis, Output, Output], bool]
    """Given our output and the reference's: whether the cause accounts for all of the difference."""
