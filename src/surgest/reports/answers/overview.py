"""The answers of the other pages, as the first page gathers them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from surgest.analyses.associations.answer import associations_answer
from surgest.analyses.concordance.answer import concordance_answer
from surgest.analyses.outcomes.answer import outcomes_answer
from surgest.analyses.validation.answer import validation_answer
from surgest.outcomes.settings import Outcome
from surgest.outcomes.studies.results import (
    AssociationResults,
    ConcordanceResult,
    PredictionResults,
    SkippedConcordance,
)
from surgest.rendering.answer import Answer, Metrics
from surgest.reports.answers.fairness import fairness_answer
from surgest.reports.answers.privacy import privacy_answer
from surgest.reports.answers.recognition import phase_answer
from surgest.reports.answers.scaling import scaling_answer
from surgest.reports.answers.sites import sites_answer
from surgest.reports.answers.style import epsilon_answer, style_answer
from surgest.validation.results import ValidationResult

# By the name of the page.
QUESTIONS = {
    "phases": "Is the step found in a whole operation?",
    "outcomes": "Do gestures predict the outcomes?",
    "associations": "Which gestures matter?",
    "concordance": "Can the model's timelines stand in for annotations?",
    "validation": "Do the final models hold on new cases?",
    "sites": "Do the results hold at another site?",
    "fairness": "Do the models serve every group alike?",
    "privacy": "Do the models expose anyone?",
    "scaling": "Would more cases help?",
    "style": "Does each surgeon have a style of their own?",
    "epsilon": "What does private training cost?",
}


class Entry(NamedTuple):
    page: str
    question: str
    answer: Answer


def overview(results: Mapping[str, Metrics | Answer], outcomes: Mapping[str, Outcome]) -> list[Entry]:
    """`results` has each page's metrics, or what to say in their place."""
    answerers: dict[str, Callable[[Metrics], Answer]] = {
        "phases": phase_answer,
        "outcomes": lambda stored: outcomes_answer(PredictionResults.model_validate(stored).root, outcomes),
        "associations": lambda stored: associations_answer(AssociationResults.model_validate(stored).root),
        "concordance": lambda stored: concordance_answer(
            SkippedConcordance(**stored) if "skipped" in stored else ConcordanceResult(**stored), outcomes
        ),
        "validation": lambda stored: validation_answer(ValidationResult.model_validate(stored)),
        "sites": partial(sites_answer, outcomes=outcomes),
        "fairness": fairness_answer,
        "privacy": privacy_answer,
        "scaling": scaling_answer,
        "style": style_answer,
        "epsilon": epsilon_answer,
    }
    return [
        Entry(f"{name}.html", question, own if isinstance(own := results[name], Answer) else answerers[name](own))
        for name, question in QUESTIONS.items()
        if name in results
    ]


def unanswered_audit(name: str, has_run: bool) -> Answer:
    verdict = "This audit is out of date." if has_run else "This audit has not been run."
    return Answer(verdict, next_step=f"Run `make audit-{name}` in the workspace.")
