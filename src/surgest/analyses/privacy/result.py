"""The content of privacy.json."""

from surgest.privacy.results import Controls, Copying, Identification, ModelAudit
from surgest.stats.results import Result, Skipped
from surgest.style.settings import Guarantee


class PrivacyAudit(Result):
    """The attacks on every model, and on what is made of the cases."""

    verdict: str
    # The worst of the models' controls.
    controls: Controls | None = None
    models: dict[str, ModelAudit]
    # Why each other model was not audited.
    not_audited: dict[str, str]
    # By what the attacker has of a case.
    reidentification: dict[str, Identification]
    copying: Copying | Skipped
    style_names_surgeons: bool
    style_guarantee: Guarantee | None
    simulated: bool


class NoModelAudited(PrivacyAudit, Skipped):
    """The audit of a workspace in which no model's membership can be attacked."""
