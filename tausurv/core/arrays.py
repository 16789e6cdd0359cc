"""Names for the array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.signedinteger[Any]]
Indices = NDArray[np.uint32]
"""Unsigned, so that a kernel need not test one for a negative value."""
Bools = NDArray[np.bool_]
