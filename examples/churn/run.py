"""Membership churn: choose among three families of tenure, then predict each member's.

    python examples/churn/run.py [FOLDER]

The folder gets the simulated members, the plan, the report and the predictions.
"""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import parity
import tausurv as ts

MEMBERS = 44_197


def simulate(seed: int = 2024) -> pd.DataFrame:
    """Tenures in days, all of them ended. They are generalized gamma with Q = 0.5: neither Weibull nor log-normal."""
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 76, MEMBERS)
    plan = rng.choice(["monthly", "annual", "family"], MEMBERS, p=[0.55, 0.3, 0.15])
    visits = rng.poisson(rng.gamma(3, 2, MEMBERS))  # in the first month
    referred = rng.binomial(1, 0.25, MEMBERS)
    location = 5 + 0.008 * age + 0.6 * (plan == "annual") + 0.35 * (plan == "family") + 0.05 * visits + 0.2 * referred
    shape, scale = 0.5, 0.8
    noise = np.log(shape**2 * rng.gamma(shape**-2, size=MEMBERS)) / shape
    tenure = np.ceil(np.exp(location + scale * noise)).astype(int)
    columns = {"age": age, "plan": plan, "visits": visits, "referred": referred, "tenure": tenure}
    return pd.DataFrame({"member": np.arange(1, MEMBERS + 1), **columns})


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    members = simulate()
    members.to_csv(folder / "members.csv", index=False)
    plan = shutil.copy(Path(__file__).with_name("plan.toml"), folder)

    # `tausurv compare FOLDER/plan.toml` has R check the results too, which takes it minutes.
    models = parity.compare(plan, out=folder, reference="none").comparison.studies[0].models.models
    for model in models:
        print(f"{model.name:10} AIC {model.aic:,.1f}, validation C {model.scores['harrell_c'].estimate:.4f}")

    best = min(models, key=lambda model: model.aic)
    fit = ts.aft("Surv(tenure) ~ age + plan + visits + referred", members, dist=best.name)
    members["median_tenure"] = fit.predict_quantile(members, 0.5)["estimate"]
    members["stays_a_year"] = fit.predict_survival(members, 365)["estimate"]
    members[["member", "median_tenure", "stays_a_year"]].to_csv(folder / "predictions.csv", index=False)
    print(f"Report: {folder / 'report.html'}\nPredictions from {best.name}: {folder / 'predictions.csv'}")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "tausurv-comparison"))
