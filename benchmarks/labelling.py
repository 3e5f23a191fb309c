"""Key presses to label a case from scratch, and to mend the proposal of a model that has seen 1, 3 and 10 cases.

Run as `labelling.py WORKSPACE [REPEATS]`, after `dvc repro labels encode`. The annotations stand in for the annotator.
One case of each surgeon is set aside to be mended. The rest are labelled in a random order.
"""

import sys
from itertools import pairwise

import numpy as np
import pandas as pd
from measuring import row, table

from surgest.cohort.splits import Split
from surgest.core.timeline import WHOLE_RECORDING, Timeline
from surgest.experiments.kinds.recogniser import RecogniserKind
from surgest.recognition.recogniser import Recogniser
from surgest.workspace.paths import Workspace

LABELLED = (1, 3, 10)
# A proposed boundary this near the annotation's is accepted.
TOLERANCES_S = (0.5, 1.0)


def starts(timeline: Timeline) -> list[tuple[float, str | None]]:
    """Return where each gesture starts, and each gap. From scratch, each takes one key."""
    changes: list[tuple[float, str | None]] = []
    for gesture, following in pairwise([*timeline, None]):
        changes.append((gesture.start_s, gesture.label))
        if following is None or following.start_s > gesture.end_s + 0.01:
            changes.append((gesture.end_s, None))
    return changes


def keys_to_mend(proposed: Timeline, truth: Timeline, tolerance_s: float) -> int:
    """Return the fewest keys that mend a proposal.

    A label's key starts or relabels a gesture, B moves the nearest boundary, and Y takes one away.
    """
    ours, wanted = starts(proposed), starts(truth)
    edges_s = [-np.inf, *(time_s for time_s, _ in wanted), np.inf]
    costs = list(range(len(ours) + 1))
    for place, (wanted_s, wanted_label) in enumerate(wanted, start=1):
        before, costs = costs, [place]
        for column, (time_s, label) in enumerate(ours, start=1):
            in_reach = edges_s[place - 1] < time_s < edges_s[place + 1]
            moved = 0 if abs(time_s - wanted_s) <= tolerance_s else 1 if in_reach else 2
            costs.append(min(before[column] + 1, costs[-1] + 1, before[column - 1] + moved + (label != wanted_label)))
    return costs[-1]


def proposals(kind: RecogniserKind, model: Recogniser, case_ids: list[str]) -> dict[str, Timeline]:
    return {
        each: model.recognise(kind.data.encodings(each, model.config.inputs), WHOLE_RECORDING)[1] for each in case_ids
    }


def main(workspace: str, repeats: str = "3") -> None:
    kind, rows = RecogniserKind(Workspace(workspace), "segmenter"), []
    for seed in range(int(repeats)):
        shuffled = kind.cases.loc[kind.data.table.index].sample(frac=1, random_state=seed)
        tested = list(shuffled.drop_duplicates("surgeon").index)
        pool = list(shuffled.index.drop(tested))
        for count in LABELLED:
            model = kind.fit(Split(0, tuple(pool[:count]), (), ()), seed)[0]
            for case_id, proposal in proposals(kind, model, tested).items():
                keys = [keys_to_mend(proposal, kind.data.truth[case_id], each) for each in TOLERANCES_S]
                rows.append((count, seed, len(starts(kind.data.truth[case_id])), *keys))
    keys = pd.DataFrame(rows).groupby([0, 1], sort=False).mean()
    table("Labelled", "From scratch", *(f"Mending to {each:g} s (range of repeats)" for each in TOLERANCES_S))
    for count, of_count in keys.groupby(level=0, sort=False):
        mending = (
            f"{each.mean():.1f} ({each.min():.1f} to {each.max():.1f})" for _, each in of_count.iloc[:, 1:].items()
        )
        row(str(count), f"{of_count.iloc[:, 0].mean():.1f}", *mending)


if __name__ == "__main__":
    main(*sys.argv[1:])
