"""The audit of privacy."""

from surgest.analyses.audit import Audit
from surgest.analyses.paper import AUDIT_RESULTS, GENERALISATION, Paper
from surgest.analyses.privacy.page import privacy_answer, privacy_page
from surgest.analyses.privacy.result import NoModelAudited, PrivacyAudit
from surgest.analyses.privacy.settings import PrivacyAuditSettings
from surgest.rendering.answer import Answer
from surgest.rendering.pages import Page
from surgest.rendering.tables import Tables
from surgest.workspace.paths import Workspace


class Privacy(Audit[PrivacyAudit | NoModelAudited]):
    question = "Do the models expose anyone?"
    version = 1
    sections = (PrivacyAuditSettings.section,)

    def measure(self, workspace: Workspace) -> tuple[PrivacyAudit, Tables]:
        from surgest.analyses.privacy.computation import audit_privacy

        return audit_privacy(workspace)

    def answer(self, workspace: Workspace, result: PrivacyAudit) -> Answer:
        return privacy_answer(result)

    def page(self, workspace: Workspace, result: PrivacyAudit, tables: Tables) -> Page:
        return privacy_page(result, tables)

    def write_manuscript(self, paper: Paper, result: PrivacyAudit | None) -> None:
        if result and result.models:
            draft, answer = paper.draft, privacy_answer(result)
            draft.go_to(GENERALISATION)
            draft.go_on(
                f"We tested whether the models reveal their training cases by membership inference attacks "
                f"{draft.cite('membership')}."
            )
            draft.go_to(AUDIT_RESULTS)
            draft.say(answer.verdict, *answer.details)


ANALYSIS = Privacy()
