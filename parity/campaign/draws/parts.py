"""The register of drawings, and the groups of options that several methods share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from parity.analysis import Analysis
from parity.campaign import conditioning
from parity.campaign.sample import Sample
from parity.campaign.slivers import SLIVER, SLIVER_RULE, cuts_a_sliver
from parity.campaign.tied_scores import TIED_SCORES, TIED_SCORES_RULE, ranks_tied_scores

Draw = Callable[[Sample], str]
Models = Callable[[Mapping[str, Any]], Sequence[str]]


@dataclass(frozen=True)
class Drawing:
    draw: Draw
    models: Models
    """Given the options: the models that the analysis fits, as `conditioning` names them."""

    def rule(self, analysis: Analysis) -> str | None:
        """The name of the rule that sets the analysis aside, if one does."""
        rule = SLIVER if cuts_a_sliver(analysis) else conditioning.set_aside(analysis, self.models(analysis.options))
        return TIED_SCORES if rule is None and ranks_tied_scores(analysis) else rule


DRAWINGS: dict[str, Drawing] = {}
RULES = conditioning.RULES | SLIVER_RULE | TIED_SCORES_RULE
FAMILIES = ("exponential", "weibull", "lognormal", "loglogistic")


def drawn(models: Models = lambda options: ()) -> Callable[[Draw], Draw]:
    """Register a function under its name, which is its method's."""

    def register(function: Draw) -> Draw:
        DRAWINGS[function.__name__] = Drawing(function, models)
        return function

    return register


def limits(s: Sample, types: Sequence[str] = ("log", "log-log", "plain", "logit", "arcsin", "none")) -> None:
    s.option("conf_type", *types, chance=0.7)
    s.option("times", s.times(), chance=0.6)
    s.level()


def sampling(s: Sample, zero_weights: float = 0.25) -> str:
    """Weights, subjects, clusters and the choice of variance."""
    s.weights(zeros=zero_weights)
    s.subjects()
    s.option("robust", True, False, chance=0.15)
    return s.special("cluster", 0.15)
