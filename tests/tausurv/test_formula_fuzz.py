"""Whatever is typed as a formula, only `InputError` comes out, and nothing in it runs as code."""

import contextlib
import random
import warnings

import numpy as np
import pandas as pd
import pytest

import parity
import tausurv as ts
from tausurv.data.frame import model_frame
from tausurv.data.syntax import FUNCTIONS, deparse, parse_formula

ATOMS = [
    "x",
    "g",
    "flag",
    "gap",
    "t",
    ".",
    "0",
    "1",
    "2",
    "3",
    "0.5",
    "1e308",
    "NA",
    "Inf",
    "TRUE",
    '"a"',
    "`x`",
    "1:3",
]
OPERATORS = ["+", "-", "*", "/", ":", "^", "%in%", "==", "<", "&", "|"]
KEYWORDS = ["levels", "labels", "df", "knots", "ref", "breaks", "raw", "degree", "center", "right", "base", "type"]
JUNK = [*"()`'\"\\,=~;{}[]$@#\n\0é", "<-", "function", "system", "::"]
DATA = {
    "t": [1.0, 2, 3, 4, 5, 6],
    "x": [0.5, -1, 0, 2, 1, 1],
    "g": list("ababca"),
    "flag": [True, False] * 3,
    "gap": [1, np.nan, 0, 1, 0, 1],
}


def expression(draw, depth):
    kind = draw.random()
    if depth == 0 or kind < 0.25:
        return draw.choice(ATOMS)
    if kind < 0.5:
        return f"{expression(draw, depth - 1)} {draw.choice(OPERATORS)} {expression(draw, depth - 1)}"
    if kind < 0.6:
        return f"{draw.choice(['', '-', '!'])}({expression(draw, depth - 1)})"
    more = [f"{draw.choice(KEYWORDS)} = " * (draw.random() < 0.3) + expression(draw, depth - 1) for _ in range(2)]
    arguments = [expression(draw, depth - 1), *more[: draw.choice([0, 0, 1, 2])]]
    return f"{draw.choice(sorted(FUNCTIONS))}({', '.join(arguments)})"


def test_only_input_errors_come_out():
    draw, accepted = random.Random(0), 0
    for _ in range(6000):
        left = "Surv(t, gap)" if draw.random() < 0.8 else f"Surv({expression(draw, 1)}, {expression(draw, 2)})"
        formula = f"{left} ~ {expression(draw, 3)}"
        if draw.random() < 0.15:
            place = draw.randrange(len(formula))
            formula = formula[:place] + draw.choice(JUNK) + formula[place:]
        with contextlib.suppress(ts.InputError), warnings.catch_warnings():
            warnings.simplefilter("ignore", ts.FitWarning)
            tree = parse_formula(formula)
            assert (
                parse_formula(f"Surv(t) ~ {deparse(tree.predictors)}").predictors == tree.predictors or "\n" in formula
            )
            frame = model_frame(formula, DATA, specials=("strata", "cluster", "offset"))
            frame.design().matrix(frame.variables, frame.n), frame.strata, frame.offset, frame.units
            accepted += 1
    assert accepted > 500


@pytest.mark.live
@pytest.mark.parametrize("text", ['"); stop("ran', "`; stop('ran'); `", "a\\", "{{ 1 / 0 }}", "#% endif", "<script>"])
def test_names_and_labels_stay_text_in_r(text):
    name = "`" + text.replace("\\", "\\\\").replace("`", "\\`") + "`"
    value = '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    data = pd.DataFrame({"t": [1, 2, 3, 4, 5, 6], text: [1, 2, 1, 2, 2, 1], "g": [text, "b", "b", text, "b", text]})
    evidence = parity.assert_agrees("kaplan_meier", f"Surv(t, g == {value}) ~ g", data, weights=text)
    assert text in {series.label for series in evidence.cases[0].overlays[0].series}
    parity.assert_agrees("logrank", f"Surv(t) ~ {name}", data)
