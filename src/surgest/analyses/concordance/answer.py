"""Whether predicted timelines can stand in for annotated ones."""

from collections.abc import Mapping

from surgest.core.wording import counted
from surgest.outcomes.kinds.registry import Outcome, kind_of
from surgest.outcomes.studies.results import ConcordanceResult, OutcomeConcordance
from surgest.rendering.answer import INTERVALS, Answer
from surgest.rendering.formatting import between, in_sentence, number
from surgest.stats.results import Skipped

ANNOTATE_MORE = "Annotate more videos from scratch, by at least four surgeons."


def concordance_answer(result: ConcordanceResult | Skipped, outcomes: Mapping[str, Outcome]) -> Answer:
    if isinstance(result, Skipped):
        verdict = f"Predicted and annotated timelines cannot be compared: {result.reason}."
        return Answer(verdict, next_step=ANNOTATE_MORE)
    details = [
        f"For {name}, the {in_sentence(kind_of(outcomes[name]).headline.title)} is {number(scores.predicted.value)} "
        f"from predicted timelines and {number(scores.annotated.value)} from annotated ones, a difference of "
        f"{between(*scores.difference)}."
        for name, compared in result.outcomes.items()
        if isinstance(compared, OutcomeConcordance) and (scores := compared.performance)
    ]
    if (grades := result.features).unknown:
        verdict = "There are too few surgeons to tell which features can be trusted."
        return Answer(verdict, details, INTERVALS, ANNOTATE_MORE)
    return Answer(
        f"Of {counted(grades.good + grades.moderate + grades.poor, 'feature')}, {grades.good:,} can be trusted when "
        f"they come from the model's timelines, {grades.moderate:,} moderately so, and {grades.poor:,} not.",
        details,
        "A feature is one number about a case, such as the time spent on a gesture. Its agreement with the annotated "
        "value runs up to 1; it is good if it is surely above 0.75, and moderate if surely above 0.5.",
        "Report a feature that agrees poorly from annotated timelines only. The other pages mark it as unreliable.",
    )
