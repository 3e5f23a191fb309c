"""The comparison of backbones, heads and ways of fine-tuning."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from surgest.analyses.audit import Audit
from surgest.analyses.compare.result import VariantComparison
from surgest.rendering.answer import INTERVALS, Answer
from surgest.rendering.canvas import GREY, INK, Drawn, as_image
from surgest.rendering.formatting import between
from surgest.rendering.pages import Page
from surgest.rendering.tables import Tables, flat
from surgest.workspace.paths import Workspace


class Compare(Audit[VariantComparison]):
    question = "Which backbone, head and way of fine-tuning recognise best?"
    version = 1
    sections = ("compare",)

    @property
    def command(self) -> str:
        return "make compare"

    def subject(self, workspace: Workspace) -> list[Path]:
        """Return the tables that the variants learn from. No final model bears on them, and there may be none yet."""
        return [workspace.videos, workspace.labels, workspace.splits]

    def measure(self, workspace: Workspace) -> tuple[VariantComparison, Tables]:
        from surgest.analyses.compare.computation import compare_variants

        return compare_variants(workspace)

    def answer(self, workspace: Workspace, result: VariantComparison) -> Answer:
        first, *_ = result.variants
        better = [name for name, variant in result.variants.items() if variant.auc_gain.lies_above(0)]
        return Answer(
            f"These variants do better than the first: {'; '.join(better)}."
            if better
            else "No variant is shown to do better than the first.",
            [f"The first, {first}, has an AUC of {between(*result.variants[first].auc, 3)}."],
            f"An AUC of 0.5 is guessing, and 1 is always right. {INTERVALS}",
            "To use a variant, set it under `frame_model` in params.yaml. Then judge it on held-out cases, since its "
            "cross-validated figures include the videos by which you chose it.",
        )

    def page(self, workspace: Workspace, result: VariantComparison, tables: Tables) -> Page:
        variants = pd.DataFrame({"variant": name, **flat(variant)} for name, variant in result.variants.items())
        values = {"metrics": result, "simulated": result.simulated, "answer": self.answer(workspace, result)}
        image = _figure(
            result, tables["cases"][["variant", "case_id", "auc"]].merge(variants.filter(regex="variant|gain"))
        )
        return Page("analyses/compare/page.html", values | {"image": image}, {"variants": variants, **tables})


@as_image
def _figure(result: VariantComparison, cases: pd.DataFrame) -> Drawn:
    figure, rows = Figure((10, 1.1 + 0.4 * len(result.variants))), range(len(result.variants))
    boxes, gains = figure.subplots(1, 2, sharey=True)
    aucs = [cases["auc"][cases["variant"] == name].dropna() for name in result.variants]
    boxes.boxplot(aucs, positions=rows, orientation="horizontal", medianprops={"color": INK}, widths=0.6)
    values, lows, highs = zip(*(variant.auc_gain for variant in result.variants.values()), strict=True)
    gains.hlines(rows, lows, highs, color=INK)
    gains.plot(values, rows, "o", color=INK)
    gains.axvline(0, color=GREY, linestyle=":")
    boxes.set_yticks(rows, list(result.variants))
    boxes.set(xlabel="AUC of a video", ylim=(len(rows) - 0.5, -0.5))
    gains.set(xlabel="Gain in AUC over the first")
    return figure, cases


ANALYSIS = Compare()
