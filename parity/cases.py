"""The verdict on one analysis, given both sides' answers."""

from parity.analysis import Analysis
from parity.comparator import compare, mismatch
from parity.errors import ReferenceUnavailableError
from parity.known import DECLINED, REFUSAL
from parity.method import method_named
from parity.overlays import overlay
from parity.quantities import Output
from reports.evidence import Case, Overlay, QuantityResult, Rows, Side
from tausurv.data.columns import Table

_WITHHELD = "(withheld, since it may name subjects)"


def judge(analysis: Analysis, ours: Output, theirs: Output | ReferenceUnavailableError) -> Case:
    method = method_named(analysis.method)
    quantities: list[QuantityResult] = []
    overlays: list[Overlay] = []
    not_run = ""
    if isinstance(theirs, ReferenceUnavailableError):
        not_run, theirs = str(theirs) or "The reference gave no answer.", Output("")
    elif ours.error is None and theirs.error is None:
        declared = method.tables(analysis)
        quantities = [_excuse(q, analysis, ours, theirs) for q in compare(declared, ours.tables, theirs.tables)]
        drawable = {q.name for q in quantities if q.values}
        curves = [name for name, table in declared.items() if table.curve and f"{name}.estimate" in drawable]
        overlays = [overlay(declared[name], ours.tables[name], theirs.tables[name]) for name in curves]
    elif ours.error is not None and not ours.crashed and (theirs.error or DECLINED).startswith(DECLINED):
        quantities = [_excuse(mismatch(REFUSAL, "tausurv refuses this input, and R does not."), analysis, ours, theirs)]
    dropped = ours.tables.get("rows", {}).get("n_dropped")
    private = analysis.names_subjects
    case = Case(
        id=analysis.id,
        method=method.name,
        verdict="incomplete",
        method_title=method.title,
        data=analysis.source.name,
        formula=analysis.formula,
        options=dict(analysis.options),
        note=analysis.note,
        input_sha256=analysis.sha256,
        problems=[],
        remarks=list(ours.remarks[:1] if private else ours.remarks),
        assumptions=list(ours.assumptions),
        ours=_side(ours, private),
        reference=_side(theirs, private),
        quantities=quantities,
        overlays=overlays,
        expect=analysis.expect,
        crashed=ours.crashed,
        not_run=not_run,
        rows=Rows(where=analysis.where, given=Table(analysis.data).n, dropped=None if dropped is None else dropped[0]),
        sent_sha256=analysis.data_sha256,
        received_sha256=theirs.received_sha256,
    )
    return decided(case)


def decided(case: Case) -> Case:
    """The case with the verdict and the problems that follow from the rest of its record."""
    if case.not_run:
        return case.model_copy(update={"verdict": "incomplete", "problems": [case.not_run]})
    verdicts = {quantity.verdict for quantity in case.quantities}
    problems = _problems(case, "known-difference" in verdicts)
    verdict = "fail" if problems or "fail" in verdicts else "known-difference" if verdicts - {"pass"} else "pass"
    return case.model_copy(update={"verdict": verdict, "problems": problems})


def explain(case: Case) -> str:
    """Why a case did not pass, with the worst values, for a terminal or a failed test."""
    lines = [f"{case.id} ({case.method}, {case.formula}): {case.verdict}", *case.problems]
    for name, side in (("tausurv", case.ours), ("The reference", case.reference)):
        lines += [f"{name} said: {message}" for message in (*side.warnings, side.error) if message]
    for quantity in (quantity for quantity in case.quantities if quantity.verdict == "fail"):
        lines.append(f"{quantity.name}: {quantity.problem}")
        if pair := quantity.worst:
            lines[-1] += f" Worst{f' at {pair.key}' * bool(pair.key)}: {pair.ours!r} against {pair.reference!r}."
    return "\n  ".join(lines)


def _excuse(quantity: QuantityResult, analysis: Analysis, ours: Output, theirs: Output) -> QuantityResult:
    for known in method_named(analysis.method).known if quantity.verdict == "fail" else ():
        if quantity.name in known.quantities and known.explains(analysis, ours, theirs):
            return quantity.model_copy(update={"verdict": "known-difference", "known_difference": known.description.id})
    return quantity


def _problems(case: Case, differs_as_known: bool) -> list[str]:
    ours, theirs = case.ours, case.reference
    if case.crashed:
        return ["tausurv failed with an internal error."]
    if case.received_sha256 not in ("", case.sent_sha256):
        return ["The reference did not receive the same data, bit for bit."]
    if (refused := ours.error is not None) != (theirs.error is not None) and not differs_as_known:
        return [f"Only {'tausurv' if refused else 'the reference'} refused this input."]
    problems = [] if refused or case.quantities else ["Nothing was compared."]
    if not refused and bool(ours.warnings) != bool(theirs.warnings):
        problems.append(f"Only {'tausurv' if ours.warnings else 'the reference'} gave a warning.")
    if case.expect == "refusal" and not refused:
        problems.append("The case expects a refusal, but both sides gave an answer.")
    if case.expect == "known-difference" and not differs_as_known:
        problems.append("The case expects a known difference, but it does not show one.")
    return problems


def _side(output: Output, private: bool) -> Side:
    warnings, error = list(output.warnings), output.error
    if private:
        warnings, error = [_WITHHELD] * len(warnings), error and _WITHHELD
    return Side(code=output.code, warnings=warnings, error=error, seconds=round(output.seconds, 4))
