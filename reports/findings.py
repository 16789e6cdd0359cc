"""A comparison's numbers put into words, for its first screen and for the terminal."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from reports.comparison import ComparedModel, Comparison, Estimand, Estimands, Models, Study, Value

RANKING = {"harrell_c": "Harrell’s C", "uno_c": "Uno’s C", "r_e": "R_E"}
ABSOLUTE = {"brier": "Brier score", "mae": "Error in predicted time"}
OUTCOMES = {
    "reference": ("not-checked", "reference"),
    "agrees": ("pass", "✓ agrees"),
    "stops-earlier": ("pass", "✓ stops earlier"),
    "convention": ("known-difference", "≠ other convention"),
    "differs": ("fail", "✗ differs"),
    "failed": ("incomplete", "? failed"),
    "not-run": ("not-checked", "– not run"),
}
"""The tone and the words of each outcome of an engine."""
CLEAR_AIC = 2.0


def figure(value: float, *, signed: bool = False, like: float | None = None) -> str:
    """Three significant digits of `like`, which is by default the value itself."""
    if not math.isfinite(value):
        return "–" if math.isnan(value) else "∞" if value > 0 else "−∞"
    size = abs(like if like and math.isfinite(like) else value)
    decimals = max(0, 2 - math.floor(math.log10(size))) if size else 0
    style = f",.{decimals}f" if decimals < 8 and abs(value) < 1e9 else ".2e"
    return f"{value:{'+' * (signed and value != 0)}{style}}".replace("-", "−")


def limits(value: Value) -> str:
    if math.isnan(value.lower) or math.isnan(value.upper):
        return ""
    return " to ".join(figure(end, like=_size(value)) for end in (value.lower, value.upper))


def centre(value: Value, *, signed: bool = False) -> str:
    return figure(value.estimate, signed=signed, like=_size(value))


def _size(value: Value) -> float:
    """An estimate near zero gets the decimals of its interval."""
    half = (value.upper - value.lower) / 2
    return max(abs(value.estimate), half if math.isfinite(half) and value.lower <= 0 else 0)


def p_value(p: float) -> str:
    return "" if math.isnan(p) else "p < 0.0001" if p < 0.0001 else f"p = {p:#.2g}"


def duration(seconds: float | None) -> str:
    return "–" if seconds is None else f"{figure(1000 * seconds)} ms" if seconds < 1 else f"{figure(seconds)} s"


def direction(value: Value, null: float = 0.0) -> int:
    """1 or −1 if the interval lies to one side of `null`, and else 0."""
    return (value.lower > null) - (value.upper < null)


def heading(study: Study) -> str:
    where, weights = (
        f", where {study.where}" * bool(study.where),
        f", weighted by {study.weights}" * bool(study.weights),
    )
    return f"{study.response} in {study.data}{where}{weights}"


def by_likelihood(models: Models) -> dict[str, list[ComparedModel]]:
    """The sets of models that AIC can compare, each with the best first."""
    found: dict[str, list[ComparedModel]] = {}
    for model in models.models:
        if model.likelihood:
            found.setdefault(model.likelihood, []).append(model)
    return {kind: sorted(each, key=lambda model: model.aic) for kind, each in found.items()}


def of_study(study: Study) -> Iterator[tuple[str, str]]:
    """Topics, each with what was found."""
    if models := study.models:
        if fits := [_of_aic(each) for each in by_likelihood(models).values() if len(each) > 1]:
            yield "Fit", " ".join(fits)
        for topic, scores, sign in (("Ranking", RANKING, 1), ("Absolute accuracy", ABSOLUTE, -1)):
            if text := _of_score(models, *next(iter(scores.items())), sign):
                yield topic + ", in sample" * (models.scheme == "in sample"), text
        if text := _of_time(models):
            yield "Over time", text
        if failed := [model.name for model in models.models if model.error]:
            yield "Not fitted", f"{_listed(failed)}."
    if study.estimands and (text := " ".join(_of_estimands(study.estimands))):
        yield "Estimands", text


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def _of_aic(ranked: list[ComparedModel]) -> str:
    best, *others = ranked
    among = "the models with a full likelihood" if best.likelihood == "full" else "the Cox models"
    if close := [model.name for model in others if model.aic - best.aic < CLEAR_AIC]:
        return f"Of {among}, {best.name} has the lowest AIC, with {_listed(close)} within {CLEAR_AIC:g} of it."
    return f"Of {among}, {best.name} has the lowest AIC, by {figure(others[0].aic - best.aic)}."


def _of_score(models: Models, key: str, title: str, sign: int) -> str:
    scored = [model for model in models.models if key in model.scores]
    if not scored:
        return ""
    low, high = (figure(pick(model.scores[key].estimate for model in scored)) for pick in (min, max))
    text = f"{title} is {low}" + " in every model" * (len(scored) > 1) if low == high else f"{title} is {low} to {high}"
    sides = {
        word: [model.name for model in scored if key in model.differences and direction(model.differences[key]) == side]
        for word, side in (("Better", sign), ("Worse", -sign))
    }
    found = [f"{word} than {models.baseline}: {_listed(names)}." for word, names in sides.items() if names]
    alike = [f"No model differs from {models.baseline} by more than chance."] * (len(scored) > 1)
    return " ".join([f"{text}.", *(found or alike)])


def _of_time(models: Models) -> str:
    local = next(model.local for model in models.models if model.name == models.baseline)
    if len(local) < 2 or math.isnan(local[0].estimate - local[-1].estimate):
        return ""
    first, last = local[0], local[-1]
    apart = abs(first.estimate - last.estimate) > math.hypot(first.upper - first.estimate, last.upper - last.estimate)
    trend = (
        "That may be chance." if not apart else f"Its ranking {'fades' if last.estimate < first.estimate else 'grows'}."
    )
    return (
        f"R_E of {models.baseline} is {first.estimate:.2f} up to time {models.breaks[1]:g}, and "
        f"{last.estimate:.2f} after {models.breaks[-2]:g}. {trend}"
    ).replace(" -", " −")


def _of_estimands(section: Estimands) -> Iterator[str]:
    def side(estimand: Estimand, k: int) -> int:
        return direction(estimand.contrasts[k], float(estimand.form == "ratio"))

    level = f"{100 * section.conf_level:g}%"
    for k, arm in enumerate(section.arms[1:]):
        whole = [each for each in section.estimands if len(each.contrasts) == len(section.arms) - 1]
        tested = [each for each in whole if each.form != "range" and limits(each.contrasts[k])]
        if not tested:
            continue
        clear = [each.name for each in tested if side(each, k)]
        found = "none" if not clear else "all" if len(clear) == len(tested) else f"{len(clear)}"
        which = f" ({'; '.join(clear)})" if 0 < len(clear) < len(tested) else ""
        yield f"{arm} against {section.arms[0]}: {found} of {len(tested)} {level} intervals exclude no effect{which}."
        if clear and any(each.form == "range" and not side(each, k) for each in whole):
            yield "Dependent censoring within the envelope could reverse the difference in restricted mean."


def of_implementations(comparison: Comparison) -> str:
    words = {"agrees": "agree", "stops-earlier": "stop earlier", "convention": "follow another convention"}
    words |= {"differs": "differ", "failed": "failed"}
    rows = (row for each in comparison.implementations for row in each.engines if row.engine != "tausurv")
    counts = Counter(row.outcome for row in rows if row.outcome in words)
    if not counts:
        return "no other implementation ran."
    found = "; ".join(f"{word}: {counts[key]}" for key, word in words.items() if key in counts)  # type: ignore[index]
    return f"other packages’ results that {found}."
