"""The report of the phase model, and of the windows that it finds."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from surgest.analyses.concordance.page import WHOLE_CASE
from surgest.core.taxonomy import Taxonomy
from surgest.features.wording import Wording
from surgest.rendering.pages import render
from surgest.rendering.report import Report, flat
from surgest.reports.answers.recognition import phase_answer


def phase_report(
    metrics: Mapping[str, Any], steps: pd.DataFrame, features: pd.DataFrame, phases: Taxonomy, gestures: Taxonomy
) -> Report:
    wording = Wording(gestures)
    shown = [*WHOLE_CASE, *(f"dur_sum_{label}" for label in gestures.gestures)]
    page = render(
        "analyses/phases/page.html",
        metrics=metrics,
        answer=phase_answer(metrics),
        names=phases.labels,
        doubtful=steps[steps["doubts"] != ""].to_dict("records") if len(steps) else [],
        predicted_steps=int((steps["taken_from"] == "prediction").sum()) if len(steps) else 0,
        features={wording.phrase(name): features.loc[name] for name in shown if name in features.index},
        simulated=metrics["simulated"],
    )
    tables = {
        "phases": pd.DataFrame({"phase": label, **flat(own)} for label, own in metrics["phases"].items()),
        "windows": steps,
        "features": features.assign(meaning=features.index.map(wording.phrase)).reset_index()
        if len(features)
        else features,
    }
    return Report(page, tables, metrics)
