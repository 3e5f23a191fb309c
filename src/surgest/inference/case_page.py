"""The page of one analysed video."""

from collections.abc import Mapping
from typing import Any

from surgest.cohort.dictionary.description import plain_title
from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import Span, Timeline
from surgest.core.wording import counted
from surgest.outcomes.kinds.registry import stored_kind
from surgest.recognition.recogniser import Recognition
from surgest.recognition.registry import FURTHER_TARGETS
from surgest.recognition.tracks.labels import PRESENT
from surgest.rendering.canvas import gesture_colours
from surgest.rendering.figures import timelines_over_probabilities
from surgest.rendering.pages import Answer, render
from surgest.rendering.track_figure import tracks_over_probabilities


def case_page(
    name: str,
    gestures: Recognition | None,
    tracks: Recognition | None,
    phases: Recognition | None,
    outcome: Mapping[str, Any],
    calibrated: bool,
) -> str:
    """Return the HTML of a case's page. `outcome` is the content of its outcome.json."""
    timeline, labels = (gestures.trusted_timeline, gestures.probabilities.labels) if gestures else (Timeline(), ())
    taxonomy, names = outcome["taxonomy"] and Taxonomy(**outcome["taxonomy"]), outcome.get("track_names", {})
    durations_s = {label: [each.duration_s for each in timeline if each.label == label] for label in labels}
    present_s = {
        names[label]: [each.duration_s for each in track if each.label == PRESENT]
        for label, track in (tracks.timeline if tracks else {}).items()
    }
    edges = outcome.get("phase_edges", [])
    intervals = [Span(each["earliest_s"], each["latest_s"]) for each in edges]
    return render(
        "case.html",
        name=name,
        answer=_answer(timeline, durations_s, taxonomy, outcome),
        timeline=timeline,
        taxonomy=taxonomy,
        colours=gesture_colours(labels),
        figure=gestures and timelines_over_probabilities({"Predicted": timeline}, gestures.probabilities),
        durations_s=durations_s,
        total_s=sum(gesture.duration_s for gesture in timeline),
        track_figure=tracks and tracks_over_probabilities(tracks.timeline, tracks.probabilities, names),
        present_s=present_s,
        calibrated=calibrated and not outcome["unfamiliar"],
        menu={},
        titles=_titles(outcome),
        phases=outcome.get("phases", []),
        phase_edges=edges,
        phase_taxonomy=outcome.get("phase_taxonomy"),
        phase_colours=gesture_colours(phases.probabilities.labels if phases else ()),
        phase_figure=phases
        and timelines_over_probabilities({"Predicted": phases.timeline}, phases.probabilities, intervals),
        window=outcome["window"],
        **{key: outcome[key] for key in ("simulated", "warnings", "outcomes")},
    )


def _titles(outcome: Mapping[str, Any]) -> dict[str, str]:
    return {name: each.get("title") or plain_title(name) for name, each in outcome["outcomes"].items()}


def _answer(
    timeline: Timeline, durations_s: Mapping[str, list[float]], taxonomy: Taxonomy | None, outcome: Mapping[str, Any]
) -> Answer:
    review = "Watch the video beside its timeline with `surgest review`, given the folder that holds this one."
    if outcome["unfamiliar"]:
        verdict = "This video is unlike those that the model learned from, so its timeline is not to be trusted."
        return Answer(verdict, next_step=review, needs_attention=True)
    estimates, means = [], []
    for name, estimate in outcome["outcomes"].items():
        if estimate["prediction"] is not None:
            words, title = stored_kind(estimate).words, _titles(outcome)[name]
            estimates.append(f"Its estimate of {title}: {words.estimate.format(estimate['prediction'])}.")
            means.append(f"For {title}, the cohort's {words.mean} was {words.amount.format(estimate['cohort_mean'])}.")
    if not taxonomy:
        found = " and ".join(target for target in FURTHER_TARGETS if target in outcome)
        verdict = f"These are the video's predicted {found}." if found else "Nothing was recognised in this video."
        return Answer(verdict, estimates, " ".join(means), review)
    commonest = max(durations_s, key=lambda label: sum(durations_s[label]))
    most = f" Most time went to “{taxonomy.labels[commonest]}”." if len(timeline) else ""
    return Answer(f"The model found {counted(len(timeline), 'gesture')}.{most}", estimates, " ".join(means), review)
