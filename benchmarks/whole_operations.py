"""Simulated operations of an hour on a read-only folder, to an outcome study of one step; and then one more.

Run as `whole_operations.py MULTIBYPASS140 [WORKSPACE]`. The order and the lengths of the phases are those of its label
files, scaled to an hour. The pictures are simulated. A workspace that is named is kept.
"""

import json
import re
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import row, run_python, table

from surgest import Timeline, import_cohort, init_workspace, read_timelines
from surgest.cohort.importers.writing import write_timeline
from surgest.cohort.simulation.camera import Camera, film
from surgest.cohort.simulation.cohort import PARAMS
from surgest.cohort.simulation.script import SurgeonStyle, draw_patient, draw_timeline
from surgest.core.steps import find_step
from surgest.runtime.parallel import fan_out
from surgest.workspace.params import set_params
from surgest.workspace.paths import Workspace

OPERATIONS, SURGEONS, LENGTH_S, STEP = 30, 6, 3600, "gastric_pouch_creation"
CAMERA = Camera(5, 96, 72, (1, 1, 1))


def operation(job: tuple[int, Timeline, Path, Path]) -> dict[str, object]:
    """Film an operation, and return its row of the case table. A third have no annotation at all."""
    number, real, raw, share = job
    case_id, scale = f"op-{number:02d}", LENGTH_S / real.gestures[-1].end_s
    phases = Timeline(replace(each, start_s=each.start_s * scale, end_s=each.end_s * scale) for each in real)
    rng, style = np.random.default_rng(number), SurgeonStyle.draw(np.random.default_rng([0, number % SURGEONS]))
    gestures = draw_timeline(style, LENGTH_S, rng)
    film(video := share / f"{case_id}.mp4", gestures, style, CAMERA, LENGTH_S, number, phases)
    video.chmod(0o444)
    step, is_annotated = gestures.within(find_step(phases, [STEP]).window), number // SURGEONS % 3 != 2
    files = {
        column: write_timeline(raw, folder, case_id, timeline if is_annotated else None)
        for column, folder, timeline in (("annotation", "annotations", step), ("phases", "phases", phases))
    }
    people = {"case_id": case_id, "site": "one", "surgeon": f"surgeon-{number % SURGEONS}", "simulated": "yes"}
    return people | files | {"video": video, "window": STEP} | draw_patient(step, 1, rng)


def run(name: str, workspace: Workspace) -> None:
    before, began = set(workspace.encoding_cache.glob("*/*")), time.time()
    done = run_python("-m", "dvc", "repro", "outcome_report", "score", cwd=workspace.root)
    decoded = {path.parent for path in set(workspace.encoding_cache.glob("*/*")) - before}
    trained = re.findall(r"Running stage '(train@segmenter|outcome_model)'", done.printed)
    trained += ["phases"] if (workspace.model("phases") / "config.json").stat().st_mtime > began else []
    stored_mb = sum(path.stat().st_size for path in (workspace.root / ".dvc/cache").rglob("*")) / 1e6
    figures = f"{done.seconds:.0f} s", f"{done.peak_mb:.0f} MB", str(len(decoded)), ", ".join(trained)
    row(name, *figures, f"{stored_mb:.0f} MB")


def main(source: str, kept: str = "") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        real = Workspace(import_cohort("multibypass140", source, Path(scratch, "real")))
        timelines = [each for path in sorted(real.raw.glob("phases/*")) for each in read_timelines(path).values()]
        chosen = [each for each in timelines if find_step(each, [STEP]).window][::4][: OPERATIONS + 1]
        workspace = Workspace(init_workspace(kept or Path(scratch, "study")))
        (share := workspace.root.with_name(f"{workspace.root.name}-share").absolute()).mkdir()
        jobs = [(number, each, workspace.raw, share) for number, each in enumerate(chosen)]
        cases = pd.DataFrame(fan_out(operation, jobs, "Filming operations", "processes"))
        share.chmod(0o555)
        labels = sorted({phase.label for each in chosen for phase in each})
        phases = {"taxonomy": {"labels": labels}, "model": {"profile": "quick"}}
        off = {f"{name}.train": False for name in ("frame_model", "live", "style")}
        set_params(workspace.params_file, PARAMS | off | {"phases": phases, "split.folds": 3})

        table("Run", "Time", "Peak memory", "Videos decoded, in whole or part", "Trained", "DVC's cache")
        for name, count in ((f"{OPERATIONS} operations", OPERATIONS), ("One more, not annotated", OPERATIONS + 1)):
            cases[:count].to_csv(workspace.raw / "cases.csv", index=False)
            run(name, workspace)
        metrics = json.loads(workspace.phase_metrics.read_text())
        print(json.dumps({key: metrics[key] for key in ("accuracy", "mean_over_phases", "windows")}, indent=2))
        share.chmod(0o755)


if __name__ == "__main__":
    main(*sys.argv[1:])
