"""Each result's `.plot()` draws that result's own numbers."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import tausurv as ts
from tausurv.plots.risk_table import RiskTable

BY_SEX, MODEL = "Surv(time, status) ~ sex", "Surv(time, status) ~ age + sex"


@pytest.fixture
def ax():
    return Figure().subplots()


def drawn(ax):
    """The named lines' points."""
    return {line.get_label(): line.get_xydata() for line in ax.lines}


def points(table, column="estimate", time="time", **keys):
    for key, level in keys.items():
        table = table[table[key] == level]
    return table[[time, column]].to_numpy(float)


def heights(collection):
    return set(np.concatenate([path.vertices[:, 1] for path in collection.get_paths()]))


def numbers_at_risk(ax):
    return [text.get_text() for text in ax.findobj(RiskTable)[0].get_children() if text.get_ha() == "center"]


@pytest.mark.parametrize(
    ("estimate", "initial"),
    [
        (ts.kaplan_meier, 1),
        (ts.nelson_aalen, 0),
        (lambda *given: ts.copula_graphic(*given, kendall_tau=0.3), 1),
        (lambda formula, data: ts.ipcw_kaplan_meier("Surv(time, status) ~ age", data, strata="sex"), 1),
    ],
)
def test_curves(lung, ax, estimate, initial):
    fit = estimate(BY_SEX, lung)
    assert fit.plot(ax) is ax
    assert drawn(ax)["2"].tolist() == [[0, initial], *points(fit.table, group="2").tolist()]


def test_a_figure_of_its_own_has_the_numbers_at_risk(lung):
    import matplotlib.pyplot as plt

    ax = ts.kaplan_meier(BY_SEX, lung).plot()
    plt.close(ax.figure)
    assert numbers_at_risk(ax)[:3] == ["138", "78", "31"]


def test_rows_that_start_at_zero_are_in_the_first_count(ax):
    fit = ts.mean_cumulative("Surv(tstart, tstop, status) ~ 1", ts.datasets.load("cgd"), id="id")
    assert numbers_at_risk(fit.plot(ax, at_risk=True))[0] == "128"
    assert ax.lines[0].get_xydata()[1:].tolist() == points(fit.table).tolist()


def test_hazard_with_an_exponential_fit(lung, ax):
    formula = "Surv(time, status) ~ 1"
    fit = ts.hazard(formula, lung)
    fit.plot(ax, overlay=ts.aft(formula, lung, dist="exponential"))
    assert ax.lines[0].get_xydata().tolist() == points(fit.table).tolist()
    assert ax.lines[1].get_ydata() == pytest.approx(165 / lung["time"].sum())


def test_event_rates(lung, ax):
    fit = ts.event_rate(BY_SEX, lung, breaks=[0, 200, 500])
    rates = points(fit.table, time="start", group="1")
    assert drawn(fit.plot(ax))["1"].tolist() == [*rates.tolist(), [600, rates[-1, 1]]]
    whole = ts.event_rate(BY_SEX, lung)
    assert whole.plot(Figure().subplots()).lines[1].get_xdata().tolist() == whole.table["estimate"].tolist()


def test_the_shaded_area_is_the_restricted_mean(lung, ax):
    fit = ts.rmst(BY_SEX, lung, tau=400.5)
    for shade, mean in zip(fit.plot(ax).collections, fit.table["estimate"], strict=True):
        x, y = shade.get_paths()[0].vertices.T
        assert abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 == pytest.approx(mean)
    several = ts.rmst(BY_SEX, lung, tau=[100, 200, 300])
    expected = points(several.table, time="tau", group="1")
    assert drawn(several.plot(Figure().subplots()))["1"].tolist() == expected.tolist()


def test_aalens_functions(lung, ax):
    fit = ts.aalen_additive(MODEL, lung)
    axes = fit.plot(ax)
    assert [each.get_title() for each in axes] == ["Intercept", "age", "sex"]
    assert axes[2].lines[0].get_xydata().tolist() == [[0, 0], *points(fit.table, term="sex").tolist()]
    assert fit.plot(Figure().subplots(), term="age").get_title() == "age"


def test_brier_score(lung, ax):
    score = ts.brier(ts.cox(MODEL, lung))
    model, null = score.plot(ax).lines[:2]
    assert model.get_xydata().tolist() == points(score.table).tolist()
    assert null.get_xydata().tolist() == points(score.table, "null").tolist()


def test_standardized_curves_are_drawn_in_order_of_time(lung, ax):
    fit = ts.standardize(MODEL, lung, treatment="sex", times=[300, 100, 200], n_boot=5)
    assert drawn(fit.plot(ax))["1"].tolist() == sorted(points(fit.table, group="1").tolist())
    assert drawn(fit.plot(Figure().subplots(), contrasts=True))["2"].tolist() == sorted(points(fit.contrasts).tolist())


def test_explained_variation(lung, ax):
    measure = ts.explained_variation(ts.cox(MODEL, lung))
    for panel, table in zip(measure.plot(ax, window=20), (measure.cumulative(), measure.local(20)), strict=True):
        np.testing.assert_array_equal(panel.lines[0].get_xydata(), points(table))
        assert set(table["lower"].dropna()[:-1]) <= heights(panel.collections[0])
    x, y = measure.plot(Figure().subplots(), kind="local", interval=[0, 200, 600]).lines[0].get_data()
    assert (x.tolist(), y[:2].tolist()) == ([0, 200, 600], measure.local(interval=[0, 200, 600])["estimate"].tolist())


@pytest.fixture
def competing(lung):
    return lung.assign(status=(lung["status"] - 1) * (1 + lung.index % 2))


def test_incidence_as_lines_and_stacked(competing, ax):
    fit = ts.aalen_johansen(BY_SEX, competing)
    lines = drawn(fit.plot(ax, cause=2, at_risk=True))
    assert list(lines) == ["1, cause 2", "2, cause 2"]
    assert lines["1, cause 2"][1:].tolist() == points(fit.table, group="1", cause="2").tolist()
    assert numbers_at_risk(ax)[::6] == ["138", "90"]
    top = fit.plot(Figure().subplots(), stacked=True)[1].collections[-1]
    survival = ts.kaplan_meier("Surv(time, status > 0) ~ 1", competing[competing["sex"] == 2]).table["estimate"]
    assert max(heights(top)) == pytest.approx(1 - survival.iloc[-1])


def test_state_probabilities_start_at_the_start_and_stack_to_one(competing, ax):
    fit = ts.multistate("Surv(time, status) ~ 1", competing, id=competing.index)
    first = fit.states[0]
    assert drawn(fit.plot(ax))[first].tolist() == [[0, 1], *points(fit.table, state=first).tolist()]
    assert max(heights(fit.plot(Figure().subplots(), stacked=True).collections[-1])) == pytest.approx(1)


def test_bounds_and_the_envelope(lung, ax):
    bounds = ts.peterson_bounds("Surv(time, status) ~ 1", lung)
    assert heights(bounds.plot(ax).collections[0]) == {1, *bounds.lower, *bounds.upper}
    envelope = ts.sensitivity_envelope("Surv(time, status) ~ 1", lung)
    ax = envelope.plot(Figure().subplots())
    assert heights(ax.collections[0]) == {1, *envelope.lower, *envelope.upper}
    assert [line.get_ydata()[1:].tolist() for line in ax.lines[1:3]] == [bounds.lower.tolist(), bounds.upper.tolist()]
    line = envelope.plot(Figure().subplots(), profile="rmst").lines[0]
    assert line.get_xydata().tolist() == points(envelope.profile, "rmst", "kendall_tau").tolist()


def test_censoring_curve(lung, ax):
    fit = ts.censoring_diagnostic(MODEL, lung)
    assert fit.plot(ax).lines[0].get_xydata()[1:].tolist() == points(fit.curve.table).tolist()


@pytest.mark.parametrize(("model", "ratio"), [(ts.cox, "hazard_ratio"), (ts.aft, "time_ratio")])
def test_forest(lung, ax, model, ratio):
    fit = model(MODEL, lung)
    assert fit.plot(ax).lines[1].get_xdata().tolist() == fit.table[ratio].tolist()[-2:]
    assert ax.get_xlabel() == ratio.replace("_", " ").capitalize()


def test_forest_has_a_series_for_each_cause(lung, ax):
    fit = ts.cause_specific_cox(MODEL, lung.assign(status=lung.index % 3))
    assert drawn(fit.plot(ax))["cause 2"][:, 0].tolist() == fit.table["hazard_ratio"].tolist()[2:]


def test_schoenfeld_residuals(lung, ax):
    fit = ts.cox(MODEL, lung)
    test = fit.ph_test()
    dots, _, level = test.plot(ax, term="sex").lines
    assert dots.get_xydata().tolist() == points(test.residuals, "residual", "transformed", term="sex").tolist()
    assert level.get_ydata()[0] == fit.coef["sex"]
    times = [float(text.get_text()) for text in ax.get_xticklabels()]
    survival = ts.kaplan_meier("Surv(time, status) ~ 1", lung).at(times)["estimate"]
    assert ax.get_xticks() == pytest.approx(1 - survival.to_numpy(), abs=0.02)


@pytest.mark.live
def test_the_schoenfeld_smooth_is_that_of_r(lung, ax, live_r):
    code = """
    fit <- survival::coxph(survival::Surv(time, status) ~ age + sex, survival::lung, eps = 1e-11)
    test <- survival::cox.zph(fit)
    smooth <- plot(test[2], plot = FALSE)
    list(r = list(x = smooth$x, y = smooth$y[, 1], upper = smooth$y[, 2]))
    """
    expected = live_r.evaluate(code, {}).tables["r"]
    x, y = ts.cox(MODEL, lung).ph_test().plot(ax, term="sex").lines[1].get_data()
    np.testing.assert_allclose([x, y], [expected["x"], expected["y"]], rtol=1e-7, atol=1e-12)
    assert max(heights(ax.collections[0])) == pytest.approx(max(expected["upper"]))
