"""One small simulated study, run with real DVC and MLflow from an installed wheel."""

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
from backbones import tiny_video_model

from surgest.offline import SWITCHES
from surgest.params import set_params

CHECKOUT = Path(__file__).parents[2]
CAN_TRACE = (
    all(map(shutil.which, ("strace", "ip", "unshare"))) and not subprocess.run(["unshare", "--net", "true"]).returncode
)
QUICK = {
    "split.folds": 2,
    "outcome_model.models": ["linear", "boosting"],
    "outcome_model.boosting.min_cases_in_leaf": 2,
    "segmenter.schedule.epochs": 8,
    "frame_model.windows_per_epoch": 1024,
    "frame_model.schedule.epochs": 4,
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

    @property
    def environment(self):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        inherited = {"MLFLOW_TRACKING_URI": f"sqlite:///{self.root.parent / 'inherited.db'}"}
        # MLflow sets this one when a test in this process connects.
        own = {name: value for name, value in os.environ.items() if name != "MLFLOW_REGISTRY_URI"}
        return own | inherited | {"PATH": path, "PYTHONPATH": str(self.site_packages)}

    def run(self, *command, status=0):
        done = subprocess.run(
            command, cwd=self.root, env=self.environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        assert done.returncode == status, done.stdout
        return done.stdout

    def run_offline(self, *command):
        """With only loopback, and traced, where the machine allows that. No switch is set for the product."""
        if not CAN_TRACE:
            return self.run(*command)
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
        return self.run(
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

    def repro(self, *targets):
        """The stages that ran."""
        return set(re.findall(r"Running stage '(\w+)'", self.run("dvc", "repro", *targets)))

    def metrics(self, name):
        return json.loads((self.root / f"reports/metrics/{name}.json").read_text())

    def cases(self):
        return pd.read_csv(self.root / "data/raw/cases.csv", dtype=str, keep_default_na=False)

    def write_cases(self, cases):
        cases.to_csv(self.root / "data/raw/cases.csv", index=False)


@pytest.fixture(scope="session")
def site_packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site-packages")
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--no-index", "--target", folder, CHECKOUT]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    return folder


@pytest.fixture
def empty(tmp_path, site_packages):
    (tmp_path / "study").mkdir()
    return Study(tmp_path / "study", site_packages)


@pytest.fixture(scope="session")
def finished(tmp_path_factory, site_packages):
    """Not to be changed: take `study` for that."""
    study = Study(tmp_path_factory.mktemp("finished") / "a study é", site_packages)
    study.root.mkdir()
    study.run("surgest", "simulate", "--into", ".", "--surgeons", "4", "--cases-per-surgeon", "4", "--duration-s", "20")
    set_params(study.root / "params.yaml", QUICK | {"paper_protocol.seeds": [0]})
    cases = study.cases().replace({"east": ODD_SITE, "sim-02-01": ODD_CASE}).set_index("case_id").assign(holdout="")
    cases.loc["sim-01-04", "annotation"] = ""
    cases.loc["sim-03-04", "holdout"] = "yes"
    cases.loc["sim-04-04", "window"] = "0:02-0:07|0:09-0:15"
    study.write_cases(cases.reset_index())
    study.run_offline("make", "run")
    return study


@pytest.fixture(scope="session")
def audited(finished, tmp_path_factory):
    study = finished.copy_into(tmp_path_factory.mktemp("audited"))
    study.run_offline("make", "audit", "audit-epsilon")
    return study


@pytest.fixture(scope="session")
def finetuned(finished, tmp_path_factory):
    """Both recognisers learn from pixels, very briefly."""
    folder = tmp_path_factory.mktemp("finetuned")
    study = finished.copy_into(folder)
    frame_model = {
        "backbone": tiny_video_model(folder, "timesformer").model_dump(mode="json"),
        "finetune": {"mode": "lora", "windows_at_once": 3, "mixed_precision": False},
        "window_samples": 8,
        "overlap": 1,
        "windows_per_epoch": 32,
        "batch_windows": 8,
        "schedule": {"epochs": 2},
    }
    encoders = [{"kind": "flow"}, {"kind": "finetuned", **frame_model}]
    segmenter = {"profile": "quick", "encoders": encoders, "schedule": {"epochs": 2}}
    set_params(
        study.root / "params.yaml", {"frame_model": frame_model, "segmenter": segmenter, "paper_protocol.seeds": []}
    )
    study.repro()
    return study


@pytest.fixture
def study(finished, tmp_path):
    return finished.copy_into(tmp_path)
