"""The page of one analysed video."""

from collections.abc import Mapping
from typing import Any

from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import Timeline
from surgest.recognition.probabilities import Probabilities
from surgest.reports.canvas import gesture_colours
from surgest.reports.figures import timelines_over_probabilities
from surgest.reports.pages import render


def case_page(
    name: str,
    timeline: Timeline,
    probabilities: Probabilities,
    taxonomy: Taxonomy,
    outcome: Mapping[str, Any],
    calibrated: bool,
) -> str:
    """`outcome` is the content of outcome.json."""
    durations_s = {
        label: [gesture.duration_s for gesture in timeline if gesture.label == label] for label in probabilities.labels
    }
    return render(
        "case.html",
        name=name,
        timeline=timeline,
        taxonomy=taxonomy,
        colours=gesture_colours(probabilities.labels),
        figure=timelines_over_probabilities({"Predicted": timeline}, probabilities),
        durations_s=durations_s,
        total_s=sum(gesture.duration_s for gesture in timeline),
        calibrated=calibrated and not outcome["unfamiliar"],
        menu={},
        phases=outcome.get("phases", []),
        phase_names=outcome.get("phase_taxonomy", {}).get("labels", {}),
        window=outcome["window"],
        **{key: outcome[key] for key in ("simulated", "warnings", "outcomes")},
    )
