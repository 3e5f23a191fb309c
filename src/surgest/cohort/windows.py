"""Each case's window, where that is not just what was typed: the step that it names, less the time outside the body."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import pandas as pd

from surgest.annotations.window import parse_window, window_text
from surgest.core.errors import Fault
from surgest.core.limits import MAX_HOURS
from surgest.core.steps import OUT_OF_BODY, find_step, time_outside
from surgest.core.taxonomy import Taxonomy
from surgest.core.timeline import Timeline, Window, window_until, window_without
from surgest.core.wording import counted, listed

DOUBTS = {
    "absent": "is absent from {}, so no gesture of these is studied",
    "repeated": "occurs more than once in {}; all its occurrences are studied together",
}
PREDICTED_DOUBTS = DOUBTS | {
    "repeated": "occurs more than once in {}; only its main occurrence is studied",
    "uncertain": (
        "is uncertain in {}; such a case is out of the study until you save its phases on the review page, or give "
        "the step's times as its `window`"
    ),
}
MAX_SHOWN = 10
UNKNOWN_PHASES = (
    "the window names a phase, but the case has no `phases` file, and no model can find its phases; "
    "that takes its video, and videos with annotated phases in at least two folds"
)


@dataclass(frozen=True)
class WindowRules:
    phases: Taxonomy | None = None
    # It gives the phases of a table of videos. None while they have yet to be predicted: such a case then stays whole.
    predict: Callable[[pd.DataFrame], Mapping[str, Timeline]] | None = None
    # Whether time outside the body is left out where the phases have no label for it.
    out_of_body: bool = False


@dataclass
class Windows:
    # The windows that are not the typed ones, as text, by case id.
    derived: dict[str, str] = field(default_factory=dict)
    # The cases of which nothing is left to study.
    empty: set[str] = field(default_factory=set)
    faults: list[Fault] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def cut(self, timelines: Mapping[str, Timeline], taxonomy: Taxonomy) -> dict[str, Timeline]:
        """Return the timelines cut to the derived windows, without those that have no gesture there."""
        inside = {
            case_id: timeline.within(parse_window(self.derived[case_id])) if case_id in self.derived else timeline
            for case_id, timeline in timelines.items()
            if case_id not in self.empty
        }
        return {
            case_id: timeline
            for case_id, timeline in inside.items()
            if any(each.label in taxonomy.gestures for each in timeline)
        }


def derive_windows(
    cases: pd.DataFrame,
    lengths_s: Mapping[str, float],
    phases: Mapping[str, Timeline],
    rules: WindowRules,
    propose: Callable[[list[str]], Mapping[str, Window]],
) -> Windows:
    """Return the windows that differ from the typed ones.

    `phases` are the annotated ones, or else the predicted. `propose` gives cases' stretches outside the body.
    """
    cases, windows = cases[cases["window_problem"].isna()], Windows()
    outside, doubted = _out_of_body(cases, lengths_s, phases, rules, propose), dict[tuple[str, bool], list[str]]()
    trimmed = []
    for case in cases.itertuples():
        case_phases, window = phases.get(case.case_id), parse_window(case.window)
        if case.step and case_phases is not None:
            step = find_step(case_phases, case.step)
            # Where the video is kept, a person gave the times; else the timeline would not have been received.
            if step.is_uncertain and case.timeline:
                continue
            window = () if step.is_uncertain else step.window
            for doubt in step.doubts:
                doubted.setdefault((doubt, case_phases.origin == "model"), []).append(case.case_id)
        elif case.step:
            is_pending = case.case_id in lengths_s and not rules.predict
            if not (is_pending or case.timeline or (case.video and case.case_id not in lengths_s)):
                windows.faults.append(Fault(case.file, case.row, UNKNOWN_PHASES))
            continue
        window = window_until(window, lengths_s.get(case.case_id, MAX_HOURS * 3600))
        kept = window_without(window, outside.get(case.case_id, ()))
        if kept != window:
            trimmed.append(f"{case.case_id} ({window_text(window_without(window, kept))})")
        if not kept and (case.step or window):
            windows.empty.add(case.case_id)
        elif case.step or kept != window:
            windows.derived[case.case_id] = window_text(kept)
    for (doubt, is_predicted), ids in sorted(doubted.items()):
        source, causes = ("predicted", PREDICTED_DOUBTS) if is_predicted else ("annotated", DOUBTS)
        named = f"{counted(len(ids), 'case')}, {listed(ids)}"
        windows.notes.append(f"By the {source} phases, the step {causes[doubt].format(named)}.")
    if trimmed:
        windows.notes.append(
            f"{counted(len(trimmed), 'case seems', 'cases seem')} to show time outside the body, which is left out: "
            f"{listed(trimmed[:MAX_SHOWN])}{' and more' if len(trimmed) > MAX_SHOWN else ''}. "
            "To correct that, give the times, or `none`, in a column `out_of_body`."
        )
    return windows


def _out_of_body(
    cases: pd.DataFrame,
    lengths_s: Mapping[str, float],
    phases: Mapping[str, Timeline],
    rules: WindowRules,
    propose: Callable[[list[str]], Mapping[str, Window]],
) -> dict[str, Window]:
    """Return each case's time outside the body: from the case table, else its phases, else the rule on the picture."""
    typed = {
        case.case_id: () if case.out_of_body.lower() == "none" else parse_window(case.out_of_body)
        for case in cases[cases["out_of_body"] != ""].itertuples()
    }
    labelled = phases if rules.phases and OUT_OF_BODY in rules.phases.gestures else {}
    known = {case_id: time_outside(timeline) for case_id, timeline in labelled.items()} | typed
    return {**propose([each for each in lengths_s if each not in known] if rules.out_of_body else []), **known}
