"""The R script of an analysis, from its method's template.

A template is R with `{{ value }}` holes, and `#% if` lines. Every value is written as an R literal, and the formula is
printed from its parse tree, so nothing that a user typed reaches R as code.
"""

import functools
import math
import re
from typing import Any

import jinja2
import numpy as np

from parity.analysis import COLUMN_OPTIONS, Analysis
from parity.method import method_named
from parity.quantities import Columns
from tausurv import InputError
from tausurv.data.columns import Factor
from tausurv.data.syntax import COMPARISONS, Chain, Name, deparse, quote, renamed


class Code(str):
    """R code, which goes into a script as it is."""


def helpers() -> str:
    return _templates().get_template("_helpers.R").render()


def script(analysis: Analysis, name: str | None = None) -> str:
    """The template sees each setting, `formula`, `response`, `predictors`, `given(...)` and `analysis`.

    It is the method's own, unless another is named.
    """
    settings = dict(method_named(analysis.method).settings(analysis))
    alias, tree = aliases(analysis), analysis.tree
    named = {key: settings[key] for key in (*COLUMN_OPTIONS, "holdout") if isinstance(settings.get(key), str)}
    settings |= {key: symbol(alias.get(name, name)) for key, name in named.items()}
    response, predictors = (Code(deparse(renamed(side, alias), number)) for side in (tree.response, tree.predictors))
    # R's functions take strata and offsets only as terms.
    terms = [f"{key}({settings[key]})" for key in ("strata", "offset") if settings.get(key)]
    if terms:
        # Brackets keep a comparison on the right side from swallowing them.
        loose = isinstance(tree.predictors, Chain) and tree.predictors.operators[0] in ("&", "|", *COMPARISONS)
        predictors = Code(" + ".join([f"({predictors})" if loose or "!" in predictors else predictors, *terms]))

    def given(*keys: str) -> Code:
        """The arguments that are set, each after a comma."""
        return Code("".join(f", {key} = {literal(settings[key])}" for key in keys if settings.get(key) is not None))

    context = {"formula": Code(f"{response} ~ {predictors}"), "response": response, "predictors": predictors}
    template = _templates().get_template(name or f"{analysis.method}.R")
    renaming = "".join(f"names(d)[names(d) == {literal(old)}] <- {literal(new)}\n" for old, new in alias.items())
    return renaming + template.render(settings | context, given=given, analysis=analysis).strip()


def aliases(analysis: Analysis) -> dict[str, str]:
    """Plain names for the columns that need backticks, which several of survival's functions cannot handle."""
    columns = analysis.columns
    odd = [name for name in columns if not name.isascii() or name.startswith("..") or symbol(name) != name]
    if not odd:
        return {}
    # No other text may hold an alias, or `restore_names` would change it.
    levels = (level for column in columns.values() if isinstance(column, Factor) for level in column.levels)
    taken = " ".join([analysis.formula, repr(dict(analysis.options)), *columns, *levels])
    stem = "column_" + "_" * max(map(len, re.findall(r"column(_*)", taken)), default=0)
    return {name: f"{stem}{position}_" for position, name in enumerate(odd, 1)}


def restore_names(tables: dict[str, Columns], analysis: Analysis) -> dict[str, Columns]:
    """R's tables, with each alias in a label spelled as R spells the column's own name."""
    if not (spelling := {new: str(symbol(old)) for old, new in aliases(analysis).items()}):
        return tables
    pattern = re.compile("|".join(spelling))
    restore = np.frompyfunc(functools.cache(lambda text: pattern.sub(lambda found: spelling[found[0]], text)), 1, 1)
    return {
        name: {key: np.asarray(restore(values)) if values.dtype == object else values for key, values in table.items()}
        for name, table in tables.items()
    }


def symbol(name: str) -> Code:
    return Code(deparse(Name(name)))


def literal(value: Any) -> str:
    match value:
        case Code():
            return value
        case None:
            return "NULL"
        case bool():
            return str(value).upper()
        case str():
            return quote(value, '"')
        case int() | float():
            return number(float(value))
        case list() | tuple():
            return f"c({', '.join(map(literal, value))})"
        case dict():
            return f"list({', '.join(f'{literal(str(key))} = {literal(each)}' for key, each in value.items())})"
    raise InputError(f"{value!r} cannot be sent to R. An option is a number, text, true or false, or a list of those.")


def number(value: float) -> str:
    """The same double. R rounds decimals twice, through long doubles, so hexadecimal serves where that errs."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"
    text = repr(value).removesuffix(".0")
    short = float(f"{value:.15g}") == value and (value == 0 or 1e-12 <= abs(value) < 1e15)
    return text if short and float(np.longdouble(text)) == value else value.hex()


@functools.cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("parity", "methods"),
        line_statement_prefix="#%",
        finalize=literal,
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
    )
