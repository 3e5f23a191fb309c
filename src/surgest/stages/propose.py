"""Train one segmenter on every labelled case, and propose timelines for the next. The review page runs this.

It needs no folds, so one labelled case is enough. Each step is a line of JSON on standard output.
"""

import json
from typing import Any

from surgest.annotations.window import parse_window
from surgest.cohort.labelling_order import balanced_order
from surgest.cohort.recordings import footage_of
from surgest.cohort.windows import WindowRules
from surgest.core.errors import InputError
from surgest.core.timeline import window_until
from surgest.core.wording import counted
from surgest.experiments.proposals import CohortData, train_on_all
from surgest.workspace.checked_cohort import checked_cohort
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.proposals import Proposal, clear_proposals, store_proposal

# One run takes at most so many of the videos that have yet to be decoded.
MAX_NEW_VIDEOS = 20
# The shares of the progress bar at which training begins and ends.
TRAINING_FROM, TRAINING_TO = 0.15, 0.7


def run(workspace: Workspace) -> None:
    params = workspace.params
    _report("Checking the cohort", 0)
    cohort = checked_cohort(workspace, WindowRules(params.phase_taxonomy, None, params.out_of_body))
    data = CohortData(workspace, cohort)
    if not (labelled := list(data.table.index)):
        raise InputError("no case with a video is labelled yet; label one and save it first")
    samples = []
    for done, case_id in enumerate(labelled):
        _report(f"Reading labelled video {done + 1} of {len(labelled)}", TRAINING_FROM * done / len(labelled))
        samples.append(len(data.encodings(case_id)[0].samples))
    seconds = data.method.training_seconds(samples)
    _report(f"Training on {counted(len(labelled), 'case')}", TRAINING_FROM, until_share=TRAINING_TO, seconds=seconds)
    model, waiting = train_on_all(data), _waiting(data)
    clear_proposals(workspace)
    for done, case in enumerate(waiting):
        _report(
            f"Proposing for case {done + 1} of {len(waiting)}", TRAINING_TO + (1 - TRAINING_TO) * done / len(waiting)
        )
        encodings = model.encode(data.encodings(case.case_id, model.config.inputs))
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


def _waiting(data: CohortData) -> list[Any]:
    """Return the recordings to propose for, in the order in which the page offers them.

    A held-out case gets no proposal, since only labels from scratch can validate a model.
    """
    waiting, done = (each.rename_axis("case_id").reset_index().itertuples() for each in (data.unannotated, data.table))
    order = [case.case_id for case in balanced_order(waiting, done)]
    ready, new = list[Any](), list[Any]()
    for case in data.recordings.loc[order].itertuples():
        (ready if data.is_cached(case.case_id) else new).append(case)
    return ready + new[:MAX_NEW_VIDEOS]
