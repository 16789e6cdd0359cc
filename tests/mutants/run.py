"""Show that the suite has teeth: plant each mistake of `mistakes.toml` in a copy, and run the recorded suite on it.

    python tests/mutants/run.py [WORD ...]

A mistake is caught only if some value differs from R's. A crash, a refusal or a warning does not count.
"""

import multiprocessing
import shutil
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MISTAKES = tomllib.loads(Path(__file__).with_name("mistakes.toml").read_text(encoding="utf-8"))["mistake"]
TIME_LIMIT = 600


def first_failure(copy, plans, *, values_only):
    """In a new process: what the first case that fails says, or None."""
    sys.path.insert(0, str(copy))
    import tausurv
    from parity.cases import explain, judge
    from parity.method import method_named
    from parity.plan import read_plan
    from parity.recording import Recorded

    assert Path(tausurv.__file__).is_relative_to(copy)
    for plan in (read_plan(copy / "fixtures" / "plans" / f"{name}.toml") for name in plans):
        recorded = Recorded([plan])
        for analysis in plan.analyses:
            case = judge(analysis, method_named(analysis.method).run(analysis), recorded.run(analysis))
            if differing := [q.name for q in case.quantities if q.verdict == "fail" and q.failed]:
                return f"{case.id}: {differing[0]}"
            if case.verdict == "fail" and not values_only:
                return explain(case)
    return None


def run(context, copy, plans, *, values_only):
    with context.Pool(1) as pool:
        return pool.apply_async(first_failure, (copy, plans), {"values_only": values_only}).get(TIME_LIMIT)


def caught_by(context, clean, copy, mistake):
    """Copies keep their files' times, so Numba compiles only the file with the mistake."""
    shutil.copytree(clean, copy)
    try:
        source = (path := copy / "tausurv" / mistake["file"]).read_text(encoding="utf-8")
        if source.count(mistake["right"]) != 1:
            return None
        path.write_text(source.replace(mistake["right"], mistake["wrong"]), encoding="utf-8")
        return run(context, copy, [mistake["plan"]], values_only=True)
    except multiprocessing.TimeoutError:
        return None
    finally:
        shutil.rmtree(copy)


def main(words):
    chosen = [m for m in MISTAKES if not words or any(word in m["what"] + m["file"] + m["plan"] for word in words)]
    context, caught = multiprocessing.get_context("forkserver"), 0
    context.set_forkserver_preload(["numba", "pandas", "pydantic", "scipy.linalg", "scipy.special"])
    # This also fills Numba's cache, which the copies take along.
    if failure := run(context, ROOT, sorted({mistake["plan"] for mistake in chosen}), values_only=False):
        sys.exit(f"The suite fails without any mistake, so nothing can be shown.\n{failure}")
    with tempfile.TemporaryDirectory() as folder:
        clean, copy = Path(folder, "clean"), Path(folder, "copy")
        for package in ("tausurv", "parity", "reports", "fixtures"):
            shutil.copytree(ROOT / package, clean / package)
        for mistake in chosen:
            failure = caught_by(context, clean, copy, mistake)
            caught += bool(failure)
            print(f"{mistake['what']}: {f'caught by {failure}' if failure else 'MISSED'}", flush=True)
    print(f"{caught} of {len(chosen)} mistakes were caught.")
    return int(not chosen or caught < len(chosen))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
