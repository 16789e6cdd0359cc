"""The process in which R runs. It is a script for the toolchain's own Python, and imports nothing of this project.

It reads pickled requests from standard input, and writes one pickled reply for each.
"""

import contextlib
import hashlib
import json
import math
import os
import pickle
import shutil
import sys
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any


def main() -> None:
    # R prints to standard output and may read standard input, so the messages get descriptors of their own.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    threading.Thread(target=_exit_with_parent, args=(int(sys.argv[1]),), daemon=True).start()

    from rpy2 import rinterface
    from rpy2.rinterface_lib import embedded

    embedded.set_initoptions(("tausurv", "--vanilla", "--quiet", "--no-echo"))
    rinterface.initr()
    receive, run = rinterface.evalr(Path(__file__).with_name("driver.R").read_text(encoding="utf-8"))
    text = rinterface.StrSexpVector
    while requests.peek(1):
        script, columns, keep = pickle.load(requests)
        names, kinds, contents, levels = zip(*columns, strict=True) if columns else ((), (), (), ())
        doubles = [rinterface.FloatSexpVector.from_memoryview(memoryview(each).cast("d")) for each in contents]
        lists = (rinterface.ListSexpVector(doubles), rinterface.ListSexpVector([text(each) for each in levels]))
        received = _sha256(_plain(rinterface, each) for each in receive(text(names), text(kinds), *lists, math.nan))
        began = time.perf_counter()
        answer = run(script, keep)
        noted = {"received": received, "seconds": time.perf_counter() - began}
        pickle.dump(_plain(rinterface, answer) | noted, replies, protocol=5)
        del answer  # R may now free it
        replies.flush()


def _sha256(columns: Iterable[dict[str, Any]]) -> str:
    """The hash of the columns that were read back out of R. The sender has its own: `Analysis.data_sha256`."""
    digest = hashlib.sha256()
    for column in columns:
        digest.update(json.dumps([*column["name"], *column["kind"], len(column["values"]), column["levels"]]).encode())
        digest.update(column["values"])
    return digest.hexdigest()


def _plain(rinterface: Any, value: Any) -> Any:
    """Named lists become dicts, doubles bytes, and text lists."""
    if value.typeof == rinterface.RTYPES.VECSXP:
        return (
            {name: _plain(rinterface, each) for name, each in zip(value.names, value, strict=True)}
            if len(value)
            else {}
        )
    if value.typeof == rinterface.RTYPES.REALSXP:
        return value.memoryview().tobytes() if len(value) else b""
    return [str(each) for each in value]


def _exit_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    _clean_up()


def _clean_up() -> None:
    """The parent is gone, and cannot remove the temporary folder."""
    shutil.rmtree(os.environ["TMPDIR"], ignore_errors=True)
    os._exit(1)


if __name__ == "__main__":
    with contextlib.suppress(BrokenPipeError):
        main()
    _clean_up()
