"""What the figures hold, when they are drawn from tables."""

import io
import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import tausurv as ts
from tausurv import plots
from tausurv.plots.risk_table import RiskTable

BY_SEX = "Surv(time, status) ~ sex"
ODD = ["$5 to $10", "$^$", "_hidden", r"a\$b"]


@pytest.fixture
def ax():
    return Figure().subplots()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def labelled(ax):
    return {line.get_label(): line for line in ax.lines}


def svg(ax):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(out := io.StringIO(), format="svg")
    return out.getvalue()


def test_lines_bands_and_marks_are_the_table(lung, ax):
    table = ts.kaplan_meier(BY_SEX, lung).table
    assert plots.survival(table, ax) is ax
    assert legend(ax) == ["1", "2"]
    for k, (_, own) in enumerate(table.groupby("group", observed=True)):
        curve, marks = ax.lines[2 * k : 2 * k + 2]
        assert curve.get_drawstyle() == "steps-post"
        assert curve.get_xydata().tolist() == [[0, 1], *own[["time", "estimate"]].to_numpy().tolist()]
        assert marks.get_xydata().tolist() == own.loc[own["n_censor"] > 0, ["time", "estimate"]].to_numpy().tolist()
        corners = set(map(tuple, ax.collections[k].get_paths()[0].vertices))
        for side in ("lower", "upper"):  # each limit holds until the next time
            assert set(zip(own["time"][1:], own[side][:-1], strict=True)) <= corners


@pytest.mark.parametrize("hazard", [False, True])
@pytest.mark.parametrize("kind", ["survival", "incidence", "cumulative_hazard", "log-log"])
def test_each_scale(ax, kind, hazard):
    survival = np.array([0.8, 0.5, 0.25])
    given = -np.log(survival) if hazard else survival
    table = pd.DataFrame({"time": [1.0, 2, 4], "estimate": given, "lower": 0.9 * given, "upper": 1.1 * given})
    plots.survival(table, ax, kind=kind, hazard=hazard)
    expected = {"survival": survival, "incidence": 1 - survival}.get(kind, -np.log(survival))
    assert ax.lines[0].get_ydata()[-3:] == pytest.approx(expected)
    assert (ax.get_xscale(), ax.get_yscale()) == (("log" if kind == "log-log" else "linear",) * 2)


@pytest.mark.parametrize("layout", [None, "constrained"])
def test_numbers_at_risk_stand_under_the_ticks_and_follow_them(lung, layout):
    ax, fit = Figure(layout=layout).subplots(), ts.kaplan_meier(BY_SEX, lung)
    plots.survival(fit.table, ax, at=fit.at, at_risk=True)
    (table,) = ax.findobj(RiskTable)
    for ticks in ([0, 200, 400, 600, 800, 1000], [0, 365, 730]):
        if len(ticks) == 3:
            ax.set(xticks=ticks, xlim=(0, 800))
        ax.figure.draw_without_rendering()
        cells = [text for text in table.get_children() if text.get_ha() == "center"]
        expected = [int(((lung["sex"] == sex) & (lung["time"] >= t)).sum()) for sex in (1, 2) for t in ticks]
        assert [int(cell.get_text()) for cell in cells] == expected
        centres = [cell.get_window_extent().intervalx.mean() for cell in cells]
        assert centres == pytest.approx([ax.transData.transform((t, 0))[0] for t in ticks] * 2, abs=0.5)
        box, label = table.get_window_extent(), ax.xaxis.label.get_window_extent()
        assert min(box.x0, box.y0) >= 0
        assert 0 <= label.y0 - box.y1 < 10


def test_long_curves_are_thinned_without_losing_an_extreme(ax):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"time": np.sort(rng.exponential(size=200_000)), "estimate": rng.normal(size=200_000)})
    table.loc[[777, 123_456], "estimate"] = [-9, 9]
    drawn = plots.curves(table, ax).lines[0].get_xydata()
    assert len(drawn) <= 4000
    assert set(map(tuple, table.iloc[[0, 777, 123_456, -1]].to_numpy())) <= set(map(tuple, drawn))


def test_a_thinned_survival_curve_is_within_a_line_width_of_the_whole(ax):
    time = np.random.default_rng(1).lognormal(sigma=2, size=100_000)
    table = ts.kaplan_meier(ts.Surv(time)).table
    x, y = plots.survival(table, ax).lines[0].get_data()
    assert len(x) < 4000
    assert np.abs(y[np.searchsorted(x, table["time"], "right") - 1] - table["estimate"]).max() < 0.006


@pytest.mark.parametrize(("groups", "bands", "entries"), [(4, 4, 4), (5, 0, 5), (28, 0, 28)])
def test_each_of_many_groups_looks_different(lung, ax, groups, bands, entries):
    plots.survival(ts.kaplan_meier("Surv(time, status) ~ g", lung.assign(g=lung.index % groups)).table, ax)
    looks = {(line.get_color(), line.get_linestyle()) for line in ax.get_legend().get_lines()}
    assert (len(ax.collections), len(looks)) == (bands, entries)


def test_a_crowd_of_curves_is_one_broken_line(lung, ax):
    table = ts.kaplan_meier("Surv(time, status) ~ g", lung.assign(g=lung.index % 50)).table
    (line,) = plots.survival(table, ax).lines
    assert legend(ax) == ["50 curves"]
    points = line.get_xydata()
    pieces = np.split(points, np.flatnonzero(np.isnan(points[:, 0])))[1:]
    for piece, (_, own) in zip(pieces, table.groupby("group", observed=True), strict=True):
        assert piece[1:].tolist() == [[0, 1], *own[["time", "estimate"]].to_numpy().tolist()]


def test_a_second_result_takes_the_next_colour(lung, ax):
    table = ts.kaplan_meier("Surv(time, status) ~ 1", lung).table
    for label in ("a", "b"):
        plots.survival(table, ax, label=label)
    assert legend(ax) == ["a", "b"]
    assert labelled(ax)["a"].get_color() != labelled(ax)["b"].get_color()


def test_labels_stay_text(lung):
    data = lung.assign(g=np.resize(ODD, len(lung)))
    curve = ts.kaplan_meier("Surv(time, status) ~ g", data)
    effects = pd.DataFrame({"term": ODD, "estimate": 1.0, "lower": 0.5, "upper": 2.0})
    with matplotlib.rc_context({"text.parse_math": False}):
        drawn = [
            (plots.survival(curve.table, Figure().subplots(), at=curve.at, at_risk=True), 2),
            (plots.forest(effects, Figure().subplots()), 1),
            (plots.swimmer("Surv(time, status) ~ g", data.head(4), id="g", ax=Figure().subplots()), 2),
        ]
    for ax, times in drawn:
        text = svg(ax).replace("\N{ZERO WIDTH SPACE}", "")
        assert [text.count(f">{name}</text>") for name in ODD] == [times] * len(ODD)


def test_overlays_are_the_models_predictions_in_their_groups_colours(lung, ax):
    fit, new = ts.aft(BY_SEX, lung), pd.DataFrame({"sex": [1, 2]})
    plots.survival(ts.kaplan_meier(BY_SEX, lung).table, ax, kind="log-log", overlay=fit, newdata=new)
    assert legend(ax) == ["1", "2", "weibull"]
    for k in range(2):
        time, hazard = ax.lines[2 + k].get_data()
        assert np.log(hazard) == pytest.approx((np.log(time) - fit.coef @ [1, k + 1]) / fit.scale)
        assert ax.lines[2 + k].get_color() == ax.lines[k].get_color()


def test_stacked_layers_rest_on_each_other(ax):
    table = pd.DataFrame({"cause": list("aabb"), "time": [1, 2, 1, 2], "estimate": [0.125, 0.25, 0.25, 0.5]})
    plots.stacked(table, ax)
    heights = [set(layer.get_paths()[0].vertices[:, 1]) for layer in ax.collections]
    assert heights == [{0, 0.125, 0.25}, {0.125, 0.25, 0.375, 0.75}]
    assert legend(ax) == ["b", "a"]


def test_forest_of_several_models(lung, ax):
    cox, aft = ts.cox("Surv(time, status) ~ age + sex", lung), ts.aft(BY_SEX, lung)
    plots.forest({"Cox": cox, "AFT": aft.table}, ax)
    assert [text.get_text() for text in ax.get_yticklabels()] == ["age", "sex"]
    first, second = (labelled(ax)[name] for name in ("Cox (hazard ratio)", "AFT (time ratio)"))
    assert first.get_xdata().tolist() == cox.table["hazard_ratio"].tolist()
    assert second.get_xdata() == pytest.approx([np.exp(aft.coef["sex"])])
    assert ax.get_yticks()[1] == pytest.approx((first.get_ydata()[1] + second.get_ydata()[0]) / 2)
    limits = [segment[:, 0].tolist() for segment in ax.collections[0].get_segments()]
    assert limits == cox.table[["hazard_ratio_lower", "hazard_ratio_upper"]].to_numpy().tolist()
    assert (ax.get_xscale(), ax.texts[1].get_text()) == ("log", "0.599 (0.431 to 0.831)")
    ax.figure.draw_without_rendering()
    assert max(text.get_window_extent().x1 for text in ax.texts) <= ax.figure.bbox.x1


def test_forest_with_an_infinite_and_an_aliased_effect(ax):
    values = {"hazard_ratio": [2, 1e-9, np.nan], "hazard_ratio_lower": [1, 0, np.nan]}
    plots.forest(pd.DataFrame({"term": list("abc"), "hazard_ratio_upper": [4, np.inf, np.nan]} | values), ax)
    assert 0.5 < ax.get_xlim()[0] < ax.get_xlim()[1] < 8
    assert [line.get_marker() for line in ax.lines[-2:]] == ["<", ">"]
    assert [text.get_text() for text in ax.texts[1:]] == ["1.00e-09 (0 to ∞)", "not estimable"]


def test_swimmer_puts_a_subjects_rows_in_one_lane(ax):
    columns = {"id": list("aabc"), "start": [0, 2, 1, 0], "stop": [2, 9, 4, 6], "status": [0, 2, 1, 0]}
    data = pd.DataFrame(columns | {"response": [1, 1, np.nan, 3]})
    plots.swimmer("Surv(start, stop, status) ~ 1", data, id="id", milestones="response", ax=ax)
    assert [text.get_text() for text in ax.get_yticklabels()] == ["a", "c", "b"]
    bars = [segment.ravel().tolist() for segment in ax.collections[0].get_segments()]
    assert bars == [[0, 0, 2, 0], [2, 0, 9, 0], [1, 2, 4, 2], [0, 1, 6, 1]]
    marks = {name: set(map(tuple, line.get_xydata())) for name, line in labelled(ax).items()}
    assert marks == {"response": {(1, 0), (3, 1)}, "cause 1": {(4, 2)}, "cause 2": {(9, 0)}, "censored": {(6, 1)}}


def test_swimmer_reads_one_and_two_as_r_does_and_says_when_it_shows_a_part(lung, ax):
    plots.swimmer(ts.Surv(lung["time"], lung["status"]), max_subjects=20, ax=ax)
    assert (legend(ax), ax.get_ylabel()) == (["event", "censored"], "20 of 228 subjects")
    ends = [segment[1, 0] for segment in ax.collections[0].get_segments()]
    assert (len(ends), min(ends), max(ends)) == (20, lung["time"].min(), lung["time"].max())


def test_one_axes_is_divided_among_panels(ax):
    table = pd.DataFrame({"term": list("aabb"), "time": [1, 2, 1, 2], "estimate": [1, 2, 3, 4]})
    axes = plots.terms(table, ax)
    assert axes[0] is ax
    assert [(each.get_title(), each.lines[0].get_ydata().tolist()) for each in axes] == [("a", [1, 2]), ("b", [3, 4])]
    assert axes[0].get_position().x1 < axes[1].get_position().x0


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda t, ax: plots.curves(t.drop(columns="time"), ax), "lacks 'time'"),
        (lambda t, ax: plots.curves(t[:0], ax), "no rows"),
        (lambda t, ax: plots.curves(t, ax.figure), "must be a matplotlib Axes"),
        (lambda t, ax: plots.curves(t, ax, bands="no"), "true or false"),
        (lambda t, ax: plots.curves(t, ax, at_risk=True), "need a result that counts"),
        (lambda t, ax: plots.curves(t.assign(estimate=0), ax, log=True), "never above 0"),
        (lambda t, ax: plots.survival(t, ax, kind="cloglog"), "log-log"),
        (lambda t, ax: plots.terms(t, ax, term="z"), "term must be among"),
        (lambda t, ax: plots.terms(t, ax), "limit of 36"),
        (lambda t, ax: plots.terms(t[:3], [ax, ax]), "3 panels"),
        (lambda t, ax: plots.forest(t, ax), "one effect for each term"),
        (lambda t, ax: plots.forest([], ax), "at least one model"),
        (lambda t, ax: plots.stacked(t.assign(cause=t["term"]), ax), "same times"),
        (lambda t, ax: plots.curves(t, ax, overlay=ts.aft(BY_SEX, ts.datasets.load("lung"))), "give newdata"),
    ],
)
def test_refusals(ax, draw, message):
    with pytest.raises(ts.InputError, match=message):
        draw(pd.DataFrame({"term": list(map(str, range(40))), "time": np.arange(40.0), "estimate": 0.5}), ax)


def test_no_setting_changes_and_the_users_font_size_is_kept(lung):
    with matplotlib.rc_context({"font.size": 20}):
        before, fit = matplotlib.rcParams.copy(), ts.kaplan_meier(BY_SEX, lung)
        ax = plots.survival(fit.table, Figure().subplots(), at=fit.at, at_risk=True)
        assert dict.__eq__(matplotlib.rcParams, before)
        assert min(text.get_fontsize() for text in ax.findobj(Text)) > 16


def test_matplotlib_is_imported_late_and_pyplot_not_for_a_given_axes():
    script = """
import sys, pandas
from tausurv import plots
assert "matplotlib" not in sys.modules
from matplotlib.figure import Figure
plots.curves(pandas.DataFrame({"time": [1], "estimate": [1]}), Figure().subplots()).figure.draw_without_rendering()
assert "matplotlib.pyplot" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr == ""


@pytest.mark.parametrize("limits", [(0.97, 1.01), (0.4, 2), (1.1, 2.9), (0.9, 7), (0.01, 900)])
def test_a_forest_has_a_tick_at_no_effect(ax, limits):
    ratios = {"hazard_ratio": limits[0], "hazard_ratio_lower": limits[0], "hazard_ratio_upper": limits[1]}
    assert np.isclose(plots.forest(pd.DataFrame({"term": ["x"]} | ratios), ax).get_xticks(), 1).any()
