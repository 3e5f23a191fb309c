"""The analysis that describes the cohort's gestures."""

from collections.abc import Mapping

from surgest.analyses.base import Analysis, Findings
from surgest.analyses.gestures.exhibits import confusion_plot, gesture_rows, manuscript_table
from surgest.analyses.gestures.result import GestureResult
from surgest.analyses.paper import PARTICIPANTS, RECOGNITION_RESULTS, Paper
from surgest.rendering.answer import Answer
from surgest.rendering.formatting import in_sentence, number
from surgest.rendering.pages import Page
from surgest.stats.results import Skipped
from surgest.workspace.paths import Workspace


class Gestures(Analysis[GestureResult | Skipped]):
    question = "Which gestures does the cohort have?"

    def compute(self, workspace: Workspace) -> Findings[GestureResult | Skipped]:
        from surgest.analyses.gestures.computation import study_gestures

        if isinstance(result := study_gestures(workspace), Skipped):
            return Findings(result)
        names = workspace.params.taxonomy.labels
        values = {
            "result": result,
            "answer": self.answer(workspace, result),
            "simulated": result.simulated,
            "names": names,
            "plot": confusion_plot(result.confusion, names) if result.confusion else None,
        }
        return Findings(result, Page("analyses/gestures/page.html", values, {"gestures": gesture_rows(result)}))

    def controlled(self, workspace: Workspace, result: GestureResult | Skipped) -> GestureResult | Skipped:
        from surgest.analyses.gestures.computation import without_small_groups

        return result if isinstance(result, Skipped) else without_small_groups(result)

    def answer(self, workspace: Workspace, result: GestureResult | Skipped) -> Answer:
        if isinstance(result, Skipped):
            return Answer(f"There is nothing to describe, because {result.reason}.")
        if not result.timelines:
            return Answer("The cases are so few that their gestures are described only on their own page.")
        names = workspace.params.taxonomy.labels
        first, *others = _amounts(result, names)
        return Answer(first, [*others, *_commonest_mistake(result, names)])

    def write_manuscript(self, paper: Paper, result: GestureResult | Skipped | None) -> None:
        if not isinstance(result, GestureResult) or not result.timelines:
            return
        draft, names = paper.draft, paper.design.labels
        *others, last = _amounts(result, names)
        draft.add(manuscript_table(result, names, paper.site, paper.limits.min_cell))
        draft.go_to(PARTICIPANTS)
        draft.say(*others, f"{last[:-1]}{draft.see('gestures')}.")
        for sentence in _commonest_mistake(result, names):
            draft.add(confusion_plot(result.confusion, names))
            draft.go_to(RECOGNITION_RESULTS)
            draft.say(f"{sentence[:-1]}{draft.see('confusion')}.")


def _amounts(result: GestureResult, names: Mapping[str, str]) -> list[str]:
    """Return a sentence on the timelines of each origin."""
    sentences = []
    for source, found in result.timelines.items():
        total, uses = found.cohort.total, found.cohort.labels
        sentence = (
            f"The {source} timelines had a mean of {number(total.per_case, 1)} gestures, which lasted "
            f"{number(total.mean_length_s, 1)} s on average"
        )
        if uses:
            label, use = max(uses.items(), key=lambda named: named[1].percent_of_time)
            sentence += f"; {in_sentence(names.get(label, label))} took the most time ({use.percent_of_time:.0f}%)"
        sentences.append(f"{sentence}.")
    return sentences


def _commonest_mistake(result: GestureResult, names: Mapping[str, str]) -> list[str]:
    """Return a sentence on the largest cell off the diagonal, or none if there is no confusion matrix."""
    cells = [
        (round(percent), in_sentence(names.get(label, label)), in_sentence(names.get(other, other)))
        for label, row in result.confusion.items()
        for other, percent in row.percent_taken_for.items()
        if other != label
    ]
    if not cells:
        return []
    percent, annotated, predicted = max(cells)
    if not percent:
        return ["The recogniser hardly ever took one gesture for another."]
    return [f"The recogniser's largest confusion was to take {annotated} for {predicted}, {percent}% of its time."]


ANALYSIS = Gestures()
