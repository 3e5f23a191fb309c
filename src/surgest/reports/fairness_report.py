"""The report of the fairness audit."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from surgest.analyses.fairness.groups import summary
from surgest.analyses.fairness.mitigation import Mitigation
from surgest.rendering.pages import render
from surgest.rendering.report import Report, stacked
from surgest.reports.answers.fairness import fairness_answer


class Comparison(NamedTuple):
    """One model, by one attribute."""

    attribute: str
    # `recognisers` or `outcomes`.
    kind: str
    model: str
    table: pd.DataFrame
    # Cases whose attribute is not known.
    unknown: int
    mitigation: Mitigation | None = None


def fairness_report(comparisons: Sequence[Comparison], facts: Mapping[str, Any]) -> Report:
    """`facts` holds `simulated`, the stamp, `notes`, and `skipped` if there is nothing to compare."""
    attributes: dict[str, Any] = {}
    shown, groups, rules = [], [], []
    for each in comparisons:
        figures, keys = summary(each.table), {"attribute": each.attribute, "model": each.model}
        groups.append((keys, each.table))
        if each.mitigation:
            figures["mitigation"] = each.mitigation.figures
            rules += [(keys, each.mitigation.rules)] if len(each.mitigation.rules) else []
        attributes.setdefault(each.attribute, {}).setdefault(each.kind, {})[each.model] = figures
        shown.append(each._asdict() | {"figures": figures, "rows": each.table.to_dict("records")})
    metrics = {"flagged": any(each["figures"]["flagged"] for each in shown), **facts, "attributes": attributes}
    page = render("analyses/fairness/page.html", answer=fairness_answer(metrics), comparisons=shown, **facts)
    return Report(page, {"groups": stacked(groups), "thresholds": stacked(rules)}, metrics)
