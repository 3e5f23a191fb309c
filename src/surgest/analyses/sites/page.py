"""The page of the site audit."""

import pandas as pd

from surgest.analyses.sites.answer import sites_answer
from surgest.analyses.sites.result import SiteComparison
from surgest.analyses.sites.settings import SiteAuditSettings
from surgest.features.wording import Wording
from surgest.rendering.figures import label_shares
from surgest.rendering.pages import Page
from surgest.rendering.tables import Tables, flat
from surgest.workspace.params import Params

SHOWN_FEATURES = 5


def sites_page(result: SiteComparison, shifts: Tables, params: Params) -> Page:
    """Return the page. `shifts` has the tables `labels` and `features`, unless the sites could not be compared."""
    values = {"metrics": result, "simulated": result.simulated, "answer": sites_answer(result, params.outcomes)}
    values |= {
        "taxonomy": params.taxonomy,
        "outcomes": params.outcomes,
        "settings": params.of_analysis(SiteAuditSettings),
    }
    if shifts:
        labels, features = shifts["labels"], shifts["features"]
        top = features.groupby("site").head(SHOWN_FEATURES)
        values |= {
            "wording": Wording(params.taxonomy, features.query("unreliable")["feature"]),
            "top_features": list(top[top["shifted"]].itertuples()),
            "shares": label_shares(labels, params.taxonomy.labels),
            "uses": labels.groupby("label")["cases_with_label"].sum().to_dict(),
        }
    performance = pd.DataFrame(
        {"model": model, "site": site, "cases": row.cases, "surgeons": row.surgeons, "verdict": row.verdict}
        | {**flat(row), "off_level": row.off_level}
        for model, site, row in result.performances()
    )
    return Page("analyses/sites/page.html", values, {"performance": performance, **shifts})
