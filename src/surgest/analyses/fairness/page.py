"""The answer and the page of the fairness audit."""

from collections.abc import Iterator

from markupsafe import Markup

from surgest.analyses.fairness.result import ComparedModel, FairnessAudit, NoGroups
from surgest.core.wording import counted
from surgest.rendering.answer import Answer
from surgest.rendering.formatting import MEASURES, group_name, in_sentence, joined, number
from surgest.rendering.pages import Page
from surgest.rendering.tables import Tables


def fairness_answer(result: FairnessAudit) -> Answer:
    if isinstance(result, NoGroups):
        return Answer(
            f"Groups cannot be compared: {result.reason}.",
            next_step="Name columns of the case table, such as sex or age group, under `attributes` in params.yaml.",
        )
    compared = result.compared()
    details = [sentence for row in compared for sentence in _gaps(row)]
    flagged = list(dict.fromkeys(row.attribute for row in compared if row.figures.flagged))
    judged = list(dict.fromkeys(row.attribute for row in compared if row.figures.comparisons))
    if unjudged := sum(row.is_partly_unjudged for row in compared):
        details.append(f"In {unjudged} of {counted(len(compared), 'comparison')}, some group is too small to judge.")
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


def fairness_page(result: FairnessAudit, tables: Tables) -> Page:
    """Return the page. The table `groups` also says how many of a model's cases are in no group."""
    rows = (
        {key: list(table.itertuples()) for key, table in tables["groups"].groupby(["attribute", "model"])}
        if tables
        else {}
    )
    values = {"metrics": result, "simulated": result.simulated, "answer": fairness_answer(result), "rows": rows}
    return Page(
        "analyses/fairness/page.html",
        values,
        {stem: table.drop(columns="unknown", errors="ignore") for stem, table in tables.items()},
    )


def _gaps(compared: ComparedModel) -> Iterator[str]:
    """Yield a sentence for each flagged measure, with its lowest and its highest group."""
    for name, measure in compared.figures.measures.items():
        if measure.flagged:
            values = {group: figure.estimate.value for group, figure in measure.groups.items()}
            ordered = sorted(values, key=values.__getitem__)
            ends = [
                Markup("{}{} where {} is {}").format(
                    "about " * measure.is_rough,
                    number(values[group], compared.decimals),
                    compared.attribute,
                    group_name(group, compared.attribute),
                )
                for group in dict.fromkeys([ordered[0], ordered[-1]])
            ]
            yield Markup("For the {}, “{}” is {}.").format(
                compared.title, in_sentence(MEASURES[name]), Markup(", and ").join(ends)
            )
