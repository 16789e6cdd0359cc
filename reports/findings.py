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


def limits(value: Value, like: float | None = None) -> str:
    if math.isnan(value.lower) or math.isnan(value.upper):
        return ""
    return " to ".join(figure(end, like=like or _size(value)) for end in (value.lower, value.upper))


def centre(value: Value, like: float | None = None, *, signed: bool = False) -> str:
    return figure(value.estimate, signed=signed, like=like or _size(value))


def _size(value: Value) -> float:
    """An estimate near zero gets the decimals of its interval."""
    half = (value.upper - value.lower) / 2
    return max(abs(value.estimate), half if math.isfinite(half) and value.lower <= 0 else 0)


def finer(difference: Value, score: float) -> float:
    """What to round a difference like: a decimal more than its score, and more if its limits would all be 0."""
    return min(score / 10, 10 * max(abs(difference.lower), abs(difference.upper))) or score


def moment(time: float) -> str:
    return figure(time).rstrip("0").rstrip(".") if 1e-4 < time < 100 else figure(time)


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
    if not (study.models or study.estimands):
        yield "Nothing to compare", " ".join(study.notes)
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
    scored = [m for m in models.models if key in (m.scores if m.name == models.baseline else m.differences)]
    if not scored or (key in RANKING and all(model.scores[key].upper == model.scores[key].lower for model in scored)):
        return ""  # models without covariates rank nobody
    low, high = (figure(pick(model.scores[key].estimate for model in scored)) for pick in (min, max))
    text = f"{title} is {low}" + " in every model" * (len(scored) > 1) if low == high else f"{title} is {low} to {high}"
    sides = {
        word: [model.name for model in scored if key in model.differences and direction(model.differences[key]) == side]
        for word, side in (("Better", sign), ("Worse", -sign))
    }
    found = [f"{word} than {models.baseline}: {_listed(names)}." for word, names in sides.items() if names]
    alike = [f"None differs from {models.baseline} by more than chance."] * (len(scored) > 1)
    apart = [model.name for model in models.models if key in model.scores and model not in scored]
    others = [f"With other strata than {models.baseline}, and so not compared: {_listed(apart)}."] if apart else []
    return " ".join([f"{text}.", *(found or alike), *others])


def _of_time(models: Models) -> str:
    local = next(model.local for model in models.models if model.name == models.baseline)
    if len(local) < 2 or math.isnan(local[0].estimate - local[-1].estimate):
        return ""
    first, last = local[0], local[-1]
    apart = abs(first.estimate - last.estimate) > math.hypot(first.upper - first.estimate, last.upper - last.estimate)
    trend = (
        "That may be chance." if not apart else f"Its ranking {'fades' if last.estimate < first.estimate else 'grows'}."
    )
    early, late = (figure(each.estimate, like=1) for each in (first, last))
    return (
        f"R_E of {models.baseline} is {early} up to time {moment(models.breaks[1])}, and "
        f"{late} after {moment(models.breaks[-2])}. {trend}"
    )


def _of_estimands(section: Estimands) -> Iterator[str]:
    def side(estimand: Estimand, k: int) -> int:
        return direction(estimand.contrasts[k], float(estimand.form == "ratio"))

    whole = [each for each in section.estimands if len(each.contrasts) == len(section.arms) - 1]
    for k, arm in enumerate(section.arms[1:]):
        tested = [each for each in whole if each.form != "range" and limits(each.contrasts[k])]
        if not tested:
            continue
        clear, unclear = ([each.name for each in tested if bool(side(each, k)) == shown] for shown in (True, False))
        found = f"a difference shows in {_quoted(clear)}, but not in {_quoted(unclear)}" if clear and unclear else ""
        found = found or f"{'every' if clear else 'no'} estimand shows a difference beyond chance"
        yield f"{arm} against {section.arms[0]}: {found}."
        if clear and any(each.form == "range" and not side(each, k) for each in whole):
            yield "Dependent censoring within the envelope could reverse the difference in restricted mean."
    yield from (each.doubt for each in section.estimands if each.doubt)
    naive = [each for each in section.estimands if each.overstatement > 0]
    if worst := max(naive, key=lambda each: each.overstatement, default=None):
        yield f"1 − Kaplan-Meier overstates an incidence by up to {worst.overstatement:.2g}."


def _quoted(names: Sequence[str]) -> str:
    return _listed([f"“{name}”" for name in names])


def of_implementations(comparison: Comparison) -> str:
    words = {"agrees": "agreed", "stops-earlier": "stopped iterating earlier", "differs": "differed"}
    words |= {"convention": "followed another convention", "failed": "failed"}
    rows = (row for each in comparison.implementations for row in each.engines if row.engine != "tausurv")
    counts = Counter[str](row.outcome for row in rows if row.outcome in words)
    if not counts:
        return "No other package ran."
    found = _listed([f"{counts[key]} {word}" for key, word in words.items() if key in counts])
    return f"Of {counts.total()} result{'s' * (counts.total() > 1)} from other packages, {found}."
