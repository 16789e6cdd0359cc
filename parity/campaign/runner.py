"""A campaign: its cases handed to an executor, kept in a journal as they finish, and summed up as evidence."""

import hashlib
import itertools
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import AbstractContextManager, closing
from pathlib import Path

from parity.campaign.draws.parts import RULES
from parity.campaign.trial import BOTH_REFUSE, OUTCOMES, Job, Trial, describe, not_run, symptom, trial
from parity.errors import ReferenceUnavailableError
from parity.run import Progress, conclude, quiet
from reports.evidence import Campaign, Evidence, Finding, Planted, Reference
from reports.output import write_files
from tausurv import InputError

Executors = Callable[[], AbstractContextManager[Executor]]
"""Opens an executor. It is called again if a worker's death breaks the first."""

JOURNAL, FINDINGS = "journal.sqlite", "findings"
_IN_FLIGHT = 512


def run_campaign(job: Job, cases: int, folder: Path, executors: Executors, progress: Progress = quiet) -> Evidence:
    """Run the cases that the folder's journal lacks, and write the plan and CSV of each disagreement there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(folder / JOURNAL, timeout=60, isolation_level=None)) as journal:
            journal.execute("CREATE TABLE IF NOT EXISTS trials (campaign, number, trial, UNIQUE (campaign, number))")
            reference, trials = _run(job, cases, journal, executors, progress)
    except sqlite3.OperationalError as error:
        raise InputError(
            f"Cannot write {folder / JOURNAL}: {error}. It keeps the cases that finished: make room or allow writing, "
            "and run the same command again."
        ) from None
    except sqlite3.Error as error:
        raise InputError(f"Cannot use {folder / JOURNAL}: {error}. Delete it, or choose another --out.") from None
    if files := {name: text.encode() for each in trials for name, text in each.files.items()}:
        write_files(folder / FINDINGS, files)
    return _evidence(job, reference, trials)


def _run(
    job: Job, cases: int, journal: sqlite3.Connection, executors: Executors, progress: Progress
) -> tuple[Reference, list[Trial]]:
    done: dict[int, Trial] = {}
    # When a worker dies, every case in flight fails with it. So those are run again one at a time, to find the cause.
    suspects: set[int] = set()
    while True:
        with executors() as executor:
            reference = executor.submit(describe, job).result()
            # A result holds only for the same draw, code and R.
            same = (job.seed, job.methods, job.code, job.shrink, reference.r_version, reference.packages)
            key = hashlib.sha256(repr(same).encode()).hexdigest()
            rows = journal.execute("SELECT number, trial FROM trials WHERE campaign = ? AND number < ?", (key, cases))
            done |= {number: Trial.model_validate_json(text) for number, text in rows if number not in done}
            alone = sorted(suspects - done.keys())
            others = [number for number in range(cases) if number not in done and number not in suspects]
            batches = (_finished(executor, job, reference, *batch) for batch in ((alone, 1), (others, _IN_FLIGHT)))
            for number, future, in_flight in itertools.chain.from_iterable(batches):
                if isinstance(error := future.exception(), ReferenceUnavailableError):
                    raise error
                if isinstance(error, BrokenExecutor) and number not in suspects:
                    suspects |= in_flight
                    break
                done[number] = not_run(job, number, f"Its worker failed: {error!r}") if error else future.result()
                if done[number].outcome != OUTCOMES["incomplete"]:  # which the next run should try again
                    row = (key, number, done[number].model_dump_json())
                    journal.execute("INSERT OR REPLACE INTO trials VALUES (?, ?, ?)", row)
                progress("cases", len(done), cases)
                if isinstance(error, BrokenExecutor):
                    break
        if len(done) == cases:
            return reference, [done[number] for number in range(cases)]


def _finished(
    executor: Executor, job: Job, reference: Reference, numbers: Sequence[int], width: int
) -> Iterator[tuple[int, Future[Trial], set[int]]]:
    """Each case as it finishes, with the cases that were in flight then. At most `width` are at a time."""
    waiting, running = iter(numbers), dict[Future[Trial], int]()
    while True:
        for number in itertools.islice(waiting, width - len(running)):
            try:
                future = executor.submit(trial, job, number, reference)
            except BrokenExecutor as error:
                (future := Future()).set_exception(error)
            running[future] = number
        if not running:
            return
        for future in sorted(wait(running, return_when=FIRST_COMPLETED).done, key=running.__getitem__):
            in_flight = set(running.values())
            yield running.pop(future), future, in_flight


def _evidence(job: Job, reference: Reference, trials: list[Trial]) -> Evidence:
    planted, caught = Counter[str](), Counter[str]()
    for kind in (kind for each in trials for kind in each.planted):
        planted[kind.kind] += kind.planted
        caught[kind.kind] += kind.caught
    self_test = [Planted(kind=kind, planted=planted[kind], caught=caught[kind]) for kind in planted]
    tally, (agree, *others) = Counter((each.method, each.outcome) for each in trials), OUTCOMES.values()
    campaign = Campaign(
        seed=job.seed,
        drawn=len(trials),
        rules=RULES,
        counts={m: {kind: tally[m, kind] for kind in (agree, BOTH_REFUSE, *others, *RULES)} for m in job.methods},
        findings=[
            Finding(case=t.case.id, symptom=symptom(t.case), rows=t.rows, plan=f"{FINDINGS}/{t.case.id}.toml")
            for t in trials
            if t.case and t.files
        ],
    )
    title, cases = f"A random campaign with seed {job.seed}", [each.case for each in trials if each.case]
    return conclude(title, cases, reference, self_test, []).model_copy(update={"campaign": campaign})
