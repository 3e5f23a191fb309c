"""The gate on what leaves the building: each bundled model's privacy verdict, which the bundle then carries."""

import logging
import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from surgest.audits.gates.leak import attack_auc, leak
from surgest.audits.gates.verdicts import FAIL, TOO_FEW, Verdict
from surgest.core.errors import InputError
from surgest.experiments.audit_stamp import current_audit
from surgest.experiments.kinds.registry import kind_of
from surgest.ops.model_names import NAMES
from surgest.reports.text_table import aligned
from surgest.storage.schema import Settings, Stored
from surgest.workspace.bundle import Models
from surgest.workspace.paths import Workspace

logger = logging.getLogger(__name__)

NOT_AUDITED, NO_LIMIT = "not audited", "no limit"


class ModelPrivacy(Settings):
    # The audit's verdict, or NOT_AUDITED.
    verdict: str
    attack_auc: float | None = None
    low: float | None = None
    high: float | None = None
    # What was done in training against the attack, with any guarantee.
    remedy: dict[str, Any] | None = None
    # Against the limit.
    result: str
    detail: str


class BundlePrivacy(Stored):
    """A file of its own in the bundle, so that an older surgest can still open the bundle."""

    max_attack_auc: float | None
    # Why the bundle went out though the gate refused it.
    waived: str | None
    # By registered name.
    models: dict[str, ModelPrivacy]


def cleared_for_export(models: Models, workspace: Workspace, waiver: str | None) -> BundlePrivacy:
    """Show each model's verdict, and refuse if one is beyond the limit and there is no waiver."""
    settings, found, rows = workspace.params.export, dict[str, ModelPrivacy](), []
    for model in models.names:
        audit = _audit_of(model, models, workspace)
        if isinstance(audit, str):
            verdict, size, remedy = NOT_AUDITED, attack_auc({}), None
            judged = Verdict(NO_LIMIT if settings.max_attack_auc is None else FAIL, audit)
        else:
            verdict, size, remedy = audit["verdict"], attack_auc(audit), audit.get("remedy")
            judged = Verdict(NO_LIMIT, "") if settings.max_attack_auc is None else leak(audit, settings.max_attack_auc)
        value, low, high = (None if math.isnan(each) else each for each in size[:3])
        found[NAMES[model]] = ModelPrivacy(
            verdict=verdict,
            attack_auc=value,
            low=low,
            high=high,
            remedy=remedy,
            result=judged.result,
            detail=judged.detail,
        )
        rows.append((NAMES[model], verdict, str(size), judged.result, judged.detail))
    table = pd.DataFrame(rows, columns=["model", "verdict", "attack's AUC", "result", "detail"])
    logger.warning("What the models' weights give away of their training cases:\n%s", aligned(table).rstrip())

    refusing = (FAIL, TOO_FEW) if settings.must_pass else (FAIL,)
    refused = [name for name, each in found.items() if each.result in refusing]
    if refused and not waiver:
        raise InputError(
            f"the privacy gate refuses {', '.join(refused)}, so nothing is written; "
            "`--waive privacy REASON` overrides it, and the bundle then carries the reason"
        )
    if waiver and not refused:
        logger.warning("The gate 'privacy' refused nothing, so its waiver is not recorded.")
    if settings.max_attack_auc is None:
        logger.warning("An AUC of 0.5 is guessing. To refuse a bundle above some AUC, set export.max_attack_auc.")
    return BundlePrivacy(max_attack_auc=settings.max_attack_auc, waived=waiver if refused else None, models=found)


def _audit_of(model: str, models: Models, workspace: Workspace) -> Mapping[str, Any] | str:
    """Its figures, or why it has none. A registered version goes by the audit that was filed with it."""
    if number := models.config.versions.get(NAMES[model]):
        # Late, since a workspace's own models need no MLflow.
        from surgest.ops.registry import Registry

        audit = Registry(workspace).filed_audit(NAMES[model], number, "privacy")
        missing = f"no audit was filed with version {number}; `make audit-privacy` audits the workspace's latest models"
    else:
        audit, missing = current_audit(workspace, "privacy"), "the audit is missing or stale; run `make audit-privacy`"
    if audit is None:
        return missing
    name = kind_of(workspace, model).audited_as
    return audit["models"].get(name) or audit["not_audited"].get(name, "the audit left it out")
