"""A run's verdicts as JUnit XML, which CI servers display."""

from collections.abc import Callable
from pathlib import Path
from xml.etree import ElementTree

from reports.evidence import Case, Evidence
from reports.output import write_files
from tausurv.core.text import printable


def write_junit(evidence: Evidence, path: Path, explain: Callable[[Case], str]) -> None:
    """One test per case. A case that did not run is an error, because servers count a skipped test as no fault."""
    suite = ElementTree.Element("testsuite", name=printable(evidence.title), timestamp=evidence.created)

    def add(group: str, name: str, seconds: float, tag: str | None, text: str) -> None:
        # XML cannot hold control characters, even as references.
        test = ElementTree.SubElement(suite, "testcase", classname=group, name=printable(name), time=f"{seconds:.4f}")
        if tag:
            message = {} if tag == "system-out" else {"message": printable(text.partition("\n")[0])}
            ElementTree.SubElement(test, tag, message).text = printable(text)

    tags = {"fail": "failure", "incomplete": "error", "known-difference": "system-out", "pass": None}
    for case in evidence.cases:
        add(case.method, case.id, case.ours.seconds + case.reference.seconds, tags[case.verdict], explain(case))
    # A run can fall short as a whole, as when the comparator misses a planted error.
    if evidence.verdict != "pass" and all(case.verdict != evidence.verdict for case in evidence.cases):
        add("run", "verdict", 0, tags[evidence.verdict], f"The run's verdict is {evidence.verdict}. See its report.")
    for key, found in (("tests", "testcase"), ("failures", "*/failure"), ("errors", "*/error")):
        suite.set(key, str(len(suite.findall(found))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    write_files(path.parent, {path.name: ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)})
