"""The folder that a run leaves: report, evidence, plan, R script, and a manifest of their hashes."""

import hashlib
import re
from pathlib import Path

from parity.plan import Plan
from parity.reproduce import examples, reproduce
from reports.evidence import Evidence
from reports.output import check_writable, write_files
from reports.render import report_files
from tausurv import InputError

MANIFEST = "manifest.sha256"
"""In the format of `sha256sum`, which can check it too."""
SCRIPT = "reproduce.R"
PLAN_COPIES = ("plan.toml", "plan.copy.toml")


def check_folder(plan: Plan | None, folder: Path) -> None:
    """Find out before the run whether the bundle can be written. It replaces no file of the user's own."""
    check_writable(folder)
    names, earlier = [_copy_name(plan, folder), SCRIPT, *examples(plan)] if plan else [], _earlier(folder)
    if foreign := [name for name in names if name not in earlier and (folder / name).exists()]:
        raise InputError(
            f"{folder / foreign[0]} exists, and is not part of an earlier report. Move it, or choose another folder "
            "with --out."
        )


def write_bundle(evidence: Evidence, plan: Plan | None, folder: Path) -> Path:
    """Returns the report's path. Files that only the earlier bundle had are removed, if they are unchanged."""
    check_folder(plan, folder)
    earlier, files = _earlier(folder), report_files(evidence)
    if plan:
        files |= {_copy_name(plan, folder): plan.content, SCRIPT: reproduce(plan).encode()} | examples(plan)
    lines = (f"{hashlib.sha256(files[name]).hexdigest()}  {name}\n" for name in sorted(files))
    write_files(folder, files | {MANIFEST: "".join(lines).encode()})
    for name in earlier.keys() - files.keys():
        path = folder / name
        stale = path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == earlier[name]
        if stale and not (plan and plan.path.resolve() == path.resolve()):
            path.unlink()
    return folder / "report.html"


def read_manifest(folder: Path) -> dict[str, str]:
    """Each file's hash, by name. Raises `ValueError` if a line is not a hash and a name within the folder."""
    lines = (folder / MANIFEST).read_text(encoding="utf-8").splitlines()
    found = [re.fullmatch(r"([0-9a-f]{64})  (\w[\w.-]*)", line) for line in lines]
    hashes = {line[2]: line[1] for line in found if line}
    if len(hashes) < len(lines):
        raise ValueError("a line is repeated, or is not a hash and a file's name")
    return hashes


def _copy_name(plan: Plan, folder: Path) -> str:
    return PLAN_COPIES[folder.resolve() == plan.path.resolve().parent]


def _earlier(folder: Path) -> dict[str, str]:
    try:
        return read_manifest(folder)
    except OSError, ValueError:
        return {}
