"""params.yaml, parsed once into frozen, typed settings."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, NonNegativeInt, model_validator
from ruamel.yaml import YAML, CommentedMap, CommentedSeq, YAMLError

from surgest.audits.settings import FairnessAuditSettings, PrivacyAuditSettings, SiteAuditSettings
from surgest.cohort.settings import SiteSettings, SplitSettings
from surgest.encoders.settings import EncoderSettings, FlowSettings
from surgest.errors import InputError
from surgest.features.settings import FeatureSettings
from surgest.grid import MAX_RATE_HZ
from surgest.names import folded
from surgest.outcomes.settings import Outcome, OutcomeModelSettings
from surgest.recognition.change_point_model import ChangePointSettings
from surgest.recognition.frame_settings import FrameSettings
from surgest.recognition.segmenter.settings import DINOV2, RESNET, VIT, SegmenterSettings
from surgest.storage.files import whole_or_not_at_all
from surgest.storage.schema import Settings, Stored
from surgest.style.settings import StyleSettings
from surgest.taxonomy import Taxonomy

Recogniser = Literal["frame_model", "segmenter"]
RECOGNISERS: tuple[Recogniser, ...] = get_args(Recogniser)


class EncodeSettings(Settings):
    encoders: tuple[EncoderSettings, ...] = Field((FlowSettings(),), min_length=1)


class PaperProtocolSettings(Settings):
    seeds: tuple[NonNegativeInt, ...] = ()


class AblationSettings(Settings):
    seeds: tuple[NonNegativeInt, ...] = Field((0,), min_length=1)
    encoders: tuple[EncoderSettings, ...] = (RESNET, VIT, DINOV2)


class CardSettings(Settings):
    # What only the study's authors know, by the number of the TRIPOD+AI item.
    tripod: dict[Annotated[str, Field(pattern=r"^([1-9]|1\d|2[0-7])$")], str] = {}


class RegistrySettings(Settings):
    tracking_uri: str | None = None


class Params(Stored):
    seed: NonNegativeInt = 0
    rate_hz: float = Field(5, gt=0, le=MAX_RATE_HZ)
    taxonomy: Taxonomy
    sites: dict[str, SiteSettings] = {}
    outcomes: dict[str, Outcome] = {}
    covariates: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    skill: str | None = None
    split: SplitSettings = SplitSettings()
    recogniser: Recogniser = "segmenter"
    segmenter: SegmenterSettings = SegmenterSettings()
    encode: EncodeSettings = EncodeSettings()
    frame_model: FrameSettings = FrameSettings()
    change_points: ChangePointSettings = ChangePointSettings()
    paper_protocol: PaperProtocolSettings = PaperProtocolSettings()
    ablation: AblationSettings = AblationSettings()
    features: FeatureSettings = FeatureSettings()
    outcome_model: OutcomeModelSettings = OutcomeModelSettings()
    style: StyleSettings = StyleSettings()
    audit_sites: SiteAuditSettings = SiteAuditSettings()
    audit_fairness: FairnessAuditSettings = FairnessAuditSettings()
    audit_privacy: PrivacyAuditSettings = PrivacyAuditSettings()
    cards: CardSettings = CardSettings()
    registry: RegistrySettings = RegistrySettings()

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.parse(read_yaml(path), path)

    @model_validator(mode="after")
    def _check_site_aliases(self) -> Self:
        for site in self.sites.values():
            self.taxonomy.check_aliases(site.aliases)
        return self

    @model_validator(mode="after")
    def _check_covariates(self) -> Self:
        if both := [name for name in self.covariates if folded(name) in map(folded, self.outcomes)]:
            raise ValueError(f"{both[0]!r} cannot be both an outcome and a covariate")
        return self

    @model_validator(mode="after")
    def _check_skill(self) -> Self:
        if "id_skill_text" in self.style.representations and not self.skill:
            raise ValueError("style: id_skill_text needs `skill` to name a column of the case table")
        return self


def read_yaml(path: Path, yaml: YAML | None = None) -> Any:
    try:
        return (yaml or YAML(typ="safe", pure=True)).load(path)
    except (OSError, YAMLError) as error:
        raise InputError(f"{path}: cannot be read as YAML: {error}") from error


def set_params(path: Path, values: dict[str, Any]) -> None:
    """Set values by dotted key. The file keeps its comments, and is left alone if it has them already."""
    yaml = YAML()
    yaml.width = 120
    yaml.representer.add_representer(type(None), lambda to, _: to.represent_scalar("tag:yaml.org,2002:null", "null"))
    document = read_yaml(path, yaml)
    changed = False
    for dotted, value in values.items():
        *sections, key = dotted.split(".")
        section = document
        for name in sections:
            section = section.setdefault(name, {})
        if key not in section or section[key] != value:
            section[key], changed = _on_one_line(value), True
    if changed:
        with whole_or_not_at_all(path) as partial:
            yaml.dump(document, partial)


def _on_one_line(value: Any) -> Any:
    """As a block, a mapping would be written below the comment that belongs to the next key."""
    if isinstance(value, dict):
        value = CommentedMap(value)
        value.fa.set_flow_style()
    elif isinstance(value, list):
        value = CommentedSeq(value)
        value.fa.set_flow_style()
    return value
