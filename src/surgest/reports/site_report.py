"""The report of the site audit."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from surgest.analyses.sites.performance import FLAGGED, NOT_FLAGGED
from surgest.audits.settings import SiteAuditSettings
from surgest.core.taxonomy import Taxonomy
from surgest.features.wording import Wording
from surgest.outcomes.settings import Outcome
from surgest.rendering.figures import label_shares
from surgest.rendering.pages import render
from surgest.rendering.report import Report, flat
from surgest.reports.answers.sites import sites_answer

SHOWN_FEATURES = 5


def site_report(
    metrics: dict[str, Any],
    shift_tables: Mapping[str, pd.DataFrame],
    taxonomy: Taxonomy,
    outcomes: Mapping[str, Outcome],
    settings: SiteAuditSettings,
) -> Report:
    """`metrics` is the content of sites.json, less its flags."""
    if "skipped" in metrics:
        return Report(
            render("analyses/sites/page.html", answer=sites_answer(metrics, outcomes), **metrics),
            {},
            metrics | {"flagged": False},
        )
    models = metrics["recognisers"] | {f"outcome {name}": sites for name, sites in metrics["outcomes"].items()}
    rows = [
        {"model": model, "site": site, **{key: each[key] for key in ("cases", "surgeons", "verdict")}, **flat(each)}
        | {"off_level": each.get("off_level")}
        for model, sites in models.items()
        for site, each in sites.items()
    ]
    flags = [
        *({"site": row["site"], "model": row["model"], "kind": "worse"} for row in rows if row["verdict"] == FLAGGED),
        *({"site": row["site"], "model": row["model"], "kind": "off_level"} for row in rows if row["off_level"]),
        *(
            {"site": site, "kind": kind}
            for kind in ("label_shift", "feature_shift")
            for site, each in metrics[kind].items()
            if each["flagged"]
        ),
    ]
    unjudged = sorted({row["site"] for row in rows if row["verdict"] not in (FLAGGED, NOT_FLAGGED)})
    metrics = {"flagged": bool(flags), "flags": flags, "unjudged_sites": unjudged, **metrics}
    page: dict[str, Any] = {"taxonomy": taxonomy, "wording": Wording(taxonomy), "kinds": outcomes, "settings": settings}
    page["answer"] = sites_answer(metrics, outcomes)
    if shift_tables:
        page["wording"] = Wording(taxonomy, shift_tables["features"].query("unreliable")["feature"])
        top = shift_tables["features"].groupby("site").head(SHOWN_FEATURES)
        page["top_features"] = top[top["shifted"]].to_dict("records")
        page["shares"] = label_shares(shift_tables["labels"], taxonomy.labels)
        page["uses"] = shift_tables["labels"].groupby("label")["cases_with_label"].sum().to_dict()
    return Report(
        render("analyses/sites/page.html", **metrics, **page),
        {"performance": pd.DataFrame(rows), **shift_tables},
        metrics,
    )
