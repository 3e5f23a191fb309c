"""The manuscript's part on recognition."""

from collections.abc import Mapping

from surgest.analyses.paper import ABSTRACT, GESTURE_METHODS, LIMITATIONS, RECOGNITION_RESULTS, Paper
from surgest.analyses.recognition.figures import recognition_figure
from surgest.analyses.recognition.raters import RaterAgreement
from surgest.analyses.study_facts import RecogniserFacts
from surgest.core.wording import counted
from surgest.recognition.registry import GESTURES, RECOGNISERS, TITLES
from surgest.recognition.results import MeanScores, RecognitionScores, Scores
from surgest.rendering.exhibits import CONFIDENCE_INTERVALS, Table, text_rows
from surgest.rendering.formatting import between, in_sentence, joined, number
from surgest.stats.estimate import Estimate
from surgest.storage.files import read_json


def write_recognition(paper: Paper, results: Mapping[str, RecognitionScores]) -> None:
    """Write how the timelines were recognised and how well, and how far a second rater agreed."""
    draft, recogniser = paper.draft, paper.design.recogniser
    if recogniser:
        _methods(paper, recogniser)
        _results(paper, results, recogniser.name)
        draft.go_to(LIMITATIONS)
        if divided := paper.cohort.surgeons_in_several_folds:
            draft.go_on(
                f"The cases of {counted(divided, 'surgeon')} lay in several folds, which flatters the recogniser."
            )
    raters = RaterAgreement.model_validate(read_json(paper.metrics / "raters.json"))
    if raters.cases >= paper.limits.min_cell and (second := raters.second_rater):
        draft.go_to(RECOGNITION_RESULTS)
        draft.go_on(
            f"In {raters.cases} cases, a second rater agreed with the first with an accuracy of "
            f"{between(*second.accuracy, 1)} and a Cohen's kappa of {between(*second.kappa)}."
        )
        if (team := (raters.timelines or {}).get(GESTURES)) and team.raters > 2:
            draft.go_on(
                f"Over {team.raters} raters and {team.cases} cases, Krippendorff's alpha was {between(*team.alpha)}."
            )


def _methods(paper: Paper, recogniser: RecogniserFacts) -> None:
    draft, design, entry = paper.draft, paper.design, RECOGNISERS[recogniser.name]
    description, sources = entry.description or f"the recogniser {recogniser.name}", entry.sources
    draft.go_to(GESTURE_METHODS)
    draft.say(
        f"Gestures were recognised by {description}{' ' + draft.cite(*sources) if sources else ''}"
        + (f", with the profile “{recogniser.profile}”." if recogniser.profile else "."),
        f"It read {joined(recogniser.inputs)}, at {design.rate_hz:g} samples a second"
        + (", after the camera's own motion had been removed." if recogniser.stabilised else "."),
        f"Each model chose among {joined(recogniser.offered_inputs)}, and set their weights and its decoding, by "
        "two-fold cross-validation within its own training cases." * bool(recogniser.offered_inputs),
        "Training started from a model of another cohort." * recogniser.started_from_another,
        "The model also learned from unannotated videos, which a first model had labelled." * recogniser.self_training,
        "As a defence of privacy, the final model learned from the labels of the cross-validation's models in place of "
        "the annotations. The cross-validated figures are those of these teachers." * recogniser.distilled,
        f"The cases were divided by {design.split_by} into {recogniser.folds} folds, and each was labelled by a model "
        "that had not learned from its fold.",
        f"We scored accuracy, the Edit score and segmental F1 {draft.cite('segment_scores')} as means of the videos, "
        f"with confidence intervals from {paper.limits.resamples:,} bootstrap resamples of surgeons.",
        items="9b 12a",
    )


def _results(paper: Paper, results: Mapping[str, RecognitionScores], name: str) -> None:
    draft, scores = paper.draft, results[name]
    finding = (
        f"In {counted(scores.cases, 'annotated case')}, the {in_sentence(TITLES[name])} named the right gesture for "
        f"{number(scores.accuracy.value, 1)}% of the time, against {number(scores.commonest_label.accuracy, 1)}% for "
        "always naming the commonest."
        if scores.cases >= paper.limits.min_cell
        else "Too few cases were annotated to report how well gestures were recognised."
    )
    draft.go_to(ABSTRACT)
    draft.go_on(finding, items="2")
    draft.go_to(RECOGNITION_RESULTS)
    draft.say(finding)
    if scores.cases >= paper.limits.min_cell:
        draft.add(_table(paper, results, scores.commonest_label), recognition_figure(scores, paper.design.labels))
        draft.go_on(
            f"With 95% confidence intervals, its accuracy was {between(*scores.accuracy, 1)}, its Edit score "
            f"{between(*scores.edit, 1)} and its F1@50 {between(*scores.f1_50, 1)}"
            f"{draft.see('recognition', 'recognition figure')}."
        )


def _table(paper: Paper, results: Mapping[str, RecognitionScores], baseline: MeanScores) -> Table:
    def row(title: str, scores: Scores) -> dict[str, str]:
        return {
            "Recogniser": title,
            "Accuracy": between(*scores.accuracy, 1),
            "Edit": between(*scores.edit, 1),
            "F1@10": between(*scores.f1_10, 1),
            "F1@25": between(*scores.f1_25, 1),
            "F1@50": between(*scores.f1_50, 1),
            "AUC": between(*scores.auc, 3),
        }

    commonest = Scores(**{measure: Estimate(value) for measure, value in baseline})
    rows = [
        *(row(TITLES[name], scores) for name, scores in results.items()),
        row("Always the commonest gesture", commonest),
    ]
    note = (
        f"Figures are means of the videos, each labelled by a model that had not seen its {paper.design.split_by}. "
        "Accuracy is the percentage of annotated time with the right gesture. Edit scores the order of gestures, and "
        f"F1@k counts a gesture as found if it overlaps the annotated one by k percent. {CONFIDENCE_INTERVALS}"
    )
    return Table(key="recognition", title="Recognition of gestures", note=note, items="9b", data=text_rows(rows))
