"""The formula language, against R's model.matrix."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tausurv as ts
from parity.r.script import number
from tausurv.data.collation import number_label, sort_key
from tausurv.data.columns import Table
from tausurv.data.frame import model_frame
from tausurv.data.syntax import deparse, parse_formula

RIGHT_SIDES = r"""
x + y
I(x^2) + I(-x^2) + I(2^-x) + I(2^y^0.5)
I(x > 0 & y > 1 | flag)
I(x > 0 | y > 1 & flag)
I(!flag & x > 0) + I(!x > 0)
I(gap > 0)
I(gap > 0 & x > 0) + I(gap > 0 | y > 1)
is.na(gap) + ifelse(is.na(gap), 0, gap)
a * b
b * a * x
a:b
x:a
a:x + y
flag:x
flag * x
flag:a
a / x
a / b
(a + b) / x
x %in% a
a + b %in% a
(a + b + x)^2
(a + x + y + flag)^3 - a:x:y
(a + b):(x + y)
x:y + y + x
a:b + a:x
x:a + x:b
a + a:b:x
a * b - a
a * b - a:b
.
. - gap - a
(. - gap - k - b)^2 - flag
x - gap
a - 1
0 + x + a + b
a:b - 1
flag - 1
x + 1
ph.ecog + `dose (mg)` * a
`dose (mg)`:x + log(`dose (mg)`)
größe + größe:a
factor(k)
factor(k, levels = c(3, 1, 2))
factor(k, 1:3, c("one", "two", "many")) * x
factor(k, labels = c("low", "high", "high"))
factor(k, levels = 1:2)
as.factor(k) + as.numeric(factor(a)) + as.integer(3 * x)
factor(k * 1e5) + x:factor(k / 3)
relevel(factor(a), ref = "placebo")
relevel(factor(k), 2) + relevel(ordered, "mid")
ordered * x
log(y) + sqrt(y) + log(y, 2) + log(y, base = 10) + log2(y) + log10(y) + log1p(y) + exp(x/10) + abs(x)
floor(x) + ceiling(y) + pmin(x, 0.5) + pmax(x, y, 1e-4)
poly(x, 3)
poly(x, degree = 2) * a + poly(y, 1)
poly(gap, 2, raw = TRUE)
poly(x, 2):poly(y, 2)
ns(x, 3)
ns(gap, df = 4) + ns(y, 1)
ns(x, knots = c(-0.5, 0.5), Boundary.knots = c(-1, 1))
ns(x, df = 2):a
scale(x) + scale(gap, scale = FALSE) + scale(y, center = FALSE) + scale(y, 1, 2)
cut(x, 3)
cut(y * 1000, c(0, 500, 1234.5, Inf))
cut(x, c(-Inf, 0, 1, Inf), right = FALSE)
cut(k, 1:3, include.lowest = TRUE)
cut(k, 1:3, labels = c("a", "b"))
I(a == "placebo") + I(a != 'b') + I(a %in% c("b", "Treated")) + I(k %in% 1:2) + I(a < "q")
ifelse(x > 0, "up", "down") + ifelse(flag, x, y)
I(x/1e5) + I(x*100000) + I(x + 0.0001) + I(x - 123456.7) + I((x + y)/2)
a + gap
""".strip().splitlines()


def sample():
    draw, n = np.random.default_rng(1), 40
    return pd.DataFrame(
        {
            "t": draw.exponential(size=n),
            "x": draw.normal(size=n),
            "y": draw.exponential(size=n),
            "gap": np.where(np.arange(n) % 7 == 0, np.nan, draw.normal(size=n)),
            "a": ["only where gap is missing", *draw.choice(["b", "placebo", "Treated"], n - 1)],
            "b": draw.choice(["u", "v"], n),
            "k": draw.integers(1, 4, n),
            "flag": draw.random(n) < 0.5,
            "ordered": pd.Categorical(draw.choice(["low", "mid", "high"], n), ["low", "mid", "high"], ordered=True),
            "ph.ecog": draw.integers(0, 3, n),
            "dose (mg)": draw.uniform(1, 9, n),
            "größe": draw.normal(size=n),
        },
        index=[0] * n,
    )


def matrix(formula, data):
    frame = model_frame(formula, data)
    design = frame.design(intercept=frame.terms.intercept)
    return design.names, design.matrix(frame.variables, frame.n)


@pytest.mark.live
@pytest.mark.parametrize("right", RIGHT_SIDES)
def test_names_and_values_are_those_of_model_matrix(right, live_r):
    data, formula = sample(), f"Surv(t) ~ {right}"
    table = Table(data)
    # R reads the text as typed, and also as the harness prints it.
    for text in (right, deparse(parse_formula(formula).predictors, number)):
        answer = live_r.evaluate(
            f"m <- model.matrix(Surv(t) ~ {text}, d); m <- m[, colnames(m) != '(Intercept)', drop = FALSE]\n"
            "list(names = list(name = colnames(m)), matrix = list(value = c(t(m))))",
            {name: table[name] for name in table.names},
        )
        assert answer.error is None
        names, values = matrix(formula, data)
        assert list(names) == list(answer.tables["names"]["name"])
        np.testing.assert_allclose(values.ravel(), answer.tables["matrix"]["value"], rtol=1e-12, atol=1e-13)


@pytest.mark.live
def test_text_sorts_and_numbers_print_as_in_r(live_r):
    words = ["b", "B", "a b", "ab", "a_b", "a-b", "Ab", "aB", "10", "9", "<65", ">=65", "65-80", "é", "e", "f", "Éa"]
    words += ["è", "Øst", "oz", "pa", "(x)", "+1", "-1", ".5", "Lev+5FU", "Lev", "", " x", "ß", "ss", "st", "α", "≥1"]
    values = [1e5, 123456, 1e-4, 0.001, 0.1 + 0.2, 1 / 3, -2.5, 1e15, 1234567890123456, 1e-300, 100, 120000, 0]
    table = Table({"word": words}), Table({"value": values})
    ordered = live_r.evaluate("list(t = list(x = sort(d$word)))", {"word": table[0]["word"]})
    printed = live_r.evaluate("list(t = list(x = sapply(d$value, deparse)))", {"value": table[1]["value"]})
    assert sorted(words, key=sort_key) == list(ordered.tables["t"]["x"])
    assert [number_label(value) for value in values] == list(printed.tables["t"]["x"])


@pytest.mark.parametrize(
    "convert",
    [
        lambda d: d.astype({"a": object}),
        lambda d: d.astype({"a": "string[python]"}),
        lambda d: d.astype({"a": "string[pyarrow]"}),
        lambda d: d.convert_dtypes(),
        lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
        lambda d: d.astype(object),
        lambda d: {name: list(values) for name, values in d.items()},
        pl.from_pandas,
        lambda d: pl.from_pandas(d).with_columns(pl.col("a").cast(pl.Categorical)),
        lambda d: pl.from_pandas(d).with_columns(pl.col("a").cast(pl.Enum(["b", "placebo", "Treated"]))),
        lambda d: pa.Table.from_pandas(d, preserve_index=False),
    ],
)
def test_every_kind_of_frame_gives_the_same_matrix(convert):
    data = sample()[["t", "a", "gap", "flag", "k"]].replace("only where gap is missing", None)
    names, values = matrix("Surv(t) ~ a + gap + flag + k", convert(data))
    assert names == ("aplacebo", "aTreated", "gap", "flagTRUE", "k")
    np.testing.assert_array_equal(values, matrix("Surv(t) ~ a + gap + flag + k", data)[1])
    assert len(values) == 34


def test_new_data_is_coded_with_what_the_fit_learned():
    data = sample().dropna()
    fit = ts.cox("Surv(t) ~ poly(x, 2) + ns(y, 2) + scale(gap) + cut(größe, 2) + relevel(factor(a), 'placebo')", data)
    np.testing.assert_allclose(fit.rows(data.iloc[[3]].drop(columns="t")).x, fit.rows().x[[3]], atol=1e-13)
    with pytest.raises(ts.InputError, match="did not see: 'new'"):
        fit.rows(data.assign(a="new"))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Surv(t) ~ __import__('os')", "not part of the formula language"),
        ("Surv(t) ~ system('ls')", r"system\(\) cannot be used"),
        ("Surv(t) ~ x; y", "not part of the formula language"),
        ("Surv(t) ~ I(x <- 1)", "not part of the formula language"),
        ("Surv(t) ~ Log(x)", "Did you mean 'log'"),
        ("Surv(t) ~ ph_ecog", "no column 'ph_ecog'. Did you mean 'ph.ecog'"),
        ("Surv(t) ~ x +", "at its end"),
        ("Surv(t)", "expected ~"),
        ("t ~ x", "must be Surv"),
        ("Surv(t) ~ log(a)", "a must be numeric here"),
        ("Surv(t) ~ x^0.5", r"Use I\(x\^p\)"),
        ("Surv(t) ~ 2 * x", "not a term"),
        ("Surv(t) ~ I(1 / (k - 1))", "infinite"),
        ("Surv(t) ~ poly(gap, 2)", "missing values"),
        ("Surv(t) ~ " + "(" * 200 + "x" + ")" * 200, "nested more than"),
        ("Surv(t) ~ x" + " + x" * 20_000, "the limit is 50,000"),
        ("Surv(t) ~ " + " * ".join(f"I(x + {k})" for k in range(30)), "limit of 5,000 terms"),
        ("Surv(t) ~ factor(x):factor(y):factor(t)", "identifier used as a factor"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_formula_is_refused_with_its_cause(formula, message):
    with pytest.raises(ts.InputError, match=message):
        matrix(formula, sample())


@pytest.mark.parametrize("values", [["1,5", "2,25", "3"], ["1.5", ".", "3"], ["1", "2", "3"], ["12", "<5", "7 "]])
def test_numbers_that_arrived_as_text_become_a_factor_only_on_request(values):
    data = {"t": [1, 2, 3], "x": values}
    with pytest.raises(ts.InputError, match=r"look like numbers.*factor\(x\)"):
        matrix("Surv(t) ~ x", data)
    assert len(matrix("Surv(t) ~ factor(x)", data)[0]) == 2


def test_a_variable_on_both_sides_gets_a_warning(lung):
    with pytest.warns(ts.FitWarning, match="'time' is on both sides"):
        model_frame("Surv(time, status) ~ age + log(time)", lung).warn_of_response_among_terms()
