"""Writing output so that a reader never finds half of it."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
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
    with _staging(next(each for each in (folder, *folder.absolute().parents) if each.exists())):
        pass


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replace no file until all the new ones are safely on disk."""
    with _staging(folder) as staging:
        for name, content in files.items():
            with (staging / name).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        for name in files:
            (staging / name).replace(folder / name)
