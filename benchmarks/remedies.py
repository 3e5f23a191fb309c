"""What each privacy remedy of the segmenter costs in accuracy, and how well the audit's attacks do against it.

Run as `python benchmarks/remedies.py W [REMEDY...]`, in a workspace where `dvc repro labels encode` has run. The
reference models are trained with the same remedy.
"""

import sys

import pandas as pd

from surgest.experiments.folds import Fold, run_folds
from surgest.experiments.kinds.recogniser import RecogniserKind
from surgest.experiments.reference_models import MembershipAudit
from surgest.workspace.paths import Workspace

REMEDIES = {"none": {}, "distillation": {"distillation": {"teachers": 4}}, "early": {"schedule.epochs": 5}}


def measured(kind: RecogniserKind) -> dict[str, object]:
    folds = [Fold(kind, split, kind.workspace.params.seed, RecogniserKind.case_scores) for split in kind.splits]
    scores = pd.concat(pd.DataFrame(each.evaluation).T for each in run_folds(folds, "Cross-validation"))
    attacks = {name: own for name, own in MembershipAudit(kind).of_cases().figures.items() if isinstance(own, dict)}
    return scores[["accuracy", "edit", "f1_50"]].mean().round(1).to_dict() | {
        name: "{:.2f} ({low:.2f} to {high:.2f})".format(own["auc"], **own["interval"]["auc"])
        for name, own in attacks.items()
    }


if __name__ == "__main__":
    segmenter = RecogniserKind(Workspace(sys.argv[1]), "segmenter")
    for name in sys.argv[2:] or REMEDIES:
        print(name, measured(segmenter.changed(REMEDIES[name])), flush=True)
