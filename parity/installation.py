"""The check of this installation: versions, and the package's files against the hashes that pip recorded."""

import base64
import csv
import functools
import hashlib
import importlib.metadata
import platform
from collections.abc import Mapping
from pathlib import Path

import numpy as np

import tausurv
from reports.evidence import Installation

_PACKAGES = ("tausurv", "parity", "reports")


@functools.cache
def environment() -> dict[str, str]:
    blas = np.show_config(mode="dicts").get("Build Dependencies", {}).get("blas", {})
    libraries = ("numpy", "scipy", "pandas", "numba", "pyreadstat")
    return {
        "tausurv": tausurv.__version__,
        "Python": platform.python_version(),
        "Platform": platform.platform(),
        "BLAS": f"{blas.get('name', 'unknown')} {blas.get('version', '')}".strip(),
    } | {name: importlib.metadata.version(name) for name in libraries}


def installation(root: Path = Path(tausurv.__file__).parents[1]) -> Installation:
    """`root` is the folder that holds the packages, and beside them the record of their installation."""
    paths = (path for package in _PACKAGES for path in (root / package).rglob("*"))
    present = {
        path.relative_to(root).as_posix(): hashlib.sha256(path.read_bytes()).digest()
        for path in paths
        if path.is_file() and "__pycache__" not in path.relative_to(root).parts
    }
    # Not `Distribution.files`, which leaves out the files that are missing.
    recorded = {
        name: base64.urlsafe_b64decode(digest.removeprefix("sha256=") + "==")
        for distribution in importlib.metadata.distributions(name="tausurv-parity", path=[str(root)])
        for name, digest, _ in filter(None, csv.reader((distribution.read_text("RECORD") or "").splitlines()))
        if digest and name.split("/")[0] in _PACKAGES and "__pycache__" not in name
    }
    changed = [name for name in sorted(present | recorded) if present.get(name) != recorded.get(name)]
    return Installation(
        recorded=bool(recorded), files=len(present), sha256=_digest(present), changed=changed if recorded else []
    )


def _digest(files: Mapping[str, bytes]) -> str:
    return hashlib.sha256(b"".join(name.encode() + b"\0" + files[name] for name in sorted(files))).hexdigest()
