"""Whether the models serve every group alike."""

from collections.abc import Iterator

from markupsafe import Markup

from surgest.core.wording import counted
from surgest.disclosure.metrics import FINEST_STEP
from surgest.recognition.registry import TITLES
from surgest.rendering.answer import Answer, Metrics
from surgest.rendering.formatting import MEASURES, group_name, in_sentence, joined, number


def fairness_answer(metrics: Metrics) -> Answer:
    if "skipped" in metrics:
        return Answer(
            f"Groups cannot be compared: {metrics['skipped']}.",
            next_step="Name columns of the case table, such as sex or age group, under `attributes` in params.yaml.",
        )
    every = list(comparisons(metrics))
    details = [sentence for each in every for sentence in gap_findings(*each)]
    flagged = list(dict.fromkeys(attribute for attribute, _, _, figures in every if figures["flagged"]))
    judged = list(dict.fromkeys(attribute for attribute, _, _, figures in every if figures["comparisons"]))
    if unjudged := sum(not figures["comparisons"] or bool(figures["unjudged"]) for *_, figures in every):
        details.append(f"In {unjudged} of {counted(len(every), 'comparison')}, some group is too small to judge.")
    if flagged:
        verdict = f"A model serves some groups differently, by {joined(flagged)}."
    else:
        verdict = f"No group is flagged, by {joined(judged, 'or')}." if judged else "The groups are too small to judge."
    return Answer(
        verdict,
        details,
        "A group is flagged for a difference that is both large enough to matter and unlikely to be chance. It needs "
        "10 cases by 4 surgeons to be judged. No flag is no proof that a model is fair.",
        "Report the figures for each group, and look for a cause, such as few cases of one group or another camera."
        if flagged
        else "Read how large a difference the intervals allow. Small groups need more cases.",
        bool(flagged),
    )


def comparisons(metrics: Metrics) -> Iterator[tuple[str, str, int, Metrics]]:
    """Each attribute and model, with the decimals and the figures of their comparison."""
    for attribute, kinds in metrics["attributes"].items():
        for name, figures in kinds.get("recognisers", {}).items():
            yield attribute, in_sentence(TITLES[name]), 1, figures
        for name, figures in kinds.get("outcomes", {}).items():
            yield attribute, f"model of {name}", 2, figures


def gap_findings(attribute: str, model: str, decimals: int, figures: Metrics) -> Iterator[str]:
    for name, measure in figures["measures"].items():
        if measure["flagged"]:
            estimates = {group: own["estimate"] for group, own in measure["groups"].items()}
            ordered = sorted(estimates, key=estimates.__getitem__)
            ends = [
                Markup("{}{} where {} is {}").format(
                    "about " * (measure.get("step", 0) > FINEST_STEP),
                    number(estimates[each], decimals),
                    attribute,
                    group_name(each, attribute),
                )
                for each in dict.fromkeys([ordered[0], ordered[-1]])
            ]
            yield Markup("For the {}, “{}” is {}.").format(
                model, in_sentence(MEASURES[name]), Markup(", and ").join(ends)
            )
