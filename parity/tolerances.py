"""The one table of relative tolerances, by kind of quantity. No case loosens it.

An iterative fit meets its tolerance only because R is told to converge fully: see the controls in `methods/_helpers.R`.
"""

EXACT = 0.0
CLOSED_FORM = 1e-11
FIT = 1e-9
GENERALIZED_GAMMA = 1e-7

TABLE = {
    "Counts, degrees of freedom, keys, and which values are missing or infinite": EXACT,
    "Closed forms": CLOSED_FORM,
    "Cox, accelerated failure time and Fine-Gray fits": FIT,
    "Generalized gamma fits": GENERALIZED_GAMMA,
}
