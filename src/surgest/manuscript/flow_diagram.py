"""The flow diagram: a panel for each analysis, or for several that have the same cases."""

import math
import textwrap
from collections.abc import Iterator, Mapping
from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from surgest.analyses.study_facts import CohortCounts, Flow, StudyFacts
from surgest.core.wording import counted
from surgest.manuscript.flow import OTHER_REASONS
from surgest.rendering.exhibits import HIDDEN, ONE_COLUMN_MM, TWO_COLUMNS_MM, Plot
from surgest.rendering.formatting import joined

LINE_MM = 3.4
# In lines of text: inside a box, and between boxes.
PADDING, GAP = 1.0, 1.2
# A panel's three boxes, each as its lines: the cohort, the exclusions, and the analysis.
Boxes = tuple[list[str], list[str], list[str]]


def flow_diagram(study: StudyFacts) -> Iterator[Plot]:
    """Yield the diagram, unless nothing was analysed."""
    flows = {"the recognition of gestures": study.recognition_flow} if study.recognition_flow else {}
    flows |= dict(item for name, facts in study.outcomes.items() for item in facts.flows(name).items())
    if not flows:
        return
    least, every = study.design.limits.min_cell, list(flows.values())
    distinct = [flow for place, flow in enumerate(every) if flow not in every[:place]]
    panels = [_boxes(study.cohort, flow, [name for name in flows if flows[name] == flow], least) for flow in distinct]
    panels = [*_screening_boxes(study), *panels]
    lines = max(sum(map(len, boxes)) for boxes in panels) + 3 * PADDING + 2 * GAP
    rows = [{"analysis": "the cohort", "step": step, "cases": count} for step, count in _screening_steps(study)]
    rows += [
        {"analysis": name, "step": step, "cases": count}
        for name, flow in flows.items()
        for step, count in (
            ("in the cohort", study.cohort.cases),
            *((f"excluded: {reason}", count or HIDDEN) for reason, count in flow.reasons.items()),
            ("analysed", flow.analysed),
        )
    ]
    notes = ["A case is counted under the first reason that excluded it."]
    if any(None in flow.reasons.values() for flow in every):
        notes.append(f"{HIDDEN} Hidden, since it is under {least} or would let such a count be worked out.")
    if study.screening and OTHER_REASONS in study.screening.reasons:
        notes.append("Rare reasons for not entering the cohort are counted together.")
    if any(flow.excluded and not flow.reasons for flow in every) or (study.screening and not study.screening.reasons):
        notes.append("Reasons are withheld where they would single out a few patients.")
    yield Plot(
        key="flow",
        title="Flow of cases into each analysis",
        note=" ".join(notes),
        items="11 20a",
        data=pd.DataFrame(rows),
        draw=partial(_draw, panels, lines),
        width_mm=TWO_COLUMNS_MM if len(panels) > 1 else ONE_COLUMN_MM,
        height_mm=10 + LINE_MM * (lines + 1) * math.ceil(len(panels) / 2),
    )


def exclusions_in_words(flow: Flow, least: int) -> str:
    """Return a sentence on the cases that an analysis excluded, or nothing if it excluded none."""
    if not flow.excluded:
        return ""
    total = f"fewer than {least}" if flow.excluded < least else f"{flow.excluded:,}"
    if not flow.reasons:
        return f"We excluded {total}, for reasons that we withhold since they would single out a few patients."
    reasons = (
        f"{reason}, {count:,}" if count else f"{reason}, number hidden" for reason, count in flow.reasons.items()
    )
    return f"We excluded {total} ({'; '.join(reasons)})."


def screening_in_words(study: StudyFacts) -> str:
    """Return a sentence on the cases that never entered the cohort, or nothing if all did."""
    if not (screening := study.screening):
        return ""
    if screening.excluded is None:
        return f"Fewer than {study.design.limits.min_cell} further cases were excluded from the cohort."
    reasons = "; ".join(f"{reason}, {count:,}" for reason, count in screening.reasons.items())
    assessed = study.cohort.cases + screening.excluded
    return (
        f"Of {assessed:,} cases, {screening.excluded:,} were excluded from the cohort{f' ({reasons})' * bool(reasons)}."
    )


def _screening_steps(study: StudyFacts) -> Iterator[tuple[str, int | str]]:
    if screening := study.screening:
        yield "assessed", HIDDEN if screening.excluded is None else study.cohort.cases + screening.excluded
        yield from ((f"excluded: {reason}", count) for reason, count in screening.reasons.items())
        yield "in the cohort", study.cohort.cases


def _screening_boxes(study: StudyFacts) -> Iterator[Boxes]:
    if screening := study.screening:
        count, least = screening.excluded, study.design.limits.min_cell
        assessed = "Cases assessed" if count is None else f"{counted(study.cohort.cases + count, 'case')} assessed"
        excluded = f"Excluded (n < {least})" if count is None else f"Excluded (n = {count:,})"
        yield (
            [assessed],
            [excluded, *_bullets(screening.reasons)],
            [f"{counted(study.cohort.cases, 'case')} in the cohort"],
        )


def _bullets(reasons: Mapping[str, int | None]) -> list[str]:
    return [
        line
        for why, count in reasons.items()
        for line in textwrap.wrap(f"• {why} (n = {f'{count:,}' if count else HIDDEN})", 42, subsequent_indent="   ")
    ]


def _boxes(cohort: CohortCounts, flow: Flow, analyses: list[str], least: int) -> Boxes:
    surgeons = f" by {counted(cohort.surgeons, 'named surgeon')}" if cohort.surgeons else ""
    whole = f"{counted(cohort.cases, 'case')}{surgeons} at {counted(cohort.sites, 'site')}"
    excluded = f"Excluded (n < {least})" if 0 < flow.excluded < least else f"Excluded (n = {flow.excluded:,})"
    analysed = f"{counted(flow.analysed, 'case')} analysed for {joined(analyses)}"
    return textwrap.wrap(whole, 50), [excluded, *_bullets(flow.reasons)], textwrap.wrap(analysed, 50)


def _draw(panels: list[Boxes], lines: float, figure: Figure) -> None:
    grid = figure.subplots(math.ceil(len(panels) / 2), min(2, len(panels)), squeeze=False).ravel()
    for axes in grid:
        axes.set(xlim=(-0.01, 1.01), ylim=(lines + 0.2, -0.2))
        axes.set_axis_off()
    for axes, (cohort, excluded, analysed) in zip(grid, panels, strict=False):
        below_cohort = _box(axes, cohort, 0, 0)
        below_excluded = _box(axes, excluded, 0.22, below_cohort + GAP)
        _box(axes, analysed, 0, below_excluded + GAP)
        middle = (below_cohort + GAP + below_excluded) / 2
        for start, end in (((0.1, below_cohort), (0.1, below_excluded + GAP)), ((0.1, middle), (0.22, middle))):
            axes.annotate(
                "",
                end,
                start,
                arrowprops={"arrowstyle": "-|>", "color": "black", "lw": 0.7, "shrinkA": 0, "shrinkB": 0},
            )


def _box(axes: Axes, lines: list[str], left: float, top: float) -> float:
    """Draw a box of text, and return where its lower edge lies."""
    height = len(lines) + PADDING
    axes.add_patch(Rectangle((left, top), 1 - left, height, fill=False, linewidth=0.7))
    for place, line in enumerate(lines):
        axes.text(left + 0.03, top + PADDING / 2 + place + 0.55, line, va="center")
    return top + height
