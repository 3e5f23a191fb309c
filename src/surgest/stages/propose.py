"""Train one segmenter on every labelled case, and propose timelines for the next. The review page runs this.

It needs no folds, so one labelled case is enough. Each step is a line of JSON on standard output.
"""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from surgest.annotations.window import parse_window
from surgest.cohort.checks import Cohort
from surgest.cohort.recordings import footage_of
from surgest.cohort.windows import WindowRules
from surgest.core.errors import InputError
from surgest.core.grid import gesture_numbers, label_indices, window_samples
from surgest.core.lazy import Lazy
from surgest.core.timeline import window_until
from surgest.core.wording import counted
from surgest.encoders.base import sources_lacking
from surgest.encoders.encoding import Encoded
from surgest.ops.cohort import checked_cohort
from surgest.recognition.method import Method
from surgest.recognition.recogniser import Training, TrainingCase
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.encodings import encode_recording, is_encoded
from surgest.workspace.tables.proposals import Proposal, clear_proposals, store_proposal
from surgest.workspace.tables.records import with_sensors

# Of the videos that have yet to be decoded, one run takes so many.
MAX_NEW_VIDEOS = 20
# The shares of the progress bar at which training begins and ends.
TRAINING_FROM, TRAINING_TO = 0.15, 0.7


def run(workspace: Workspace) -> None:
    params = workspace.params
    _report("Checking the cohort", 0)
    cohort = checked_cohort(workspace, WindowRules(params.phase_taxonomy, None, params.out_of_body))
    plain = params.segmenter.model_copy(update={"start_from": None, "distillation": None, "self_training": False})
    method = params.method("segmenter").with_settings(plain).with_channels(cohort.sensors.channels)
    cases = with_sensors(cohort.videos, cohort.sensors.cases.merge(cohort.cases[["case_id", "window", "annotated"]]))
    cases = cases[method.can_read(cases)].merge(cohort.cases.drop(columns=["window", "annotated", "has_video"]))
    labelled = list(cases[cases["annotated"] & ~cases["holdout"]].itertuples())
    if not labelled:
        raise InputError("no case with a video is labelled yet; label one and save it first")
    training = []
    for done, case in enumerate(labelled):
        _report(f"Reading labelled video {done + 1} of {len(labelled)}", TRAINING_FROM * done / len(labelled))
        training.append(_training_case(workspace, method, cohort, case))
    seconds = method.training_seconds([len(case.labels) for case in training])
    _report(f"Training on {counted(len(labelled), 'case')}", TRAINING_FROM, until_share=TRAINING_TO, seconds=seconds)
    given = Training(training, params.taxonomy, params.rate_hz, params.seed)
    model, waiting = method.fit(given)[0], _waiting(workspace, method, cases)
    clear_proposals(workspace)
    for done, case in enumerate(waiting):
        _report(
            f"Proposing for case {done + 1} of {len(waiting)}", TRAINING_TO + (1 - TRAINING_TO) * done / len(waiting)
        )
        encodings = model.encode(_encodings(workspace, method, cohort, case))
        probabilities, timeline = model.recognise(encodings, window_until(parse_window(case.window), case.duration_s))
        proposal = Proposal(
            case_id=case.case_id,
            footage_hashes=tuple(footage_of(case.parts)),
            gestures=timeline.gestures,
            unfamiliar=model.is_out_of_distribution(encodings),
            training_cases=len(labelled),
        )
        store_proposal(workspace, proposal, probabilities)
    _report(f"The model learned from {counted(len(labelled), 'case')}, and has proposals for {len(waiting)}.", 1)


def _report(step: str, share: float, **more: float) -> None:
    print(json.dumps({"step": step, "share": share, **more}), flush=True)


def _encodings(workspace: Workspace, method: Method, cohort: Cohort, case: Any) -> Sequence[Encoded]:
    found = encode_recording(workspace, method.inputs, case, cohort.sensors.tables)
    return [found[each] for each in method.inputs]


def _training_case(workspace: Workspace, method: Method, cohort: Cohort, case: Any) -> TrainingCase:
    """Its encodings are made now, and read from the cache again when they are needed."""
    params, timeline = workspace.params, cohort.timelines[case.case_id]
    _encodings(workspace, method, cohort, case)
    grid = window_samples(parse_window(case.window), case.duration_s, params.rate_hz), params.rate_hz
    return TrainingCase(
        Lazy(lambda index: _encodings(workspace, method, cohort, case)[index], range(len(method.inputs))),
        label_indices(timeline, params.taxonomy.gestures, *grid),
        gesture_numbers(timeline, *grid),
        *(case.site, case.surgeon, case.simulated),
        lacks=sources_lacking(method.inputs, case),
    )


def _waiting(workspace: Workspace, method: Method, cases: pd.DataFrame) -> list[Any]:
    """Surgeons take turns. A held-out case gets no proposal, since only labels from scratch can validate a model."""
    waiting = cases[~cases["annotated"] & ~cases["holdout"]]
    in_turn = waiting.iloc[waiting.groupby(["site", "surgeon"]).cumcount().argsort(kind="stable")].itertuples()
    ready, new = list[Any](), list[Any]()
    for case in in_turn:
        (new if case.has_video and not is_encoded(workspace, method.inputs, case) else ready).append(case)
    return ready + new[:MAX_NEW_VIDEOS]
