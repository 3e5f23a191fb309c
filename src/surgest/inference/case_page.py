"""The page of one analysed video."""

from collections.abc import Mapping
from typing import Any

from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import Timeline
from surgest.core.wording import counted
from surgest.outcomes.kinds.registry import stored_kind
from surgest.recognition.probabilities import Probabilities
from surgest.rendering.canvas import gesture_colours
from surgest.rendering.figures import timelines_over_probabilities
from surgest.rendering.pages import Answer, render


def case_page(
    name: str,
    timeline: Timeline,
    probabilities: Probabilities,
    taxonomy: Taxonomy,
    outcome: Mapping[str, Any],
    calibrated: bool,
) -> str:
    """Return the HTML of a case's page. `outcome` is the content of its outcome.json."""
    durations_s = {
        label: [gesture.duration_s for gesture in timeline if gesture.label == label] for label in probabilities.labels
    }
    return render(
        "case.html",
        name=name,
        answer=_answer(timeline, durations_s, taxonomy, outcome),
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


def _answer(
    timeline: Timeline, durations_s: Mapping[str, list[float]], taxonomy: Taxonomy, outcome: Mapping[str, Any]
) -> Answer:
    review = "Watch the video beside its timeline with `surgest review`, given the folder that holds this one."
    if outcome["unfamiliar"]:
        verdict = "This video is unlike those that the model learned from, so its timeline is not to be trusted."
        return Answer(verdict, next_step=review, needs_attention=True)
    commonest = max(durations_s, key=lambda label: sum(durations_s[label]))
    estimates, means = [], []
    for name, estimate in outcome["outcomes"].items():
        if estimate["prediction"] is not None:
            words = stored_kind(estimate).words
            estimates.append(f"Its estimate of {name}: {words.estimate.format(estimate['prediction'])}.")
            means.append(f"For {name}, the cohort's {words.mean} was {words.amount.format(estimate['cohort_mean'])}.")
    most = f" Most time went to “{taxonomy.labels[commonest]}”." if len(timeline) else ""
    return Answer(f"The model found {counted(len(timeline), 'gesture')}.{most}", estimates, " ".join(means), review)
