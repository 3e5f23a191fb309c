"""The JSON that the page is given."""

from dataclasses import asdict
from typing import Any

from surgest.cohort.corrections import latest, revisions
from surgest.core.timeline import Timeline
from surgest.reports.canvas import label_colours
from surgest.review.cases import Case
from surgest.review.folder import ReviewedFolder
from surgest.review.queue import annotation_queue
from surgest.review.saving import basis_of

# Enough for every sample of 20 minutes, and few enough to draw at once.
MAX_POINTS = 6000


def list_view(folder: ReviewedFolder) -> dict[str, Any]:
    cases = folder.cases.values()
    corrected = {case.case_id for case in cases if revisions(case.corrections)}
    return {
        "name": folder.root.name,
        "workspace": folder.is_workspace,
        "simulated": any(case.simulated for case in cases),
        "cases": [_row(case, case.case_id in corrected) for case in cases],
        "queue": annotation_queue(cases, corrected),
    }


def case_view(case: Case) -> dict[str, Any]:
    (revision, correction), taxonomy = latest(case.corrections), case.taxonomy
    probabilities = case.probabilities()
    return {
        **_row(case, bool(correction)),
        "labels": [
            {"label": label, "name": taxonomy.labels.get(label, f"{label} (not counted)"), "colour": colour}
            for label, colour in label_colours(taxonomy).items()
        ],
        "window": case.window,
        "has_video": bool(case.recording),
        "warnings": case.warnings,
        "model_labelled": case.model_labelled,
        "predicted": _gestures(case.predicted),
        "annotated": _gestures(case.annotated),
        "correction": correction
        and correction.model_dump(mode="json", include={"author", "saved_at"})
        | {"gestures": _gestures(correction.timeline.within(case.window)) or []},
        "revision": revision,
        "basis": basis_of(case),
        "probabilities": probabilities
        and {
            "labels": probabilities.labels,
            "stretches": [
                {"edges_s": edges_s.round(3).tolist(), "values": means.T.astype(float).round(3).tolist()}
                for edges_s, means in probabilities.binned(MAX_POINTS)
            ],
        },
        "feedback": case.feedback(),
        "phases": case.phases and case_view(case.phases),
    }


def _row(case: Case, corrected: bool) -> dict[str, Any]:
    origin = case.annotated.origin if case.annotated else None
    states = {
        "corrected": corrected or origin == "corrected",
        "annotated": origin == "person",
        "model-labelled": origin == "model" or case.predicted,
        "none": True,
    }
    return {
        **{
            name: getattr(case, name)
            for name in ("case_id", "site", "surgeon", "outcomes", "confidence", "unfamiliar", "simulated")
        },
        "length_s": sum(end_s - start_s for start_s, end_s in case.window),
        "timeline": next(name for name, holds in states.items() if holds),
        "holdout": case.holdout,
    }


def _gestures(timeline: Timeline | None) -> list[dict[str, Any]] | None:
    return [asdict(each) for each in timeline] if timeline else None
