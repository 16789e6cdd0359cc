"""The verdict on one analysis, given both sides' answers."""

from parity.analysis import Analysis
from parity.compare import compare
from parity.errors import ReferenceUnavailableError
from parity.method import method_named
from parity.overlays import overlay
from parity.quantities import Output
from reports.evidence import Case, Overlay, QuantityResult, Side, Verdict


def judge(analysis: Analysis, ours: Output, theirs: Output | ReferenceUnavailableError) -> Case:
    method = method_named(analysis.method)
    quantities: list[QuantityResult] = []
    overlays: list[Overlay] = []
    verdict: Verdict
    if isinstance(theirs, ReferenceUnavailableError):
        verdict, problems, theirs = "incomplete", [str(theirs)], Output("")
    else:
        if ours.error is None and theirs.error is None:
            declared = method.tables(analysis)
            quantities = [_excuse(q, analysis, ours, theirs) for q in compare(declared, ours.tables, theirs.tables)]
            drawable = {q.name for q in quantities if q.values}
            curves = [name for name, table in declared.items() if table.curve and f"{name}.estimate" in drawable]
            overlays = [overlay(declared[name], ours.tables[name], theirs.tables[name]) for name in curves]
        verdicts = {quantity.verdict for quantity in quantities}
        problems = _problems(analysis, ours, theirs, "known-difference" in verdicts)
        verdict = "fail" if problems or "fail" in verdicts else "known-difference" if verdicts - {"pass"} else "pass"
    return Case(
        id=analysis.id,
        method=method.name,
        verdict=verdict,
        method_title=method.title,
        data=analysis.source.name,
        formula=analysis.formula,
        options=dict(analysis.options),
        note=analysis.note,
        input_sha256=analysis.sha256,
        problems=problems,
        remarks=list(ours.remarks),
        assumptions=list(ours.assumptions),
        ours=_side(ours),
        reference=_side(theirs),
        quantities=quantities,
        overlays=overlays,
    )


def explain(case: Case) -> str:
    """Why a case did not pass, with the worst values, for a terminal or a failed test."""
    lines = [f"{case.id} ({case.method}, {case.formula}): {case.verdict}", *case.problems]
    for name, side in (("tausurv", case.ours), ("The reference", case.reference)):
        lines += [f"{name} said: {message}" for message in (*side.warnings, side.error) if message]
    for quantity in (quantity for quantity in case.quantities if quantity.verdict == "fail"):
        lines.append(f"{quantity.name}: {quantity.problem}")
        if pair := min(quantity.pairs, key=lambda pair: 99 if pair.digits is None else pair.digits, default=None):
            lines[-1] += f" Worst{f' at {pair.key}' * bool(pair.key)}: {pair.ours!r} against {pair.reference!r}."
    return "\n  ".join(lines)


def _excuse(quantity: QuantityResult, analysis: Analysis, ours: Output, theirs: Output) -> QuantityResult:
    for known in method_named(analysis.method).known if quantity.verdict == "fail" else ():
        if quantity.name in known.quantities and known.explains(analysis, ours, theirs):
            return quantity.model_copy(update={"verdict": "known-difference", "known_difference": known.description.id})
    return quantity


def _problems(analysis: Analysis, ours: Output, theirs: Output, differs_as_known: bool) -> list[str]:
    if ours.crashed:
        return ["tausurv failed with an internal error."]
    if (refused := ours.error is not None) != (theirs.error is not None):
        return [f"Only {'tausurv' if refused else 'the reference'} refused this input."]
    problems = []
    if not refused and bool(ours.warnings) != bool(theirs.warnings):
        problems.append(f"Only {'tausurv' if ours.warnings else 'the reference'} gave a warning.")
    if analysis.expect == "refusal" and not refused:
        problems.append("The case expects a refusal, but both sides gave an answer.")
    if analysis.expect == "known-difference" and not differs_as_known:
        problems.append("The case expects a known difference, but it does not show one.")
    return problems


def _side(output: Output) -> Side:
    return Side(code=output.code, warnings=list(output.warnings), error=output.error, seconds=round(output.seconds, 4))
