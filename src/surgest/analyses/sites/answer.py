"""Whether the results hold at a site that the models never saw, in words."""

from collections.abc import Iterator, Mapping

from markupsafe import Markup

from surgest.analyses.sites.result import NOTHING_TRIED, OneSite, SiteComparison
from surgest.core.wording import counted
from surgest.outcomes.kinds.registry import Outcome, kind_of
from surgest.recognition.registry import TITLES
from surgest.rendering.answer import Answer
from surgest.rendering.formatting import MEASURES, between, in_sentence, named, number, percent


def sites_answer(result: SiteComparison | OneSite, outcomes: Mapping[str, Outcome]) -> Answer:
    if isinstance(result, OneSite):
        return Answer(
            f"Nothing shows whether the results hold at another site, since {result.reason}.",
            next_step="Add another hospital's cases, or have it run `surgest validate` on your model.",
        )
    flagged = {site: named(site, "site") for site in result.flagged_sites}
    details: list[str] = [
        Markup("At {}, {}.").format(marked, "; ".join(site_findings(result, site, outcomes)))
        for site, marked in flagged.items()
    ]
    if unjudged := [named(site, "site") for site in result.unjudged_sites]:
        details.append(
            Markup("There are too few cases to judge every model at: {}.").format(Markup(", ").join(unjudged))
        )
    if flagged:
        verdict: str = Markup("{} flagged: {}.").format(
            counted(len(flagged), "site is", "sites are"), Markup(", ").join(flagged.values())
        )
    else:
        verdict = "No site is flagged." + (" Some could not be judged." if unjudged else "")
    if result.left_sites_out:
        tried = "Each model was trained again without the site, as a new hospital would meet it."
    else:
        verdict, tried = verdict + f" {NOTHING_TRIED}", "Only the sites' labels and features could be compared."
    return Answer(
        verdict,
        details,
        f"{tried} A site is flagged for a difference that is both large enough to matter and unlikely to be chance. "
        "No flag is no proof that a model holds.",
        "Report each flagged site's figures by themselves. Check its camera and its way of labelling, and annotate a "
        "few more of its cases."
        if flagged
        else "Read how large a drop the intervals allow. Then validate at a hospital that took no part.",
        bool(flagged),
    )


def site_findings(result: SiteComparison, site: str, outcomes: Mapping[str, Outcome]) -> Iterator[str]:
    """Yield a clause for each reason why the site is flagged."""
    scores = [(f"the {in_sentence(TITLES[name])}'s accuracy", sites, 1) for name, sites in result.recognisers.items()]
    scores += [
        (f"the {in_sentence(MEASURES[kind_of(outcomes[name]).headline.name])} for {name}", sites, 2)
        for name, sites in result.outcomes.items()
    ]
    for score, sites, decimals in scores:
        if (figures := sites.get(site)) and figures.flagged_for:
            assert figures.pooled and figures.left_out and figures.below_other_sites
            pooled, left_out, below = (
                number(estimate.value, decimals)
                for estimate in (figures.pooled, figures.left_out, figures.below_other_sites)
            )
            if "drop" in figures.flagged_for:
                yield f"{score} falls from {pooled} to {left_out} when the site is left out of training"
            else:
                yield f"{score}, {left_out} with the site left out, is {below} below that at the other sites"
    for name, sites in result.outcomes.items():
        if (figures := sites.get(site)) and figures.off_level and (error := figures.mean_error):
            side = "high" if error.value > 0 else "low"
            yield f"predictions of {name} run too {side}, with a mean error of {between(*error)}"
    if (labels := result.label_shift.get(site)) and labels.flagged:
        yield f"{percent(100 * labels.distance)} of the time goes to other gestures than elsewhere"
    if (features := result.feature_shift.get(site)) and features.flagged:
        yield f"{counted(features.shifted, 'feature differs', 'features differ')} from the other sites"
