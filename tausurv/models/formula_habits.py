"""How `coxph` and `survreg` name interactions, which departs from R's usual rule."""

from dataclasses import replace

from tausurv.data.frame import ModelFrame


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
