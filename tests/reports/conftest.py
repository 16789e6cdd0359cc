from dataclasses import replace

import pytest

import tausurv as ts
from parity.errors import ReferenceUnavailableError
from parity.plan import read_plan
from parity.run import run

MARKUP = "<b id=injected>&amp;</b>"
PLAN = f"""
title = "Trial {MARKUP}"
intended_use = "{MARKUP}"
data = {{ path = "d.csv", source = "{MARKUP}" }}
outside = {{ path = "outside.csv", source = "{MARKUP}" }}
requirement = [{{ id = "{MARKUP}", text = "{MARKUP}" }}]
"""
FORMULA = "Surv(AVAL, CNSR == 0) ~ TRTP"
ANALYSES = {"km": "kaplan_meier", f"a{MARKUP}": "cox", "wrong": "logrank", "lost": "rmst"}


@pytest.fixture(scope="package")
def troubled(tmp_path_factory, live_r):
    """A dossier with markup wherever a user can write, one case that differs, and one that did not run."""
    folder, adtte = tmp_path_factory.mktemp("troubled"), ts.datasets.load("adtte")
    adtte.replace({"Placebo": f"</text>{MARKUP}"}).assign(PARAM=MARKUP).to_csv(folder / "d.csv", index=False)
    (folder / "outside.csv").write_text(f"analysis,quantity,group,value\nkm,{MARKUP},{MARKUP},1\n{MARKUP},n,,2\n")
    blocks = (
        f'[[analysis]]\nid = "{name}"\nmethod = "{method}"\nformula = "{FORMULA}"\nnote = "{MARKUP}"\n'
        for name, method in ANALYSES.items()
    )
    (folder / "plan.toml").write_text(PLAN + "".join(blocks))
    plan = read_plan(folder / "plan.toml")

    class Faulty:
        describe = live_r.describe

        def run(self, analysis):
            if analysis.id == "lost":
                raise ReferenceUnavailableError("R was stopped.")
            output = live_r.run(analysis)
            if analysis.id != "wrong":
                return output
            test = output.tables["test"]
            return replace(output, tables=output.tables | {"test": test | {"p_value": test["p_value"] * 1.001}})

    return run(plan.title, plan.analyses, Faulty(), criteria=plan.criteria)
