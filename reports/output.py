"""Writing output so that a reader never finds half of it."""

import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tausurv import InputError


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder, prefix=".tausurv-") as staging:
            yield Path(staging)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another folder with --out.") from None


def check_writable(folder: Path) -> None:
    """Find out before a long run, rather than after it."""
    with _staging(next(each for each in (folder, *folder.absolute().parents) if each.exists())) as staging:
        (staging / "probe").write_bytes(b"?")  # a full disk may still take an empty folder


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replace no file until all the new ones are safely on disk."""
    with _staging(folder) as staging:
        for name, content in files.items():
            with (staging / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        with _alone_in(folder):
            for name in files:
                (staging / name).replace(folder / name)


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """Two runs that share a folder must not leave one's evidence beside the other's report."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            with suppress(OSError):  # some network file systems lock no folders
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
