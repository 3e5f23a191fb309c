"""The content of sites.json."""

from typing import Literal, Self

from surgest.outcomes.settings import Source
from surgest.stats.estimate import Estimate
from surgest.stats.results import Number, Result, Skipped

FLAGGED, NOT_FLAGGED, TOO_FEW = "flagged", "not flagged", "too few cases"
NO_TRAINING = "too few cases by other surgeons to train on"
NOTHING_TRIED = "No model could be tried with a site left out."


class SitePerformance(Result):
    """One model at one site. A site with very few cases has no figures."""

    cases: int
    surgeons: int
    training_cases_without: int
    # With all of a site in one fold, the pooled model never saw it either.
    pooled_saw_site: bool
    verdict: str
    # The usual cross-validation; a model trained without the site; and how far that falls short, here and of the rest.
    pooled: Estimate | None = None
    left_out: Estimate | None = None
    drop: Estimate | None = None
    below_other_sites: Estimate | None = None
    flagged_for: list[Literal["drop", "below_other_sites"]] | None = None
    # A recogniser has these two.
    pooled_scores: dict[str, Number] | None = None
    left_out_scores: dict[str, Number] | None = None
    # An outcome's model has these two.
    mean_error: Estimate | None = None
    off_level: bool | None = None


# By the name of the site.
BySite = dict[str, SitePerformance]


class LabelShift(Result):
    """The share of a site's time that would have to change label to match the other sites', and its test."""

    distance: Number
    p: Number
    flagged: bool


class FeatureShift(Result):
    """How many features differ between a site and the others."""

    tested: int
    shifted: int
    flagged: bool


class Flag(Result):
    """One reason why a site is flagged."""

    site: str
    model: str | None = None
    kind: Literal["worse", "off_level", "label_shift", "feature_shift"]


class ModelNames(Result):
    """Some recognisers, and the outcomes of some models."""

    recognisers: list[str]
    outcomes: list[str]


class SiteAudit(Result):
    """What the audit says of any cohort."""

    flagged: bool = False
    simulated: bool
    # The models whose cases are all from one site.
    of_one_site: ModelNames


class OneSite(SiteAudit, Skipped):
    """The audit of a cohort in which no site can be left out."""


class SiteComparison(SiteAudit):
    """The audit of a cohort with several sites."""

    flags: list[Flag] = []
    unjudged_sites: list[str] = []
    recognisers: dict[str, BySite]
    outcomes: dict[str, BySite]
    outcome_timelines: dict[str, Source]
    shift_timelines: Source | None = None
    label_shift: dict[str, LabelShift] = {}
    feature_shift: dict[str, FeatureShift] = {}
    # For each label that only some sites use, the sites that never do.
    absent_labels: dict[str, list[str]] | None = None
    notes: list[str] = []

    @property
    def left_sites_out(self) -> bool:
        """Return whether any model was trained again. A cohort may have none that could be."""
        return bool(self.recognisers or self.outcomes)

    @property
    def flagged_sites(self) -> list[str]:
        return sorted({flag.site for flag in self.flags})

    def performances(self) -> list[tuple[str, str, SitePerformance]]:
        """Return each model's name with each site, and its performance there."""
        models = self.recognisers | {f"outcome {name}": sites for name, sites in self.outcomes.items()}
        return [(model, site, figures) for model, sites in models.items() for site, figures in sites.items()]

    def with_flags(self) -> Self:
        """Return a copy whose flags and unjudged sites follow from its figures."""
        rows = self.performances()
        flags = [
            *(Flag(site=site, model=model, kind="worse") for model, site, row in rows if row.verdict == FLAGGED),
            *(Flag(site=site, model=model, kind="off_level") for model, site, row in rows if row.off_level),
            *(Flag(site=site, kind="label_shift") for site, shift in self.label_shift.items() if shift.flagged),
            *(Flag(site=site, kind="feature_shift") for site, shift in self.feature_shift.items() if shift.flagged),
        ]
        unjudged = sorted({site for _, site, row in rows if row.verdict not in (FLAGGED, NOT_FLAGGED)})
        return self.changed(flagged=bool(flags), flags=flags, unjudged_sites=unjudged)
