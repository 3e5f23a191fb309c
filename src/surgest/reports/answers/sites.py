"""Whether the results hold at a site that the models never saw."""

from collections.abc import Iterator, Mapping

from markupsafe import Markup

from surgest.core.wording import counted
from surgest.outcomes.kinds.registry import kind_of
from surgest.outcomes.settings import Outcome
from surgest.recognition.registry import TITLES
from surgest.rendering.answer import Answer, Metrics
from surgest.rendering.formatting import MEASURES, figure_of, in_sentence, named, number, percent

NOTHING_TRIED = "No model could be tried with a site left out."


def left_sites_out(metrics: Metrics) -> bool:
    """Whether any model was trained again. A cohort may have none that could be."""
    return bool(metrics["recognisers"] or metrics["outcomes"])


def sites_answer(metrics: Metrics, outcomes: Mapping[str, Outcome]) -> Answer:
    if "skipped" in metrics:
        return Answer(
            f"Nothing shows whether the results hold at another site, since {metrics['skipped']}.",
            next_step="Add another hospital's cases, or have it run `surgest validate` on your model.",
        )
    flagged = {site: named(site, "site") for site in sorted({flag["site"] for flag in metrics["flags"]})}
    measures = {name: kind_of(outcomes[name]).headline.name for name in metrics["outcomes"]}
    details: list[str] = [
        Markup("At {}, {}.").format(marked, "; ".join(site_findings(metrics, site, measures)))
        for site, marked in flagged.items()
    ]
    if unjudged := [named(site, "site") for site in metrics["unjudged_sites"]]:
        details.append(
            Markup("There are too few cases to judge every model at: {}.").format(Markup(", ").join(unjudged))
        )
    if flagged:
        verdict: str = Markup("{} flagged: {}.").format(
            counted(len(flagged), "site is", "sites are"), Markup(", ").join(flagged.values())
        )
    else:
        verdict = "No site is flagged." + (" Some could not be judged." if unjudged else "")
    if left_sites_out(metrics):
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


def site_findings(metrics: Metrics, site: str, measures: Mapping[str, str]) -> Iterator[str]:
    """A clause for each reason why the site is flagged. `measures` has each outcome's measure."""
    scores = [(f"the {in_sentence(TITLES[name])}'s accuracy", own, 1) for name, own in metrics["recognisers"].items()]
    scores += [
        (f"the {in_sentence(MEASURES[measures[name]])} for {name}", own, 2) for name, own in metrics["outcomes"].items()
    ]
    for score, sites, decimals in scores:
        own = sites.get(site, {})
        pooled, left_out = (number(own.get(name), decimals) for name in ("pooled", "left_out"))
        if "drop" in own.get("flagged_for", ()):
            yield f"{score} falls from {pooled} to {left_out} when the site is left out of training"
        elif "flagged_for" in own:
            yield (
                f"{score}, {left_out} with the site left out, is {number(own['below_other_sites'], decimals)} below "
                "that at the other sites"
            )
    for name, sites in metrics["outcomes"].items():
        if (own := sites.get(site, {})).get("off_level"):
            side = "high" if own["mean_error"] > 0 else "low"
            yield f"predictions of {name} run too {side}, with a mean error of {figure_of(own, 'mean_error')}"
    if (labels := metrics["label_shift"].get(site, {})).get("flagged"):
        yield f"{percent(100 * labels['distance'])} of the time goes to other gestures than elsewhere"
    if (features := metrics["feature_shift"].get(site, {})).get("flagged"):
        yield f"{counted(features['shifted'], 'feature differs', 'features differ')} from the other sites"
