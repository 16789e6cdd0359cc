"""What `coxph` and `survreg` do with a formula beyond R's usual rules."""

from dataclasses import replace

from tausurv.core.errors import listing, warn
from tausurv.data.frame import ModelFrame
from tausurv.data.syntax import Call, Chain, Name, Node, Unary


def rewritten(frame: ModelFrame, *, for_strata: bool = False) -> ModelFrame:
    """The frame with each interaction's variables in the order in which R names them.

    To take out a cluster() term, and in `coxph` the strata, R writes the formula anew with its main effects first.
    So `x:sex + sex` has the coefficient x:sex, and `x:sex + sex + cluster(site)` has sex:x.
    """
    terms = frame.terms
    if for_strata:
        crossed = any(terms.function(label) == "strata" for term in terms.covariates for label in term)
        if frame.strata is None or crossed:
            return frame
    elif not terms.special("cluster"):
        return frame
    place = {label: i for i, label in enumerate(dict.fromkeys(label for term in terms.terms for label in term))}
    ordered = tuple(tuple(sorted(term, key=place.__getitem__)) for term in terms.terms)
    return frame if ordered == terms.terms else replace(frame, terms=replace(terms, terms=ordered))


def warn_if_circular(frame: ModelFrame) -> None:
    if frame.response is None:
        return
    terms = frame.terms
    right = {frame.keywords.get("strata"), frame.keywords.get("offset")}.union(
        *(_plain_names(node) for label, node in terms.variables.items() if terms.function(label) != "cluster")
    )
    if both := sorted(name for name in _plain_names(frame.response) if name in right):
        warn(
            f"{listing(both)} is on both sides of the formula. A covariate must be known while its row is at risk, "
            "and a column of the response seldom is."
        )


def _plain_names(node: Node) -> set[str]:
    """The columns that stand alone, in sums and products, or as a function's only argument."""
    match node:
        case Name(name):
            return {name}
        case Unary(_, inner) | Call(_, (inner,), _):
            return _plain_names(inner)
        case Call("Surv", parts, _):
            return set().union(*map(_plain_names, parts))
        case Chain(parts, operators) if set(operators) <= {"+", "-", "*"}:
            return set().union(*map(_plain_names, parts))
    return set()
