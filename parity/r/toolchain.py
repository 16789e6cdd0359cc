"""Find or install the R that serves as the reference."""

import asyncio
import hashlib
import importlib.util
import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from parity.errors import ReferenceUnavailableError
from tausurv import InputError

# The toolchain has its own Python, because rpy2 cannot be installed from PyPI on a Linux machine without R.
PINS = (
    "r-base=4.5.3",
    "r-survival=3.8_12",
    "r-cmprsk=2.2_12",
    "r-flexsurv=2.3.2",
    "r-muhaz=1.2.6.4",
    "r-numderiv=2016.8_1.1",
    "rpy2=3.6.8",
    "python=3.12",
)
# R depends on compilers only to build packages. They would triple the size on disk.
_BUILD_TOOLS = ("gcc_", "gxx_", "gfortran_", "binutils_", "sysroot_", "kernel-headers_", "libsanitizer")
_COMPLETE = "tausurv-complete"

HOW_TO_GET_R = "Install the pinned R with `tausurv r install` (no root needed), or name your own with --r-home."


@dataclass(frozen=True)
class Toolchain:
    """An R, and a Python that has rpy2."""

    r_home: Path
    python: Path
    pinned: bool


def cache_dir() -> Path:
    """Where toolchains live: `TAUSURV_CACHE`, or else the user's cache folder."""
    return Path(os.environ.get("TAUSURV_CACHE") or platformdirs.user_cache_path("tausurv")).absolute()


def prefix() -> Path:
    """The pinned toolchain's folder. Its name follows the pins, so a change of them installs afresh."""
    digest = hashlib.sha256(" ".join(PINS).encode()).hexdigest()[:8]
    return cache_dir() / f"r-{PINS[0].partition('=')[2]}-{digest}"


def find(r_home: Path | None = None) -> Toolchain | None:
    """The site's R if `r_home` or `TAUSURV_R_HOME` names one, else the pinned R if it is installed."""
    if named := r_home or os.environ.get("TAUSURV_R_HOME"):
        return _site(Path(named).absolute())
    return _pinned() if (prefix() / _COMPLETE).exists() else None


def require(r_home: Path | None = None) -> Toolchain:
    """As `find`, but the lack of an R is an error that says how to get one."""
    if toolchain := find(r_home):
        return toolchain
    raise ReferenceUnavailableError(f"No R is installed for tausurv. {HOW_TO_GET_R}")


def install(say: Callable[[str], None] = lambda _: None) -> Toolchain:
    """Install the pinned toolchain from conda-forge, unless it is there.

    R cannot be moved once installed, so it is built in place under a lock and marked complete last. An interrupted
    install leaves no mark, and the next one starts over from the packages already downloaded.
    """
    target = prefix()
    if (target / _COMPLETE).exists():
        return _pinned()
    if any(character.isspace() for character in str(target)):
        raise InputError(f"R cannot run from a path with a space: {target}. Set TAUSURV_CACHE to another folder.")
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(target.parent / "install.lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say("Waiting for another tausurv that is installing R")
        lock.acquire()
    try:
        if not (target / _COMPLETE).exists():
            shutil.rmtree(target, ignore_errors=True)
            (target / _COMPLETE).write_text("\n".join(asyncio.run(_download(target, say))), encoding="utf-8")
    finally:
        lock.release()
    return _pinned()


async def _download(target: Path, say: Callable[[str], None]) -> list[str]:
    import rattler

    packages = target.parent / "packages"
    try:
        say(f"Resolving {', '.join(PINS)}")
        gateway = rattler.Gateway(cache_dir=target.parent / "index")
        solved = await rattler.solve(["conda-forge"], PINS, gateway, virtual_packages=rattler.VirtualPackage.detect())
        records = [r for r in solved if not r.name.normalized.startswith(_BUILD_TOOLS) and "-devel_" not in r.file_name]
        say(f"Installing {len(records)} packages ({sum(r.size or 0 for r in records) / 1e6:.0f} MB) into {target}")
        await rattler.install(
            records, target, cache_dir=packages, execute_link_scripts=False, show_progress=sys.stderr.isatty()
        )
    except Exception as error:  # rattler's errors share no base class
        raise ReferenceUnavailableError(f"R could not be installed from conda-forge: {error}") from error
    return sorted(record.file_name for record in records)


def _pinned() -> Toolchain:
    return Toolchain(prefix() / "lib" / "R", prefix() / "bin" / "python", pinned=True)


def _site(r_home: Path) -> Toolchain:
    if not (r_home / "library" / "base").is_dir():
        raise InputError(f"{r_home} is not an R home: it has no library/base. Give the folder that `R RHOME` prints.")
    if importlib.util.find_spec("rpy2") is None:
        raise ReferenceUnavailableError(
            'A site\'s own R needs rpy2 in this Python. Install the extra: pip install ".[site-r]"'
        )
    return Toolchain(r_home, Path(sys.executable), pinned=False)
