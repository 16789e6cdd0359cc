"""The folder that a run leaves: report, evidence, plan, R script, and a manifest of their hashes."""

import hashlib
import re
from pathlib import Path

from parity.plan import Plan
from parity.reproduce import examples, reproduce
from reports.evidence import Evidence
from reports.output import write_files
from reports.render import report_files
from tausurv import InputError

MANIFEST = "manifest.sha256"
"""In the format of `sha256sum`, which can check it too."""
PLAN_COPIES = ("plan.toml", "plan.copy.toml")


def plan_files(plan: Plan | None, folder: Path) -> dict[str, bytes]:
    """What a plan adds to its bundle. A file that no earlier bundle wrote is never replaced."""
    if plan is None:
        return {}
    beside = folder.resolve() == plan.path.resolve().parent
    files = {PLAN_COPIES[beside]: plan.content, "reproduce.R": reproduce(plan).encode()} | examples(plan)
    earlier = _earlier(folder)
    if foreign := [name for name in files if name not in earlier and (folder / name).exists()]:
        raise InputError(
            f"{folder / foreign[0]} exists, and is not part of an earlier report. Move it, or choose another folder "
            "with --out."
        )
    return files


def write_bundle(evidence: Evidence, extras: dict[str, bytes], folder: Path, keep: Path | None = None) -> Path:
    """Returns the report's path. Unchanged files that only the earlier bundle had are removed, except for `keep`."""
    earlier, files = _earlier(folder), report_files(evidence) | extras
    lines = (f"{hashlib.sha256(files[name]).hexdigest()}  {name}\n" for name in sorted(files))
    write_files(folder, files | {MANIFEST: "".join(lines).encode()})
    for name in earlier.keys() - files.keys():
        path = folder / name
        stale = path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == earlier[name]
        if stale and not (keep and keep.resolve() == path.resolve()):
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


def _earlier(folder: Path) -> dict[str, str]:
    try:
        return read_manifest(folder)
    except (OSError, ValueError):
        return {}
