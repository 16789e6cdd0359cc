"""docs/known-differences.md is the list in the code. Run this file as a script to write it again."""

from collections import defaultdict
from pathlib import Path

from parity.method import registry

PAGE = Path(__file__).parents[2] / "docs" / "known-differences.md"
INTRODUCTION = """# Known differences

Where the reference is wrong or answers another question, tausurv stays right. Such a case does not fail a run: it is
counted apart on the report's first screen, with the cause and proof below. The list is strict. Each entry names its
quantities and tests its condition, any other difference in the case still fails, and so does a suite case that stops
differing.

These are the differences from R 4.5.3 with survival 3.8-12, cmprsk 2.2-12 and flexsurv 2.3.2, and from the authors'
code for R_E. `python tests/parity/test_known_page.py` writes this page from the code.
"""


def page():
    users = defaultdict(list)
    for method in registry().values():
        for known in method.known:
            users[known.description].append(f"`{method.name}`")
    entries = [
        f"## {each.title}\n\n`{each.id}`, in {', '.join(dict.fromkeys(methods))}.\n\n"
        f"- **When.** {each.condition}\n- **Cause.** {each.cause}\n- **Proof.** {each.proof}\n"
        for each, methods in users.items()
    ]
    return "\n".join([INTRODUCTION, *entries])


def test_the_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == page()


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
