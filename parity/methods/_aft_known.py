"""Where `survreg` is wrong. Its own answers are in the tables `survreg` and `survreg_robust`."""

import numpy as np

from parity.analysis import Analysis
from parity.known import Known
from parity.methods._regression import DEGENERATE
from parity.quantities import Output
from parity.tolerances import FIT
from reports.evidence import KnownDifference


def _counts_aliased_columns(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    aliased = np.isnan(theirs.tables["coefficients"]["estimate"]).sum()
    return bool(theirs.tables["survreg"]["df"][0] == ours.tables["survreg"]["df"][0] + aliased)


def _has_the_wrong_sign(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    corrected = theirs.tables["survreg_robust"]["sign_corrected"]
    return np.allclose(ours.tables["survreg_robust"]["std_err"], corrected, FIT, 0)


def _stops_short(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    reached = np.allclose(ours.tables["fit"]["loglik"], theirs.tables["fit"]["loglik"], FIT, FIT)
    return reached and theirs.tables["survreg"]["at_maximum"][0] == 0


def _finds_no_maximum(analysis: Analysis, ours: Output, theirs: Output) -> bool:
    return bool(ours.tables["search"]["converged"][0] == theirs.tables["search"]["converged"][0] == 0)


_AT_THE_MAXIMUM = (
    "coefficients vcov ancillary fit tests term_tests family_tests anova linear mean quantile cumulative_hazard "
    "survival incidence hazard residuals dfbeta survreg survreg_robust"
)
NO_MAXIMUM = KnownDifference(
    id="aft-no-maximum",
    title="Neither side finds a maximum of the likelihood, so no estimate is compared",
    condition="Both sides find that their search did not converge. No score of such a fit is compared either.",
    cause="The scale or the shape runs off to 0 or to infinity, as when the covariates fit the times exactly, "
    "or the data say little about a generalized gamma's Q. Any estimate only says where iteration stopped.",
    proof="With two events and one covariate, a line passes through both log times, and the likelihood rises "
    "for ever as the scale shrinks.",
)
KNOWN = (
    DEGENERATE,
    Known(NO_MAXIMUM, tuple(_AT_THE_MAXIMUM.split()), _finds_no_maximum),
    Known(
        KnownDifference(
            id="survreg-aliased-df",
            title="survreg's AIC counts coefficients that it did not estimate",
            condition="A column is constant, or determined by earlier ones.",
            cause="logLik of a survreg fit counts every column as a degree of freedom, so its AIC rises by 2 for each "
            "aliased one. tausurv counts the parameters that were estimated, as lm and coxph do.",
            proof="On the lung data, Surv(time, status) ~ age and ~ age + I(2 * age) are the same model with the same "
            "likelihood, but survreg gives them 3 and 4 degrees of freedom.",
        ),
        ("survreg.df",),
        _counts_aliased_columns,
    ),
    Known(
        KnownDifference(
            id="survreg-interval-score",
            title="survreg's robust variance is wrong for interval-censored rows",
            condition="A robust variance, an estimated scale, and a row with two finite ends.",
            cause="For such a row, residuals.survreg gives the derivative in log(scale) the wrong sign, and the robust "
            "variance is built from it. The model-based variance is not affected.",
            proof='The column ds of residuals(fit, "matrix") is a score, and so must sum to 0 at the maximum. It does '
            "only once those signs are reversed. The R script reverses them, as survreg_robust.sign_corrected, and "
            "also differentiates the likelihood itself. tausurv matches both.",
        ),
        ("survreg_robust.std_err",),
        _has_the_wrong_sign,
    ),
    Known(
        KnownDifference(
            id="survreg-stops-short",
            title="survreg does not reach the maximum",
            condition="Small or heavily censored data, or a log-logistic model of intervals that start at 0.",
            cause="survreg runs out of iterations, or returns a point at which the score is not 0. It reads an "
            "interval from 0 as left-censored in its other families, but refuses one in the log-logistic.",
            proof="The R script climbs the likelihood, written with R's distribution functions, by Newton's method. It "
            "reaches a point with score 0 that survreg did not. The other tables compare tausurv with that point, "
            "and their basis is then definition.",
        ),
        ("survreg.at_maximum", "survreg_robust"),
        _stops_short,
    ),
)
