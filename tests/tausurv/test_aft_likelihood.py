"""The likelihood of accelerated failure time models, against finite differences, exact arithmetic and paper."""

import mpmath
import numpy as np
import pytest

import tausurv as ts
from tausurv.data.design import design
from tausurv.data.frame import read_covariates
from tausurv.data.surv import Outcome
from tausurv.models.families import ExtremeValue, Logistic, Normal
from tausurv.models.full_likelihood import likelihood_of
from tausurv.models.generalized_gamma import GeneralizedGamma
from tausurv.models.newton import Point, Terrain, maximize

SHAPES = [-3.0, -0.7, -1e-9, 0.0, 1e-4, 0.299, 0.301, 1.0, 2.5]
FAMILIES = [(family, []) for family in (ExtremeValue(), Normal(), Logistic())]
FAMILIES += [(GeneralizedGamma(), [shape]) for shape in SHAPES]


@pytest.mark.parametrize(("family", "shape"), FAMILIES)
@pytest.mark.parametrize("delayed", [False, True])
def test_score_and_information_are_the_derivatives(family, shape, delayed):
    rng, n = np.random.default_rng(1), 40
    time, status = rng.lognormal(0, 0.7, n), np.arange(n) % (2 if delayed else 4)
    start, upper = (time * rng.uniform(0, 1, n), None) if delayed else (None, time * rng.uniform(1.1, 3, n))
    terms, variables = read_covariates(rng.normal(size=(n, 2)))
    data = design(terms, variables, n).lines(variables, n), rng.normal(0, 0.2, n), rng.uniform(0.5, 2, n)
    likelihood = likelihood_of(family, Outcome(start, time, status, (), "", upper), *data, centred=True)
    theta = np.array([0.1, 0.2, -0.1, 0.3, *shape])
    point = likelihood(theta)
    for j, step in enumerate(1e-5 * np.eye(len(theta))):
        above, below = likelihood(theta + step), likelihood(theta - step)
        assert point.score[j] == pytest.approx((above.loglik - below.loglik) / 2e-5, rel=1e-7, abs=1e-7)
        np.testing.assert_allclose(point.information[j], (below.score - above.score) / 2e-5, rtol=1e-6, atol=1e-7)
    np.testing.assert_allclose(likelihood.scores(theta).sum(axis=0), point.score, atol=1e-11)


def test_normal_tail_against_fifty_digits():
    z = np.r_[np.linspace(-8, 8, 161), np.geomspace(8, 1e9, 20)]
    with mpmath.workdps(50):
        areas = [mpmath.ncdf(-each) for each in z]
        exact = [[float(mpmath.log(area)), float(-mpmath.npdf(w) / area)] for w, area in zip(z, areas, strict=True)]
    np.testing.assert_allclose(np.transpose(Normal().upper(z)[:2]), exact, rtol=1e-14)


@pytest.mark.parametrize("shape", [-8.0, -1.5, -0.05, 0.02, 0.31, 4.0, 12.0])
def test_generalized_gamma_against_fifty_digits(shape):
    family, points = GeneralizedGamma(shape), np.array([-9, -2.0, -0.3, 0, 0.01, 0.7, 3, 12])
    points = points[shape * points < 30]

    def tail(w, q):
        k = 1 / q**2
        ends = (k * mpmath.exp(q * w), mpmath.inf) if q > 0 else (0, k * mpmath.exp(q * w))
        return mpmath.log(mpmath.gammainc(k, *ends, regularized=True))

    def log_mean(sigma, q):
        return sigma / q * mpmath.log(q**2) + mpmath.loggamma(1 / q**2 + sigma / q) - mpmath.loggamma(1 / q**2)

    with mpmath.workdps(50):
        q, h, jet = mpmath.mpf(shape), mpmath.mpf("1e-15"), family.upper(points)
        for i, w in enumerate(points):
            below, at, above = (tail(w, q + k * h) for k in (-1, 0, 1))
            exact = [float(each) for each in (at, (above - below) / (2 * h), (above - 2 * at + below) / h**2)]
            np.testing.assert_allclose([jet.value[i], jet.q[i], jet.qq[i]], exact, rtol=1e-11, atol=1e-16)
        exact = [float(mpmath.diff(log_mean, (0.1, q), order)) for order in ((0, 0), (1, 0), (0, 1))]
        np.testing.assert_allclose(family.log_mean(0.1), exact, rtol=1e-11)


@pytest.mark.parametrize(("shape", "same"), [(0.0, Normal()), (1e-14, Normal()), (1.0, ExtremeValue())])
def test_generalized_gamma_contains_the_other_families(shape, same):
    family, z, probs = GeneralizedGamma(shape), np.linspace(-12, 4, 33), np.array([1e-12, 0.01, 0.3, 0.7, 1 - 1e-9])
    for name in ("density", "upper", "lower"):
        np.testing.assert_allclose(getattr(family, name)(z)[:3], getattr(same, name)(z)[:3], rtol=1e-9, atol=1e-14)
    np.testing.assert_allclose(family.quantile(probs), same.quantile(probs), rtol=1e-12)
    np.testing.assert_allclose(family.log_mean(0.8)[:2], same.log_mean(0.8)[:2], rtol=1e-12)
    np.testing.assert_allclose(family.likeliest_start(probs * 3), same.likeliest_start(probs * 3), atol=1e-13)


def test_exponential_on_paper():
    """Events at 1 and 2, censored at 3: l(μ) = −2μ − 6 exp(−μ). From 0 the score is 4 and the information 6."""
    fit = ts.aft(ts.Surv([1, 2, 3], [1, 1, 0]), dist="exponential")
    at_0, at_1 = fit.likelihood(np.zeros(2)), fit.likelihood(np.array([4 / 6, 0]))
    assert (at_0.loglik, at_0.score[0], at_0.information[0, 0]) == pytest.approx((-6, 4, 6))
    risk = 6 * np.exp(-2 / 3)
    assert (at_1.loglik, at_1.score[0], at_1.information[0, 0]) == pytest.approx((-4 / 3 - risk, risk - 2, risk))
    assert (fit.coef.iloc[0], fit.std_err.iloc[0], fit.loglik) == pytest.approx((np.log(3), 0.5**0.5, -2 - np.log(9)))
    np.testing.assert_allclose(fit.residuals("martingale"), [2 / 3, 1 / 3, -1])
    assert fit.predict_mean()["estimate"][0] == pytest.approx(3)
    entering = ts.aft(ts.Surv([0, 1, 1], [1, 2, 3], [1, 1, 0]), dist="exponential")
    assert entering.coef.iloc[0] == pytest.approx(np.log(4 / 2))


def test_uncensored_lognormal_on_paper():
    """Log times 0, 2 and 3, 5 in two groups: least squares, with σ² = 4 / 4."""
    fit = ts.aft(ts.Surv(np.exp([0, 2, 3, 5])), [0, 0, 1, 1], dist="lognormal")
    np.testing.assert_allclose([*fit.coef, fit.scale], [1, 3, 1])
    np.testing.assert_allclose(fit.full_vcov, [[0.5, -0.5, 0], [-0.5, 1, 0], [0, 0, 1 / 8]], atol=1e-14)
    assert fit.loglik == pytest.approx(-2 * np.log(2 * np.pi) - 2 - 10)


@pytest.mark.parametrize(("start", "converged"), [(0.1, True), (0.0, False)])
def test_solver_climbs_out_of_a_hollow_and_takes_no_minimum_for_a_maximum(start, converged):
    def well(x):
        return Point(float(2 * x[0] ** 2 - x[0] ** 4), 4 * x - 4 * x**3, np.diag(12 * x**2 - 4))

    solution = maximize(well, np.array([start]), 1, terrain=Terrain(np.array([True]), np.ones(1)))
    assert solution.converged is converged
    np.testing.assert_allclose([*solution.estimate, *solution.variance[0]], [1, 1 / 8] if converged else [0, np.nan])
