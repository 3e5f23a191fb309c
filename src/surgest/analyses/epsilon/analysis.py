"""The audit of what private training costs the style model, and of what it takes from an attacker."""

import pandas as pd
from matplotlib.figure import Figure

from surgest.analyses.audit import Audit
from surgest.analyses.epsilon.result import EpsilonCurve, NoCurve
from surgest.analyses.privacy.settings import PrivacyAuditSettings
from surgest.rendering.answer import INTERVALS, Answer
from surgest.rendering.canvas import GREY, INK, Drawn, as_image
from surgest.rendering.formatting import between, number, percent
from surgest.rendering.pages import Page
from surgest.rendering.tables import Tables, flat
from surgest.workspace.paths import Workspace


class Epsilon(Audit[EpsilonCurve | NoCurve]):
    question = "What does private training cost?"
    version = 1
    sections = (PrivacyAuditSettings.section,)

    def measure(self, workspace: Workspace) -> tuple[EpsilonCurve | NoCurve, Tables]:
        from surgest.analyses.epsilon.computation import audit_epsilon

        return audit_epsilon(workspace), {}

    def answer(self, workspace: Workspace, result: EpsilonCurve | NoCurve) -> Answer:
        if isinstance(result, NoCurve):
            return Answer(f"The cost of private training cannot be measured: {result.reason}.")
        first, *_, last = result.points
        private, plain = (between(*point.attack.reference_models.auc) for point in (first, last))
        attacked = f"An attacker who asks whether a case was used gets an AUC of {private}, against {plain}."
        return Answer(
            f"At the strongest protection tried, epsilon {first.epsilon:g}, the style model foresees "
            f"{percent(first.utility.next_gesture_top1.value)} of next gestures, against "
            f"{percent(last.utility.next_gesture_top1.value)} with none.",
            [attacked if result.controls.passed else "A control of the attack failed, so its figures say nothing."],
            "Private training adds noise, so that no one patient changes the model much; a lower epsilon adds more. "
            f"Counting pairs of gestures foresees {percent(result.baselines.bigram.next_gesture_top1.value)}, and an "
            f"attacker who guesses gets an AUC of {number(0.5)}. {INTERVALS}",
            "If the style model is to leave your group, set `style.private.epsilon` in params.yaml to the lowest value "
            "whose forecasts you can still use.",
            not result.controls.passed,
        )

    def page(self, workspace: Workspace, result: EpsilonCurve | NoCurve, tables: Tables) -> Page | None:
        if isinstance(result, NoCurve):
            return None
        curve = pd.DataFrame(
            {"epsilon": point.epsilon, **flat(point.utility), **flat(point.attack.reference_models)}
            for point in result.points
        )
        values = {"metrics": result, "simulated": result.simulated, "answer": self.answer(workspace, result)}
        return Page("analyses/epsilon/page.html", values | {"image": _figure(result, curve)}, {"curve": curve})


@as_image
def _figure(result: EpsilonCurve, curve: pd.DataFrame) -> Drawn:
    figure, points, bigram, places = Figure((9.5, 3)), result.points, result.baselines.bigram, range(len(curve))
    panels = [
        (
            "Next gesture foreseen, %",
            [point.utility.next_gesture_top1 for point in points],
            bigram.next_gesture_top1.value,
            "bigram",
        ),
        (
            "Its log-loss",
            [point.utility.next_gesture_log_loss for point in points],
            bigram.next_gesture_log_loss.value,
            "bigram",
        ),
        ("The attack's AUC", [point.attack.reference_models.auc for point in points], 0.5, "guessing"),
    ]
    for axes, (title, estimates, level, meaning) in zip(figure.subplots(1, 3), panels, strict=True):
        values, lows, highs = zip(*estimates, strict=True)
        axes.plot(places, values, "o-", color=INK)
        axes.vlines(places, lows, highs, color=INK)
        axes.axhline(level, color=GREY, linestyle=":", label=meaning)
        axes.set_xticks(places, [f"{point.epsilon:g}" if point.epsilon else "none" for point in points])
        axes.set(title=title, xlabel="Epsilon")
        axes.legend(frameon=False)
    return figure, curve


ANALYSIS = Epsilon()
