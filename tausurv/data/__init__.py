"""From what users have to what estimators need: responses, formulas, model frames and files."""

from tausurv.data import datasets

__all__ = ["datasets"]
