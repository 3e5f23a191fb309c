"""The audit of what more cases would bring."""

from surgest.analyses.audit import Audit
from surgest.analyses.scaling.page import scaling_answer, scaling_page
from surgest.analyses.scaling.result import NoCurves, ScalingAudit
from surgest.analyses.scaling.settings import ScalingAuditSettings
from surgest.rendering.answer import Answer
from surgest.rendering.pages import Page
from surgest.rendering.tables import Tables
from surgest.workspace.paths import Workspace


class Scaling(Audit[ScalingAudit | NoCurves]):
    question = "Would more cases help?"
    version = 1
    sections = (ScalingAuditSettings.section,)

    def measure(self, workspace: Workspace) -> tuple[ScalingAudit, Tables]:
        from surgest.analyses.scaling.computation import audit_scaling

        return audit_scaling(workspace), {}

    def answer(self, workspace: Workspace, result: ScalingAudit) -> Answer:
        return scaling_answer(result)

    def page(self, workspace: Workspace, result: ScalingAudit, tables: Tables) -> Page:
        return scaling_page(result)


ANALYSIS = Scaling()
