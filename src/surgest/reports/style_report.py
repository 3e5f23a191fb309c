"""The report of the style model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from surgest.core.taxonomy import Taxonomy
from surgest.rendering.canvas import GREY, Drawn, as_image, mark_names
from surgest.rendering.pages import render
from surgest.rendering.report import Report, flat
from surgest.reports.answers.style import style_answer
from surgest.style.published import PUBLISHED

MARKERS = "osD^vP"
MAX_NAMED_POINTS = 30


def style_report(
    metrics: Mapping[str, Any], shares: pd.DataFrame, places: pd.DataFrame, taxonomy: Taxonomy, held_out_by: str | None
) -> Report:
    """`shares` is indexed by source and surgeon; `places` has each representation's map of the surgeons."""
    if "skipped" in metrics:
        return Report(
            render("analyses/style/page.html", answer=style_answer(metrics), metrics=metrics, simulated=False), {}
        )
    maps = [
        {
            "representation": name,
            "image": _surgeon_map(rows),
            "clusters": rows.groupby("cluster")["surgeon"].agg(list).tolist(),
            "silhouette": rows["silhouette"].mean(),
            "has_skill": rows["skill"].notna().any(),
        }
        for name, rows in (places.groupby("representation", sort=False) if len(places) else ())
    ]
    page = render(
        "analyses/style/page.html",
        metrics=metrics,
        answer=style_answer(metrics),
        simulated=metrics["simulated"],
        heat_maps=_heat_maps(shares.loc[:, shares.any()], taxonomy),
        maps=maps,
        published=PUBLISHED,
        held_out_by=held_out_by,
        labels=len(taxonomy.gestures),
    )
    forecasters = {metrics["representation"]: metrics, **metrics["other_representations"], **metrics["baselines"]}
    forecasters |= {name: metrics[name] for name in ["without_pictures"] if name in metrics}
    forecasts = pd.DataFrame({"forecaster": name, **flat(figures)} for name, figures in forecasters.items())
    return Report(page, {"forecasts": forecasts, "gesture_shares": _by_surgeon(shares), "surgeon_map": places})


def _by_surgeon(shares: pd.DataFrame) -> pd.DataFrame:
    return shares.rename_axis(index=["source", "surgeon"], columns="label").stack().reset_index(name="share")


@as_image
def _heat_maps(shares: pd.DataFrame, taxonomy: Taxonomy) -> Drawn:
    surgeons = shares.loc["annotated"].sort_values(list(shares.sum().nlargest(3).index)).index
    figure = Figure((10, 2.6 + 0.2 * len(surgeons)))
    panels = figure.subplots(1, 2, sharey=True)
    for axes, source in zip(panels, ("annotated", "sampled"), strict=True):
        values = 100 * shares.loc[source].reindex(surgeons)
        image = axes.imshow(values, cmap="Blues", vmin=0, vmax=100 * shares.max(axis=None), aspect="auto")
        names = [taxonomy.labels[label][:30] for label in shares]
        axes.set_xticks(range(len(names)), names, rotation=45 if len(names) < 16 else 90, ha="right", fontsize=8)
        axes.set_yticks(range(len(surgeons)), [name or "not named" for name in surgeons], fontsize=8)
        axes.set_title(source.capitalize())
    figure.colorbar(image, ax=panels, label="% of the surgeon's gestures")
    mark_names((text for text, name in zip(panels[0].get_yticklabels(), surgeons, strict=True) if name), "surgeon")
    return figure, _by_surgeon(shares)


@as_image
def _surgeon_map(places: pd.DataFrame) -> Drawn:
    places = places.sort_values(["x", "y"])
    figure = Figure((4.4, 3.4))
    axes, skills = figure.subplots(), places["skill"]
    limits = {"vmin": skills.min(), "vmax": skills.max()}
    for marker, (_, rows) in zip(MARKERS, places.groupby("cluster"), strict=False):
        axes.scatter(rows["x"], rows["y"], 70, GREY, marker=marker)
        if len(rated := rows.dropna(subset="skill")):
            figure_points = axes.scatter(rated["x"], rated["y"], 70, rated["skill"], marker=marker, **limits)
    if np.isfinite(limits["vmin"]):
        figure.colorbar(figure_points, label="Mean skill score")
    for row in places.itertuples() if len(places) <= MAX_NAMED_POINTS else ():
        axes.annotate(row.surgeon, (row.x, row.y), (6, 4), textcoords="offset points", fontsize=8)
    axes.margins(0.15)
    axes.set(xticks=[], yticks=[])
    mark_names(axes.texts, "surgeon")
    return figure, places
