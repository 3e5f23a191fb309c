"""How often outcome studies of simulated tables claim what is not there, and how long one study takes."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from surgest.core.parallel import fan_out
from surgest.outcomes.associations import MAX_Q, associations
from surgest.outcomes.cross_validation import cross_validate, obstacle
from surgest.outcomes.measures import measure
from surgest.outcomes.settings import Outcome, OutcomeModelSettings
from surgest.outcomes.study_data import StudyData

CASES, FEATURES, SURGEONS = 138, 2484, 20
COHORTS = 100
BINARY = Outcome(kind="binary", better="higher")
# One family keeps hundreds of studies within minutes.
SETTINGS = OutcomeModelSettings(models=("linear",))
SCENARIOS = ("Noise", "Sparse, skewed noise", "Outcome and habits both follow the surgeon", "Three planted features")


def table(scenario: str, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    surgeons = rng.integers(SURGEONS, size=CASES)
    features, score = rng.normal(size=(CASES, FEATURES)), rng.normal(size=CASES)
    if scenario == SCENARIOS[1]:
        features = np.exp(features) * (rng.random(features.shape) < rng.uniform(0.02, 0.5, FEATURES))
    elif scenario == SCENARIOS[2]:
        features += rng.normal(size=(SURGEONS, FEATURES))[surgeons]
        score = 0.3 * score + rng.normal(size=SURGEONS)[surgeons]
    elif scenario == SCENARIOS[3]:
        score += features[:, 1] + features[:, 2] - features[:, 3]
    columns = {"site": "one", "surgeon": surgeons.astype(str), "good": 1.0 * (score > np.quantile(score, 96 / CASES))}
    return pd.DataFrame(columns).join(pd.DataFrame(features).add_prefix("f")).rename_axis("case_id")


def findings(scenario: str, seed: int) -> dict[str, float]:
    rows = table(scenario, seed)
    cases = rows[["site", "surgeon"]].assign(cluster=rows["surgeon"], operation=rows.index, simulated=True)
    data = StudyData.of(rows["good"], BINARY, cases, rows.filter(regex=r"^f\d"), rows[[]], None)
    if obstacle(data, SETTINGS, seed):
        return {}
    figures = measure(cross_validate(data, SETTINGS, seed).predictions, "prediction", BINARY, seed)
    tests = associations(data)
    return {
        "Mean AUC": figures["auc"],
        "Called better than chance": figures["interval"]["auc"]["low"] > 0.5,
        "Any discovery": (tests["q"] < MAX_Q).any(),
        "Features with p < 0.05": (tests["p"] < 0.05).mean(),
        "With Student's p < 0.05": (tests["p_paper"] < 0.05).mean(),
    }


def seconds_for_one_study() -> float:
    """The whole command, with all three models, a covariate and a length."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "table.csv"
        table(SCENARIOS[3], 0).assign(age=np.arange(CASES) % 30 + 50).to_csv(path)
        options = ["--outcome", "good", "--covariate", "age", "--length", "f0", "--out", scratch]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "surgest", "outcomes", path, *options], check=True, capture_output=True)
        return time.perf_counter() - start


def main() -> None:
    print(f"`surgest outcomes` on {CASES} cases by {FEATURES} features: {seconds_for_one_study():.0f} s\n", flush=True)
    means = {
        scenario: pd.DataFrame(fan_out(partial(findings, scenario), range(COHORTS), scenario, "processes")).mean()
        for scenario in SCENARIOS
    }
    print(pd.DataFrame(means, dtype=float).T.round(3).to_string())


if __name__ == "__main__":
    main()
