"""The gate on what leaves the building: each exported model's privacy verdict, which the export then carries."""

import logging
import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from surgest.core.errors import InputError
from surgest.experiments.audit_stamp import current_audit
from surgest.experiments.kinds.registry import kind_of
from surgest.ops.mlflow.model_names import NAMES
from surgest.ops.mlflow.registry import WITHDRAWN, Registry
from surgest.promotion.leak import attack_auc, leak
from surgest.promotion.verdicts import FAIL, TOO_FEW, Verdict
from surgest.recognition.registry import METHODS
from surgest.rendering.text_table import aligned
from surgest.storage.schema import Settings, Stored
from surgest.workspace.gate_settings import ExportSettings
from surgest.workspace.paths import Workspace

logger = logging.getLogger(__name__)

NOT_AUDITED = "not audited"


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


def cleared_for_export(
    hashes: Mapping[str, str],
    workspace: Workspace | None,
    waiver: str | None,
    versions: Mapping[str, int] | None = None,
) -> BundlePrivacy:
    """Show each model's verdict, and refuse if one is unaudited or beyond the limit and there is no waiver.

    `hashes` are those of each model's files. `versions`, by registered name, are given if they came from the registry.
    Models that lie in no workspace have no audit.
    """
    versions, settings = versions or {}, workspace.params.export if workspace else ExportSettings()
    if workspace:
        _check_none_withdrawn(hashes, workspace, versions)
    found, rows, advice = dict[str, ModelPrivacy](), [], dict[str, str]()
    for model in hashes:
        name = NAMES[model]
        audit = _audit_of(model, workspace, versions.get(name)) if workspace else "it lies in no workspace"
        if isinstance(audit, str):
            verdict, size, remedy, judged = NOT_AUDITED, attack_auc({}), None, Verdict(FAIL, audit)
        else:
            verdict, size, remedy = audit["verdict"], attack_auc(audit), audit.get("remedy")
            judged = leak(audit, settings.limit)
        value, low, high = (None if math.isnan(each) else each for each in size[:3])
        found[name] = ModelPrivacy(
            verdict=verdict,
            attack_auc=value,
            low=low,
            high=high,
            remedy=remedy,
            result=judged.result,
            detail=judged.detail,
        )
        rows.append((name, verdict, str(size), judged.result, judged.detail))
        if judged.result == FAIL or (judged.result == TOO_FEW and settings.must_pass):
            advice[name] = _advice(model, workspace, audited=verdict != NOT_AUDITED)
    table = pd.DataFrame(rows, columns=["model", "verdict", "attack's AUC", "result", "detail"])
    logger.warning("What the models' weights give away of their training cases:\n%s", aligned(table).rstrip())

    if advice and not waiver:
        raise InputError(_refusal(advice, from_registry=bool(versions)))
    if waiver and not advice:
        logger.warning("The gate 'privacy' refused nothing, so its waiver is not recorded.")
    return BundlePrivacy(max_attack_auc=settings.limit, waived=waiver if advice else None, models=found)


def _advice(model: str, workspace: Workspace | None, audited: bool) -> str:
    if not workspace:
        return "export it from its workspace"
    advice = kind_of(workspace, model).privacy_advice()
    # A recogniser learns its videos by heart, so auditing one that is not distilled would waste hours.
    return advice if audited or model in METHODS else f"only if the audit shows a leak, {advice}"


def _refusal(advice: Mapping[str, str], from_registry: bool) -> str:
    again = ", and then `surgest promote`, or export with `--model .`" if from_registry else ""
    return "\n".join(
        [
            f"the privacy gate refuses {', '.join(advice)}, so nothing is written.",
            "A model passes once an audit shows that it gives little away. To protect it, in params.yaml:",
            *(f"  {name}: {text}" for name, text in advice.items()),
            f"Then run `make audit-privacy`, which trains and audits the models{again}.",
            "`--waive privacy REASON` exports them as they are, and the export then carries the reason.",
        ]
    )


def _check_none_withdrawn(hashes: Mapping[str, str], workspace: Workspace, versions: Mapping[str, int]) -> None:
    """A workspace's own model is sought by its files, since DVC can bring back one that a withdrawal deleted."""
    if not (versions or workspace.params.registry.tracking_uri or _has_registry(workspace)):
        return
    registry, tainted = Registry(workspace), []
    for model, files_hash in hashes.items():
        if number := versions.get(name := NAMES[model]):
            same = [registry.client.get_model_version(name, str(number))]
        else:
            same = registry.versions(name, files_hash=files_hash)
        # The same files can come of training again without the case, which then had no part in them.
        if same and all(WITHDRAWN in each.tags for each in same):
            tainted.append(f"{name} version {same[-1].version}")
    if tainted:
        again = ", and promote those or export with `--model .`" if versions else ""
        raise InputError(
            f"{', '.join(tainted)} learned from a case that has since been withdrawn, so nothing is written, and no "
            f"waiver changes that. `make audit-privacy` trains and audits models without the case{again}"
        )


def _has_registry(workspace: Workspace) -> bool:
    return workspace.mlflow_database.exists() or workspace.registry_copy.exists()


def _audit_of(model: str, workspace: Workspace, version: int | None) -> Mapping[str, Any] | str:
    """Return its figures, or why it has none. A registered version goes by the audit that was filed with it."""
    if version:
        audit = Registry(workspace).filed_audit(NAMES[model], version, "privacy")
        missing = f"no audit was filed with version {version}"
    else:
        audit, missing = current_audit(workspace, "privacy"), "the audit is missing or stale"
    if audit is None:
        return missing
    name = kind_of(workspace, model).audited_as
    return audit["models"].get(name) or audit["not_audited"].get(name, "the audit left it out")
