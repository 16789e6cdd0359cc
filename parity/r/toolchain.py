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
from tausurv.core.errors import listing

# The toolchain has its own Python, because rpy2 cannot be installed from PyPI on a Linux machine without R.
_PACKAGES = ("r-cmprsk=2.2_12", "r-flexsurv=2.3.2", "r-muhaz=1.2.6.4", "r-numderiv=2016.8_1.1")
PINS = {
    "4.5": ("r-base=4.5.3", "r-survival=3.8_12", *_PACKAGES, "rpy2=3.6.8", "python=3.12"),
    "4.3": ("r-base=4.3.3", "r-survival=3.5_8", *_PACKAGES, "rpy2=3.5.11", "python=3.12"),
}
"""By R's version. The first is the default."""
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


def pins(r_version: str | None = None) -> tuple[str, ...]:
    """The packages of a pinned toolchain, named as "4.3" or "4.3.3"."""
    for name, packages in PINS.items():
        if r_version in (None, name, packages[0].partition("=")[2]):
            return packages
    raise InputError(f"No R {r_version} is pinned. The choices are {listing(PINS)}; name any other R with --r-home.")


def prefix(r_version: str | None = None) -> Path:
    """A pinned toolchain's folder. Its name follows the pins, so a change of them installs afresh."""
    packages = pins(r_version)
    digest = hashlib.sha256(" ".join(packages).encode()).hexdigest()[:8]
    return cache_dir() / f"r-{packages[0].partition('=')[2]}-{digest}"


def find(r_home: Path | None = None, r_version: str | None = None) -> Toolchain | None:
    """The R that an argument names, else the site's R in `TAUSURV_R_HOME`, else the default one if it is installed.

    An R that was asked for is never replaced by another, nor by recordings: its absence is an error.
    """
    if r_home and r_version:
        raise InputError("Give --r-home or --r-version, not both.")
    if not r_version and (named := r_home or os.environ.get("TAUSURV_R_HOME")):
        return _site(Path(named).absolute())
    if (prefix(r_version) / _COMPLETE).exists():
        return _pinned(prefix(r_version))
    if r_version:
        raise ReferenceUnavailableError(
            f"R {r_version} is not installed for tausurv. Install it with `tausurv r install --r-version {r_version}`."
        )
    return None


def require(r_home: Path | None = None, r_version: str | None = None) -> Toolchain:
    """As `find`, but the lack of an R is an error that says how to get one."""
    if toolchain := find(r_home, r_version):
        return toolchain
    raise ReferenceUnavailableError(f"No R is installed for tausurv. {HOW_TO_GET_R}")


def install(say: Callable[[str], None] = lambda _: None, r_version: str | None = None) -> Toolchain:
    """Install the pinned toolchain from conda-forge, unless it is there.

    R cannot be moved once installed, so it is built in place under a lock and marked complete last. An interrupted
    install leaves no mark, and the next one starts over from the packages already downloaded.
    """
    target = prefix(r_version)
    if (target / _COMPLETE).exists():
        return _pinned(target)
    if any(character.isspace() for character in str(target)):
        raise InputError(f"R cannot run from a path with a space: {target}. Set TAUSURV_CACHE to another folder.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(target.parent / "install.lock")
        try:
            held = lock.acquire(timeout=0)
        except Timeout:
            say("Waiting for another tausurv that is installing R")
            held = lock.acquire()
        with held:
            if not (target / _COMPLETE).exists():
                shutil.rmtree(target, ignore_errors=True)
                files = asyncio.run(_download(pins(r_version), target, say))
                (target / _COMPLETE).write_text("\n".join(files), encoding="utf-8")
    except OSError as error:
        raise InputError(
            f"Cannot install R into {target.parent}: {error.strerror}. Set TAUSURV_CACHE to another folder."
        ) from None
    return _pinned(target)


async def _download(specs: tuple[str, ...], target: Path, say: Callable[[str], None]) -> list[str]:
    import rattler

    packages = target.parent / "packages"
    try:
        say(f"Resolving {', '.join(specs)}")
        gateway = rattler.Gateway(cache_dir=target.parent / "index")
        solved = await rattler.solve(["conda-forge"], specs, gateway, virtual_packages=rattler.VirtualPackage.detect())
        records = [r for r in solved if not r.name.normalized.startswith(_BUILD_TOOLS) and "-devel_" not in r.file_name]
        say(f"Installing {len(records)} packages ({sum(r.size or 0 for r in records) / 1e6:.0f} MB) into {target}")
        await rattler.install(
            records, target, cache_dir=packages, execute_link_scripts=False, show_progress=sys.stderr.isatty()
        )
    except Exception as error:  # rattler's errors share no base class
        raise ReferenceUnavailableError(f"R could not be installed from conda-forge: {error}") from error
    return sorted(record.file_name for record in records)


def _pinned(folder: Path) -> Toolchain:
    return Toolchain(folder / "lib" / "R", folder / "bin" / "python", pinned=True)


def _site(r_home: Path) -> Toolchain:
    if not (r_home / "library" / "base").is_dir():
        raise InputError(f"{r_home} is not an R home: it has no library/base. Give the folder that `R RHOME` prints.")
    if importlib.util.find_spec("rpy2") is None:
        raise ReferenceUnavailableError(
            'A site\'s own R needs rpy2 in this Python. With that R on PATH, run: pip install ".[site-r]"'
        )
    return Toolchain(r_home, Path(sys.executable), pinned=False)
