"""The JSON that the page is given."""

import re
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from string import ascii_uppercase
from typing import Any

import pandas as pd

from surgest.cohort.corrections import Correction, latest, revisions, seen_in
from surgest.core.timeline import WHOLE_RECORDING, Timeline, window_without
from surgest.rendering.canvas import label_colours
from surgest.review.cases import Case, Role
from surgest.review.drafts import has_draft
from surgest.review.folder import ReviewedFolder
from surgest.review.queue import annotation_queue, second_rating_queue
from surgest.review.saving import basis_of, other_second_rater, with_taxonomy_labels

# These are enough for every sample of 20 minutes, and few enough to draw at once.
MAX_POINTS = 6000
# The keys in the order in which they are given out. The page's own commands have the other keys.
FREE_KEYS = "123456789qwertiopdfghjklcvn" + ascii_uppercase.replace("U", "").replace("Z", "")


def list_view(folder: ReviewedFolder, role: Role = "first", blind: bool = False) -> dict[str, Any]:
    cases = [case.seen_by(role, blind) for case in folder.cases.values()]
    return {
        "name": folder.root.name,
        "workspace": folder.is_workspace,
        "has_reports": role == "first" and folder.is_workspace and (folder.root / "reports/index.html").exists(),
        "notices": folder.notices,
        "simulated": any(case.simulated for case in cases),
        "cases": [
            _row(case, bool(revisions(case.corrections))) | {"draft": has_draft(folder.drafts_of(case))}
            for case in cases
        ],
        "queue": queue_view(folder, role),
    }


def queue_view(folder: ReviewedFolder, role: Role, skipped: Collection[str] = ()) -> list[dict[str, str]]:
    cases = [case for case in folder.cases.values() if case.case_id not in skipped]
    if role == "second":
        cases = [case for case in cases if case.annotated or case.names_annotation or revisions(case.corrections)]
    # The queue spreads over surgeons, and names none.
    cases = [replace(case.seen_by(role, blind=True), surgeon=case.surgeon) for case in cases]
    corrected = {case.case_id for case in cases if revisions(case.corrections)}
    return (second_rating_queue if role == "second" else annotation_queue)(cases, corrected)


def case_view(case: Case, rater: str = "") -> dict[str, Any]:
    (revision, correction), taxonomy = latest(case.corrections), case.taxonomy
    if second_rater := other_second_rater(case, rater):
        correction, case = None, replace(case, annotated=None)
    probabilities, colours = case.probabilities(), label_colours(taxonomy)
    keys = label_keys(list(colours))

    def shown(timeline: Timeline | None) -> list[dict[str, Any]] | None:
        return [asdict(each) for each in with_taxonomy_labels(timeline, taxonomy)] if timeline else None

    return {
        **_row(case, bool(correction)),
        "labels": [
            {
                "label": label,
                "name": taxonomy.labels.get(label, f"{label} (not counted)"),
                "colour": colour,
                "key": keys.get(label),
            }
            for label, colour in colours.items()
        ],
        "window": case.window,
        "has_video": bool(case.recording),
        "warnings": case.warnings,
        "model_labelled": case.model_labelled,
        "predicted": [each | {"confidence": 0.0} for each in shown(case.predicted) or ()] or None
        if case.unfamiliar
        else shown(case.predicted),
        "annotated": shown(case.annotated),
        "correction": correction
        and correction.model_dump(mode="json", include={"author", "saved_at", "origin"})
        | {"gestures": shown(_corrected(case, correction)) or [], "seen": sorted(seen_in(case.corrections))},
        "second_rater": second_rater,
        "revision": revision,
        "basis": basis_of(case, revision),
        "probabilities": probabilities
        and {
            "labels": probabilities.labels,
            "stretches": [
                {"edges_s": edges_s.round(3).tolist(), "values": means.T.astype(float).round(3).tolist()}
                for edges_s, means in probabilities.binned(MAX_POINTS)
            ],
        },
        "tracks": _tracks(case.tracks()),
        "feedback": case.feedback(),
        "phases": case.phases and case_view(case.phases),
    }


def _corrected(case: Case, correction: Correction) -> Timeline:
    """Return the correction, with the annotation wherever the window has grown since, as a run takes them."""
    beyond = (case.annotated or Timeline()).within(window_without(WHOLE_RECORDING, correction.window))
    return Timeline([*correction.gestures, *beyond]).within(case.window)


def _row(case: Case, corrected: bool) -> dict[str, Any]:
    origin = case.annotated.origin if case.annotated else "person" if case.names_annotation else None
    from_scratch = (
        corrected and not origin and (last := latest(case.corrections)[1]) and last.timeline.origin == "person"
    )
    states = {
        "damaged": case.problem,
        "corrected": (corrected and not from_scratch) or origin == "corrected",
        "annotated": origin == "person" or from_scratch,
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


def _tracks(table: pd.DataFrame | None) -> list[dict[str, Any]]:
    """Return, for each label, the start and end of each entry."""
    if table is None:
        return []
    entries = table[table["label"] != ""].groupby(["label", "entry"]).agg({"start_s": "min", "end_s": "max"})
    return [{"label": label, "spans": spans.to_numpy().tolist()} for label, spans in entries.groupby("label")]


def label_keys(labels: Sequence[str]) -> dict[str, str]:
    """Return a key for each label, while keys last. A label of one letter keeps that, and one such as G5 its digit."""
    keys: dict[str, str] = {}
    for label in labels:
        match = re.fullmatch(r"([a-zA-Z])|\D*([1-9])", label)
        if match and (key := match[1] or match[2]) in FREE_KEYS and key not in keys.values():
            keys[label] = key
    rest = (label for label in labels if label not in keys)
    return keys | dict(zip(rest, [key for key in FREE_KEYS if key not in keys.values()], strict=False))
