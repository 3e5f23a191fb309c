"""The audit of sites."""

from collections.abc import Sequence

import pandas as pd

from surgest.analyses.audit import Audit
from surgest.analyses.paper import AUDIT_RESULTS, GENERALISATION, Paper
from surgest.analyses.sites.answer import site_findings, sites_answer
from surgest.analyses.sites.page import sites_page
from surgest.analyses.sites.result import NOTHING_TRIED, TOO_FEW, OneSite, SiteComparison, SitePerformance
from surgest.analyses.sites.settings import SiteAuditSettings
from surgest.core.wording import counted
from surgest.disclosure.groupings import outcome_categories
from surgest.disclosure.small_cells import is_small, with_decimals
from surgest.outcomes.dataset.study_data import StudyData
from surgest.rendering.answer import Answer
from surgest.rendering.pages import Page
from surgest.rendering.tables import Tables
from surgest.stats.estimate import Estimate
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.study_data import main_studies


class Sites(Audit[SiteComparison | OneSite]):
    question = "Do the results hold at another site?"
    version = 1
    sections = (SiteAuditSettings.section,)

    def measure(self, workspace: Workspace) -> tuple[SiteComparison | OneSite, Tables]:
        from surgest.analyses.sites.computation import audit_sites

        return audit_sites(workspace)

    def controlled(self, workspace: Workspace, result: SiteComparison | OneSite) -> SiteComparison | OneSite:
        if isinstance(result, OneSite):
            return result
        return without_exact_rankings(result, [data for _, data, _ in main_studies(workspace)])

    def answer(self, workspace: Workspace, result: SiteComparison | OneSite) -> Answer:
        return sites_answer(result, workspace.params.outcomes)

    def page(self, workspace: Workspace, result: SiteComparison | OneSite, tables: Tables) -> Page | None:
        return None if isinstance(result, OneSite) else sites_page(result, tables, workspace.params)

    def write_manuscript(self, paper: Paper, result: SiteComparison | OneSite | None) -> None:
        paper.draft.go_to(GENERALISATION)
        paper.draft.skip("23b", "Differences between sites were not examined.")
        if not isinstance(result, SiteComparison):
            paper.draft.say("We did not examine differences between sites.", items="12d")
            return
        tried = (
            "To examine differences between sites, we trained each model again without each site's surgeons in turn."
        )
        paper.draft.say(tried if result.left_sites_out else NOTHING_TRIED, items="12d")
        _write_results(paper, result)


def without_exact_rankings(result: SiteComparison, studies: Sequence[StudyData]) -> SiteComparison:
    """Round the figures of an outcome that is rare at some site, since an exact AUC tells its number of events."""

    def blurred(figures: SitePerformance) -> SitePerformance:
        figures = with_decimals(figures, 2)
        if figures.verdict != TOO_FEW or not figures.pooled:
            return figures
        return figures.changed(pooled=Estimate(), left_out=Estimate(), drop=Estimate(), below_other_sites=Estimate())

    outcomes = dict(result.outcomes)
    for data in (data for data in studies if data.name in outcomes):
        if any(
            is_small(pd.crosstab(values, data.cases["site"]).to_numpy()).any() for values in outcome_categories(data)
        ):
            outcomes[data.name] = {site: blurred(figures) for site, figures in outcomes[data.name].items()}
    return result.changed(outcomes=outcomes)


def _write_results(paper: Paper, result: SiteComparison) -> None:
    draft, flagged = paper.draft, result.flagged_sites
    outcomes = {name: facts.settings for name, facts in paper.study.outcomes.items()}
    small = {site for _, site, figures in result.performances() if 0 < figures.cases < paper.limits.min_cell}
    draft.go_to(AUDIT_RESULTS)
    draft.say(
        f"{counted(len(flagged), 'site') if flagged else 'No site'} differed from the others by more than chance and "
        f"more than a set tolerance{draft.see('validation')}.",
        *(
            f"At {paper.site(site)}, "
            + (
                "the cases are too few to give the figures."
                if site in small
                else f"{'; '.join(site_findings(result, site, outcomes))}."
            )
            for site in flagged
        ),
        "Some model could not be judged at every site." if result.unjudged_sites else "",
        "" if result.left_sites_out else NOTHING_TRIED,
        items="23b",
    )
    for note in result.notes:
        draft.say(note, kind="warning")


ANALYSIS = Sites()
