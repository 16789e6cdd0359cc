"""The planted mistakes still fit the code. `run.py` shows that the suite catches them."""

import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
MISTAKES = tomllib.loads(Path(__file__).with_name("mistakes.toml").read_text(encoding="utf-8"))["mistake"]


@pytest.mark.parametrize("mistake", MISTAKES, ids=lambda mistake: mistake["what"])
def test_each_mistake_has_one_place_and_leaves_valid_code(mistake):
    source = (ROOT / "tausurv" / mistake["file"]).read_text(encoding="utf-8")
    assert source.count(mistake["right"]) == 1
    compile(source.replace(mistake["right"], mistake["wrong"]), mistake["file"], "exec")
    assert (ROOT / "fixtures" / "plans" / f"{mistake['plan']}.toml").is_file()
