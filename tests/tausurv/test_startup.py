"""What a new process loads, and says."""

import os
import subprocess
import sys
from pathlib import Path


def run(code, **environment):
    options = {"cwd": Path(__file__).parents[2], "env": os.environ | environment, "capture_output": True, "text": True}
    return subprocess.run([sys.executable, "-c", code], check=True, **options)


def test_slow_libraries_wait_until_they_are_needed():
    loaded = "; import sys; print(*sorted({'numba', 'scipy', 'matplotlib', 'pandas'} & set(sys.modules)))"
    assert run("from tausurv import *" + loaded).stdout.split() == ["pandas"]
    assert run("import parity.cli" + loaded).stdout.split() == []


def test_only_the_first_run_says_that_it_is_compiling(tmp_path):
    code = "import numpy as np; from tausurv.risksets.ordering import merge_near_ties; merge_near_ties(np.ones(2))"
    first, second = (run(code, NUMBA_CACHE_DIR=str(tmp_path)).stderr for _ in range(2))
    assert (first.count("compiling"), second) == (1, "")


def test_the_notice_leaves_other_compiled_code_alone():
    ours = "import numba, tausurv as ts; ts.kaplan_meier(ts.Surv([1, 2], [1, 1]))"
    assert run(ours + "; print(numba.njit(eval('lambda: 7', {}))())").stdout == "7\n"
