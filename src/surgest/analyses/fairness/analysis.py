"""The audit of fairness."""

from collections.abc import Sequence

from surgest.analyses.audit import Audit
from surgest.analyses.fairness.disclosure import without_group_sizes
from surgest.analyses.fairness.page import fairness_answer, fairness_page
from surgest.analyses.fairness.result import ComparedModel, FairnessAudit, NoGroups
from surgest.analyses.fairness.settings import FairnessAuditSettings
from surgest.analyses.paper import AUDIT_RESULTS, GENERALISATION, Paper
from surgest.disclosure.metrics import can_count
from surgest.rendering.answer import Answer
from surgest.rendering.exhibits import CONFIDENCE_INTERVALS, Table, text_rows
from surgest.rendering.formatting import MEASURES, UNKNOWN, between, capitalised, in_sentence, joined
from surgest.rendering.pages import Page
from surgest.rendering.tables import Tables
from surgest.workspace.disclosure import attribute_groups, counted_sets, scored_cases
from surgest.workspace.paths import Workspace


class Fairness(Audit[FairnessAudit | NoGroups]):
    question = "Do the models serve every group alike?"
    version = 1
    sections = (FairnessAuditSettings.section,)

    def measure(self, workspace: Workspace) -> tuple[FairnessAudit, Tables]:
        from surgest.analyses.fairness.computation import audit_fairness

        return audit_fairness(workspace)

    def controlled(self, workspace: Workspace, result: FairnessAudit) -> FairnessAudit:
        sets, scored = counted_sets(workspace), scored_cases(workspace)
        countable = [name for name, groups in attribute_groups(workspace).items() if can_count(groups, sets)]
        return result.with_comparisons(
            [
                row
                if row.attribute in countable
                else row._replace(figures=without_group_sizes(row.figures, len(scored[row.model])))
                for row in result.compared()
            ]
        )

    def answer(self, workspace: Workspace, result: FairnessAudit) -> Answer:
        return fairness_answer(result)

    def page(self, workspace: Workspace, result: FairnessAudit, tables: Tables) -> Page:
        return fairness_page(result, tables)

    def write_manuscript(self, paper: Paper, result: FairnessAudit | None) -> None:
        draft = paper.draft
        draft.go_to(GENERALISATION)
        if not (result and result.attributes):
            draft.go_on(
                "Training took no account of groups, and we did not compare the models' errors between groups.",
                items="14",
            )
            return
        draft.go_on(
            f"Training took no account of groups. We compared the models' errors by {joined(result.attributes)}, "
            "allowing for surgeons and for the number of comparisons.",
            items="14",
        )
        compared = result.compared()
        gaps = [
            f"The {row.title} differed by {row.attribute} in its "
            f"{joined(in_sentence(MEASURES[name]) for name, gap in row.figures.measures.items() if gap.flagged)}."
            for row in compared
            if row.figures.flagged
        ]
        is_judged = any(row.figures.comparisons for row in compared)
        draft.add(_table(paper, compared))
        draft.go_to(AUDIT_RESULTS)
        draft.say(
            f"We compared the models' errors between subgroups{draft.see('subgroups')}.",
            *(gaps or ["No difference was shown, which does not show that there is none."] * is_judged),
            "Some groups were too small to judge." * any(row.is_partly_unjudged for row in compared),
            items="23a",
        )
        for note in result.notes:
            draft.say(note, kind="warning")


def _table(paper: Paper, compared: Sequence[ComparedModel]) -> Table:
    """Return the table of subgroups, for the outcomes' models and for the recogniser that made the timelines."""
    recogniser = paper.design.recogniser and paper.design.recogniser.name
    data = text_rows(
        {
            "Model": capitalised(row.title),
            "Measure": MEASURES[name] + " †" * measure.flagged,
            "Group": f"{row.attribute}: {paper.site(group) if row.attribute.lower() == 'site' else group}",
            "Cases": UNKNOWN if figure.cases is None else f"{figure.cases:,}",
            "Estimate": "about " * measure.is_rough + between(*figure.estimate, row.decimals),
        }
        for row in compared
        if row.attribute not in paper.study.columns_naming_people and (row.model == recogniser or not row.is_recogniser)
        for name, measure in row.figures.measures.items()
        for group, figure in measure.groups.items()
    )
    withheld = (
        "Where a group's size would give a small count away, it is not given, and its rates are rounded to steps no "
        "finer than one case. "
    )
    note = (
        "Groups that are too small to judge are left out. For a rate, the cases are those among which it is counted. "
        f"{withheld if len(data) and (data['Cases'] == UNKNOWN).any() else ''}"
        f"† A group differs from the others by more than chance and more than the tolerance. {CONFIDENCE_INTERVALS}"
    )
    return Table(key="subgroups", title="Performance in subgroups", note=note, items="23a", data=data, text_columns=3)


ANALYSIS = Fairness()
