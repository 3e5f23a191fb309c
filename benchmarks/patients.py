"""Phases of real operations, with each patient left out. Run as `patients.py CHOLEC80 [WORKSPACE]`.

It imports the data set and runs the defaults, with a fold for each operation. A workspace that is named is kept, and
one that exists is only read.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import row, run_python, table

from surgest import import_cohort
from surgest.core.grid import label_indices
from surgest.core.timeline import WHOLE_RECORDING
from surgest.encoders.encoding import Encoding
from surgest.experiments.kinds.recogniser import PhaseKind
from surgest.recognition.phases.edges import phase_edges
from surgest.recognition.phases.scores import scores_on_grid
from surgest.recognition.registry import PHASES
from surgest.workspace.params import set_params
from surgest.workspace.paths import Workspace

PARTS = {"Whole": (0, 1), "First half": (0, 0.5), "Second half": (0.5, 1), "Middle half": (0.25, 0.75)}


def report(workspace: Workspace) -> None:
    kind, accuracies, jaccards, edges = PhaseKind(workspace, PHASES), {name: [] for name in PARTS}, {}, []
    labels, rate_hz = kind.target.taxonomy.gestures, kind.target.rate_hz
    for split in kind.data.splits:
        model = kind.method.load(workspace.fold_models(PHASES) / str(split.number))
        for case_id in split.test:
            encodings, truth = kind.data.encodings(case_id), kind.data.truth[case_id]
            for name, shares in PARTS.items():
                rows = slice(*(round(each * len(encodings[0].samples)) for each in shares))
                cut = [Encoding(each.samples[rows], each.vectors[rows]) for each in encodings]
                probabilities, timeline = model.recognise(cut, WHOLE_RECORDING)
                true, said = (label_indices(each, labels, cut[0].samples, rate_hz) for each in (truth, timeline))
                accuracies[name].append(100 * np.mean((true == said)[true >= 0]))
                jaccards.setdefault(name, []).append(scores_on_grid(true, said, labels)["jaccard"].mean())
                for edge in phase_edges(probabilities, timeline) if name == "Whole" else ():
                    starts_s = [each.start_s for each in truth if each.label == edge.after]
                    holds = any(edge.earliest_s <= each <= edge.latest_s for each in starts_s)
                    edges.append((holds, edge.latest_s - edge.earliest_s))
    table("Recording", "Accuracy", "Jaccard", "Accuracy of each operation")
    for name, values in accuracies.items():
        row(name, f"{np.mean(values):.1f}", f"{np.mean(jaccards[name]):.1f}", ", ".join(f"{x:.0f}" for x in values))
    held, widths_s = np.transpose(edges)
    print(f"\n{held.sum():.0f} of {len(held)} intervals hold their edge. Median width: {np.median(widths_s):.0f} s.")
    print(pd.read_csv(workspace.reports / "phases/windows.csv")[["start_error_s", "end_error_s", "confidence"]])


def main(source: str, kept: str = "") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if not (workspace := Workspace(kept or Path(scratch, "study"))).params_file.exists():
            import_cohort("cholec80", source, workspace.root)
            set_params(workspace.params_file, {"split.folds": "each"})
            run_python("-m", "surgest", "run", cwd=workspace.root)
        report(workspace)


if __name__ == "__main__":
    main(*sys.argv[1:])
