"""A study that is run with real DVC and MLflow from an installed wheel."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import pytest

from surgest.experiments.kinds.registry import kind_of
from surgest.runtime.offline import SWITCHES
from surgest.workspace.paths import Workspace

CHECKOUT = Path(__file__).parents[2]
CAN_TRACE = (
    all(map(shutil.which, ("strace", "ip", "unshare"))) and not subprocess.run(["unshare", "--net", "true"]).returncode
)
# Those that train unless params.yaml says otherwise.
RECOGNISERS = ("frame_model", "segmenter")
# The stages that run after any change to data/raw.
READ_RAW_DATA = {"link", "settings", "phases", "cohort"}
QUICK = {
    "split.folds": 2,
    "outcome_model.models": ["linear", "boosting"],
    "outcome_model.folds": 2,
    "outcome_model.repeats": 2,
    "outcome_model.inner_folds": 2,
    "outcome_model.boosting": {"min_cases_in_leaf": 2, "screened_features": [5], "trees": 30, "learning_rate": 0.1},
    "outcome_model.linear.screened_features": [3, 10],
    "segmenter.schedule": {"epochs": 3, "warmup_epochs": 1, "learning_rate": 0.01},
    "segmenter.network": {"width": 32, "decoders": 0},
    "segmenter.augmentation": {"shift": 0, "zoom": 1},
    "frame_model.width": 32,
    "frame_model.windows_per_epoch": 512,
    "frame_model.schedule": {"epochs": 4, "learning_rate": 0.005},
    "split.style_folds": 3,
    "audit_scaling.seeds": 1,
    "audit_privacy.epsilons": [1],
    "style.private": {"steps": 20},
}
# Users' text that would do harm if it were taken for a path, markup or a formula.
ODD_SITE = "../<script>alert(1)</script> $x$"
ODD_CASE = "=1+1/é"


@dataclass(frozen=True)
class Study:
    root: Path
    site_packages: Path
    # Else a worker of pytest keeps to its one core, which also spares each stage its helper processes.
    all_cores: bool = False
    # These commands start as forks of a process that has done their imports: see preloading.py.
    forked: tuple[str, ...] = ("surgest", "dvc")

    @property
    def environment(self):
        forks = [f"{os.environ['FORKED_COMMANDS']}/{name}" for name in self.forked]
        path = os.pathsep.join([*forks, str(Path(sys.executable).parent), os.environ["PATH"]])
        inherited = {"MLFLOW_TRACKING_URI": f"sqlite:///{self.root.parent / 'inherited.db'}"}
        # MLflow sets this one when a test in this process connects.
        hidden = ("MLFLOW_REGISTRY_URI", *(("LOKY_MAX_CPU_COUNT", "OMP_NUM_THREADS") if self.all_cores else ()))
        own = {name: value for name, value in os.environ.items() if name not in hidden}
        return own | inherited | {"PATH": path, "PYTHONPATH": str(self.site_packages)}

    def run(self, *command, status=0):
        done = subprocess.run(
            command, cwd=self.root, env=self.environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        assert done.returncode == status, done.stdout
        return done.stdout

    def run_offline(self, *command, forked=()):
        """With only loopback, and traced, where the machine allows that. No switch is set for the product.

        A forked command runs outside all this, as does whatever it starts.
        """
        study = replace(self, forked=forked)
        if not CAN_TRACE:
            return study.run(*command)
        hidden = [name for name in os.environ if name in SWITCHES or re.search("^CI$|PYTEST|GITHUB|(?i:proxy)", name)]
        trace = [
            "strace",
            "-f",
            "--seccomp-bpf",
            "-qq",
            "-e",
            "trace=connect,sendto,bind",
            "-e",
            "signal=none",
            "-s",
            "0",
        ]
        isolated = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]
        return study.run(
            "env", *(f"--unset={name}" for name in hidden), *isolated, *trace, "-A", "-o", self.trace, *command
        )

    @property
    def trace(self):
        return self.root.parent / "trace"

    def calls_beyond_loopback(self):
        if not CAN_TRACE:
            pytest.skip("needs strace, iproute2, and the right to make network namespaces")
        calls = self.trace.read_text().splitlines()
        return [call for call in calls if "AF_INET" in call and not re.search('"(::ffff:)?127[.]|"::1"', call)]

    def copy_into(self, folder):
        return replace(self, root=shutil.copytree(self.root, folder / "copy", symlinks=True))

    def as_if_better_than_chance(self):
        """So few cases show no outcome model to beat chance, and without that it gives no estimates."""
        path = Workspace(self.root).outcome_model / "config.json"
        config = json.loads(path.read_text())
        for each in config["outcomes"].values():
            each["cross_validation"] |= {"estimate": 0.8, "low": 0.7, "high": 0.9}
        path.unlink()
        path.write_text(json.dumps(config))
        return self

    def repro(self, *targets):
        """The stages that ran."""
        return set(re.findall(r"Running stage '([\w@]+)'", self.run("dvc", "repro", *targets)))

    def model(self, name):
        return kind_of(Workspace(self.root), name).load()

    def encodings(self, name, case_id):
        """What the `encode` stage stored for this recogniser."""
        return kind_of(Workspace(self.root), name).data.encodings(case_id)

    def probabilities(self, name, case_id):
        """The final model's, from the stored encodings."""
        return self.model(name).probabilities(self.encodings(name, case_id)).values

    def metrics(self, name):
        return json.loads((self.root / f"reports/metrics/{name}.json").read_text())

    def cases(self):
        return pd.read_csv(self.root / "data/raw/cases.csv", dtype=str, keep_default_na=False)

    def write_cases(self, cases):
        cases.to_csv(self.root / "data/raw/cases.csv", index=False)
