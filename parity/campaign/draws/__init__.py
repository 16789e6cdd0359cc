"""How each method's analyses are drawn: one function per method, which sets options and returns the formula."""

from collections.abc import Sequence

import numpy as np

from parity.analysis import Analysis, plain
from parity.campaign.draws import curves, models, scores  # noqa: F401  (importing them fills DRAWINGS)
from parity.campaign.draws.parts import DRAWINGS
from parity.campaign.sample import Sample
from reports.evidence import DataSet

__all__ = ["DRAWINGS", "draw"]


def draw(seed: int, number: int, methods: Sequence[str]) -> Analysis:
    """One case of a campaign. It depends on nothing but the arguments, so any worker draws the same."""
    method, sample = methods[number % len(methods)], Sample(np.random.default_rng([seed, number]))
    formula = DRAWINGS[method].draw(sample)
    source = DataSet(name="random", file="(drawn from the seed)", sha256="", rows=sample.n, source="")
    return Analysis(f"{method}-{seed}-{number}", method, formula, sample.frame(), source, plain(sample.options))
