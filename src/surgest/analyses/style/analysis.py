"""The analysis of the style model."""

from collections.abc import Iterator

from surgest.analyses.base import Findings, ModelAnalysis
from surgest.analyses.cards import Card
from surgest.analyses.style.page import style_page
from surgest.rendering.answer import Answer
from surgest.rendering.formatting import percent
from surgest.stats.results import Skipped
from surgest.style.results import Forecasts, StyleResult
from surgest.workspace.paths import Workspace


class Style(ModelAnalysis[StyleResult | Skipped]):
    question = "Does each surgeon have a style of their own?"

    def compute(self, workspace: Workspace) -> Findings[StyleResult | Skipped]:
        if isinstance(result := self.published(workspace), Skipped):
            return Findings(result)
        return Findings(result, style_page(workspace, result, self.answer(workspace, result)))

    def answer(self, workspace: Workspace, result: StyleResult | Skipped) -> Answer:
        if isinstance(result, Skipped):
            return Answer(f"No style model was trained: {result.reason}.")
        better, details = result.beats_every_baseline, []
        if closer := result.closer_to_own.surgeon:
            follows = "do" if closer.lies_above(0.5) else "are not shown to"
            details.append(
                f"The sequences that it makes up in a surgeon's manner {follows} resemble that surgeon's most."
            )
        if result.without_pictures:
            details.append(
                "It also sees the last second of video, which counting does not. Without that, it foresees "
                f"{percent(result.without_pictures.next_gesture_top1.value)}."
            )
        counting: list[Forecasts] = [baseline for _, baseline in result.baselines]
        return Answer(
            f"The style model foresees {percent(result.next_gesture_top1.value)} of next gestures. Its forecasts are "
            f"{'' if better else 'not shown to be '}better than those from counting which gesture follows which.",
            details,
            f"Counting foresees up to {percent(max(baseline.next_gesture_top1.value for baseline in counting))}, and "
            f"always naming the commonest gesture {percent(result.baselines.majority.next_gesture_top1.value)}. "
            "Forecasts are compared by the chance that they gave to what really came next.",
            "Draw sequences in a surgeon's manner with `surgest style sample`."
            if better
            else "Draw no conclusion about a surgeon's style from this model. More annotated cases of each may help.",
        )

    def cards(self, workspace: Workspace) -> Iterator[Card]:
        if isinstance(result := self.published(workspace), StyleResult):
            # Late, since it imports PyTorch.
            from surgest.experiments.kinds.style import StyleKind

            facts = {"metrics": result, "remedy": (kind := StyleKind(workspace, self.name)).remedy()}
            yield Card(kind.name, kind.folders, "analyses/style/card.html", facts, result.simulated)


ANALYSIS = Style()
