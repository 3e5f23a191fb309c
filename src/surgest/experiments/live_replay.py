"""Cross-validating the live model, by replaying each test video to it one sample at a time."""

from dataclasses import astuple
from typing import Any

import pandas as pd

from surgest.cohort.splits import Split
from surgest.core.timeline import Gesture, Timeline
from surgest.experiments.folds import Fold
from surgest.experiments.kinds.recogniser import LiveKind
from surgest.experiments.training import train_with_final
from surgest.recognition.evaluation import MEASURES, Prediction
from surgest.recognition.registry import LIVE
from surgest.recognition.results import LiveScores, Scores
from surgest.recognition.segmenter.live import replayed
from surgest.recognition.segmenter.model import Segmenter
from surgest.stats.bootstrap import bootstrap_means
from surgest.workspace.paths import Workspace


def train_live_model(workspace: Workspace) -> tuple[dict[str, Timeline], LiveScores]:
    """Write the final model, and return the gestures that the folds' models settled on, and their scores."""
    kind, seed = LiveKind(workspace, LIVE), workspace.params.seed
    results = train_with_final(kind, [Fold(kind, split, seed, _replay) for split in kind.data.splits])
    said = dict(sorted(entry for result in results for entry in result.evaluation.items()))
    cases, means = kind.data.table.query("not model_labelled"), dict[str, Scores]()
    for when in ("at_once", "settled"):
        scores = pd.DataFrame(said[case_id][when] for case_id in cases.index)
        means[when] = Scores(**bootstrap_means(scores[list(MEASURES)], cases["cluster"].to_numpy(str), seed))
    timelines = {
        case_id: Timeline(Gesture(*fields) for fields in replay["gestures"]) for case_id, replay in said.items()
    }
    return timelines, LiveScores(**means, cases=len(cases), simulated=bool(cases["simulated"].any()))


def _replay(kind: LiveKind, model: Segmenter, split: Split) -> dict[str, Any]:
    said = {}
    for case_id in split.test:
        evidence = model.evidence(kind.data.encodings(case_id, model.config.inputs))
        timelines, truth = replayed(evidence, model.config), kind.data.truth[case_id]
        scores = {
            when: Prediction(truth, evidence.probabilities, timeline).scores() for when, timeline in timelines.items()
        }
        said[case_id] = {**scores, "gestures": [astuple(gesture) for gesture in timelines["settled"]]}
    return said
