"""Memory of training on 50 and on 500 hours of annotated video, for one epoch of a one-block network.

One simulated video is encoded by flow and edges. Its vectors, repeated to an hour, are every case's.
"""

import tempfile

import numpy as np
import pandas as pd
from measuring import run_python, write_costs

from surgest import simulate_cohort
from surgest.annotations.timeline_csv import timelines_to_table
from surgest.cohort.simulation.script import SurgeonStyle, draw_timeline
from surgest.encoders.edges import EDGES
from surgest.encoders.encoding import Encoding
from surgest.encoders.flow import FLOW
from surgest.workspace.params import set_params
from surgest.workspace.paths import Workspace

HOUR_S, RATE_HZ = 3600, 5
LABELS = """
import sys
from surgest.stages import labels
from surgest.workspace.paths import Workspace
labels.run(Workspace(sys.argv[1]))
"""
FIT = """
import sys
from surgest.cohort.splits import Split
from surgest.experiments.kinds.recogniser import RecogniserKind
from surgest.workspace.tables.labels import training_table
from surgest.workspace.paths import Workspace
workspace = Workspace(sys.argv[1])
RecogniserKind(workspace, "segmenter").fit(Split(0, tuple(training_table(workspace).index), (), ()), 0)
"""


def grow(workspace: Workspace, hours: int) -> None:
    """Give every table so many copies of its first case, each an hour long."""
    ids, rng = pd.DataFrame({"case_id": [f"case-{number}" for number in range(hours)]}), np.random.default_rng(0)
    timeline = timelines_to_table({"": draw_timeline(SurgeonStyle.draw(rng), HOUR_S, rng)}, with_origins=True)
    for path in (workspace.cases, workspace.videos, workspace.splits, workspace.annotations):
        rows = timeline if path == workspace.annotations else pd.read_parquet(path)[:1].assign(duration_s=HOUR_S)
        rows = rows.assign(site="one") if "site" in rows else rows
        ids.merge(rows.drop(columns="case_id"), how="cross").to_parquet(path)
    for folder in workspace.data.glob("encodings/*/annotated/*/"):
        if not (hour := folder / "hour").exists():
            vectors, samples = Encoding.read(min(folder.iterdir())).vectors, np.arange(HOUR_S * RATE_HZ)
            Encoding(samples, vectors[samples % len(vectors)]).write(hour)
        for path in (folder / f"{case_id}.parquet" for case_id in ids["case_id"]):
            path.unlink(missing_ok=True)
            path.hardlink_to(hour)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(simulate_cohort(scratch, surgeons=2, cases_per_surgeon=1))
        once = {"epochs": 1, "warmup_epochs": 0}
        small = {"network": {"blocks": 1, "decoders": 0}, "self_configuring": False, "schedule": once}
        small["encoders"] = [each.model_dump(mode="json") for each in (FLOW, EDGES)]
        set_params(workspace.params_file, {"segmenter": {"profile": "standard", **small}})
        run_python("-m", "dvc", "repro", "--quiet", "encode", cwd=workspace.root)
        peaks_mb = []
        for hours in (50, 500):
            grow(workspace, hours)
            run_python("-c", LABELS, scratch)
            peaks_mb.append(f"{run_python('-c', FIT, scratch).peak_mb:,.0f}")
    write_costs({"Training a small segmenter, 50 and 500 hours": f"{' and '.join(peaks_mb)} MB"})


if __name__ == "__main__":
    main()
