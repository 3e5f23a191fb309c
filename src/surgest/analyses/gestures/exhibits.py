"""The tables and the figure of the cohort's gestures."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from surgest.analyses.gestures.result import Confused, GestureResult
from surgest.rendering.exhibits import TWO_COLUMNS_MM, Plot, Table, text_rows
from surgest.rendering.formatting import capitalised, number

# With more labels than these, a cell has no room for its figure.
MAX_WRITTEN_LABELS = 16


def confusion_plot(confusion: Mapping[str, Confused], names: Mapping[str, str]) -> Plot:
    """Return the confusion matrix. `names` has each label's name."""
    matrix = pd.DataFrame({label: row.percent_taken_for for label, row in confusion.items()}).T

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        cells = axes.pcolormesh(matrix.to_numpy(), cmap="Blues", vmin=0, vmax=100)
        figure.colorbar(cells, label="Share of the annotated time, %")
        across, down = ([names.get(label, label) for label in labels] for labels in (matrix.columns, matrix.index))
        axes.set_xticks(np.arange(len(across)) + 0.5, across, rotation=40, ha="right", rotation_mode="anchor")
        axes.set_yticks(np.arange(len(down)) + 0.5, down)
        axes.set(xlabel="Predicted", ylabel="Annotated", ylim=(len(down), 0))
        for (row, column), percent in np.ndenumerate(matrix.to_numpy()):
            if round(percent) and len(across) <= MAX_WRITTEN_LABELS:
                colour = "white" if percent > 50 else "black"
                axes.text(column + 0.5, row + 0.5, f"{percent:.0f}", ha="center", va="center", color=colour)

    return Plot(
        key="confusion",
        title="What the recogniser took each gesture for",
        note="Each row shares out one gesture's annotated time, in per cent. Every prediction is out of fold.",
        data=matrix.rename_axis("annotated").reset_index(),
        draw=draw,
        width_mm=TWO_COLUMNS_MM,
        height_mm=min(70 + 4 * len(matrix), 220),
    )


def gesture_rows(result: GestureResult) -> pd.DataFrame:
    """Return every figure but the confusion's. An empty site stands for the cohort, and an empty label for all."""
    return pd.DataFrame(
        {"timelines": source, "site": site, "label": label, **use.model_dump()}
        for source, found in result.timelines.items()
        for site, description in {"": found.cohort, **found.sites}.items()
        for label, use in {"": description.total, **description.labels}.items()
    )


def manuscript_table(
    result: GestureResult, names: Mapping[str, str], site_name: Callable[[str], str], least: int
) -> Table:
    """Return the cohort's gestures by label, and all gestures by site. `least` is the smallest group of cases."""
    rows = []
    for source, found in result.timelines.items():
        uses = [("All gestures", found.cohort.total)]
        uses += [(capitalised(names.get(label, label)), use) for label, use in found.cohort.labels.items()]
        uses += [(f"All at {site_name(site)}", description.total) for site, description in found.sites.items()]
        rows += [
            {
                "Timelines": capitalised(source),
                "Gesture": title,
                "Per case": number(use.per_case, 1),
                "Mean length, s": number(use.mean_length_s, 1),
                "Share of the time, %": number(use.percent_of_time, 0),
            }
            for title, use in uses
        ]
    note = (
        "Annotated timelines are those that a person made from scratch. Held-out cases are left out, as are gestures "
        f"and sites with fewer than {least} cases, and any site that would give such a one away."
    )
    return Table(key="gestures", title="The gestures of the cohort", note=note, data=text_rows(rows), text_columns=2)
